"""A drawing whose nodes stand where the user put them."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from PySide6.QtCore import QPointF, QRectF, QSizeF

from stepscope_gui.canvas.elbows import elbows
from stepscope_gui.canvas.layout import Drawing, Link, lay_out, route_between

Place = tuple[float, float]
"""The middle of a node's top side, which stays put when the node grows."""

_GAP = 24
_LEAD_IN = 44
_STRETCHES = (1, 1.25, 1.5, 2)
_MOST_NODES_TO_STRETCH = 100
_MOST_PARTS_FOR_ELBOWS = 130


def box_at(place: Place, size: QSizeF) -> QRectF:
    return QRectF(QPointF(place[0] - size.width() / 2, place[1]), size)


def with_all_placed(
    sizes: Mapping[str, QSizeF], links: Sequence[Link], places: Mapping[str, Place]
) -> dict[str, Place]:
    """Nodes that have no place are laid out among themselves, to the right of the others."""
    known = {path: places[path] for path in sizes if path in places}
    rest = {path: size for path, size in sizes.items() if path not in known}
    if not rest:
        return known
    drawing = lay_out(rest, [link for link in links if link[0] in rest and link[1] in rest])
    taken = Drawing({path: box_at(place, sizes[path]) for path, place in known.items()}, {}, {}).bounds()
    shift = taken.topRight() + QPointF(3 * _GAP if known else 0, 0) - drawing.bounds().topLeft()
    boxes = {path: box.translated(shift) for path, box in drawing.boxes.items()}
    return known | {path: (round(box.center().x()), round(box.top())) for path, box in boxes.items()}


def with_room(sizes: Mapping[str, QSizeF], places: Mapping[str, Place]) -> Mapping[str, Place]:
    """The same picture, stretched if nodes that show their state would touch."""
    for stretch in _STRETCHES if len(places) <= _MOST_NODES_TO_STRETCH else ():
        stretched = {path: (x, y * stretch) for path, (x, y) in places.items()}
        boxes = [box_at(place, sizes[path]).adjusted(0, 0, 0, _GAP) for path, place in stretched.items()]
        if not any(a.intersects(b) for a, b in combinations(boxes, 2)):
            return stretched
    return places


def draw_at(sizes: Mapping[str, QSizeF], links: Sequence[Link], places: Mapping[str, Place], dot: str) -> Drawing:
    """`dot` has no place of its own: it keeps beside the node that it leads to."""
    boxes = {path: box_at(places[path], size) for path, size in sizes.items() if path != dot}
    first = next((boxes[target] for source, target in links if source == dot), next(iter(boxes.values()), QRectF()))
    middle = first.center()
    spots = [
        box_at((x, y - sizes[dot].height() / 2), sizes[dot])
        for x, y in (
            (middle.x(), first.top() - _LEAD_IN),
            (first.left() - _LEAD_IN, middle.y()),
            (first.right() + _LEAD_IN, middle.y()),
        )
    ]
    room = (-_GAP, -_GAP, _GAP, _GAP)
    free = (spot for spot in spots if not any(spot.adjusted(*room).intersects(box) for box in boxes.values()))
    boxes[dot] = next(free, spots[0])
    drawing = elbows(boxes, links if len(boxes) + len(links) <= _MOST_PARTS_FOR_ELBOWS else ())
    if len(drawing.routes) < len(links):
        drawing.routes = route_between(boxes, links).routes | drawing.routes
    return drawing
