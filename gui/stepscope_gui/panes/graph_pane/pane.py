"""The centre of Debug mode: where in history the user stands, the ways back, and the graph."""

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope_gui.panes.graph_pane.card_stack import CardStack
from stepscope_gui.panes.graph_pane.cards import cards_for
from stepscope_gui.panes.graph_pane.graph import DebugGraph
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import ElidedLabel, action_button, column, restyle, row
from stepscope_gui.widgets.pane import Pane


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
        self._follows_code = False
        self.banner = PositionBanner(actions)
        self.cards = CardStack()
        self.graph = DebugGraph(session)
        layout = column(self.banner, self.cards, self.graph, gap=0)
        layout.setStretch(2, 1)
        self.set_content(layout, self.graph)
        self.setMinimumHeight(self.banner.sizeHint().height())  # so that the panes below can take all the rest

    def follow_code(self, is_wanted: bool) -> None:
        """Above the Code tab the graph has little room, and shows the executor of the lines, or one that just ran."""
        if is_wanted != self._follows_code:
            self._follows_code = is_wanted
            self.force_refresh()

    def depends_on(self, debugger: Debugger) -> object:
        return object()

    def reset(self) -> None:
        self.cards.show_cards([])

    def refresh(self, debugger: Debugger) -> str | None:
        self.banner.show_position(debugger)
        self.cards.show_cards(list(cards_for(self.session, self._actions, debugger)))
        self.graph.show_checkpoint(debugger)
        executor = _executor_in_view(debugger) if self._follows_code else ""
        self.graph.follow(self.graph.graph.visible_path(executor) if executor else "")
        if (
            debugger.workflow.controller is None
            and not debugger.history.catalog.runs
            and not debugger.workflow.busy
            and debugger.notices.current is None
        ):
            return "This store has no runs yet. They appear here as soon as a process writes one."
        return None


def _executor_in_view(debugger: Debugger) -> str:
    if (lines := debugger.lines.current) is not None:
        return lines.cursor.selected.frame.executor
    checkpoint = debugger.history.checkpoint_data
    if checkpoint is not None and checkpoint.record.calls:
        return checkpoint.record.calls[0].executor
    return debugger.topology.start if debugger.topology else ""
