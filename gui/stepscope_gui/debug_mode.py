"""Debug mode: its panes, and where they go."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow, QSplitter, QWidget

from stepscope.debug.breakpoints import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.debug.signs import Signs
from stepscope.errors import StepscopeError
from stepscope_gui.actions import Actions
from stepscope_gui.breakpoints.pane import BreakpointsPane
from stepscope_gui.chat.pane import ChatPane
from stepscope_gui.checkpoints.pane import CheckpointsPane
from stepscope_gui.compare.baseline import Baseline
from stepscope_gui.compare.branches_pane import ComparePane
from stepscope_gui.compare.diff_pane import DiffPane
from stepscope_gui.effects.going_back import GoingBack
from stepscope_gui.effects.pane import EffectsPane
from stepscope_gui.log.pane import LogPane
from stepscope_gui.memory.pane import MemoryPane
from stepscope_gui.messages.pane import MessagesPane
from stepscope_gui.plan.pane import PlanPane
from stepscope_gui.requests.inbox import InboxPane
from stepscope_gui.requests.popups import RequestPopups
from stepscope_gui.runs.pane import RunsPane
from stepscope_gui.session import Session
from stepscope_gui.source.pane import SourcePane
from stepscope_gui.stage.graph import breakpoint_on
from stepscope_gui.stage.pane import StagePane
from stepscope_gui.state.pane import StatePane
from stepscope_gui.timeline.panes import PlotsPane, TimelinePane
from stepscope_gui.timeline.traces import Traces
from stepscope_gui.toolbar import DebugToolBar
from stepscope_gui.why.pane import WhyPane
from stepscope_gui.widgets.dock import Dock, Tabs, reveal

_Area = Qt.DockWidgetArea


class DebugMode(QMainWindow):
    def __init__(self, parent: QWidget, session: Session, actions: Actions) -> None:
        super().__init__(parent)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._session = session
        traces, baseline = Traces(session), Baseline(session)
        self.toolbar = DebugToolBar(session, actions)
        self.stage = StagePane(session, actions)
        self.checkpoints, self.runs, self.inbox = (
            CheckpointsPane(session, actions),
            RunsPane(session, actions),
            InboxPane(session),
        )
        self.state, self.messages, self.source = (
            StatePane(session, baseline),
            MessagesPane(session),
            SourcePane(session),
        )
        self.why = WhyPane(session)
        self.timeline, self.plots, self.log = (
            TimelinePane(session, traces),
            PlotsPane(session, traces),
            LogPane(session, traces),
        )
        self.diff, self.compare, self.breakpoints = (
            DiffPane(session, baseline),
            ComparePane(session),
            BreakpointsPane(session),
        )
        self.chat, self.plan, self.memory = ChatPane(session, traces), PlanPane(session), MemoryPane(session, traces)
        self.effects = EffectsPane(session, traces)
        self.going_back = GoingBack(session, self)
        self.agent_panes, self.signs = (self.chat, self.plan, self.memory), Signs()

        self.left, self.right, self.below, self.bottom = Tabs(), Tabs(), Tabs(), Tabs()
        self.popups = RequestPopups(session, self.right)
        self.inspector = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.inspector.addWidget(self.right)
        self.inspector.addWidget(self.below)
        self.docks = Dock("History", self.left), Dock("Inspector", self.inspector), Dock("Bottom panes", self.bottom)
        self.docks[2].toggleViewAction().setShortcut("Ctrl+J")
        self.addToolBar(self.toolbar)
        self.setCentralWidget(self.stage)
        self.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        for dock, area in zip(
            self.docks, (_Area.LeftDockWidgetArea, _Area.RightDockWidgetArea, _Area.BottomDockWidgetArea), strict=True
        ):
            self.addDockWidget(area, dock)
        self.left.fill(self.checkpoints, self.runs, self.inbox)
        self.right.fill(self.state, self.messages, self.source)
        self.below.fill(self.why)
        self.bottom.fill(self.timeline, self.plots, self.log, self.diff, self.compare, self.breakpoints)

        session.source_asked.connect(lambda: reveal(self.source))
        session.plot_asked.connect(lambda: reveal(self.plots))
        session.diff_asked.connect(lambda: reveal(self.diff))
        session.compare_asked.connect(lambda: reveal(self.compare))
        session.why_asked.connect(lambda: reveal(self.why))
        session.changed.connect(self._show_counts)
        session.changed.connect(self._offer_agent_panes)
        self.right.currentChanged.connect(self._share_inspector)
        self._offer_agent_panes()

    def reset_layout(self) -> None:
        self.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        for dock in self.docks:
            dock.show()
        width, height = self.window().width(), self.window().height()
        self.resizeDocks(list(self.docks[:2]), [round(width * 0.235), round(width * 0.245)], Qt.Orientation.Horizontal)
        self.resizeDocks([self.docks[2]], [round(height * 0.27)], Qt.Orientation.Vertical)
        self.inspector.setSizes([round(height * 0.6), round(height * 0.4)])

    def save_layout(self) -> None:
        settings = self._session.settings
        settings.set("debug/width", str(self.window().width()))
        settings.set("debug/docks", self.saveState())
        settings.set("debug/inspector", self.inspector.saveState())
        settings.set("debug/tabs", "".join(str(tabs.currentIndex()) for tabs in (self.left, self.right, self.bottom)))

    def restore_layout(self) -> None:
        settings = self._session.settings
        self.reset_layout()
        self.restoreState(settings.data("debug/docks"))
        saved = settings.text("debug/width")
        if saved.isdecimal() and int(saved) > self.window().width() * 1.05:
            self.reset_layout()  # it was made for a larger window, and would leave the graph no room
        self.inspector.restoreState(settings.data("debug/inspector"))
        for tabs, index in zip((self.left, self.right, self.bottom), settings.text("debug/tabs"), strict=False):
            tabs.setCurrentIndex(int(index) if index.isdecimal() and tabs.isTabVisible(int(index)) else 0)
        self._share_inspector()

    def _show_counts(self) -> None:
        view = self._session.view
        self.bottom.offer(self.effects, view is not None and view.catalog.has_calls(view.tree.root))
        if (debugger := self._session.debugger) is not None:
            self.left.set_count(self.inbox, len(debugger.catalog.open_requests))
            self.bottom.set_count(self.breakpoints, len(debugger.breakpoints.enabled))

    def _offer_agent_panes(self) -> None:
        had = set(self.signs.found)
        self.signs.look(self._session.view)
        for tabs, pane in zip((self.right, self.below, self.bottom), self.agent_panes, strict=True):
            tabs.offer(pane, pane.title.lower() in self.signs.found)
        self.below.tabBar().setVisible("plan" in self.signs.found)
        if "plan" in self.signs.found - had and self._session.place is None:
            self.below.setCurrentWidget(self.plan)
        if had != self.signs.found:
            self._share_inspector()

    def _share_inspector(self) -> None:
        """Code and conversations get all of its height, unless there is a plan to follow beside the conversation."""
        tall = (self.source,) if "plan" in self.signs.found else (self.source, self.chat)
        self.below.setVisible(self.right.currentWidget() not in tall)

    def search(self) -> None:
        reveal(self.checkpoints)
        self.checkpoints.filter.setFocus()
        self.checkpoints.filter.selectAll()

    def toggle_breakpoint(self, debugger: Debugger) -> None:
        """On the node or edge that is selected, else before the executor that runs next."""
        chosen, moment = self.stage.graph.chosen, debugger.view.moment if debugger.view else None
        if chosen is not None:
            debugger.toggle_breakpoint(breakpoint_on(chosen))
        elif moment is not None and moment.in_flight:
            debugger.toggle_breakpoint(Breakpoint("executor", moment.in_flight[0].route.receiver))
        else:
            raise StepscopeError(
                "Select a node or an edge on the graph first, or add a breakpoint in the Breakpoints pane."
            )
