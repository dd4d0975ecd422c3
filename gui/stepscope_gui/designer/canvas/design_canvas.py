"""The canvas of Design mode. It turns mouse and keys into gestures and commands."""

from PySide6.QtCore import QLineF, QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QGraphicsView

from stepscope.design.model.catalogue_entry import NOTHING, CatalogueEntry
from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.view import ARROW_KEYS
from stepscope_gui.designer.canvas import gestures
from stepscope_gui.designer.canvas.design_view import DesignView, frame_of
from stepscope_gui.designer.canvas.gestures import Gesture, handle_of
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_commands import EditCommands
from stepscope_gui.widgets import theme

_Modifier = Qt.KeyboardModifier
_HANDLE_RADIUS = 6
_HANDLE_REACH = 11
_WHEN_EMPTY = "Drag an executor here from the palette,\nor press Ctrl+F, type its name and press Enter."


class DesignCanvas(DesignView):
    """The widget on which a design is drawn and edited, by mouse and by keyboard."""

    def __init__(self, designer: Designer, edit_commands: EditCommands) -> None:
        super().__init__(designer, edit_commands)
        self._gesture: Gesture | None = None
        self._has_moved = False
        self._focused_id = ""
        """The node that Alt and the arrow keys have come to."""
        self.setAccessibleName("Canvas")
        self.setDragMode(QGraphicsView.DragMode.NoDrag)
        self.setAcceptDrops(False)
        self.viewport().setMouseTracking(True)

    def _redraw(self) -> None:
        self._gesture = None
        super()._redraw()

    def select_item(self, item: NodeItem | EdgeItem | None) -> None:
        self._focused_id = ""
        super().select_item(item)

    def _senders(self) -> list[NodeItem]:
        """The nodes that have a handle to drag an edge from."""
        if not self.designer.can_edit:
            return []
        return [node for node in self.graph.nodes.values() if node.info.sends != NOTHING.label]

    def _handle_at(self, point: QPointF) -> NodeItem | None:
        return next((node for node in self._senders() if QLineF(handle_of(node), point).length() < _HANDLE_REACH), None)

    # The mouse

    def _gesture_for(self, event: QMouseEvent) -> Gesture:
        spot = event.position().toPoint()
        point = self.mapToScene(spot)
        item = self.graph_item_at(spot)
        if event.button() == Qt.MouseButton.RightButton:
            return gestures.PanOrMenuGesture(self, point)
        if event.button() != Qt.MouseButton.LeftButton:
            return gestures.PanGesture(self, point)
        if source := self._handle_at(point):
            return gestures.ConnectGesture(self, source)
        if event.modifiers() & (_Modifier.ShiftModifier | _Modifier.ControlModifier):
            if item is not None:
                self._toggle(item)
        elif isinstance(item, NodeItem):
            if not item.isSelected():
                self.select_item(item)
            return gestures.MoveGesture(self, point, item.info.path)
        else:
            self.select_item(item)
        if item is None:
            return gestures.LassoGesture(self, point)
        return Gesture(self, point)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.designer.commit_requested.emit()
        self._cancel()
        self._pressed_at = event.position().toPoint()
        self._has_moved = False
        self._gesture = self._gesture_for(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        spot = event.position().toPoint()
        if self._gesture is None:
            is_on_handle = self._handle_at(self.mapToScene(spot)) is not None
            if is_on_handle:
                self.viewport().setCursor(Qt.CursorShape.CrossCursor)
            else:
                self.viewport().setCursor(Qt.CursorShape.ArrowCursor)
        elif self._has_moved or (spot - self._pressed_at).manhattanLength() >= QApplication.startDragDistance() / 2:
            self._has_moved = True
            self.auto_fit &= isinstance(self._gesture, (gestures.LassoGesture, gestures.ConnectGesture))
            self._gesture.move(self.mapToScene(spot))
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.end_gesture()

    def end_gesture(self) -> None:
        gesture = self._gesture
        self._gesture = None
        if gesture is not None:
            if self._has_moved:
                gesture.finish()
            else:
                gesture.click()
        self.viewport().update()

    def _cancel(self) -> None:
        gesture = self._gesture
        self._gesture = None
        if gesture is not None:
            gesture.cancel()
            self.viewport().update()

    def drag_entry(self, entry: CatalogueEntry | None, at: QPoint) -> None:
        """Shows a palette entry being dragged over a point of the screen. None cancels the drag."""
        point = self.mapToScene(self.viewport().mapFromGlobal(at))
        self._gesture = None
        if entry:
            self._gesture = gestures.DropGesture(self, point, entry)
        self._has_moved = True
        self.viewport().update()

    # The keyboard

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction = ARROW_KEYS.get(Qt.Key(event.key()))
        modifiers = event.modifiers()
        if self._gesture is not None:
            if event.key() == Qt.Key.Key_Escape:
                self._cancel()
        elif direction and modifiers & _Modifier.ControlModifier:
            self.auto_fit = False
            self.edit_commands.nudge(*direction)
            self.scroll_to_selection()
        elif direction and modifiers & _Modifier.AltModifier:
            self._move_focus(sum(direction))
        elif event.key() == Qt.Key.Key_Space and self._focused_id in self.graph.nodes:
            self._toggle(self.graph.nodes[self._focused_id])
        else:
            super().keyPressEvent(event)

    def _move_focus(self, by: int) -> None:
        ids = list(self.graph.nodes)
        current = self._focused_id or next(iter(self.designer.selection.ids), "")
        if ids:
            if current in ids:
                self._focused_id = ids[(ids.index(current) + by) % len(ids)]
            else:
                self._focused_id = ids[0]
            self.ensureVisible(self.graph.nodes[self._focused_id], 0, 0)
            self.viewport().update()

    # Painting

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        senders = self._senders() if self.zoom > 0.3 else []
        for node in senders:
            centre = handle_of(node)
            painter.setPen(QPen(theme.colour("accent" if node.isSelected() else "dim"), 1.2))
            painter.setBrush(theme.colour("node"))
            painter.drawEllipse(centre, _HANDLE_RADIUS, _HANDLE_RADIUS)
            painter.drawLines([QLineF(centre - arm, centre + arm) for arm in (QPointF(3, 0), QPointF(0, 3))])
        if focused := self.graph.nodes.get(self._focused_id):
            painter.setPen(QPen(theme.colour("accent"), 2, Qt.PenStyle.DotLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(frame_of(focused).adjusted(-9, -9, 9, 9), 16, 16)
        if self._gesture is not None and self._has_moved:
            self._gesture.paint(painter)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.designer.can_edit and not self.graph.nodes and self._gesture is None:
            painter = QPainter(self.viewport())
            painter.setPen(theme.colour("dim"))
            painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, _WHEN_EMPTY)
