"""The timeline: lanes above, and the plotted values below."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollBar, QWidget

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.step_story import StepStory
from stepscope.graph.node_names import NodeNames
from stepscope.graph.topology import NodeInfo, Topology, parent_of
from stepscope_gui.panes.timeline.curves import last_step_of, value_curves
from stepscope_gui.panes.timeline.lanes import LABEL_MARGIN, LANE_HEIGHT, Lanes
from stepscope_gui.panes.timeline.legend import Legend
from stepscope_gui.panes.timeline.step_plot import AXIS_WIDTH, StepPlot, series_along
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import column, row
from stepscope_gui.widgets.painting import text_width

_MOST_LANES_BESIDE_VALUES = 4
_AXIS_HEIGHT = 26
_WIDEST_AXIS = 190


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
        self._order: list[str] = []
        self._ordered_for: object = None
        self.scroller = QScrollBar(Qt.Orientation.Vertical)
        self.scroller.valueChanged.connect(self._scroll)
        self.lanes.plotItem.vb.sigResized.connect(self._fit_scroller)
        for plot, other in ((self.lanes, self.values), (self.values, self.lanes)):
            plot.plotItem.vb.sigXRangeChanged.connect(
                lambda _, span, plot=plot, other=other: self._link(plot, other, span)
            )
        self._legend_row = row(self.legend, margins=(AXIS_WIDTH + 4, 0, 0, 0))
        plots = column(self.lanes, self._legend_row, self.values, gap=0)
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

    def _order_lanes(self, topology: Topology | None, names: NodeNames | None) -> None:
        """It also makes room for their names."""
        key = id(topology), names, theme.magnification()
        if key == self._ordered_for:
            return
        self._ordered_for = key
        paths = [node.path for node in _depth_first(topology.nodes if topology else []) if node.kind != "group"]
        self._order = [path for path in paths if not (names and names.is_passage(path))]
        self.lanes.name_of = names.name if names else str
        widest = max((text_width(self.lanes.name_of(path), theme.font(0.88)) for path in self._order), default=0)
        width = round(min(max(widest + LABEL_MARGIN + 1, AXIS_WIDTH), _WIDEST_AXIS * theme.magnification()))
        self.lanes.set_axis_width(width)
        self.values.set_axis_width(width)
        self._legend_row.setContentsMargins(width + 4, 0, 0, 0)

    def show_view(self, selection: Selection) -> None:
        traces = self._traces
        names = traces.names(selection)
        self._order_lanes(selection.topology, names)
        order = self._order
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
        ran = series_along(selection.line, lambda segment: traces.activity(selection, segment))
        if names is not None:
            ran = {path: points for path, points in ran.items() if not names.is_passage(path)}
        self.lanes.show_lanes(order, ran, failed)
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
            story = StepStory(
                selection.catalog.reader, selection.checkpoint, selection.checkpoint_data.record, NodeNames()
            )
            acting = selection.failures or story.acting
            lane = next((order.index(each.executor) for each in acting if each.executor in order), None)
            if lane is not None and not 0 <= lane - self.scroller.value() < self.lanes.room:
                self.scroller.setValue(lane - self.lanes.room // 3)


def _depth_first(nodes: list[NodeInfo]) -> list[NodeInfo]:
    """Each group's nodes come where the group does."""
    places = {node.path: place for place, node in enumerate(nodes)}

    def places_along(path: str) -> list[int]:
        return [*places_along(parent_of(path)), places.get(path, 0)] if path else []

    return sorted(nodes, key=lambda node: places_along(node.path))
