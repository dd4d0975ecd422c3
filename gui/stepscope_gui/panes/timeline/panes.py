"""The Timeline and Plots panes. pyqtgraph is slow to import, so their views are made when first needed."""

import time
from typing import Protocol

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, column
from stepscope_gui.widgets.pane import Pane

_TICK_MS = 15
_CALM_TICKS = 3


class _PlotContent(Protocol):
    def show_view(self, selection: Selection) -> None: ...

    def zoom(self) -> object: ...


class _PlottingPane(Pane):
    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self.traces = traces
        self.view: _PlotContent | None = None
        self._problem = Label("", "failed", wrap=True)
        self._calm_ticks = 0
        self._ticked_at = 0.0
        self._maker = QTimer(self)
        self._maker.timeout.connect(self._make_view_if_calm)

    def make_view(self) -> _PlotContent:
        raise NotImplementedError

    def _make_view_soon(self) -> None:
        self._calm_ticks = 0
        self._ticked_at = time.monotonic()
        self._maker.start(_TICK_MS)

    def _make_view_if_calm(self) -> None:
        """A tick that comes late means that other panes have work to do, and may not have been painted yet."""
        before = self._ticked_at
        self._ticked_at = time.monotonic()
        is_running = (
            self.session.debugger is not None and self.session.debugger.workflow.is_running
        )  # which may never be calm
        is_late = (self._ticked_at - before) * 1000 > 2 * _TICK_MS and not is_running
        self._calm_ticks += 1
        if is_late or self.session.is_opening:
            self._calm_ticks = 0
        if self._calm_ticks < _CALM_TICKS:
            return
        self._maker.stop()
        self.view = self.make_view()
        assert isinstance(self.view, QWidget)
        self.set_content(column(self._problem, self.view, gap=0), self.view)
        self.force_refresh()

    def depends_on(self, debugger: Debugger) -> object:
        return (
            super().depends_on(debugger),
            debugger.history.catalog.version,
            self.traces.version,
            debugger.watches.expressions,
            self.view and self.view.zoom(),
        )

    def refresh(self, debugger: Debugger) -> str | None:
        if self.view is None and not self._maker.isActive():
            self._make_view_soon()  # even with nothing to plot yet, so that no run is held up by it
        if debugger.history.selection is None:
            return self.empty_text
        if self.view is None:
            return "…"
        self._problem.show_text(self.traces.plot_problem)
        self.view.show_view(debugger.history.selection)
        return None


class TimelinePane(_PlottingPane):
    """The pane that shows which executor ran in which step."""

    title = "Timeline"
    empty_text = "Each executor gets a lane here, with a bar for every step in which it ran. Press Run (F5)."

    def make_view(self) -> _PlotContent:
        from stepscope_gui.panes.timeline.timeline_view import TimelineView

        return TimelineView(self.session, self.traces)


class PlotsPane(_PlottingPane):
    """The pane that plots values, durations, sizes or tokens against steps."""

    title = "Plots"
    empty_text = "Numbers in state, durations and sizes are plotted here. Press Run (F5)."

    def make_view(self) -> _PlotContent:
        from stepscope_gui.panes.timeline.plots_view import PlotsView

        return PlotsView(self.session, self.traces)
