"""How large the tags on edges are, and how much room each has. They stay readable as the graph shrinks."""

from collections.abc import Iterable, Sequence
from math import ceil, inf

from PySide6.QtCore import QRectF

from stepscope_gui.canvas.edge_item import FLAT_TAG_HEIGHT, Tag

_SMALLEST_ON_SCREEN = 0.86
_ENLARGED_ABOVE = 1.3
_LARGEST_SCALE = 3.0
"""Beyond it, a tag would be taller than the gap between two nodes."""
_NO_TEXT = _LARGEST_SCALE + 0.1
_BAND = 32


def tag_scale(zoom: float) -> float:
    """In steps, so that not every change of zoom fits the tags anew."""
    return min(max(ceil(10 * _SMALLEST_ON_SCREEN / zoom) / 10, 1), _NO_TEXT)


def fit_tags(tags: Sequence[Tag], scale: float, nodes: Iterable[QRectF], bounds: QRectF) -> None:
    is_enlarged = scale > _ENLARGED_ABOVE
    for tag in tags:
        tag.room = (0, 0) if scale == _NO_TEXT else (inf, inf)
        tag.drop = 0
    if scale != _NO_TEXT:
        if is_enlarged:
            _keep_off(tags, FLAT_TAG_HEIGHT * scale, nodes, bounds)
        _keep_apart(tags, max(_BAND, FLAT_TAG_HEIGHT * scale))
    for tag in tags:
        tag.is_enlarged = is_enlarged
        tag.setScale(scale)
        tag.restyle()


def _narrow(tag: Tag, left: float = inf, right: float = inf) -> None:
    tag.room = min(tag.room[0], max(left, 0)), min(tag.room[1], max(right, 0))


def _keep_apart(tags: Sequence[Tag], height: float) -> None:
    """Tags that are side by side share the space between them, and grow away from each other."""
    last: dict[int, Tag] = {}
    for tag in sorted(tags, key=Tag.x):
        band = int(tag.level // height)
        for other in (last[near] for near in (band - 1, band, band + 1) if near in last):
            if abs(other.level - tag.level) < height:
                half = (tag.x() - other.x()) / 2 - 2
                _narrow(tag, left=half)
                _narrow(other, right=half)
        last[band] = tag


def _keep_off(tags: Sequence[Tag], height: float, nodes: Iterable[QRectF], bounds: QRectF) -> None:
    """The layout leaves room only for tags of their own size."""
    reach = height / 2
    bands = dict[int, list[QRectF]]()
    for box in nodes:
        for band in range(int(box.top() // height) - 1, int(box.bottom() // height) + 2):
            bands.setdefault(band, []).append(box)
    for tag in tags:
        x = tag.x()
        y = tag.y()
        near = bands.get(int(y // height), [])
        for box in (each for each in near if each.left() - height < x < each.right() + height):
            if box.top() - reach < y < box.top():
                tag.drop = box.top() - reach - 0.5 - y
            elif box.bottom() < y < box.bottom() + reach:
                tag.drop = box.bottom() + reach + 0.5 - y
        _narrow(tag, x - bounds.left() + height, bounds.right() + height - x)  # a fitted view has such a margin
        for box in (each for each in near if each.top() - reach < tag.level < each.bottom() + reach):
            if box.left() < x:
                _narrow(tag, left=x - box.right() - 2)
            if x < box.right():
                _narrow(tag, right=box.left() - x - 2)
