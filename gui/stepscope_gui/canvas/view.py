"""The view of a graph: zoom, pan and fit, by mouse and by keyboard."""

from functools import lru_cache

from PySide6.QtCore import QMargins, QPoint, QPointF, QRect, QRectF, QSize, QSizeF, Qt, Signal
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
from stepscope_gui.canvas.scene import PADDING_OF_BOUNDS, GraphScene
from stepscope_gui.canvas.view_controls import CORNERS, ControlsPlace, ViewControls
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import is_enter

ZOOM_STEP = 1.2
LARGEST_FIT = 1.1
MARGIN = 10

_SMALLEST = 0.02
_LARGEST = 3.0
_DOT_SPACING = 24
_SCROLL_MARGIN = 4000
_CACHED_KILOBYTES = 48_000
_BY_BOUNDS = Qt.ItemSelectionMode.IntersectsItemBoundingRect
ARROW_KEYS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}


@lru_cache(maxsize=16)
def _dots(xs: range, ys: range) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x in xs for y in ys])


class GraphView(QGraphicsView):
    """A view of a GraphScene that zooms and pans. It keeps the graph fitted until the user does either.

    Its controls lie in a corner while that is empty. Otherwise they get a band below it or a strip beside it.
    """

    toggled = Signal(str)
    """The path of a group that the user wants opened or closed."""
    item_activated = Signal(object)
    """The node or edge that was double-clicked, or that Enter was pressed on."""

    def __init__(self, scene_type: type[GraphScene] = GraphScene) -> None:
        super().__init__()
        self.setAccessibleName("Graph")
        self.graph = scene_type(self)
        self.controls = ViewControls(self, self.graph)
        self._auto_fit = True
        self._room = QSizeF()
        """The size that the zoom is chosen for. A card that takes some of it leaves this as it is."""
        self._holder_size = QSize()
        self._is_placing = False
        self._pressed_at = QPoint()
        QPixmapCache.setCacheLimit(_CACHED_KILOBYTES)
        self.setScene(self.graph)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self.setResizeAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(200, 1)  # so that a card keeps its height where there is not room for both
        self.controls.fit_asked.connect(self.fit)
        self.controls.overview.dragged.connect(self._look_at)
        self.graph.routed.connect(self.controls.overview.redraw)
        self.graph.routed.connect(self._place_controls)

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    @property
    def auto_fit(self) -> bool:
        """Whether the view chooses what it shows. It stops when the user pans or zooms."""
        return self._auto_fit

    @auto_fit.setter
    def auto_fit(self, is_on: bool) -> None:
        self._auto_fit = is_on
        self._place_controls()

    @property
    def seen(self) -> QRectF:
        """The part of the scene that is in view."""
        return self._scene_area(QSizeF(self.viewport().size()))

    def _scene_area(self, size: QSizeF) -> QRectF:
        return QRectF(self.mapToScene(0, 0), size / self.zoom)

    def graph_changed(self) -> None:
        self._extend_scene_rect()
        self._adjust()

    def _extend_scene_rect(self) -> None:
        """Leaves a margin to scroll into, or zooming could not keep the point under the mouse where it is."""
        margin = max(_SCROLL_MARGIN, max(self.width(), self.height()) / self.zoom)
        self.setSceneRect(self.graph.bounds.adjusted(-margin, -margin, margin, margin))

    def fit(self) -> None:
        self._auto_fit = True
        self._room = QSizeF(self.size())
        self._adjust()

    def reset_view(self) -> None:
        """Show the graph as when it was opened."""
        self.fit()

    def _adjust(self) -> None:
        if self._auto_fit and self.graph.nodes:
            self._set_zoom(self._chosen_zoom())
            self._aim()
        self._place_controls()

    def _chosen_zoom(self) -> float:
        """The largest that shows it all, clear of the controls."""
        zoom = self._zoom_to_fit(self._room)
        margins = self.controls.margins(self._place_when_centred(self._room, zoom))
        return self._zoom_to_fit(self._room.shrunkBy(margins))

    def _zoom_to_fit(self, room: QSizeF) -> float:
        bounds = self.graph.bounds
        fitting = min((room.width() - 2 * MARGIN) / bounds.width(), (room.height() - 2 * MARGIN) / bounds.height())
        return max(min(fitting, LARGEST_FIT * theme.magnification()), _SMALLEST)

    def _aim(self) -> None:
        """Move to what the view should show at its zoom."""
        margins = self._margins(self._place_when_centred(QSizeF(self.size()), self.zoom))
        area = self._scene_area(QSizeF(self.size().shrunkBy(margins)))
        area.moveCenter(self.graph.bounds.center())
        self._move_corner_to(area.topLeft())

    def _move_corner_to(self, top_left: QPointF) -> None:
        self.pan(self.mapFromScene(top_left))

    def _look_at(self, point: QPointF) -> None:
        self.auto_fit = False
        self.centerOn(point)

    def zoom_by(self, factor: float, around: QPoint | None = None) -> None:
        if around is None:
            around = self.viewport().rect().center()
        held = self.mapToScene(around)
        self._auto_fit = False
        self._set_zoom(self.zoom * factor)
        self.pan(self.mapFromScene(held) - around)
        self._place_controls()

    def pan(self, by: QPoint) -> None:
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() + by.x())
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() + by.y())

    def _set_zoom(self, zoom: float) -> None:
        zoom = max(_SMALLEST, min(zoom, _LARGEST))
        if zoom != self.zoom:
            self.setTransform(QTransform.fromScale(zoom, zoom))
            self._extend_scene_rect()
            self.graph.adapt_to_zoom(zoom)

    # The controls

    def _is_taken(self, corner: ControlsPlace, area: QRectF, zoom: float) -> bool:
        covered = QRectF(self.controls.area(corner, (area.size() * zoom).toSize()))
        covered = QRectF(area.topLeft() + covered.topLeft() / zoom, covered.size() / zoom)
        return any(isinstance(item, NodeItem) for item in self.graph.items(covered, _BY_BOUNDS))

    def _place_for(self, area: QRectF, zoom: float) -> ControlsPlace:
        """`area` is what the view would show if the controls took nothing from it."""
        bounds = self.graph.bounds
        if not self.graph.nodes:
            return "bottom corner"
        for corner in CORNERS if area.contains(bounds) else ():
            if not self._is_taken(corner, area, zoom):
                return corner
        spare_height = (area.height() - bounds.height() + 2 * PADDING_OF_BOUNDS) * zoom
        return "band" if spare_height >= self._margins("band").bottom() else "strip"

    def _place_when_centred(self, room: QSizeF, zoom: float) -> ControlsPlace:
        area = QRectF(QPointF(), room / zoom)
        area.moveCenter(self.graph.bounds.center())
        return self._place_for(area, zoom)

    def _place_controls(self) -> None:
        if self._is_placing:  # new margins resize the viewport, which leads here again
            return
        self._is_placing = True
        place = self._place_for(self._scene_area(QSizeF(self.size())), self.zoom)
        margins = self._margins(place)
        if margins != self.viewportMargins():
            self.setViewportMargins(margins)
        self._show_controls(place)
        self._is_placing = False

    def _margins(self, place: ControlsPlace) -> QMargins:
        return self.controls.margins(place)

    def _show_controls(self, place: ControlsPlace) -> None:
        self.controls.show_view(self.zoom, self.seen, place)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._place_controls()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A card or a banner shares the parent with the view, so it resizes only the view. That keeps the zoom."""
        super().resizeEvent(event)
        if self._is_placing:
            return
        holder_size = (self.parentWidget() or self).size()
        if holder_size != self._holder_size:
            self._holder_size = holder_size
            self._change_room(QSizeF(self.size()))
        self._adjust()

    def _change_room(self, room: QSizeF) -> None:
        """What the user chose to see stays in the middle, and a graph that was all in view stays so."""
        before = self._room
        self._room = room
        if self._auto_fit:
            return
        showed_all = self._scene_area(before).contains(self.graph.bounds)
        shift = ((before - room) / 2).toSize()
        self.pan(QPoint(shift.width(), shift.height()))
        if showed_all and not self._scene_area(room).contains(self.graph.bounds):
            self.fit()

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

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self._is_drag(event):
            self.auto_fit = False
        super().mouseMoveEvent(event)

    def _is_drag(self, event: QMouseEvent) -> bool:
        return (event.position().toPoint() - self._pressed_at).manhattanLength() > 4

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point = event.position().toPoint()
        item = self.graph_item_at(point)
        if self._is_drag(event):
            return
        if isinstance(item, NodeItem) and item.is_on_toggle(self.mapToScene(point)):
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
        elif is_enter(event):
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
        nodes = self.graph.in_reading_order()
        items = [item for node in nodes for item in (node, *leaving.get(node.info.path, ()))]
        if items:
            current = self.selected_item
            if current in items:
                item = items[(items.index(current) + by) % len(items)]
            else:
                item = items[0]
            assert isinstance(item, (NodeItem, EdgeItem))
            self.select_item(item)
            self.bring_into_view(item)

    def bring_into_view(self, item: NodeItem | EdgeItem) -> None:
        """Of what may be larger than the view, it shows a group's heading or the middle of an edge."""
        if isinstance(item, EdgeItem):
            area = QRectF(item.anchor, QSizeF(1, 1))
        else:
            area = item.mapRectToScene(item.shape().boundingRect())
            area.setWidth(min(area.width(), self.seen.width() / 2) if item.is_open else area.width())
        if not self.seen.contains(area):
            self.ensureVisible(area, 30, 30)
