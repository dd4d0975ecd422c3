"""Where nodes go and how edges run. Only this module knows the layout library."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import graphlay
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPolygonF

from stepscope.graph.topology import child_of, is_within, parent_of

GraphLink = tuple[str, str]
"""The paths of a source and a target. One arrow is drawn for all the edges between them."""

Direction = Literal["across", "down"]

GROUP_HEADER = 30

_GROUP_PADDING = 14
_WIDTH_OF_A_MESSAGE = 110
_LABEL_HEIGHT = 22
_LAYER_GAP = 64
_STUB = 16
_SMALLEST_FAN = 3
_WIDEST_MARK = 20
_SQUARE_ENOUGH = 1.15
_WIDE = 2
# The library's time explodes on very wide fans: 1.5 s at 150 branches, and minutes at 500.
_MOST_EDGES_AT_A_NODE = 90
_MOST_EDGES = 1500
_MOST_NODES_FOR_BEST_LAYOUT = 60
_MOST_NODES_TO_SPREAD = 4
_MOST_NODES_WITH_ROOM_FOR_MESSAGES = 3
_GRID_GAP = 70
_CORNER = 10


@dataclass
class GraphLayout:
    """The geometry of a graph: a box for each node, and a route for each link."""

    boxes: dict[str, QRectF]
    routes: dict[GraphLink, list[QPointF]]
    anchors: dict[GraphLink, QPointF]
    """Near where an edge has room for a label."""
    direction: Direction | None = None
    """None if it does not run one way, as a grid or a design does not."""

    def bounds(self) -> QRectF:
        bounds = QRectF()
        for box in self.boxes.values():
            bounds |= box
        return bounds

    def extent(self) -> QRectF:
        """The bounds of the boxes and the routes together."""
        points = QPolygonF([point for route in self.routes.values() for point in route])
        return self.bounds() | points.boundingRect()

    def include(self, other: "GraphLayout", shift: QPointF) -> None:
        self.boxes |= {path: box.translated(shift) for path, box in other.boxes.items()}
        self.routes |= {link: [point + shift for point in route] for link, route in other.routes.items()}
        self.anchors |= {link: anchor + shift for link, anchor in other.anchors.items()}


def lay_out(
    sizes: Mapping[str, QSizeF],
    links: Sequence[GraphLink],
    direction: Direction | None = None,
    aspect: float = _SQUARE_ENOUGH,
    label_widths: Mapping[GraphLink, float] | None = None,
) -> GraphLayout:
    """Lays a graph out from its first node. A node lies inside the group that its path names, which must precede it.

    Without a direction, it takes the one that better fits a room of that aspect, which is width over height.
    Without the widths of labels, every edge gets room for one.
    """
    if _is_too_dense(links):
        return _grid(sizes, links)
    directions: list[Direction] = ["across", "down"]
    if direction is not None:
        directions = [direction]
    elif len(sizes) > _MOST_NODES_FOR_BEST_LAYOUT:  # too slow to try both
        directions = ["across" if aspect > _WIDE else "down"]
    layouts = [_NestedLayout(sizes, links, each, label_widths).whole() for each in directions]
    return min(layouts, key=lambda layout: max(layout.bounds().width() / aspect, layout.bounds().height()))


def _is_too_dense(links: Sequence[GraphLink]) -> bool:
    busiest = max(Counter(end for link in links for end in link).values(), default=0)
    return busiest > _MOST_EDGES_AT_A_NODE or len(links) > _MOST_EDGES


def _backward(nodes: Sequence[str], links: Sequence[GraphLink]) -> set[GraphLink]:
    """The edges that close a loop, as seen from the start."""
    onward: dict[str, list[str]] = {node: [] for node in nodes}
    for source, target in links:
        onward[source].append(target)
    found: set[GraphLink] = set()
    on_path: dict[str, bool] = {}
    for root in nodes:
        if root in on_path:
            continue
        stack = [(root, iter(onward[root]))]
        while stack:
            node, targets = stack[-1]
            on_path[node] = True
            following = next(targets, None)
            if following is None:
                on_path[stack.pop()[0]] = False
            elif following not in on_path:
                stack.append((following, iter(onward[following])))
            elif on_path[following] and following != node:
                found.add((node, following))
    return found


def _options(count: int, direction: Direction) -> dict[str, Any]:
    if direction == "down":
        margin = 22 if count > _MOST_NODES_TO_SPREAD else 40
        spacing = {"layer_gap": 46, "node_gap": 36, "port_gap": 110, "edge_label_margin": margin}
    else:
        spacing = {"layer_gap": _LAYER_GAP, "node_gap": 22, "dummy_gap": 22, "port_gap": 17, "edge_label_margin": 20}
    return {
        "direction": "topbottom" if direction == "down" else "leftright",
        "effort": "balanced" if count <= _MOST_NODES_FOR_BEST_LAYOUT else "fast",
        "spacing": spacing,
        "self_loops": {"size": 40 if direction == "down" else 30},
    }


def _point(point: Mapping[str, float]) -> QPointF:
    return QPointF(point["x"], point["y"])


def _members(paths: Iterable[str]) -> dict[str, list[str]]:
    """What lies directly in each open group. The top level is the group without a name."""
    members: dict[str, list[str]] = {}
    for path in paths:
        members.setdefault(parent_of(path), []).append(path)
    return members


def _between_siblings(link: GraphLink) -> tuple[str, GraphLink]:
    """The innermost group that holds both ends, and those of its members that are the ends, or hold them."""
    group = parent_of(link[0])
    while group and not is_within(parent_of(link[1]), group):
        group = parent_of(group)
    source, target = (child_of(group, end.removeprefix(f"{group}/").partition("/")[0]) for end in link)
    return group, (source, target)


class _NestedLayout:
    """A layered layout in which each open group is laid out by itself, and is then one box in the group around it.

    So edges end at a group's frame, and its heading stays clear.
    """

    def __init__(
        self,
        sizes: Mapping[str, QSizeF],
        links: Sequence[GraphLink],
        direction: Direction,
        label_widths: Mapping[GraphLink, float] | None,
    ) -> None:
        self._sizes = sizes
        self._direction = direction
        self._label_widths = dict.fromkeys(links, _WIDTH_OF_A_MESSAGE) if label_widths is None else label_widths
        self._members = _members(sizes)
        self._links: dict[str, dict[GraphLink, GraphLink]] = {group: {} for group in self._members}
        """For each group, its links and the members that they are drawn between."""
        for link in links:
            group, drawn = _between_siblings(link)
            self._links[group][link] = drawn

    def whole(self) -> GraphLayout:
        return self._inside("")

    def _inside(self, group: str) -> GraphLayout:
        sizes = {path: self._sizes[path] for path in self._members[group]}
        inner = {path: self._inside(path) for path in sizes if path and path in self._members}
        frames = {path: _frame_around(layout, sizes[path].width()) for path, layout in inner.items()}
        sizes |= {path: frame.size() for path, frame in frames.items()}
        links = self._links[group]
        flat = self._layered(sizes, list(dict.fromkeys(links.values())))
        routes = {link: flat.routes[drawn] for link, drawn in links.items()}
        layout = GraphLayout(flat.boxes, routes, flat.anchors, self._direction)
        for path, frame in frames.items():
            layout.include(inner[path], flat.boxes[path].topLeft() - frame.topLeft())
        return layout

    def _room_for_label(self, link: GraphLink, *, is_in_fan: bool) -> dict[str, Any]:
        """Across, gaps as wide as messages would push nodes out of view. Outside fans, a message can lie above them."""
        count = len(self._sizes)
        width = self._label_widths.get(link, 0)
        if self._direction == "down" or is_in_fan or (count <= _MOST_NODES_WITH_ROOM_FOR_MESSAGES and link[0]):
            width = max(width, _WIDTH_OF_A_MESSAGE)
        if not width or count > _MOST_NODES_FOR_BEST_LAYOUT:
            return {}
        return {"label_size": {"width": width, "height": _LABEL_HEIGHT}}

    def _layered(self, sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
        graph = graphlay.Graph()
        for path, size in sizes.items():
            graph.node(path, width=size.width(), height=size.height())
        backward = _backward(list(sizes), links)
        forward = {link: link[::-1] if link in backward else link for link in links}
        fans = _in_fans([link for link in links if link not in backward and sizes[link[1]].width() > _WIDEST_MARK])
        for link, ends in forward.items():
            graph.edge(*ends, **self._room_for_label(link, is_in_fan=link in fans))
        result = graphlay.layout(graph, options=_options(len(self._sizes), self._direction))
        layout = GraphLayout({}, {}, {})
        for path, node in zip(sizes, result.nodes, strict=True):
            layout.boxes[path] = QRectF(0, 0, node["size"]["width"], node["size"]["height"])
            layout.boxes[path].moveCenter(_point(node["center"]))
        for link, edge in zip(links, result.edges, strict=True):
            points = [_point(each) for each in edge["points"]]
            if link[0] == link[1]:
                points = _off_the_corners(points, layout.boxes[link[0]])
            layout.routes[link] = points[::-1] if link in backward else points
            if edge["label_anchor"]:
                layout.anchors[link] = _point(edge["label_anchor"])
        if self._direction == "across":
            self._draw_ends_in(layout)
        return layout

    def _draw_ends_in(self, layout: GraphLayout) -> None:
        """A node lies in the middle of its layer, which beside a wide group is far off. An end mark need not."""
        degrees = Counter(end for link in layout.routes for end in link)
        for link, route in layout.routes.items():
            box = layout.boxes[link[1]]
            excess = route[-1].x() - route[-2].x() - max(self._label_widths.get(link, 0) + 2 * _STUB, 3 * _STUB)
            if box.width() <= _WIDEST_MARK and degrees[link[1]] == 1 and excess > 0:
                box.translate(-excess, 0)
                route[-1] = route[-1] - QPointF(excess, 0)
                layout.anchors[link] = (route[-2] + route[-1]) / 2


def _in_fans(links: Sequence[GraphLink]) -> set[GraphLink]:
    leaving = Counter(source for source, _ in links)
    arriving = Counter(target for _, target in links)
    return {link for link in links if max(leaving[link[0]], arriving[link[1]]) >= _SMALLEST_FAN}


def _frame_around(layout: GraphLayout, least_width: float) -> QRectF:
    frame = layout.extent().adjusted(-_GROUP_PADDING, -GROUP_HEADER - 6, _GROUP_PADDING, _GROUP_PADDING)
    frame.setWidth(max(frame.width(), least_width))
    return frame


def _off_the_corners(loop: list[QPointF], box: QRectF) -> list[QPointF]:
    """A loop at a node's side would otherwise begin and end in the air, where the node is rounded."""
    if not all(box.top() <= point.y() <= box.bottom() for point in loop):
        return loop
    return [QPointF(each.x(), min(max(each.y(), box.top() + _CORNER), box.bottom() - _CORNER)) for each in loop]


def route_between(boxes: Mapping[str, QRectF], links: Sequence[GraphLink]) -> GraphLayout:
    """Edges for nodes that are already in place."""
    layout = GraphLayout(dict(boxes), {}, {})
    if _is_too_dense(links):
        return _with_straight_edges(layout, links)
    graph = graphlay.Graph()
    for path, box in boxes.items():
        centre = {"x": box.center().x(), "y": box.center().y()}
        graph.node(path, width=box.width(), height=box.height(), position=centre)
    for link in links:
        graph.edge(*link)
    result = graphlay.reroute(graph, options=_options(len(boxes), "down"))
    layout.routes = {link: list(map(_point, edge["points"])) for link, edge in zip(links, result.edges, strict=True)}
    return layout


def _grid(sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
    """Nodes in reading order, with straight edges, and each open group as a block of its own."""
    members = _members(sizes)
    layout = GraphLayout({}, {}, {})
    across = round(len(sizes) ** 0.5 * 0.8) + 1

    def place(group: str, left: float, top: float) -> QRectF:
        area = QRectF(left, top, 1, 1)
        x = left
        y = top
        for index, path in enumerate(members[group]):
            if index and index % across == 0:
                x = left
                y = area.bottom() + _GRID_GAP
            box = QRectF(QPointF(x, y), sizes[path])
            if path and path in members:
                box = place(path, x + 20, y + GROUP_HEADER + 10).adjusted(-20, -GROUP_HEADER - 10, 20, 20)
            layout.boxes[path] = box
            area = area | box
            x = box.right() + _GRID_GAP
        return area

    place("", 0, 0)
    return _with_straight_edges(layout, links)


def _with_straight_edges(layout: GraphLayout, links: Sequence[GraphLink]) -> GraphLayout:
    for source, target in links:
        start = layout.boxes[source]
        end = layout.boxes[target]
        layout.routes[source, target] = [
            QPointF(start.center().x(), start.bottom()),
            QPointF(end.center().x(), end.top()),
        ]
    return layout
