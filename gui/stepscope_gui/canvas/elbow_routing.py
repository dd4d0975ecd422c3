"""Elbow routing: edges with at most two bends, from the middle of one side to the middle of another.

Among nodes that a person placed, these look tidier than the layout library's, which crowd the corners.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF

from stepscope_gui.canvas.layout import GraphLayout, GraphLink

_Point = tuple[float, float]
_Route = tuple[_Point, ...]
_Box = tuple[float, float, float, float]
"""Left, top, right, bottom. A piece of a route is a box without width, or without height."""

_STUB = 16
_CLEARANCE = 8
_DETOURS = (56, 90, 26, 130)
_LANES = (0.5, 0.3, 0.7)
_LABEL_REACHES = (60, 20)
_BEND_COST = 170
_CROSSING_COST = 480
_SHARING_COST = 150


def _transposed(box: _Box) -> _Box:
    return box[1], box[0], box[3], box[2]


def _vertical_routes(a: _Box, b: _Box, others: Sequence[_Box]) -> Iterator[_Route]:
    """The routes that leave `a` by its top or bottom."""
    ax = (a[0] + a[2]) / 2
    bx = (b[0] + b[2]) / 2
    by = (b[1] + b[3]) / 2
    between = [box for box in others if box[0] <= max(ax, bx) and box[2] >= min(ax, bx)]
    for sign, out, facing in ((1, 3, 1), (-1, 1, 3)):
        start = (ax, a[out])
        gap = b[facing] - a[out]
        left = max(a[0], b[0])
        right = min(a[2], b[2])
        has_no_use_for_bends = abs(ax - bx) < 2 * _STUB or sign * gap < 2 * _STUB
        if sign * gap >= _CLEARANCE and right - left > 2 * _CLEARANCE and has_no_use_for_bends:
            if left + _CLEARANCE < ax < right - _CLEARANCE:
                x = ax
            else:
                x = (left + right) / 2
            yield (x, a[out]), (x, b[facing])
        elif sign * gap >= 2 * _STUB:
            for lane in (a[out] + gap * share for share in _LANES):
                yield start, (ax, lane), (bx, lane), (bx, b[facing])
        if sign * (by - a[out]) >= _STUB and not b[0] - _STUB < ax < b[2] + _STUB:
            yield start, (ax, by), (b[0] if ax < bx else b[2], by)
        if abs(ax - bx) >= 2 * _STUB:
            outermost = max if sign > 0 else min
            sides = {outermost(box[out] for box in boxes) for boxes in ((a, b), (a, b, *between))}
            for lane in (side + sign * detour for side in sorted(sides) for detour in _DETOURS):
                yield start, (ax, lane), (bx, lane), (bx, b[out])


def _candidates(a: _Box, b: _Box, others: Sequence[_Box]) -> Iterator[_Route]:
    yield from _vertical_routes(a, b, others)
    for route in _vertical_routes(_transposed(a), _transposed(b), [_transposed(box) for box in others]):
        yield tuple((y, x) for x, y in route)


def _pieces(route: _Route) -> list[_Box]:
    return [(min(p[0], q[0]), min(p[1], q[1]), max(p[0], q[0]), max(p[1], q[1])) for p, q in pairwise(route)]


def _length(piece: _Box) -> float:
    return piece[2] - piece[0] + piece[3] - piece[1]


def _overlap(a: _Box, b: _Box, reach: float) -> bool:
    return a[0] < b[2] + reach and b[0] < a[2] + reach and a[1] < b[3] + reach and b[1] < a[3] + reach


def _run_together(a: _Box, b: _Box) -> bool:
    return (a[0] == a[2]) == (b[0] == b[2]) and _overlap(a, b, _CLEARANCE)


def _own_cost(route: _Route) -> float:
    """The cost of a route's length and bends. A narrow detour counts as one more bend, to make it a last resort."""
    lengths = list(map(_length, _pieces(route)))
    is_cramped = len(lengths) == 3 and min(lengths[0], lengths[2]) < _DETOURS[0]
    goes_round = sum(lengths) > abs(route[0][0] - route[-1][0]) + abs(route[0][1] - route[-1][1]) + 1
    return sum(lengths) + _BEND_COST * (len(lengths) - 1 + (is_cramped and goes_round))


def _overlap_cost(route: _Route, routed: Sequence[tuple[_Route, _Box]]) -> float | None:
    """The cost of crossing or sharing other routes. None if it could be mistaken for another edge.

    Edges may run together only from, or to, one point.
    """
    cost = 0
    for piece in _pieces(route):
        for other, theirs in routed:
            if _overlap(piece, theirs, _CLEARANCE):
                is_related = other[0] == route[0] or other[-1] == route[-1]
                if _run_together(piece, theirs) and not is_related:
                    return None
                if is_related:
                    cost = max(cost, _SHARING_COST)
                else:
                    cost = cost + _CROSSING_COST
    return cost


def _best(a: _Box, b: _Box, others: Sequence[_Box], routed: Sequence[tuple[_Route, _Box]]) -> _Route | None:
    best = None
    least = float("inf")
    for route in sorted(_candidates(a, b, others), key=_own_cost):
        if _own_cost(route) >= least:
            break
        is_blocked = any(
            _overlap(piece, box, -1 if box is a or box is b else _CLEARANCE)
            for piece in _pieces(route)
            for box in (a, b, *others)
        )
        if is_blocked:
            continue
        overlap_cost = _overlap_cost(route, routed)
        if overlap_cost is not None and _own_cost(route) + overlap_cost < least:
            best = route
            least = _own_cost(route) + overlap_cost
    return best


def _loop(box: _Box) -> _Route:
    left = box[0]
    middle = (box[1] + box[3]) / 2
    return (
        (left, middle + 12),
        (left - _DETOURS[0], middle + 12),
        (left - _DETOURS[0], middle - 12),
        (left, middle - 12),
    )


def _label_spot(route: _Route, obstacles: Sequence[_Box]) -> _Point:
    """Where a label goes: clear of the other edges if it can be, so that it is plain whose label it is."""
    spots = [
        (left + (right - left) * share, top + (bottom - top) * share)
        for left, top, right, bottom in sorted(_pieces(route), key=_length, reverse=True)
        for share in (0.5, 0.7, 0.3)
    ]
    for reach in _LABEL_REACHES:
        for x, y in spots:
            if not any(_overlap((x - reach, y, x + reach, y), each, _CLEARANCE) for each in obstacles):
                return x, y
    return spots[0]


def elbow_routes(boxes: Mapping[str, QRectF], links: Sequence[GraphLink]) -> GraphLayout:
    """Routes between boxes. An edge that has no such route is left out. Short edges that lead down choose first."""
    plain = {path: (box.left(), box.top(), box.right(), box.bottom()) for path, box in boxes.items()}

    def priority(link: GraphLink) -> tuple[bool, float]:
        way = boxes[link[1]].center() - boxes[link[0]].center()
        return way.y() < 0, way.manhattanLength()

    routes: dict[GraphLink, _Route] = {}
    routed: list[tuple[_Route, _Box]] = []
    for link in sorted(links, key=priority):
        others = [box for path, box in plain.items() if path not in link]
        source = plain[link[0]]
        target = plain[link[1]]
        if source is target:
            route: _Route | None = _loop(source)
        else:
            route = _best(source, target, others, routed)
        if route:
            routes[link] = route
            routed += [(route, piece) for piece in _pieces(route)]
    layout = GraphLayout(
        dict(boxes), {link: [QPointF(*point) for point in route] for link, route in routes.items()}, {}
    )
    for link, route in routes.items():
        foreign = [piece for other, piece in routed if other is not route]
        layout.anchors[link] = QPointF(*_label_spot(route, [*foreign, *plain.values()]))
    return layout
