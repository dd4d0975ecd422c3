"""Where nodes go and how edges run. Only this module knows the layout library."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import graphlay
from PySide6.QtCore import QPointF, QRectF, QSizeF

from stepscope.graph.topology import parent_of

GraphLink = tuple[str, str]
"""The paths of a source and a target. One arrow is drawn for all the edges between them."""

GROUP_HEADER = 30

_ROOM_FOR_A_MESSAGE = {"width": 110, "height": 22}
_USUAL_ASPECT = 1.45
# The library's time explodes on very wide fans: 1.5 s at 150 branches, and minutes at 500.
_MOST_EDGES_AT_A_NODE = 90
_MOST_EDGES = 1500
_MOST_NODES_FOR_BEST_LAYOUT = 60
_MOST_NODES_TO_SPREAD = 4
_GRID_GAP = 70
_CORNER = 10


@dataclass
class GraphLayout:
    """The geometry of a graph: a box for each node, and a route for each link."""

    boxes: dict[str, QRectF]
    routes: dict[GraphLink, list[QPointF]]
    anchors: dict[GraphLink, QPointF]
    """Near where an edge has room for a label."""

    def bounds(self) -> QRectF:
        bounds = QRectF()
        for box in self.boxes.values():
            bounds |= box
        return bounds


def lay_out(sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
    """Lays a graph out from its first node. A node lies inside the group that its path names, which must precede it."""
    if _is_too_dense(links):
        return _grid(sizes, links)
    down = _layered(sizes, links, "topbottom")
    if len(sizes) > _MOST_NODES_FOR_BEST_LAYOUT:
        return down
    across = _layered(sizes, links, "leftright")
    if _extent(across) * 1.25 < _extent(down):
        return across
    return down


def _is_too_dense(links: Sequence[GraphLink]) -> bool:
    busiest = max(Counter(end for link in links for end in link).values(), default=0)
    return busiest > _MOST_EDGES_AT_A_NODE or len(links) > _MOST_EDGES


def _extent(layout: GraphLayout) -> float:
    bounds = layout.bounds()
    return max(bounds.width() / _USUAL_ASPECT, bounds.height())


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


def _options(count: int, direction: str) -> dict[str, Any]:
    is_down = direction == "topbottom"
    spacing = {"layer_gap": 46 if is_down else 60, "node_gap": 36, "compound_header": GROUP_HEADER - 8}
    is_tight = is_down and count > _MOST_NODES_TO_SPREAD
    return {
        "direction": direction,
        "effort": "balanced" if count <= _MOST_NODES_FOR_BEST_LAYOUT else "fast",
        "spacing": spacing | {"port_gap": 110 if is_down else 36, "edge_label_margin": 22 if is_tight else 40},
        "self_loops": {"size": 40},
    }


def _point(point: Mapping[str, float]) -> QPointF:
    return QPointF(point["x"], point["y"])


def _layered(sizes: Mapping[str, QSizeF], links: Sequence[GraphLink], direction: str) -> GraphLayout:
    graph = graphlay.Graph()
    numbers: dict[str, int] = {}
    for path, size in sizes.items():
        inside: dict[str, Any] = {}
        if parent_of(path):
            inside["parent"] = numbers[parent_of(path)]
        numbers[path] = graph.node(path, width=size.width(), height=size.height(), **inside)
    backward = _backward(list(sizes), links)
    label: dict[str, Any] = {}
    if len(sizes) <= _MOST_NODES_FOR_BEST_LAYOUT:
        label["label_size"] = _ROOM_FOR_A_MESSAGE
    for source, target in links:
        if (source, target) in backward:
            graph.edge(target, source, **label)
        else:
            graph.edge(source, target, **label)
    result = graphlay.layout(graph, options=_options(len(sizes), direction))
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
    return layout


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
    result = graphlay.reroute(graph, options=_options(len(boxes), "topbottom"))
    layout.routes = {link: list(map(_point, edge["points"])) for link, edge in zip(links, result.edges, strict=True)}
    return layout


def _grid(sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
    """Nodes in reading order, with straight edges, and each open group as a block of its own."""
    members: dict[str, list[str]] = {}
    for path in sizes:
        members.setdefault(parent_of(path), []).append(path)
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
