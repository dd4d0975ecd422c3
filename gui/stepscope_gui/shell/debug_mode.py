"""Debug mode: its panes, and where they go."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow, QSplitter, QWidget

from stepscope.debug.agents.agent_detection import AgentFeatures, is_chat_workflow
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope_gui.forms.options_dialog import ask_for_options
from stepscope_gui.forms.value_editor import ValueEditor
from stepscope_gui.panes.breakpoints.pane import BreakpointsPane
from stepscope_gui.panes.calls.pane import CallsPane
from stepscope_gui.panes.calls.redo_dialog import ask_what_to_redo
from stepscope_gui.panes.calls.totals import CallTotals
from stepscope_gui.panes.checkpoints.pane import CheckpointsPane
from stepscope_gui.panes.code.pane import CodePane
from stepscope_gui.panes.compare.baseline import Baseline
from stepscope_gui.panes.compare.branches_pane import ComparePane
from stepscope_gui.panes.compare.diff_pane import DiffPane
from stepscope_gui.panes.conversation.pane import ConversationPane
from stepscope_gui.panes.frames.locals import LocalsPane
from stepscope_gui.panes.frames.stack import StackPane
from stepscope_gui.panes.graph_pane.graph import breakpoint_on
from stepscope_gui.panes.graph_pane.pane import GraphPane
from stepscope_gui.panes.log.pane import LogPane
from stepscope_gui.panes.memory.pane import MemoryPane
from stepscope_gui.panes.messages.pane import MessagesPane
from stepscope_gui.panes.plan.pane import PlanPane
from stepscope_gui.panes.runs.pane import RunsPane
from stepscope_gui.panes.state.pane import StatePane
from stepscope_gui.panes.timeline.panes import PlotsPane, TimelinePane
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.panes.value.pane import ValuePane
from stepscope_gui.panes.watch.pane import WatchPane
from stepscope_gui.panes.why.pane import WhyPane
from stepscope_gui.review.placement import DialogPlacement
from stepscope_gui.review.popups import RequestPopups
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.centre_split import CODE, READING, CentreSplit
from stepscope_gui.shell.session import Session
from stepscope_gui.shell.toolbar import DebugToolBar
from stepscope_gui.widgets.async_dialogs import choice
from stepscope_gui.widgets.basics import boxed, column
from stepscope_gui.widgets.dock import Dock, Tabs, reveal

_Area = Qt.DockWidgetArea
_SHARE_OF_SIDE = 0.225
_SHARE_OF_WHY = 0.28
_NUMBERED_TABS = (
    ("Checkpoints", "Runs", "Inbox"),
    ("State", "Messages", "Code", "Conversation"),
    ("Timeline", "Plots", "Log", "Diff", "Compare", "Breakpoints", "Memory", "Calls"),
)
"""What the numbers stand for in layouts that earlier releases saved. Code succeeds Source, and Conversation Chat."""


class DebugMode(QMainWindow):
    """The page of the window for debugging: the toolbar, the graph, and the panes in their docks."""

    def __init__(self, parent: QWidget, session: Session, actions: Actions) -> None:
        super().__init__(parent)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._session = session
        traces = TraceCache(session)
        baseline = Baseline(session)
        self.toolbar = DebugToolBar(session, actions)
        self.graph_pane = GraphPane(session, actions)
        self.checkpoints = CheckpointsPane(session, actions, traces)
        self.runs = RunsPane(session, actions)
        self.state = StatePane(session, baseline)
        self.value = ValuePane(session, baseline)
        self.messages = MessagesPane(session)
        self.code = CodePane(session, actions)
        self.stack = StackPane(session)
        self.locals = LocalsPane(session)
        self.watch = WatchPane(session)
        self.why = WhyPane(session)
        self.timeline = TimelinePane(session, traces)
        self.plots = PlotsPane(session, traces)
        self.log = LogPane(session, traces)
        self.diff = DiffPane(session, baseline)
        self.compare = ComparePane(session)
        self.breakpoints = BreakpointsPane(session)
        self.conversation = ConversationPane(session, traces)
        self.plan = PlanPane(session)
        self.memory = MemoryPane(session, traces)
        self.calls = CallsPane(session, traces, actions)
        self.totals = CallTotals(session, traces)
        self.checkpoints.menu_for_call = self.calls.menu_for
        self._has_led_to_conversation = False
        self._lines_seen: object = None
        self._before_locals: QWidget | None = None
        """The tab that was in front of the inspector before Locals came forward."""
        self._before_value: QWidget | None = None
        session.opened.connect(self._attach_dialogs)
        self.agent_panes = (self.conversation, self.plan, self.memory)
        self.agent_features = AgentFeatures()

        self.left = Tabs()
        self.right = Tabs()
        self.below = Tabs()
        self.bottom = Tabs()
        placement = DialogPlacement(session.settings, self.right, self.conversation, self.graph_pane.graph)
        self.popups = RequestPopups(session, placement)
        self.inspector = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.inspector.addWidget(boxed(column(self.right, self.watch, gap=0)))
        self.inspector.addWidget(self.below)
        history = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        history.addWidget(self.left)
        history.addWidget(self.stack)
        history.setSizes([600, 400])
        self.stack.hide()
        # Saved layouts name the docks by these titles.
        self.docks = Dock("History", history), Dock("Inspector", self.inspector), Dock("Bottom panes", self.bottom)
        self.docks[2].toggleViewAction().setShortcut("Ctrl+J")
        self.addToolBar(self.toolbar)
        self.setCentralWidget(self.graph_pane)
        self.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        for dock, area in zip(
            self.docks, (_Area.LeftDockWidgetArea, _Area.RightDockWidgetArea, _Area.BottomDockWidgetArea), strict=True
        ):
            self.addDockWidget(area, dock)
        self.left.fill(self.checkpoints, self.runs)
        self.right.fill(self.state, self.messages, self.locals, optional=[self.locals])
        self.below.fill(self.why, self.plan, optional=[self.plan])
        self.bottom.fill(
            *(self.conversation, self.calls, self.code, self.timeline, self.plots, self.log),
            *(self.diff, self.compare, self.breakpoints, self.memory, self.value),
            optional=[self.conversation, self.calls, self.memory, self.value],
            front=self.timeline,
        )
        kinds: dict[QWidget, str] = dict.fromkeys((self.conversation, self.calls, self.value), READING)
        kinds[self.code] = CODE
        self._split = CentreSplit(self, self.docks[2], self.bottom, kinds)

        session.source_asked.connect(lambda: reveal(self.code))
        self.code.commands.used.connect(lambda: reveal(self.code))
        self.stack.frame_chosen.connect(lambda: reveal(self.code))
        self.stack.frame_chosen.connect(self.code.show_selected_line)
        self.value.wanted.connect(self._offer_value)
        session.editor_asked.connect(self._open_editor)
        session.plot_asked.connect(lambda: reveal(self.plots))
        session.diff_asked.connect(lambda: reveal(self.diff))
        session.compare_asked.connect(lambda: reveal(self.compare))
        session.why_asked.connect(lambda: reveal(self.why))
        self.checkpoints.call_opened.connect(lambda: reveal(self.calls))
        self.bottom.currentChanged.connect(self._follow_lines)
        self.docks[2].visibilityChanged.connect(self._follow_lines)
        session.changed.connect(self._follow_lines)
        session.changed.connect(self._show_counts)
        session.changed.connect(self._offer_agent_panes)
        session.opened.connect(self._forget_conversation)
        self._offer_agent_panes()

    def _attach_dialogs(self) -> None:
        """Let the open Debugger ask the user before a run goes on."""
        if (debugger := self._session.debugger) is not None:
            debugger.workflow.reuse.ask_what_to_redo = partial(ask_what_to_redo, self, self._session)
            debugger.workflow.ask_for_options = partial(ask_for_options, self, self._session)
            debugger.replays.confirm = self._ask_to_replay

    async def _ask_to_replay(self, question: str) -> bool:
        text = f"{question}\n\nYou are asked once for each workflow."
        return bool(await choice(self, "Replay this step?", text, "Replay"))

    def reset_layout(self) -> None:
        self.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        for dock in self.docks:
            dock.show()
        side = round(self.window().width() * _SHARE_OF_SIDE)
        height = self.window().height()
        self.resizeDocks(list(self.docks[:2]), [side, side], Qt.Orientation.Horizontal)
        self.inspector.setSizes([round(height * (1 - _SHARE_OF_WHY)), round(height * _SHARE_OF_WHY)])
        self.below.show()
        self.code.reset_layout()
        self._split.reset()

    def save_layout(self) -> None:
        settings = self._session.settings
        settings.set("debug/width", str(self.window().width()))
        settings.set("debug/docks", self._split.saved_docks(settings))
        settings.set("debug/inspector", self.inspector.saveState())
        settings.set("debug/code", self.code.splitter.saveState())
        settings.set("debug/tabs", "/".join(tabs.title_in_front for tabs in (self.left, self.right, self.bottom)))

    def restore_layout(self) -> None:
        settings = self._session.settings
        self.reset_layout()
        self._split.restore_docks(settings)
        saved = settings.text("debug/width")
        if saved.isdecimal() and int(saved) > self.window().width() * 1.05:
            self.reset_layout()  # it was made for a larger window, and would leave the graph no room
        self.inspector.restoreState(settings.data("debug/inspector"))
        self.code.splitter.restoreState(settings.data("debug/code"))
        titles = _saved_titles(settings.text("debug/tabs"))
        for tabs in (self.left, self.right, self.bottom):
            tabs.bring_to_front(titles)

    def _show_counts(self) -> None:
        selection = self._session.selection
        self.bottom.offer(self.calls, selection is not None and selection.catalog.has_calls(selection.tree.root))
        if (debugger := self._session.debugger) is not None:
            self.bottom.set_count(self.breakpoints, len(debugger.breakpoints.enabled))

    def _open_editor(self, checkpoint: CheckpointData, path: ValuePath | None) -> None:
        """In the Value tab if the user is there and it shows the value, else in State."""
        place = None
        if path is not None and self.value.isAncestorOf(self.focusWidget() or self):
            place = self.value.viewer.place_of(path)
        place = place or self.state.place_to_edit(path)
        if place is not None and path is not None:
            ValueEditor(place, self._session, checkpoint, path).present()

    def _offer_value(self, is_wanted: bool) -> None:
        """When it is closed, the tab that it covered comes back."""
        was_in_front = self.bottom.currentWidget() is self.value
        if is_wanted and not was_in_front:
            self._before_value = self.bottom.currentWidget()
        self.bottom.offer(self.value, is_wanted)
        if is_wanted:
            reveal(self.value, focus=True)
        elif was_in_front and self._before_value is not None:
            reveal(self._before_value)

    def _offer_agent_panes(self) -> None:
        had = set(self.agent_features.found)
        self.agent_features.update(self._session.selection)
        found = self.agent_features.found
        self.below.offer(self.plan, "plan" in found)
        self.below.tabBar().setVisible("plan" in found)
        if "plan" in found - had and self._session.selected_path is None:
            self.below.setCurrentWidget(self.plan)
        self.bottom.offer(self.memory, "memory" in found)
        debugger = self._session.debugger
        self._offer_conversation("chat" in found or (debugger is not None and is_chat_workflow(debugger.topology)))

    def _offer_conversation(self, is_found: bool) -> None:
        """It comes to the front once, in place of the timeline. A new run of the same workflow keeps its tab."""
        self.bottom.offer(self.conversation, is_found or self._has_led_to_conversation)
        if is_found and not self._has_led_to_conversation:
            self._has_led_to_conversation = True
            if self.bottom.currentWidget() is self.timeline:
                self.bottom.setCurrentWidget(self.conversation)

    def _forget_conversation(self) -> None:
        self._has_led_to_conversation = False

    def _follow_lines(self) -> None:
        """Stack and Locals come and go with the open lines. Those of a stored failure wait until Code is shown."""
        lines = self._session.debugger.lines.current if self._session.debugger else None
        if lines is not None and lines.origin != "failure" and lines.cursor is not self._lines_seen:
            self._lines_seen = lines.cursor
            reveal(self.code)
        is_reading = lines is not None and self.code.isVisible()
        self.stack.setVisible(lines is not None)
        if not is_reading and self._before_locals is not None:
            if self.right.currentWidget() is self.locals:
                self.right.setCurrentWidget(self._before_locals)
            self._before_locals = None
        self.right.offer(self.locals, lines is not None)
        if is_reading and self._before_locals is None:
            self._before_locals = self.right.currentWidget()
            self.right.setCurrentWidget(self.locals)

    def search(self) -> None:
        reveal(self.checkpoints)
        self.checkpoints.filter.setFocus()
        self.checkpoints.filter.selectAll()

    def toggle_breakpoint(self, debugger: Debugger) -> None:
        """On the line with the caret, or on the node or edge that is selected, else before the next executor."""
        chosen = self.graph_pane.graph.selected_item
        checkpoint = debugger.history.checkpoint_data
        if self.code.view.hasFocus():
            self.code.line_actions.toggle_breakpoint(self.code.view.caret_line)
        elif chosen is not None:
            debugger.breakpoints.toggle(breakpoint_on(chosen))
        elif checkpoint is not None and checkpoint.in_flight:
            debugger.breakpoints.toggle(Breakpoint("executor", checkpoint.in_flight[0].route.receiver))
        else:
            raise StepscopeError(
                "Select a node or an edge on the graph first, or add a breakpoint in the Breakpoints pane."
            )


def _saved_titles(saved: str) -> list[str]:
    if "/" in saved:
        return saved.split("/")
    numbered = zip(_NUMBERED_TABS, saved, strict=False)
    return [titles[int(digit)] for titles, digit in numbered if digit.isdecimal() and int(digit) < len(titles)]
