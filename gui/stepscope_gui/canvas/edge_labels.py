"""How large the labels on edges are, and how much room each has. They stay readable as the graph shrinks."""

from collections.abc import Iterable, Sequence
from math import ceil, inf

from PySide6.QtCore import QRectF

from stepscope_gui.canvas.edge_item import FLAT_LABEL_HEIGHT, EdgeLabel

_SMALLEST_ON_SCREEN = 0.86
_ENLARGED_ABOVE = 1.3
_LARGEST_SCALE = 3.0
"""Beyond it, a label would be taller than the gap between two nodes."""
_NO_TEXT = _LARGEST_SCALE + 0.1
_BAND = 32


def label_scale(zoom: float) -> float:
    """It changes in steps, so that not every change of zoom fits the labels again."""
    return min(max(ceil(10 * _SMALLEST_ON_SCREEN / zoom) / 10, 1), _NO_TEXT)


def fit_labels(labels: Sequence[EdgeLabel], scale: float, nodes: Iterable[QRectF], bounds: QRectF) -> None:
    is_enlarged = scale > _ENLARGED_ABOVE
    for label in labels:
        label.room = (0, 0) if scale == _NO_TEXT else (inf, inf)
        label.drop = 0
    if scale != _NO_TEXT:
        if is_enlarged:
            _keep_off(labels, FLAT_LABEL_HEIGHT * scale, nodes, bounds)
        _keep_apart(labels, max(_BAND, FLAT_LABEL_HEIGHT * scale))
    for label in labels:
        label.is_enlarged = is_enlarged
        label.setScale(scale)
        label.restyle()


def _narrow(label: EdgeLabel, left: float = inf, right: float = inf) -> None:
    label.room = min(label.room[0], max(left, 0)), min(label.room[1], max(right, 0))


def _keep_apart(labels: Sequence[EdgeLabel], height: float) -> None:
    """Labels that are side by side share the space between them, and grow away from each other."""
    last: dict[int, EdgeLabel] = {}
    for label in sorted(labels, key=EdgeLabel.x):
        band = int(label.centre_y // height)
        for other in (last[near] for near in (band - 1, band, band + 1) if near in last):
            if abs(other.centre_y - label.centre_y) < height:
                half = (label.x() - other.x()) / 2 - 2
                _narrow(label, left=half)
                _narrow(other, right=half)
        last[band] = label


def _keep_off(labels: Sequence[EdgeLabel], height: float, nodes: Iterable[QRectF], bounds: QRectF) -> None:
    """Keeps enlarged labels off the nodes. The layout leaves room only for labels of the normal size."""
    reach = height / 2
    bands = dict[int, list[QRectF]]()
    for box in nodes:
        for band in range(int(box.top() // height) - 1, int(box.bottom() // height) + 2):
            bands.setdefault(band, []).append(box)
    for label in labels:
        x = label.x()
        y = label.y()
        near = bands.get(int(y // height), [])
        for box in (each for each in near if each.left() - height < x < each.right() + height):
            if box.top() - reach < y < box.top():
                label.drop = box.top() - reach - 0.5 - y
            elif box.bottom() < y < box.bottom() + reach:
                label.drop = box.bottom() + reach + 0.5 - y
        _narrow(label, x - bounds.left() + height, bounds.right() + height - x)  # a fitted view has such a margin
        for box in (each for each in near if each.top() - reach < label.centre_y < each.bottom() + reach):
            if box.left() < x:
                _narrow(label, left=x - box.right() - 2)
            if x < box.right():
                _narrow(label, right=box.left() - x - 2)
