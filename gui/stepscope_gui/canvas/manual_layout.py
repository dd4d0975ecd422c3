"""The layout of a graph whose nodes stand where the user put them."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from PySide6.QtCore import QPointF, QRectF, QSizeF

from stepscope_gui.canvas.elbow_routing import elbow_routes
from stepscope_gui.canvas.layout import GraphLayout, GraphLink, lay_out, route_between

NodePosition = tuple[float, float]
"""The middle of a node's top side, which stays put when the node grows."""

_GAP = 24
_LEAD_IN = 44
_STRETCHES = ((1, 1), (1, 1.25), (1, 1.5), (1, 2), (1.4, 1), (1.4, 1.5), (1.8, 2))
"""Across and down."""
_MOST_NODES_TO_STRETCH = 100
_MOST_PARTS_FOR_ELBOWS = 130


def box_at(position: NodePosition, size: QSizeF) -> QRectF:
    return QRectF(QPointF(position[0] - size.width() / 2, position[1]), size)


def complete_positions(
    sizes: Mapping[str, QSizeF], links: Sequence[GraphLink], positions: Mapping[str, NodePosition]
) -> dict[str, NodePosition]:
    """Nodes that have no position are laid out among themselves, to the right of the others."""
    known = {path: positions[path] for path in sizes if path in positions}
    rest = {path: size for path, size in sizes.items() if path not in known}
    if not rest:
        return known
    layout = lay_out(rest, [link for link in links if link[0] in rest and link[1] in rest])
    taken = GraphLayout({path: box_at(position, sizes[path]) for path, position in known.items()}, {}, {}).bounds()
    shift = taken.topRight() + QPointF(3 * _GAP if known else 0, 0) - layout.bounds().topLeft()
    boxes = {path: box.translated(shift) for path, box in layout.boxes.items()}
    return known | {path: (round(box.center().x()), round(box.top())) for path, box in boxes.items()}


def spread_out(sizes: Mapping[str, QSizeF], positions: Mapping[str, NodePosition]) -> Mapping[str, NodePosition]:
    """The same positions, stretched if nodes that show their state would touch."""
    if len(positions) > _MOST_NODES_TO_STRETCH:
        return positions
    for across, down in _STRETCHES:
        stretched = {path: (x * across, y * down) for path, (x, y) in positions.items()}
        boxes = [box_at(position, sizes[path]).adjusted(0, 0, _GAP, _GAP) for path, position in stretched.items()]
        if not any(a.intersects(b) for a, b in combinations(boxes, 2)):
            return stretched
    return positions


def _runs_across(boxes: Collection[QRectF]) -> bool:
    xs = [box.center().x() for box in boxes] or [0]
    ys = [box.top() for box in boxes] or [0]
    return max(xs) - min(xs) > 2 * (max(ys) - min(ys))


def layout_at(
    sizes: Mapping[str, QSizeF], links: Sequence[GraphLink], positions: Mapping[str, NodePosition], dot: str
) -> GraphLayout:
    """Routes edges between nodes at given positions. The start `dot` has none: it stays beside the first node."""
    boxes = {path: box_at(positions[path], size) for path, size in sizes.items() if path != dot}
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
    if _runs_across(boxes.values()):
        spots.insert(0, spots.pop(1))
    room = (-_GAP, -_GAP, _GAP, _GAP)
    free = (spot for spot in spots if not any(spot.adjusted(*room).intersects(box) for box in boxes.values()))
    boxes[dot] = next(free, spots[0])
    is_small = len(boxes) + len(links) <= _MOST_PARTS_FOR_ELBOWS
    layout = elbow_routes(boxes, links if is_small else ())
    if len(layout.routes) < len(links):
        layout.routes = route_between(boxes, links).routes | layout.routes
    return layout
