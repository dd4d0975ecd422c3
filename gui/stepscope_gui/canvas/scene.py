"""A topology as graphics items."""

from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import QObject, QPointF, QRectF, QSizeF, Signal
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from stepscope.graph.node_roles import is_entry_or_exit, title_of
from stepscope.graph.topology import TWO_WAY, EdgeInfo, NodeInfo, Topology, parent_of
from stepscope_gui.canvas.edge_item import EdgeItem, label_width
from stepscope_gui.canvas.edge_labels import LabelPlacer, label_scale
from stepscope_gui.canvas.layout import GROUP_HEADER, Direction, GraphLayout, GraphLink, lay_out
from stepscope_gui.canvas.manual_layout import NodePosition, complete_positions, layout_at, spread_out
from stepscope_gui.canvas.mark_item import MarkItem
from stepscope_gui.canvas.node_item import NodeItem, StartItem
from stepscope_gui.canvas.node_text import node_size
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import text_width

START = ""
"""The source of the edge that the input comes along."""
PADDING_OF_BOUNDS = 16
"""Above and below the graph, for labels."""

_LARGEST_HEADING = 1.8


class GraphScene(QGraphicsScene):
    """The scene that holds a topology's nodes, edges and edge labels."""

    routed = Signal()
    """Nodes or edges have moved."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # The index would have to be kept up as items come and go, and does not pay at this size.
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.nodes: dict[str, NodeItem] = {}
        self.edges: dict[GraphLink, EdgeItem] = {}
        self.bounds = QRectF()
        self.positions: Mapping[str, NodePosition] = {}
        """Where a design has its nodes."""
        self.direction: Direction | None = None
        """If it is None, the next layout chooses the one that fits `aspect`, and later ones keep that."""
        self.aspect = 1.0
        self._label_scale = 1.0
        self._label_widths: dict[GraphLink, float] = {}
        self._placer: LabelPlacer | None = None
        self._items: list[QGraphicsItem] = []

    def remove_graph(self) -> None:
        self.blockSignals(True)
        for item in self._items:
            self.removeItem(item)
        self.blockSignals(False)
        self.nodes = {}
        self.edges = {}
        self._items = []
        self._placer = None
        self.bounds = QRectF()

    def visible_path(self, path: str) -> str:
        """The node itself or, if it is hidden, the closed group that holds it."""
        while path and path not in self.nodes:
            path = parent_of(path)
        return path

    def in_reading_order(self) -> list[NodeItem]:
        """Along the direction of the layout, with each group before its nodes. A design keeps its own order."""
        if self.positions:
            return list(self.nodes.values())
        places: dict[str, list[tuple[int, int]]] = {"": []}
        for path, node in self.nodes.items():
            centre = node.mapToScene(node.box.center()).toPoint()
            place = (centre.x(), centre.y()) if self.direction == "across" else (centre.y(), centre.x())
            places[path] = [*places[parent_of(path)], place]
        return sorted(self.nodes.values(), key=lambda node: places[node.info.path])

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
        self.edges = {link: _edge_item(link, infos) for link, infos in links.items()}
        self._label_widths = {link: label_width(f"{edge.label} ×2") for link, edge in self.edges.items() if edge.label}
        layout = self.arrange(sizes, list(links))
        self.direction = layout.direction or self.direction
        self.nodes = {n.path: _node_item(n, layout.boxes[n.path], is_open=n.path in groups) for n in nodes}
        self.route(layout)
        self._items = [] if starts_at_mark else [StartItem(layout.boxes[START])]
        self._items += [*self.nodes.values(), *self.edges.values()]
        self._items += [edge.label_item for edge in self.edges.values()]
        for item in self._items:
            self.addItem(item)

    def arrange(self, sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
        """Uses a design's positions, unless a group is open: they leave no room for one."""
        if self.positions.keys().isdisjoint(sizes) or any(map(parent_of, sizes)):
            return lay_out(sizes, links, self.direction, self.aspect, self._label_widths)
        nodes = {path: size for path, size in sizes.items() if path != START}
        return layout_at(sizes, links, spread_out(nodes, complete_positions(nodes, links, self.positions)), START)

    def route(self, layout: GraphLayout) -> None:
        self.bounds = layout.extent().adjusted(-4, -PADDING_OF_BOUNDS, 4, PADDING_OF_BOUNDS)
        for link, edge in self.edges.items():
            edge.set_route(layout.routes[link], layout.anchors.get(link))
            if layout.direction != "across":  # where a label at the side would stick out
                self.bounds |= QRectF(edge.anchor - QPointF(70, 12), edge.anchor + QPointF(70, 12))
        self._placer = None
        self.place_labels()
        self.routed.emit()

    def place_labels(self) -> None:
        """To be called after edges' appearances have changed."""
        if self._placer is None:
            labels = [edge.label_item for edge in self.edges.values()]
            covered = [_not_to_cover(node, self._label_scale) for node in self.nodes.values()]
            self._placer = LabelPlacer(labels, covered, self.bounds, self._label_scale)
        self._placer.place()

    def adapt_to_zoom(self, zoom: float) -> None:
        if label_scale(zoom) != self._label_scale:
            self._label_scale = label_scale(zoom)
            self._placer = None
            self.place_labels()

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


def _not_to_cover(node: NodeItem, scale: float) -> QRectF:
    """A node's box, or an open group's name, which grows from afar as labels do."""
    box = node.mapRectToScene(node.box)
    if node.is_open:
        name = text_width(title_of(node.info), theme.scene_font(1.1, bold=True)) * min(scale, _LARGEST_HEADING)
        box.setSize(QSizeF(min(name + 60, box.width()), GROUP_HEADER - 4))
    return box
