"""A plot along the steps of the viewed branch. Its cursor is the selected checkpoint, and dragging it scrubs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryLine, Segment
from stepscope.debug.navigation.walking import position_at_step
from stepscope.debug.queries.traces import Trace
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme

Numbers = NDArray[np.float64]

AXIS_WIDTH = 104

_MOST_POINTS_AS_STAIRS = 1500
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine)
_UNITS = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


class Curve(NamedTuple):
    """The points of one curve, with its colour's role and its dash pattern."""

    steps: Numbers
    values: Numbers
    role: str
    dash: int = 0
    """0 for the viewed branch."""


def series_along(line: HistoryLine, trace_of: Callable[[Segment], Trace]) -> dict[str, tuple[Numbers, Numbers]]:
    """Each series of the line's segments, joined, as steps and values."""
    parts: dict[str, list[tuple[Numbers, Numbers]]] = {}
    for segment, count in line.segment_counts:
        for name, series in trace_of(segment).series.items():
            end = series.count_before(count)
            parts.setdefault(name, []).append((np.frombuffer(series.steps[:end]), np.frombuffer(series.values[:end])))
    joined = {}
    for name, pieces in parts.items():
        joined[name] = pieces[0]
        if len(pieces) > 1:
            joined[name] = np.concatenate([x for x, _ in pieces]), np.concatenate([y for _, y in pieces])
    return joined


class _StepAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        least = max((high - low) * (22 + 8 * len(f"{high:,.0f}")) / max(size, 1), 1)
        return [(next(m * 10**p for p in range(12) for m in (1, 2, 5) if m * 10**p >= least), 0)]

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        return [f"{value:,.0f}" for value in values]


class _ValueAxis(pg.AxisItem):  # type: ignore[misc]
    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        """It has room for only a few digits."""
        largest = max(map(abs, values), default=0)
        for unit, sign in _UNITS:
            if 10 * unit <= largest < 10_000 * unit:
                return [f"{value / unit:.10g}{sign}" if value else "0" for value in values]
        return list(super().tickStrings(values, scale, spacing))


class _Scrubber(pg.ViewBox):  # type: ignore[misc]
    """The left button scrubs, the wheel zooms, the middle button pans, and a double click shows all."""

    def __init__(self, scrub: Callable[[float], None], show_all: Callable[[], None]) -> None:
        super().__init__(enableMenu=False, defaultPadding=0.08)
        self._scrub = scrub
        self._show_all = show_all
        self.setMouseEnabled(x=True, y=False)

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.double():
            self._show_all()
        else:
            self._scrub(self.mapSceneToView(event.scenePos()).x())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.button() == Qt.MouseButton.LeftButton and axis is None:
            event.accept()
            self._scrub(self.mapSceneToView(event.scenePos()).x())
        else:
            super().mouseDragEvent(event, axis)


class StepPlot(pg.PlotWidget):  # type: ignore[misc]
    """A plot against steps, whose cursor is the selected checkpoint."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(
            viewBox=_Scrubber(self._scrub, self.show_all),
            axisItems={"bottom": _StepAxis("bottom"), "left": _ValueAxis("left")},
        )
        self._session = session
        self._last_step = 1
        self._curves: list[Any] = []
        self._theme = ""
        self.shows_all = True
        self.setAccessibleName(name)
        self.setMinimumHeight(20)
        self.setToolTip("Click or drag to move through history. Scroll to zoom; double-click to show all.")
        self.plotItem.hideButtons()
        self.axis_width = AXIS_WIDTH
        self.getAxis("left").setWidth(AXIS_WIDTH)
        self.marker = pg.InfiniteLine(0)
        self.marker.setZValue(10)
        self.addItem(self.marker, ignoreBounds=True)
        self.plotItem.vb.sigRangeChangedManually.connect(lambda: setattr(self, "shows_all", False))

    def set_axis_width(self, width: int) -> None:
        if width != self.axis_width:
            self.axis_width = width
            self.getAxis("left").setWidth(width)

    def _scrub(self, x: float) -> None:
        selection = self._session.selection
        if selection is not None:
            self._session.do(
                lambda d: d.history.move(
                    position_at_step(selection.catalog.reader, selection.line, round(x)) - selection.position
                )
            )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        by = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(Qt.Key(event.key()))
        if by:
            self._session.do(lambda debugger: debugger.history.move(by))
        else:
            event.ignore()

    def show_all(self) -> None:
        self.shows_all = True
        self.setXRange(-0.6, self._last_step + 0.6, padding=0)

    def show_position(self, selection: Selection, last_step: int) -> None:
        if self._theme != theme.name():
            self._theme = theme.name()
            self.setBackground(theme.colour("panel"))
            self.marker.setPen(pg.mkPen(theme.colour("text"), width=2))
            for side in ("left", "bottom"):
                self.getAxis(side).setPen(theme.colour("line"))
                self.getAxis(side).setTextPen(theme.colour("dim"))
                self.getAxis(side).setStyle(tickFont=theme.font(0.88), tickLength=0, tickTextOffset=5, maxTextLevel=0)
        self._last_step = max(last_step, 10)
        self.setLimits(xMin=-0.6, xMax=self._last_step + 0.6, minXRange=4)
        step = selection.checkpoint_data.step if selection.checkpoint_data else 0
        self.marker.setValue(step)
        low, high = self.viewRange()[0]
        if self.shows_all:
            self.show_all()
        elif not low <= step <= high:
            self.setXRange(step - (high - low) / 2, step + (high - low) / 2, padding=0)

    def show_curves(self, curves: Sequence[Curve], *, as_points: bool = False) -> None:
        while len(self._curves) > len(curves):
            self.removeItem(self._curves.pop())
        while len(self._curves) < len(curves):
            self._curves.append(self.plot())
        for item, curve in zip(self._curves, curves, strict=True):
            steps = curve.steps
            values = curve.values
            is_short = len(steps) <= _MOST_POINTS_AS_STAIRS
            if not is_short:
                steps, values = _thinned(steps, values, *self.viewRange()[0])
            elif not as_points and len(steps):
                steps = np.append(np.repeat(steps, 2)[1:], steps[-1] + 0.5)
                values = np.repeat(values, 2)
            colour = theme.colour(curve.role, 0.75 if curve.dash else 1)
            # Wide pens and symbols are slow, and so are kept for short curves.
            pen = pg.mkPen(
                colour,
                width=1.6 if is_short and not curve.dash else 1,
                style=_DASHES[curve.dash and 1 + (curve.dash - 1) % 3],
            )
            symbol = "o" if as_points and len(steps) < 200 else None
            item.setData(
                steps,
                values,
                pen=pen,
                connect="finite",
                antialias=is_short,
                symbol=symbol,
                symbolSize=5,
                symbolBrush=colour,
                symbolPen=None,
            )


def _thinned(steps: Numbers, values: Numbers, low: float, high: float) -> tuple[Numbers, Numbers]:
    """The part in view, with each pixel's lowest and highest value, so that no spike is lost."""
    first = max(int(np.searchsorted(steps, low)) - 1, 0)
    last = int(np.searchsorted(steps, high)) + 1
    steps = steps[first:last]
    values = values[first:last]
    if len(steps) <= _MOST_POINTS_AS_STAIRS:
        return steps, values
    starts = np.linspace(0, len(steps), _MOST_POINTS_AS_STAIRS // 3, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return np.repeat(steps[starts], 2), extremes.ravel()
