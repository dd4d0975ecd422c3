"""One object for each thing that a drag on the canvas can be. Points are the scene's."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from stepscope.design.checking.builtin_entries import Entry
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.placing import Place, box_at
from stepscope_gui.designer.editing import NEW_NODE, snapped
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import CENTRE, draw_text

if TYPE_CHECKING:
    from stepscope_gui.designer.canvas import DesignCanvas

_HANDLE_INSET = 26
_PULL = 8
"""How near a node must come to another's column or row to fall in line with it."""


def frame_of(node: NodeItem) -> QRectF:
    return node.box.translated(node.pos())


def handle_of(node: NodeItem) -> QPointF:
    """Where an edge is dragged from."""
    return frame_of(node).bottomRight() - QPointF(_HANDLE_INSET, 0)


def _lined_up(x: float, y: float, others: list[Place]) -> Place:
    on_grid = snapped(x, y)
    return (
        next((other[0] for other in others if abs(other[0] - x) <= _PULL), on_grid[0]),
        next((other[1] for other in others if abs(other[1] - y) <= _PULL), on_grid[1]),
    )


def _outline(painter: QPainter, box: QRectF, radius: float) -> None:
    painter.setPen(QPen(theme.colour("accent"), 1.4, Qt.PenStyle.DashLine))
    painter.setBrush(theme.colour("accent", 0.1))
    painter.drawRoundedRect(box, radius, radius)


class Gesture:
    """It ends in `finish` if the mouse travelled, in `click` if it did not, or in `cancel`."""

    def __init__(self, canvas: "DesignCanvas", origin: QPointF) -> None:
        self.canvas = canvas
        self.designer = canvas.designer
        self.origin = self.point = origin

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


class Pan(Gesture):
    def move(self, point: QPointF) -> None:
        self.canvas.pan(self.canvas.mapFromScene(self.origin) - self.canvas.mapFromScene(point))


class PanOrMenu(Pan):
    def click(self) -> None:
        self.canvas.offer_menu(self.canvas.mapFromScene(self.origin))


class Lasso(Gesture):
    def _area(self) -> QRectF:
        return QRectF(self.origin, self.point).normalized()

    def finish(self) -> None:
        area = self._area()
        (ids, links) = self.designer.selection
        caught = [id for id, node in self.canvas.graph.nodes.items() if area.intersects(frame_of(node))]
        self.designer.select([*ids, *caught], links)

    def paint(self, painter: QPainter) -> None:
        _outline(painter, self._area(), 2)


class Move(Gesture):
    def __init__(self, canvas: "DesignCanvas", origin: QPointF, held: str) -> None:
        super().__init__(canvas, origin)
        self._held = held
        self._places: dict[str, Place] = {}

    def move(self, point: QPointF) -> None:
        if not self.designer.can_edit:
            return
        places = self.designer.places
        ids = self.designer.selection.ids
        (x, y) = places[self._held]
        by = point - self.origin
        to_x, to_y = _lined_up(x + by.x(), y + by.y(), [place for id, place in places.items() if id not in ids])
        self._places = {id: (places[id][0] + to_x - x, places[id][1] + to_y - y) for id in ids}
        self.canvas.design_scene.preview_move(self._places)

    def finish(self) -> None:
        if self._places and not self.canvas.editing.move(self._places):
            self.cancel()

    def click(self) -> None:
        self.designer.select([self._held])

    def cancel(self) -> None:
        if self._places:
            self.canvas.design_scene.preview_move({id: self.designer.places[id] for id in self._places})


class Connect(Gesture):
    def __init__(self, canvas: "DesignCanvas", source: NodeItem) -> None:
        super().__init__(canvas, handle_of(source))
        self._source = source.info.path
        self._has_left = False

    def move(self, point: QPointF) -> None:
        self.point = point
        self._has_left |= not frame_of(self.canvas.graph.nodes[self._source]).contains(point)

    def _target(self) -> NodeItem | None:
        """The source itself counts only once the mouse has been outside it."""
        return self.canvas.node_at(self.point) if self._has_left else None

    def finish(self) -> None:
        if target := self._target():
            self.canvas.editing.connect(self._source, target.info.path)

    def click(self) -> None:
        self.designer.select([self._source])
        self.canvas.offer_targets()

    def paint(self, painter: QPainter) -> None:
        if target := self._target():
            _outline(painter, frame_of(target).adjusted(-4, -4, 4, 4), 13)
        painter.setPen(QPen(theme.colour("accent"), 2))
        painter.setBrush(theme.colour("accent"))
        painter.drawLine(QLineF(self.origin, self.point))
        painter.drawEllipse(self.point, 3, 3)


class Drop(Gesture):
    """It begins in the palette."""

    def __init__(self, canvas: "DesignCanvas", origin: QPointF, entry: Entry) -> None:
        super().__init__(canvas, origin)
        self._entry = entry

    def _place(self) -> Place:
        return _lined_up(self.point.x(), self.point.y() - NEW_NODE.height() / 2, list(self.designer.places.values()))

    def finish(self) -> None:
        if self.canvas.viewport().rect().contains(self.canvas.mapFromScene(self.point)):
            self.canvas.keeps_fit = False
            self.canvas.editing.add(self._entry.use, self._place())
            self.canvas.setFocus()

    def paint(self, painter: QPainter) -> None:
        box = box_at(self._place(), NEW_NODE)
        _outline(painter, box, 9)
        draw_text(
            painter, box.adjusted(8, 0, -8, 0), self._entry.title, "accent", theme.scene_font(1.1, bold=True), CENTRE
        )
