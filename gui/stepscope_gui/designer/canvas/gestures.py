"""One class for each thing that a drag on the canvas can do. Points are in the scene's coordinates."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope_gui.canvas.manual_layout import NodePosition, box_at
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.designer.canvas.design_view import DesignView, frame_of
from stepscope_gui.designer.state.edit_commands import NEW_NODE, snapped
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import CENTRE, draw_text

_HANDLE_INSET = 26
_SNAP_DISTANCE = 8
"""How near a node must come to another's column or row to fall in line with it."""


def handle_of(node: NodeItem) -> QPointF:
    """Where an edge is dragged from."""
    return frame_of(node).bottomRight() - QPointF(_HANDLE_INSET, 0)


def _aligned(x: float, y: float, others: list[NodePosition]) -> NodePosition:
    on_grid = snapped(x, y)
    return (
        next((other[0] for other in others if abs(other[0] - x) <= _SNAP_DISTANCE), on_grid[0]),
        next((other[1] for other in others if abs(other[1] - y) <= _SNAP_DISTANCE), on_grid[1]),
    )


def _outline(painter: QPainter, box: QRectF, radius: float) -> None:
    painter.setPen(QPen(theme.colour("accent"), 1.4, Qt.PenStyle.DashLine))
    painter.setBrush(theme.colour("accent", 0.1))
    painter.drawRoundedRect(box, radius, radius)


class Gesture:
    """One press, drag and release of the mouse. This base class does nothing.

    It ends in `finish` if the mouse moved, in `click` if it did not, or in `cancel`.
    """

    def __init__(self, canvas: DesignView, origin: QPointF) -> None:
        self.canvas = canvas
        self.designer = canvas.designer
        self.origin = origin
        self.point = origin

    def move(self, point: QPointF) -> None:
        self.point = point

    def finish(self) -> None:
        pass

    def click(self) -> None:
        pass

    def cancel(self) -> None:
        pass

    def paint(self, painter: QPainter) -> None:
        pass


class PanGesture(Gesture):
    """A drag that scrolls the view."""

    def move(self, point: QPointF) -> None:
        self.canvas.pan(self.canvas.mapFromScene(self.origin) - self.canvas.mapFromScene(point))


class PanOrMenuGesture(PanGesture):
    """A drag with the right button. It pans, or opens the context menu if the mouse does not move."""

    def click(self) -> None:
        self.canvas.open_context_menu(self.canvas.mapFromScene(self.origin))


class LassoGesture(Gesture):
    """A drag that selects the nodes inside a rectangle."""

    def _area(self) -> QRectF:
        return QRectF(self.origin, self.point).normalized()

    def finish(self) -> None:
        area = self._area()
        ids, links = self.designer.selection
        caught = [id for id, node in self.canvas.graph.nodes.items() if area.intersects(frame_of(node))]
        self.designer.select([*ids, *caught], links)

    def paint(self, painter: QPainter) -> None:
        _outline(painter, self._area(), 2)


class MoveGesture(Gesture):
    """A drag that moves the selected nodes."""

    def __init__(self, canvas: DesignView, origin: QPointF, held: str) -> None:
        super().__init__(canvas, origin)
        self._held = held
        self._positions: dict[str, NodePosition] = {}

    def move(self, point: QPointF) -> None:
        if not self.designer.can_edit:
            return
        positions = self.designer.positions
        ids = self.designer.selection.ids
        x, y = positions[self._held]
        by = point - self.origin
        to_x, to_y = _aligned(x + by.x(), y + by.y(), [position for id, position in positions.items() if id not in ids])
        self._positions = {id: (positions[id][0] + to_x - x, positions[id][1] + to_y - y) for id in ids}
        self.canvas.design_scene.preview_move(self._positions)

    def finish(self) -> None:
        if self._positions and not self.canvas.edit_commands.move(self._positions):
            self.cancel()

    def click(self) -> None:
        self.designer.select([self._held])

    def cancel(self) -> None:
        if self._positions:
            self.canvas.design_scene.preview_move({id: self.designer.positions[id] for id in self._positions})


class ConnectGesture(Gesture):
    """A drag from a node's handle, which makes an edge to the node where it ends."""

    def __init__(self, canvas: DesignView, source: NodeItem) -> None:
        super().__init__(canvas, handle_of(source))
        self._source = source.info.path
        self._has_left = False

    def move(self, point: QPointF) -> None:
        self.point = point
        self._has_left |= not frame_of(self.canvas.graph.nodes[self._source]).contains(point)

    def _target(self) -> NodeItem | None:
        """The source itself counts only once the mouse has been outside it."""
        if self._has_left:
            return self.canvas.node_at(self.point)
        return None

    def finish(self) -> None:
        if target := self._target():
            self.canvas.edit_commands.connect(self._source, target.info.path)

    def click(self) -> None:
        self.designer.select([self._source])
        self.canvas.open_connect_menu()

    def paint(self, painter: QPainter) -> None:
        if target := self._target():
            _outline(painter, frame_of(target).adjusted(-4, -4, 4, 4), 13)
        painter.setPen(QPen(theme.colour("accent"), 2))
        painter.setBrush(theme.colour("accent"))
        painter.drawLine(QLineF(self.origin, self.point))
        painter.drawEllipse(self.point, 3, 3)


class DropGesture(Gesture):
    """A drag from the palette, which adds an executor where it ends."""

    def __init__(self, canvas: DesignView, origin: QPointF, entry: CatalogueEntry) -> None:
        super().__init__(canvas, origin)
        self._entry = entry

    def _position(self) -> NodePosition:
        return _aligned(self.point.x(), self.point.y() - NEW_NODE.height() / 2, list(self.designer.positions.values()))

    def finish(self) -> None:
        if self.canvas.viewport().rect().contains(self.canvas.mapFromScene(self.point)):
            self.canvas.auto_fit = False
            self.canvas.edit_commands.add(self._entry.use, self._position())
            self.canvas.setFocus()

    def paint(self, painter: QPainter) -> None:
        box = box_at(self._position(), NEW_NODE)
        _outline(painter, box, 9)
        draw_text(
            painter, box.adjusted(8, 0, -8, 0), self._entry.title, "accent", theme.scene_font(1.1, bold=True), CENTRE
        )
