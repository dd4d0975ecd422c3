"""A lane for each executor, with a bar at each step in which it ran, and a cross where it failed."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption

from stepscope_gui.panes.timeline.step_plot import Numbers, StepPlot
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import cut_name

LANE_HEIGHT = 19
LABEL_MARGIN = 12

_MOST_BARS = 300


class Lanes(StepPlot):
    """The plot with one lane for each executor."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Timeline")
        self.lanes: dict[str, Numbers] = {}
        self.first_lane = 0
        self.name_of: Callable[[str], str] = str
        self.labels: list[str] = []
        self._bars: list[pg.BarGraphItem] = []
        self._failed: Mapping[str, int] = {}
        self.crosses: dict[str, pg.TextItem] = {}
        self.plotItem.vb.invertY()
        self.plotItem.vb.sigRangeChangedManually.connect(self.draw)
        self.plotItem.vb.sigResized.connect(self.draw)

    @property
    def room(self) -> int:
        """How many lanes fit."""
        return max(int(self.plotItem.vb.height() // (LANE_HEIGHT - 4)), 1)

    def show_lanes(
        self, order: Sequence[str], ran: Mapping[str, tuple[Numbers, Numbers]], failed: Mapping[str, int]
    ) -> None:
        """`failed` has the step for each executor that failed, under "" if the run itself did."""
        self._failed = failed
        self.lanes = {path: ran[path][0] if path in ran else np.empty(0) for path in dict.fromkeys([*order, *ran])}
        self.draw()

    def draw(self) -> None:
        shown = list(self.lanes.items())[self.first_lane : self.first_lane + self.room]
        low, high = self.viewRange()[0]
        grain = max(1, int((high - low) / _MOST_BARS))
        # One item for each lane, as bars of one colour are drawn in one call.
        while len(self._bars) < len(shown):
            self._bars.append(pg.BarGraphItem(x0=[0], x1=[0], y0=0, y1=0, pen=pg.mkPen(None)))
            self.addItem(self._bars[-1], ignoreBounds=True)
        for row, bars in enumerate(self._bars):
            steps = shown[row][1] if row < len(shown) else np.empty(0)
            steps = steps[np.searchsorted(steps, low - 1) : np.searchsorted(steps, high + 1)]
            bars.setVisible(len(steps) > 0)
            if len(steps):
                left, right = _spans(steps, grain)
                brush = pg.mkBrush(theme.tint(theme.series(self.first_lane + row), 0.8))
                bars.setOpts(x0=left, x1=right, y0=row - 0.36, y1=row + 0.36, brush=brush)
        self._draw_crosses([path for path, _ in shown])
        self.labels = [
            cut_name(self.name_of(path), self.axis_width - LABEL_MARGIN, theme.font(0.88)) for path, _ in shown
        ]
        self.getAxis("left").setTicks([list(enumerate(self.labels))])
        self.setYRange(-0.55, max(len(shown), 1) - 0.45, padding=0)

    def _draw_crosses(self, shown: list[str]) -> None:
        """A failure that has no lane of its own is drawn in the middle."""
        while self.crosses:
            self.removeItem(self.crosses.popitem()[1])
        for path, step in self._failed.items():
            if path in shown or path not in self.lanes:
                cross = pg.TextItem("✕", theme.colour("panel"), anchor=(0.5, 0.5), fill=theme.colour("failed"))
                self.crosses[path] = cross
                cross.textItem.document().setDocumentMargin(0)
                cross.setFont(theme.font(0.88, bold=True))
                cross.setTextWidth(cross.boundingRect().height())
                cross.textItem.document().setDefaultTextOption(QTextOption(Qt.AlignmentFlag.AlignCenter))
                cross.setPos(step, shown.index(path) if path in shown else (len(shown) - 1) / 2)
                cross.setZValue(11)
                self.addItem(cross, ignoreBounds=True)


def _spans(steps: Numbers, grain: int) -> tuple[Numbers, Numbers]:
    """Where bars begin and end. Those that are too close to tell apart become one."""
    if grain == 1:
        return steps - 0.4, steps + 0.4
    gaps = np.flatnonzero(np.diff(steps) > 2 * grain)
    return steps[np.append(0, gaps + 1)] - grain / 2, steps[np.append(gaps, -1)] + grain / 2
