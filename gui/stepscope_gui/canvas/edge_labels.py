"""Where the labels on edges lie, and how large they are. They stay readable as the graph shrinks, and cover nothing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from math import ceil

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF

from stepscope_gui.canvas.edge_item import EdgeLabel

_SMALLEST_ON_SCREEN = 0.86
_LARGEST_SCALE = 3.0
"""Beyond it, a label would be taller than the gap between two nodes."""
_NO_TEXT = _LARGEST_SCALE + 0.1
_FEW_LETTERS = 44
_LONGEST_STEM = 90
_ARROW_ROOM = 9
_GAP = 2
_DOT = 14
_OVERHANG = 9.5
_SHORTEST_STRETCH = 24
_CELL = 200
_MOST_LABELS_TO_PLACE_WELL = 150


def label_scale(zoom: float) -> float:
    """It changes in steps, so that not every change of zoom places the labels again."""
    return min(max(ceil(10 * _SMALLEST_ON_SCREEN / zoom) / 10, 1), _NO_TEXT)


def _cells(area: QRectF) -> Iterator[tuple[int, int]]:
    columns = range(int(area.left() // _CELL), int(area.right() // _CELL) + 1)
    return product(columns, range(int(area.top() // _CELL), int(area.bottom() // _CELL) + 1))


def _lines_of(label: EdgeLabel) -> list[QRectF]:
    return [QRectF(*ends).normalized().adjusted(-0.5, -0.5, 0.5, 0.5) for ends in pairwise(label.edge.points)]


class _TakenAreas:
    """Rectangles, indexed by the cells of a grid."""

    def __init__(self, areas: Iterable[QRectF] = ()) -> None:
        self._cells: dict[tuple[int, int], list[QRectF]] = {}
        for area in areas:
            self.add(area)

    def add(self, area: QRectF) -> None:
        for cell in _cells(area):
            self._cells.setdefault(cell, []).append(area)

    def remove(self, area: QRectF) -> None:
        for cell in _cells(area):
            self._cells[cell].remove(area)

    def within(self, area: QRectF) -> list[QRectF]:
        return [each for cell in _cells(area) for each in self._cells.get(cell, ()) if each.intersects(area)]


class LabelPlacer:
    """The placer of a graph's labels, for one layout and one scale.

    A label takes the first free spot along its edge. Between nodes that are too close for it, it lies above or below
    them. Where it fits nowhere it is cut short, and if only a few letters would remain it is left out.
    """

    def __init__(self, labels: Sequence[EdgeLabel], nodes: Iterable[QRectF], bounds: QRectF, scale: float) -> None:
        self._labels = labels
        self._nodes = _TakenAreas(nodes)
        self._taken = _TakenAreas()
        self._areas: dict[EdgeLabel, QRectF] = {}
        self._bounds = bounds.adjusted(-_OVERHANG * scale, -_OVERHANG * scale, _OVERHANG * scale, _OVERHANG * scale)
        self._scale = scale
        self._is_thorough = len(labels) <= _MOST_LABELS_TO_PLACE_WELL
        self._lines = {label: _lines_of(label) for label in labels if self._is_thorough}
        self._all_lines = _TakenAreas(line for lines in self._lines.values() for line in lines)
        for label in labels:
            label.needs_place = True

    def place(self) -> None:
        """In a large graph, only the labels that have changed move."""
        moving: Sequence[EdgeLabel] = [label for label in self._labels if label.needs_place]
        if moving and self._is_thorough:
            moving = self._labels
        for label in moving:
            label.needs_place = False
            if label in self._areas:
                self._taken.remove(self._areas.pop(label))
        for label in sorted(moving, key=lambda label: not label.edge.appearance.message):
            has_text = bool(label.wanted_text) and self._scale != _NO_TEXT
            if not (has_text and self._place_text(label)):
                self._place_dot(label)

    def _put(self, label: EdgeLabel, foot: QPointF, area: QRectF, *, has_text: bool) -> None:
        self._areas[label] = area
        self._taken.add(area)
        label.place(foot, area, self._scale, has_text=has_text)

    def _place_dot(self, label: EdgeLabel) -> None:
        appearance = label.edge.appearance
        if appearance.message or appearance.has_breakpoint:
            for foot, _ in self._feet(label):
                area = QRectF(foot.x() - _DOT / 2, foot.y() - _DOT / 2, _DOT, _DOT)
                if not (self._nodes.within(area) or self._taken.within(area)):
                    self._put(label, foot, area, has_text=False)
                    return
        if appearance.has_breakpoint:  # which must show, even between nodes that touch
            label.place(label.edge.anchor, QRectF(label.edge.anchor, QSizeF()), self._scale, has_text=False)
        else:
            label.leave_out()

    def _place_text(self, label: EdgeLabel) -> bool:
        size = label.wanted_size(self._scale)
        clearance = _ARROW_ROOM if label.edge.appearance.message else _GAP
        best = QPointF(), QRectF()
        for foot, y in self._spots(label, size):
            area = self._free_area(foot.x(), y, size, clearance)
            is_ideal = area.width() >= size.width() and not self._is_crossed(label, area)
            if is_ideal or area.width() > best[1].width() + 1:
                best = foot, area
            if is_ideal:
                break
        if best[1].width() < min(size.width() - 1, _FEW_LETTERS * self._scale):
            return False
        self._put(label, *best, has_text=True)
        return True

    def _is_crossed(self, label: EdgeLabel, area: QRectF) -> bool:
        """By another edge, whose label it could be taken for."""
        return any(line not in self._lines[label] for line in self._all_lines.within(area))

    def _feet(self, label: EdgeLabel) -> Iterator[tuple[QPointF, bool]]:
        """Points of its edge, the best first, and whether the edge is level there."""
        anchor = label.edge.anchor
        stretches = [QLineF(*ends) for ends in pairwise(label.edge.points)]
        level = [each for each in stretches if abs(each.dy()) < 1]
        yield anchor, any(abs(each.y1() - anchor.y()) < 1 for each in level)
        if self._is_thorough:
            long_ones = [each for each in stretches if each.length() >= _SHORTEST_STRETCH]
            for stretch in sorted(long_ones, key=QLineF.length, reverse=True):
                for share in (0.5, 0.7, 0.3):
                    yield stretch.pointAt(share), stretch in level
            for corner in label.edge.points[1:-1]:
                yield corner, True

    def _spots(self, label: EdgeLabel, size: QSizeF) -> Iterator[tuple[QPointF, float]]:
        """Where it could lie, the best first: a point of its edge, and the height of its middle."""
        half = size.height() / 2 + _GAP
        points = label.edge.points
        aside = half if points[-1].x() < points[0].x() else -half  # away from an edge that runs the other way
        for foot, is_level in self._feet(label):
            if is_level and not label.edge.appearance.message:
                yield foot, foot.y() + aside
                yield foot, foot.y() - aside
            else:
                yield foot, foot.y()
        for foot, is_level in self._feet(label):
            reach = size.width() / 2 + _ARROW_ROOM
            beside = self._nodes.within(QRectF(foot.x() - reach, foot.y() - half, 2 * reach, 2 * half))
            if beside and is_level:
                above = min(box.top() for box in beside) - half - _GAP
                below = max(box.bottom() for box in beside) + half + _GAP
                for y in sorted((above, below), key=lambda y: round(abs(y - foot.y()))):
                    if self._can_reach(label, foot, y):
                        yield foot, y

    def _can_reach(self, label: EdgeLabel, foot: QPointF, y: float) -> bool:
        stem = QRectF(foot.x() - 1, foot.y(), 2, y - foot.y()).normalized()
        is_blocked = self._nodes.within(stem) or self._taken.within(stem) or self._is_crossed(label, stem)
        return stem.height() <= _LONGEST_STEM and not is_blocked

    def _free_area(self, x: float, y: float, size: QSizeF, clearance: float) -> QRectF:
        """As much of that size as is free around a point. It slides sideways to keep off what is there."""
        row = QRectF(x - size.width(), y - size.height() / 2, 2 * size.width(), size.height())
        if row.top() < self._bounds.top() or row.bottom() > self._bounds.bottom():
            return QRectF()
        inset = min(size.height(), size.width()) / 2  # so that the point stays within the label
        left = max(row.left() + inset, self._bounds.left())
        right = min(row.right() - inset, self._bounds.right())
        for boxes, gap in ((self._nodes.within(row), clearance), (self._taken.within(row), _GAP)):
            for box in boxes:
                if box.right() < x:
                    left = max(left, box.right() + gap)
                elif box.left() > x:
                    right = min(right, box.left() - gap)
                else:
                    return QRectF()
        width = max(min(size.width(), right - left), 0)
        return QRectF(max(min(x - width / 2, right - width), left), row.top(), width, size.height())
