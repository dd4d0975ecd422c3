"""A topology as graphics items."""

from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import QObject, QPointF, QRectF, QSizeF
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from stepscope.graph.node_roles import is_entry_or_exit
from stepscope.graph.topology import TWO_WAY, EdgeInfo, NodeInfo, Topology, parent_of
from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.edge_labels import fit_labels, label_scale
from stepscope_gui.canvas.layout import GraphLayout, GraphLink, lay_out
from stepscope_gui.canvas.manual_layout import NodePosition, complete_positions, layout_at, spread_out
from stepscope_gui.canvas.mark_item import MarkItem
from stepscope_gui.canvas.node_item import NodeItem, StartItem, node_size

START = ""
"""The source of the edge that the input comes along."""


class GraphScene(QGraphicsScene):
    """The scene that holds a topology's nodes, edges and edge labels."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # The index would have to be kept up as items come and go, and does not pay at this size.
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.nodes: dict[str, NodeItem] = {}
        self.edges: dict[GraphLink, EdgeItem] = {}
        self.bounds = QRectF()
        self.positions: Mapping[str, NodePosition] = {}
        """Where a design has its nodes."""
        self._label_scale = 1.0
        self._items: list[QGraphicsItem] = []

    def remove_graph(self) -> None:
        self.blockSignals(True)
        for item in self._items:
            self.removeItem(item)
        self.blockSignals(False)
        self.nodes = {}
        self.edges = {}
        self._items = []
        self.bounds = QRectF()

    def visible_path(self, path: str) -> str:
        """The node itself or, if it is hidden, the closed group that holds it."""
        while path and path not in self.nodes:
            path = parent_of(path)
        return path

    def draw(self, topology: Topology, closed: Collection[str], rows: Mapping[str, int]) -> None:
        """`rows` says for how many lines of state each node needs room."""
        self.remove_graph()
        shown = {"": True}
        for node in topology.nodes:
            shown[node.path] = shown[parent_of(node.path)] and parent_of(node.path) not in closed
        nodes = [node for node in topology.nodes if shown[node.path]]
        groups = {parent_of(node.path) for node in nodes}
        has_start = any(node.path == topology.start for node in nodes)
        links: dict[GraphLink, list[EdgeInfo]] = {}
        starts_at_mark = any(node.path == topology.start and is_entry_or_exit(node) for node in nodes)
        if has_start and not starts_at_mark:
            links[START, topology.start] = []
        for edge in topology.edges:
            if shown.get(edge.source) and shown.get(edge.target):
                links.setdefault((edge.source, edge.target), []).append(edge)
        sizes = {} if starts_at_mark else {START: StartItem.SIZE}
        sizes |= {node.path: _size_of(node, rows.get(node.path, 0)) for node in nodes}
        layout = self.arrange(sizes, list(links))
        self.nodes = {n.path: _node_item(n, layout.boxes[n.path], is_open=n.path in groups) for n in nodes}
        self.edges = {link: _edge_item(link, infos) for link, infos in links.items()}
        self.route(layout)
        self._items = [] if starts_at_mark else [StartItem(layout.boxes[START])]
        self._items += [*self.nodes.values(), *self.edges.values()]
        self._items += [edge.label_item for edge in self.edges.values()]
        for item in self._items:
            self.addItem(item)

    def arrange(self, sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
        """Uses a design's positions, unless a group is open: they leave no room for one."""
        if self.positions.keys().isdisjoint(sizes) or any(map(parent_of, sizes)):
            return lay_out(sizes, links)
        nodes = {path: size for path, size in sizes.items() if path != START}
        return layout_at(sizes, links, spread_out(nodes, complete_positions(nodes, links, self.positions)), START)

    def route(self, layout: GraphLayout) -> None:
        self.bounds = layout.bounds()
        for link, edge in self.edges.items():
            points = layout.routes[link]
            if self.nodes[link[1]].is_open:
                points = _stopping_at(points, layout.boxes[link[1]])
            edge.set_route(points, layout.anchors.get(link))
            self.bounds |= edge.boundingRect() | QRectF(
                edge.label_item.pos() - QPointF(70, 12), edge.label_item.pos() + QPointF(70, 12)
            )
        self._fit_labels()

    def _fit_labels(self) -> None:
        boxes = (node.mapRectToScene(node.box) for node in self.nodes.values() if not node.is_open)
        fit_labels([edge.label_item for edge in self.edges.values()], self._label_scale, boxes, self.bounds)

    def adapt_to_zoom(self, zoom: float) -> None:
        before = self._label_scale
        self._label_scale = label_scale(zoom)
        if before != self._label_scale:
            self._fit_labels()

    def restyle(self) -> None:
        for item in self._items:
            item.update()


def _size_of(node: NodeInfo, rows: int) -> QSizeF:
    return MarkItem.SIZE if is_entry_or_exit(node) else node_size(node, rows)


def _node_item(node: NodeInfo, box: QRectF, *, is_open: bool) -> NodeItem:
    return MarkItem(node, box) if is_entry_or_exit(node) else NodeItem(node, box, is_open=is_open)


def _edge_item(link: GraphLink, infos: list[EdgeInfo]) -> EdgeItem:
    if not infos:
        return EdgeItem(link, "", "The input")
    label = " | ".join(info.label for info in infos if info.label)
    kinds = ", ".join(dict.fromkeys(info.kind for info in infos))
    arrow = "⇄" if kinds == TWO_WAY else "→"
    hint = f"{link[0]} {arrow} {link[1]} ({kinds}) {label}".strip()
    if routers := ", ".join(dict.fromkeys(info.router for info in infos if info.router)):
        hint += f"\nChosen by {routers}"
    return EdgeItem(link, label, hint, infos[0].kind)


def _stopping_at(points: list[QPointF], frame: QRectF) -> list[QPointF]:
    """The layout leads an edge into a group as far as its content; it should end at the frame."""
    before = points[-2]
    end = QPointF(points[-1])
    if before.y() < frame.top() < end.y():
        end.setY(frame.top())
    return [*points[:-1], end]
