"""A topology as items."""

from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import QObject, QPointF, QRectF, QSizeF
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from stepscope.graph.topology import EdgeInfo, Topology, parent_of
from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.layout import Drawing, Link, lay_out
from stepscope_gui.canvas.node_item import NodeItem, StartItem, node_size
from stepscope_gui.canvas.placing import Place, draw_at, with_all_placed, with_room
from stepscope_gui.canvas.tags import fit_tags, tag_scale

START = ""
"""The source of the edge that the input comes along."""


class GraphScene(QGraphicsScene):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # The index would have to be kept up as items come and go, and does not pay at this size.
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.nodes: dict[str, NodeItem] = {}
        self.edges: dict[Link, EdgeItem] = {}
        self.bounds = QRectF()
        self.places: Mapping[str, Place] = {}
        """Where a design has its nodes."""
        self._tag_scale = 1.0
        self._items: list[QGraphicsItem] = []

    def empty(self) -> None:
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
        self.empty()
        shown = {"": True}
        for node in topology.nodes:
            shown[node.path] = shown[parent_of(node.path)] and parent_of(node.path) not in closed
        nodes = [node for node in topology.nodes if shown[node.path]]
        groups = {parent_of(node.path) for node in nodes}
        has_start = any(node.path == topology.start for node in nodes)
        links: dict[Link, list[EdgeInfo]] = {(START, topology.start): []} if has_start else {}
        for edge in topology.edges:
            if shown.get(edge.source) and shown.get(edge.target):
                links.setdefault((edge.source, edge.target), []).append(edge)
        sizes = {START: StartItem.SIZE} | {node.path: node_size(node, rows.get(node.path, 0)) for node in nodes}
        drawing = self.arrange(sizes, list(links))
        self.nodes = {n.path: NodeItem(n, drawing.boxes[n.path], is_open=n.path in groups) for n in nodes}
        self.edges = {link: _edge_item(link, infos) for link, infos in links.items()}
        self.route(drawing)
        self._items = [StartItem(drawing.boxes[START]), *self.nodes.values(), *self.edges.values()]
        self._items += [edge.tag for edge in self.edges.values()]
        for item in self._items:
            self.addItem(item)

    def arrange(self, sizes: Mapping[str, QSizeF], links: Sequence[Link]) -> Drawing:
        """A design's places leave no room for an open group."""
        if self.places.keys().isdisjoint(sizes) or any(map(parent_of, sizes)):
            return lay_out(sizes, links)
        nodes = {path: size for path, size in sizes.items() if path != START}
        return draw_at(sizes, links, with_room(nodes, with_all_placed(nodes, links, self.places)), START)

    def route(self, drawing: Drawing) -> None:
        self.bounds = drawing.bounds()
        for link, edge in self.edges.items():
            points = drawing.routes[link]
            target = self.nodes[link[1]]
            edge.set_route(
                _stopping_at(points, drawing.boxes[link[1]]) if target.is_open else points, drawing.anchors.get(link)
            )
            self.bounds |= edge.boundingRect() | QRectF(
                edge.tag.pos() - QPointF(70, 12), edge.tag.pos() + QPointF(70, 12)
            )
        self._fit_tags()

    def _fit_tags(self) -> None:
        boxes = (node.mapRectToScene(node.box) for node in self.nodes.values() if not node.is_open)
        fit_tags([edge.tag for edge in self.edges.values()], self._tag_scale, boxes, self.bounds)

    def suit_zoom(self, zoom: float) -> None:
        before = self._tag_scale
        self._tag_scale = tag_scale(zoom)
        if before != self._tag_scale:
            self._fit_tags()

    def restyle(self) -> None:
        for item in self._items:
            item.update()


def _edge_item(link: Link, infos: list[EdgeInfo]) -> EdgeItem:
    label = " | ".join(info.label for info in infos if info.label)
    kinds = ", ".join(dict.fromkeys(info.kind for info in infos))
    kind = infos[0].kind if infos else "direct"
    return EdgeItem(link, label, f"{link[0]} → {link[1]} ({kinds}) {label}" if infos else "The input", kind)


def _stopping_at(points: list[QPointF], frame: QRectF) -> list[QPointF]:
    """The layout leads an edge into a group as far as its content; it should end at the frame."""
    before = points[-2]
    end = QPointF(points[-1])
    if before.y() < frame.top() < end.y():
        end.setY(frame.top())
    return [*points[:-1], end]
