"""The centre of Debug mode: where in history the user stands, the ways back, and the graph."""

from itertools import groupby, islice

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope_gui.canvas.appearance import BADGES_BY_URGENCY
from stepscope_gui.canvas.layout import Direction
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.panes.graph_pane.card_stack import CardStack
from stepscope_gui.panes.graph_pane.cards import cards_for
from stepscope_gui.panes.graph_pane.graph import DebugGraph
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import ElidedLabel, action_button, column, restyle, row
from stepscope_gui.widgets.pane import Pane

DIRECTION_CHOICES: dict[str, Direction | None] = {
    "&Automatic": None,
    "&Left to right": "across",
    "&Top to bottom": "down",
}

_DIRECTION_SETTING = "graph/direction"
_MOST_FOLLOWED_ALIKE = 12
_ROLES_BY_URGENCY = ("failed", "done", "accent")


class PositionBanner(QWidget):
    """The bar above the graph that says which step is selected, with the buttons for going back."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.label = ElidedLabel(bold=True)
        ways = (actions.restore, actions.rehydrate, actions.edit, actions.present)
        self.buttons = [action_button(action, icon=False) for action in ways]
        self._is_past = False
        layout = row(self.label, *self.buttons, margins=(14, 7, 10, 7))
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def show_position(self, debugger: Debugger) -> None:
        selection = debugger.history.selection
        live = debugger.workflow.live
        self._is_past = selection is not None and not selection.is_present
        restore, rehydrate, edit, present = self.buttons
        if selection is None:
            self.label.short_text = ""
            if debugger.topology:
                self.label.setText("Press Run (F5) or Step (F10) to begin")
            else:
                self.label.setText("Nothing to show yet")
        else:
            step = "a damaged step"
            if selection.checkpoint_data is not None:
                step = f"step {selection.checkpoint_data.step}"
            if self._is_past:
                self.label.short_text = f"{step.capitalize()}, past"
                self.label.setText(f"Viewing {step}, in the past")
            elif selection.failures and selection.checkpoint_data is not None:
                self.label.short_text = f"Before step {selection.checkpoint_data.step + 1}"
                self.label.setText(f"{self.label.short_text}, which failed")
            elif live and live.run == selection.segment.run:
                self.label.short_text = step.capitalize()
                self.label.setText(f"At {step}, live")
            else:
                self.label.short_text = step.capitalize()
                run_name = debugger.history.catalog.run_name(selection.segment.run)
                self.label.setText(f"At {step}, the latest of {run_name}")
        for each in (restore, rehydrate, edit):
            each.setVisible(selection is not None)
        present.setVisible(self._is_past)
        can_restore = selection is not None and not debugger.workflow.obstacle_to_restoring(selection.checkpoint)
        restyle(restore, "unavailable", not can_restore)
        restyle(restore, "primary", self._is_past and can_restore)
        restyle(rehydrate, "primary", self._is_past and not can_restore)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.tint("accent", 0.15) if self._is_past else theme.colour("panel"))
        painter.fillRect(0, self.height() - 1, self.width(), 1, theme.colour("line"))


class GraphPane(Pane):
    """The central pane: the banner, the cards and the graph."""

    title = "Graph"
    refreshes_every_frame = True

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(session)
        self._actions = actions
        self._pointed_at = ""
        self._toggled = ""
        self.banner = PositionBanner(actions)
        self.cards = CardStack()
        self.graph = DebugGraph(session)
        layout = column(self.banner, self.cards, self.graph, gap=0)
        layout.setStretch(2, 1)
        self.set_content(layout, self.graph)
        self.setMinimumHeight(self.banner.sizeHint().height())  # so that the panes below can take all the rest
        self.graph.toggled.connect(self._note_toggled)
        self.graph.choose_direction(self.chosen_direction)

    @property
    def chosen_direction(self) -> Direction | None:
        saved = self.session.settings.text(_DIRECTION_SETTING)
        return next((each for each in DIRECTION_CHOICES.values() if each == saved), None)

    def choose_direction(self, direction: Direction | None) -> None:
        self.session.settings.set(_DIRECTION_SETTING, direction or "")
        self.graph.choose_direction(direction)
        self.graph.follow_again()
        self.graph.lay_out_again()

    def point_at(self, path: str) -> None:
        """Keep that node in view before all others, for a lesson. An empty path ends that."""
        self._pointed_at = path
        if path:
            self.graph.follow_again()
        self.force_refresh()

    def _note_toggled(self, group: str) -> None:
        self._toggled = group

    def depends_on(self, debugger: Debugger) -> object:
        return object()

    def reset(self) -> None:
        self.cards.show_cards([])
        self.graph.choose_direction(self.chosen_direction)
        self.graph.follow_again()

    def refresh(self, debugger: Debugger) -> str | None:
        self.banner.show_position(debugger)
        self.cards.show_cards(list(cards_for(self.session, self._actions, debugger)))
        self.graph.show_checkpoint(debugger)
        self.graph.follow(self._nodes_to_follow(debugger))
        if group := self.graph.graph.nodes.get(self._toggled):  # the new layout may have put it anywhere
            self.graph.bring_into_view(group)
        self._toggled = ""
        if (
            debugger.workflow.controller is None
            and not debugger.history.catalog.runs
            and not debugger.workflow.busy
            and debugger.notices.current is None
        ):
            return "This store has no runs yet. They appear here as soon as a process writes one."
        return None

    def _nodes_to_follow(self, debugger: Debugger) -> list[str]:
        scene = self.graph.graph
        paths = [self._pointed_at]
        if (lines := debugger.lines.current) is not None:
            paths.append(lines.cursor.selected.frame.executor)
        marked = [node for node in scene.nodes.values() if node.appearance.badge]
        for _, alike in groupby(sorted(marked, key=_urgency), _urgency):
            paths += [node.info.path for node in islice(alike, _MOST_FOLLOWED_ALIKE)]
        failed = {node.info.path for node in marked if node.appearance.role == "failed"}
        if failed:  # nothing runs next, but it helps to see what would have
            paths += islice((target for source, target in scene.edges if source in failed), _MOST_FOLLOWED_ALIKE)
        if not marked:  # as after a step that only broadcast something
            paths += next((link[::-1] for link, edge in scene.edges.items() if edge.appearance.role), ())
        if not any(paths) and debugger.topology:
            paths.append(debugger.topology.start)
        return [path for path in dict.fromkeys(map(scene.visible_path, paths)) if path]


def _urgency(node: NodeItem) -> tuple[int, int]:
    """What holds the run up comes first, then what just ran, and then what runs next."""
    return _rank(node.appearance.badge, BADGES_BY_URGENCY), _rank(node.appearance.role, _ROLES_BY_URGENCY)


def _rank(word: str, order: tuple[str, ...]) -> int:
    return order.index(word) if word in order else len(order)
