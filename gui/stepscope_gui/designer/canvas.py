"""The canvas of Design mode. It turns mouse and keys into gestures and commands, and follows the document."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QLineF, QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QAction, QContextMenuEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QGraphicsView, QMenu

from stepscope.design.checking.builtin_entries import NOTHING, Entry
from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.view import ARROWS, GraphView
from stepscope_gui.designer import gestures
from stepscope_gui.designer.designer import Designer
from stepscope_gui.designer.editing import Editing
from stepscope_gui.designer.gestures import Gesture, frame_of, handle_of
from stepscope_gui.designer.scene import DesignScene
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.table import pop_up

_Modifier = Qt.KeyboardModifier
_HANDLE_RADIUS = 6
_HANDLE_REACH = 11
_WHEN_EMPTY = "Drag an executor here from the palette,\nor press Ctrl+F, type its name and press Enter."


class DesignCanvas(GraphView):
    def __init__(self, designer: Designer, editing: Editing) -> None:
        super().__init__(DesignScene)
        assert isinstance(self.graph, DesignScene)
        self.design_scene = self.graph
        self.designer = designer
        self.editing = editing
        self.menu_actions: Sequence[QAction] = ()
        self._gesture: Gesture | None = None
        self._has_travelled = False
        self._pointed_at = ""
        """The node that Alt and the arrow keys have come to."""
        self.setAccessibleName("Canvas")
        self.setDragMode(QGraphicsView.DragMode.NoDrag)
        self.setAcceptDrops(False)
        self.viewport().setMouseTracking(True)
        designer.opened.connect(self.fit)
        designer.changed.connect(self._redraw)
        designer.selected.connect(self._mark)
        designer.session.restyled.connect(self.graph.restyle)

    def _redraw(self) -> None:
        self._gesture = None
        self.design_scene.show_design(self.designer)
        self.graph_changed()
        self._mark()

    def _mark(self) -> None:
        ids, links = map(set, self.designer.selection)
        for id, node in self.graph.nodes.items():
            node.setSelected(id in ids)
        for link, edge in self.graph.edges.items():
            edge.setSelected(link in links)
        self.viewport().update()

    def show_chosen(self) -> None:
        if self.chosen is not None and not self.keeps_fit:
            self.ensureVisible(self.chosen, 30, 30)

    def choose(self, item: NodeItem | EdgeItem | None) -> None:
        self._pointed_at = ""
        ids = [item.info.path] if isinstance(item, NodeItem) else []
        self.designer.select(ids, [item.link] if isinstance(item, EdgeItem) and item.link[0] else [])

    def _toggle(self, item: NodeItem | EdgeItem) -> None:
        ids, links = self.designer.selection
        if isinstance(item, NodeItem):
            self.designer.select(
                [id for id in ids if id != item.info.path] if item.isSelected() else [*ids, item.info.path], links
            )
        elif item.link[0]:
            self.designer.select(
                ids, [each for each in links if each != item.link] if item.isSelected() else [*links, item.link]
            )

    def node_at(self, point: QPointF) -> NodeItem | None:
        return next((node for node in reversed(self.graph.nodes.values()) if frame_of(node).contains(point)), None)

    def _senders(self) -> list[NodeItem]:
        nodes = self.graph.nodes.values() if self.designer.can_edit else ()
        return [node for node in nodes if node.info.sends != NOTHING.label]

    def _handle_at(self, point: QPointF) -> NodeItem | None:
        return next((node for node in self._senders() if QLineF(handle_of(node), point).length() < _HANDLE_REACH), None)

    # The mouse

    def _gesture_for(self, event: QMouseEvent) -> Gesture:
        spot = event.position().toPoint()
        point = self.mapToScene(spot)
        thing = self.thing_at(spot)
        if event.button() != Qt.MouseButton.LeftButton:
            return (gestures.PanOrMenu if event.button() == Qt.MouseButton.RightButton else gestures.Pan)(self, point)
        if source := self._handle_at(point):
            return gestures.Connect(self, source)
        if event.modifiers() & (_Modifier.ShiftModifier | _Modifier.ControlModifier):
            if thing is not None:
                self._toggle(thing)
        elif isinstance(thing, NodeItem):
            if not thing.isSelected():
                self.choose(thing)
            return gestures.Move(self, point, thing.info.path)
        else:
            self.choose(thing)
        return gestures.Lasso(self, point) if thing is None else Gesture(self, point)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.designer.settling.emit()
        self._cancel()
        self._pressed_at = event.position().toPoint()
        self._has_travelled = False
        self._gesture = self._gesture_for(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        spot = event.position().toPoint()
        if self._gesture is None:
            is_on_handle = self._handle_at(self.mapToScene(spot)) is not None
            self.viewport().setCursor(Qt.CursorShape.CrossCursor if is_on_handle else Qt.CursorShape.ArrowCursor)
        elif self._has_travelled or (spot - self._pressed_at).manhattanLength() >= QApplication.startDragDistance() / 2:
            self._has_travelled = True
            self.keeps_fit &= isinstance(self._gesture, (gestures.Lasso, gestures.Connect))
            self._gesture.move(self.mapToScene(spot))
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.end_gesture()

    def end_gesture(self) -> None:
        gesture = self._gesture
        self._gesture = None
        if gesture is not None:
            gesture.finish() if self._has_travelled else gesture.click()
        self.viewport().update()

    def _cancel(self) -> None:
        gesture = self._gesture
        self._gesture = None
        if gesture is not None:
            gesture.cancel()
            self.viewport().update()

    def carry(self, entry: Entry | None, at: QPoint) -> None:
        """An entry of the palette is dragged over a point of the screen. None calls the drag off."""
        point = self.mapToScene(self.viewport().mapFromGlobal(at))
        self._gesture = gestures.Drop(self, point, entry) if entry else None
        self._has_travelled = True
        self.viewport().update()

    # Menus

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The right button may be the beginning of a pan, so its menu waits for the release."""
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            self._pop_menu(self._beside_chosen())

    def _beside_chosen(self) -> QPoint:
        chosen = self.chosen
        spot = self.mapFromScene(chosen.sceneBoundingRect().center()) if chosen else self.rect().center()
        return self.viewport().mapToGlobal(spot)

    def offer_menu(self, spot: QPoint) -> None:
        thing = self.thing_at(spot)
        if thing is None or not thing.isSelected():
            self.choose(thing)
        self._pop_menu(self.viewport().mapToGlobal(spot))

    def _pop_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions([action for action in self.menu_actions if action.isEnabled()])
        menu.popup(at)

    def offer_targets(self) -> None:
        source = self.designer.selection.ids[0]
        targets = sorted(self.graph.nodes, key=lambda id: id == source)
        pop_up(self, [(id, partial(self.editing.connect, source, id)) for id in targets], self._beside_chosen())

    # The keyboard

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction = ARROWS.get(Qt.Key(event.key()))
        modifiers = event.modifiers()
        if self._gesture is not None:
            if event.key() == Qt.Key.Key_Escape:
                self._cancel()
        elif direction and modifiers & _Modifier.ControlModifier:
            self.keeps_fit = False
            self.editing.nudge(*direction)
            self.show_chosen()
        elif direction and modifiers & _Modifier.AltModifier:
            self._point_on(sum(direction))
        elif event.key() == Qt.Key.Key_Space and self._pointed_at in self.graph.nodes:
            self._toggle(self.graph.nodes[self._pointed_at])
        else:
            super().keyPressEvent(event)

    def _point_on(self, by: int) -> None:
        ids = list(self.graph.nodes)
        current = self._pointed_at or next(iter(self.designer.selection.ids), "")
        if ids:
            self._pointed_at = ids[(ids.index(current) + by) % len(ids) if current in ids else 0]
            self.ensureVisible(self.graph.nodes[self._pointed_at], 0, 0)
            self.viewport().update()

    # Painting

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        for node in self._senders() if self.zoom > 0.3 else ():
            centre = handle_of(node)
            painter.setPen(QPen(theme.colour("accent" if node.isSelected() else "dim"), 1.2))
            painter.setBrush(theme.colour("node"))
            painter.drawEllipse(centre, _HANDLE_RADIUS, _HANDLE_RADIUS)
            painter.drawLines([QLineF(centre - arm, centre + arm) for arm in (QPointF(3, 0), QPointF(0, 3))])
        if pointed := self.graph.nodes.get(self._pointed_at):
            painter.setPen(QPen(theme.colour("accent"), 2, Qt.PenStyle.DotLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(frame_of(pointed).adjusted(-9, -9, 9, 9), 16, 16)
        if self._gesture is not None and self._has_travelled:
            self._gesture.paint(painter)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.designer.can_edit and not self.graph.nodes and self._gesture is None:
            painter = QPainter(self.viewport())
            painter.setPen(theme.colour("dim"))
            painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, _WHEN_EMPTY)
