"""The timeline: lanes above, and the plotted values below."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollBar, QWidget

from stepscope.debug.navigation.selection import Selection
from stepscope_gui.panes.timeline.curves import last_step_of, value_curves
from stepscope_gui.panes.timeline.lanes import LANE_HEIGHT, Lanes
from stepscope_gui.panes.timeline.legend import Legend
from stepscope_gui.panes.timeline.step_plot import AXIS_WIDTH, StepPlot, series_along
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column, row

_MOST_LANES_BESIDE_VALUES = 4
_AXIS_HEIGHT = 26


class TimelineView(QWidget):
    """The content of the Timeline pane: the lanes, and under them the plotted values."""

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__()
        self._session = session
        self._traces = traces
        self.lanes = Lanes(session)
        self.values = StepPlot(session, "Values")
        self.legend = Legend()
        self._followed = "", False
        self.scroller = QScrollBar(Qt.Orientation.Vertical)
        self.scroller.valueChanged.connect(self._scroll)
        self.lanes.plotItem.vb.sigResized.connect(self._fit_scroller)
        for plot, other in ((self.lanes, self.values), (self.values, self.lanes)):
            plot.plotItem.vb.sigXRangeChanged.connect(
                lambda _, span, plot=plot, other=other: self._link(plot, other, span)
            )
        plots = column(self.lanes, row(self.legend, margins=(AXIS_WIDTH + 4, 0, 0, 0)), self.values, gap=0)
        plots.setStretch(0, 1)
        plots.setStretch(2, 1)
        self.setLayout(row(plots, self.scroller, margins=(0, 4, 6, 2), gap=0))
        self.setFocusProxy(self.lanes)

    def _link(self, plot: StepPlot, other: StepPlot, span: tuple[float, float]) -> None:
        if tuple(other.viewRange()[0]) != tuple(span) and plot.underMouse():
            other.setXRange(*span, padding=0)
            right_limit = plot.plotItem.vb.state["limits"]["xLimits"][1]
            plot.shows_all = span[0] <= -0.5 and span[1] >= right_limit - 0.1
            other.shows_all = plot.shows_all
            self._session.note_change()

    def _scroll(self, first: int) -> None:
        self.lanes.first_lane = first
        self.lanes.draw()

    def _fit_scroller(self) -> None:
        hidden = max(len(self.lanes.lanes) - self.lanes.room, 0)
        self.scroller.setRange(0, hidden)
        self.scroller.setPageStep(self.lanes.room)
        self.scroller.setVisible(hidden > 0)

    def zoom(self) -> object:
        return tuple(self.lanes.viewRange()[0])

    def show_view(self, selection: Selection) -> None:
        traces = self._traces
        order = []
        if selection.topology is not None:
            order = [node.path for node in selection.topology.nodes if node.kind != "group"]
        has_values = len(order) <= _MOST_LANES_BESIDE_VALUES and bool(traces.plotted(selection))
        failed = {
            each.executor: selection.catalog.reader.record(selection.line[-1]).step + 1
            for each in selection.final_failures
        }
        last_step = last_step_of(selection, overlaid=False)
        if failed:
            last_step += 1 + last_step // 50  # room beyond the cross, which on a long run is many steps wide
        for plot in (self.lanes, self.values):
            plot.show_position(selection, last_step)
        self.lanes.showAxis("bottom", not has_values)
        if has_values:
            self.lanes.setMaximumHeight(len(order) * LANE_HEIGHT + 4)
        else:
            self.lanes.setMaximumHeight(len(order) * 2 * LANE_HEIGHT + _AXIS_HEIGHT)
        self.lanes.show_lanes(
            order, series_along(selection.line, lambda segment: traces.activity(selection, segment)), failed
        )
        self.values.setVisible(has_values)
        self.legend.setVisible(has_values)
        if has_values:
            curves, legend = value_curves(traces, selection, overlaid=False)
            self.values.show_curves(curves)
            self.legend.show_entries(legend)
        self._fit_scroller()
        now = selection.checkpoint, bool(selection.failures)
        if now != self._followed and selection.checkpoint_data is not None:
            self._followed = now
            acting = selection.failures or selection.checkpoint_data.record.calls
            ran = [order.index(each.executor) for each in acting[:1] if each.executor in order]
            if ran and not 0 <= ran[0] - self.scroller.value() < self.lanes.room:
                self.scroller.setValue(ran[0] - self.lanes.room // 3)
