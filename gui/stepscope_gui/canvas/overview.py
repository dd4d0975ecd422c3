"""A small picture of the whole graph."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QPolygonF, QTransform
from PySide6.QtWidgets import QWidget

from stepscope_gui.canvas.scene import GraphScene
from stepscope_gui.widgets import theme

_PADDING = 3
_MOST_EDGES_DRAWN = 200
_MOST_STRETCH = 2


class Overview(QWidget):
    """The whole graph in small, with its marked nodes and a frame around the part that is in view."""

    dragged = Signal(QPointF)
    """The point of the scene that was clicked, or dragged to."""

    def __init__(self, parent: QWidget, graph: GraphScene) -> None:
        super().__init__(parent)
        self._graph = graph
        self._seen = QRectF()
        self._picture = QPixmap()
        self._drawn_for: object = None
        self._boxes: dict[str, QRectF] = {}
        self.setAccessibleName("Overview of the graph")
        self.setToolTip("The whole graph. Click or drag to look at another part")
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def redraw(self) -> None:
        self._drawn_for = None
        self.update()

    def show_seen(self, seen: QRectF) -> None:
        self._seen = seen
        self.update()

    def height_for(self, width: int) -> int:
        bounds = self._graph.bounds
        return round(_MOST_STRETCH * width * bounds.height() / max(bounds.width(), 1)) + 2 * _PADDING

    def from_scene(self) -> QTransform:
        """It stretches a long, thin graph somewhat, whose nodes would otherwise be specks."""
        bounds = self._graph.bounds
        across = (self.width() - 2 * _PADDING) / max(bounds.width(), 1)
        down = (self.height() - 2 * _PADDING) / max(bounds.height(), 1)
        transform = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        transform.scale(min(across, down * _MOST_STRETCH), min(down, across * _MOST_STRETCH))
        return transform.translate(-bounds.center().x(), -bounds.center().y())

    def _draw_picture(self) -> None:
        """What does not change from step to step."""
        self._picture = QPixmap(self.size() * self.devicePixelRatioF())
        self._picture.setDevicePixelRatio(self.devicePixelRatioF())
        self._picture.fill(Qt.GlobalColor.transparent)
        shrink = self.from_scene()
        nodes = self._graph.nodes
        self._boxes = {path: shrink.mapRect(node.mapRectToScene(node.box)) for path, node in nodes.items()}
        with QPainter(self._picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.colour("edge", 0.6), 0.8))
            if len(self._graph.edges) <= _MOST_EDGES_DRAWN:
                for edge in self._graph.edges.values():
                    painter.drawPolyline(shrink.map(QPolygonF(edge.points)))
            for path, node in nodes.items():
                if node.is_open:
                    painter.drawRect(self._boxes[path])
                else:
                    painter.fillRect(self._boxes[path], theme.colour("edge"))

    def paintEvent(self, event: QPaintEvent) -> None:
        wanted = self.size(), theme.name(), self.devicePixelRatioF()
        if wanted != self._drawn_for:
            self._drawn_for = wanted
            self._draw_picture()
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawPixmap(0, 0, self._picture)
        for path, node in self._graph.nodes.items():
            if node.appearance.role and not node.is_open:
                painter.fillRect(self._boxes[path].adjusted(-1, -1, 1, 1), theme.colour(node.appearance.role))
        frame = self.from_scene().mapRect(self._seen) & QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        painter.setPen(QPen(theme.colour("dim"), 1))
        painter.setBrush(theme.colour("text", 0.07))
        painter.drawRoundedRect(frame, 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            x = min(max(event.position().x(), 0), self.width())
            y = min(max(event.position().y(), 0), self.height())
            self.dragged.emit(self.from_scene().inverted()[0].map(QPointF(x, y)))
