"""The view of a graph: zoom, pan and fit, by mouse and by keyboard."""

from functools import lru_cache

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QPixmapCache,
    QPolygonF,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsView

from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.scene import GraphScene
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import button

ZOOM_STEP = 1.2

_SMALLEST = 0.02
_LARGEST = 3.0
_LARGEST_FIT = 1.1
_READABLE = 0.65
_MARGIN = 18
_DOT_SPACING = 24
_SCROLL_MARGIN = 4000
_CACHED_KILOBYTES = 48_000
ARROW_KEYS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}


@lru_cache(maxsize=16)
def _dots(xs: range, ys: range) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x in xs for y in ys])


class GraphView(QGraphicsView):
    """A view of a GraphScene that zooms and pans. It keeps the graph fitted until the user does either."""

    toggled = Signal(str)
    """The path of a group that the user wants opened or closed."""
    item_activated = Signal(object)
    """The node or edge that was double-clicked, or that Enter was pressed on."""

    def __init__(self, scene_type: type[GraphScene] = GraphScene) -> None:
        super().__init__()
        self.setAccessibleName("Graph")
        self.graph = scene_type(self)
        self.auto_fit = True
        self._asked_to_follow = ""
        self._followed = ""
        self._pressed_at = QPoint()
        QPixmapCache.setCacheLimit(_CACHED_KILOBYTES)
        self.setScene(self.graph)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self.setResizeAnchor(QGraphicsView.ViewportAnchor.AnchorViewCenter)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(200, 64)
        self.fit_button = button("Fit", self.fit, hint="Fit the whole graph in view (Ctrl+0)")
        self.fit_button.setParent(self)
        self.fit_button.hide()

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    def graph_changed(self) -> None:
        self._extend_scene_rect()
        self.fit_button.setVisible(bool(self.graph.nodes))
        if self.auto_fit:
            self._refit()

    def _extend_scene_rect(self) -> None:
        """Leaves a margin to scroll into, or zooming could not keep the point under the mouse where it is."""
        margin = max(_SCROLL_MARGIN, max(self.width(), self.height()) / self.zoom)
        self.setSceneRect(self.graph.bounds.adjusted(-margin, -margin, margin, margin))

    def fit(self) -> None:
        self._followed = ""
        self._refit()

    def follow(self, path: str) -> None:
        """While the whole graph would be too small to read, show that node instead. Fit ends that, as does no path."""
        if path != self._asked_to_follow:
            self._asked_to_follow = self._followed = path
            if self.auto_fit:
                self._refit()

    def _refit(self) -> None:
        bounds = self.graph.bounds
        room = self.viewport().rect().adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        self.auto_fit = True
        if bounds.isEmpty():
            return
        zoom = min(room.width() / bounds.width(), room.height() / bounds.height(), _LARGEST_FIT * theme.magnification())
        if zoom < _READABLE and (node := self.graph.nodes.get(self._followed)) is not None:
            zoom = _READABLE
            bounds = node.sceneBoundingRect()
        self._set_zoom(zoom)
        self.centerOn(bounds.center())

    def zoom_by(self, factor: float, around: QPoint | None = None) -> None:
        if around is None:
            around = self.viewport().rect().center()
        else:
            around = around
        held = self.mapToScene(around)
        self.auto_fit = False
        self._set_zoom(self.zoom * factor)
        self.pan(self.mapFromScene(held) - around)

    def pan(self, by: QPoint) -> None:
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() + by.x())
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() + by.y())

    def _set_zoom(self, zoom: float) -> None:
        zoom = max(_SMALLEST, min(zoom, _LARGEST))
        self.setTransform(QTransform.fromScale(zoom, zoom))
        self._extend_scene_rect()
        self.graph.adapt_to_zoom(zoom)
        self.fit_button.setText(f"Fit  {zoom:.0%}")
        self._place_button()

    def _place_button(self) -> None:
        self.fit_button.adjustSize()
        self.fit_button.move(self.rect().bottomRight() - self.fit_button.rect().bottomRight() - QPoint(10, 10))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """What was all in view stays so when a card or a pane takes some of the room."""
        showed_all = self._shows_all(event.oldSize())
        super().resizeEvent(event)
        self._place_button()
        if self.auto_fit:
            self._refit()
        elif showed_all and not self._shows_all(event.size()):
            self.fit()
            self.auto_fit = False

    def _shows_all(self, size: QSize) -> bool:
        seen = self.mapToScene(QRect(QPoint(), size)).boundingRect()
        return all(seen.contains(node.sceneBoundingRect()) for node in self.graph.nodes.values())

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.fillRect(rect, theme.colour("background"))
        if self.zoom > 0.6:
            first_x, first_y = (int(edge // _DOT_SPACING) * _DOT_SPACING for edge in (rect.left(), rect.top()))
            xs = range(first_x, int(rect.right()) + 1, _DOT_SPACING)
            ys = range(first_y, int(rect.bottom()) + 1, _DOT_SPACING)
            painter.setPen(QPen(theme.colour("line"), 1.6))
            painter.drawPoints(_dots(xs, ys))

    def graph_item_at(self, point: QPoint) -> NodeItem | EdgeItem | None:
        found = (getattr(item, "edge", item) for item in self.items(point))
        return next((item for item in found if isinstance(item, (NodeItem, EdgeItem))), None)

    @property
    def selected_item(self) -> NodeItem | EdgeItem | None:
        return next((item for item in self.graph.selectedItems() if isinstance(item, (NodeItem, EdgeItem))), None)

    def select_item(self, item: NodeItem | EdgeItem | None) -> None:
        if self.graph.selectedItems() != ([item] if item else []):
            self.graph.clearSelection()
            if item is not None:
                item.setSelected(True)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.pixelDelta().isNull() or event.phase() == Qt.ScrollPhase.NoScrollPhase or event.modifiers():
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position().toPoint())
        else:  # two fingers on a touchpad
            self.auto_fit = False
            self.pan(-event.pixelDelta())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point = event.position().toPoint()
        item = self.graph_item_at(point)
        if (point - self._pressed_at).manhattanLength() > 4:
            self.auto_fit = False
        elif isinstance(item, NodeItem) and item.is_on_toggle(self.mapToScene(point)):
            self.toggled.emit(item.info.path)
        elif isinstance(item, EdgeItem):
            self.select_item(item)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._activate(self.graph_item_at(event.position().toPoint()))

    def _activate(self, item: NodeItem | EdgeItem | None) -> None:
        if isinstance(item, NodeItem) and item.info.kind == "group":
            self.toggled.emit(item.info.path)
        elif item is not None:
            self.item_activated.emit(item)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction = ARROW_KEYS.get(Qt.Key(event.key()))
        if direction and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.auto_fit = False
            self.pan(QPoint(*direction) * 60)
        elif direction:
            self._select_next(sum(direction))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._activate(self.selected_item)
        elif event.key() == Qt.Key.Key_Escape:
            self.select_item(None)
        else:
            super().keyPressEvent(event)

    def _select_next(self, by: int) -> None:
        """The arrow keys go through the nodes, each followed by the edges that leave it."""
        leaving: dict[str, list[EdgeItem]] = {}
        for link, edge in self.graph.edges.items():
            leaving.setdefault(link[0], []).append(edge)
        items = [item for path, node in self.graph.nodes.items() for item in (node, *leaving.get(path, ()))]
        if items:
            current = self.selected_item
            if current in items:
                item = items[(items.index(current) + by) % len(items)]
            else:
                item = items[0]
            assert isinstance(item, (NodeItem, EdgeItem))
            self.select_item(item)
            if not self.auto_fit:
                self.ensureVisible(item)
