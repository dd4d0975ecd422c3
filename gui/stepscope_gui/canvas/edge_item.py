"""The edges of the graph, and the labels on them."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPainterPathStroker, QPen, QPolygonF
from PySide6.QtWidgets import QGraphicsItem, QStyle, QStyleOptionGraphicsItem, QWidget

from stepscope.graph.topology import TWO_WAY
from stepscope_gui.canvas.appearance import EdgeAppearance
from stepscope_gui.canvas.layout import GraphLink
from stepscope_gui.canvas.node_item import CachedItem, draw_breakpoint
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.painting import CENTRE, draw_text, text_width

_CORNER = 9
_ARROW = 9
_WIDEST_LABEL = 150
_NARROWEST_LABEL = 60
_LABEL_HEIGHT = 24
FLAT_LABEL_HEIGHT = 17
_FEW_LETTERS = 44


def _towards(start: QPointF, end: QPointF, length: float) -> QPointF:
    line = QLineF(start, end)
    if not line.length():
        return start
    return line.pointAt(min(length / line.length(), 0.5))


def _rounded(points: Sequence[QPointF]) -> QPainterPath:
    path = QPainterPath(points[0])
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        path.lineTo(_towards(corner, before, _CORNER))
        path.quadTo(corner, _towards(corner, after, _CORNER))
    path.lineTo(_towards(points[-1], points[-2], _ARROW - 1))
    return path


def _arrowhead(tip: QPointF, before: QPointF) -> QPolygonF:
    angle = QLineF(tip, before).angle()
    return QPolygonF([tip, *(QLineF.fromPolar(_ARROW + 1, angle + turn).p2() + tip for turn in (26, -26))])


def _nearest_on(points: Sequence[QPointF], wanted: QPointF) -> QPointF:
    def foot(start: QPointF, end: QPointF) -> QPointF:
        along = end - start
        share = QPointF.dotProduct(wanted - start, along) / (QPointF.dotProduct(along, along) or 1)
        return start + along * max(0.0, min(share, 1.0))

    return min((foot(*pair) for pair in pairwise(points)), key=lambda point: QLineF(point, wanted).length())


class EdgeItem(CachedItem):
    """The arrow that is drawn for all the edges from one node to another."""

    def __init__(self, link: GraphLink, label: str, hint: str, kind: str = "direct") -> None:
        super().__init__()
        self.kind = kind
        self.link = link
        self.label = label
        self._hint = hint
        self.appearance = EdgeAppearance()
        self.points: list[QPointF] = []
        self._path = QPainterPath()
        self._outline: QPainterPath | None = None
        self._arrow = QPolygonF()
        self.label_item = EdgeLabel(self)
        """A separate item, so that it lies above the other edges."""
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable, bool(link[0]))
        self._update_tooltip()
        self.label_item.restyle()

    def set_route(self, points: Sequence[QPointF], anchor: QPointF | None) -> None:
        self.points = list(points)
        self._path = _rounded(points)
        self._outline = None
        self.setRect(self._path.boundingRect().adjusted(-12, -12, 12, 12))
        self.update()
        self._arrow = _arrowhead(points[-1], points[-2])
        if anchor is None:
            self.label_item.setPos(self._path.pointAtPercent(0.5))
        else:
            self.label_item.setPos(_nearest_on(points, anchor))

    def set_appearance(self, appearance: EdgeAppearance) -> None:
        old = self.appearance
        self.appearance = appearance
        if appearance == old:
            return
        if appearance.hint != old.hint:
            self._update_tooltip()
        if any(getattr(appearance, name) != getattr(old, name) for name in ("role", "is_refused", "is_reversed")):
            self.setZValue(0.5 if appearance.role else 0)
            self.update()
        self.label_item.restyle()

    def _update_tooltip(self) -> None:
        for item in (self, self.label_item):
            item.setToolTip(tip(f"{self._hint}\n{self.appearance.hint}".strip()))

    def shape(self) -> QPainterPath:
        if self._outline is None:
            self._outline = QPainterPathStroker(QPen(Qt.GlobalColor.black, 14)).createStroke(self._path)
        return self._outline

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        is_selected = bool(option.state & QStyle.StateFlag.State_Selected)
        colour = theme.colour("text" if is_selected else self.appearance.role or "edge")
        if self.appearance.is_refused:
            style = Qt.PenStyle.DashLine
        else:
            style = Qt.PenStyle.SolidLine
        path, head = self._path, self._arrow
        if self.appearance.is_reversed:
            path, head = _rounded(self.points[::-1]), _arrowhead(*self.points[:2])
        painter.strokePath(path, QPen(colour, 2.2 if self.appearance.role or is_selected else 1.4, style))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawPolygon(head)
        self._paint_kind(painter, colour)

    def _paint_kind(self, painter: QPainter, colour: QColor) -> None:
        """A fan-out begins with a dot and a switch with a diamond; a fan-in ends at a bar.

        A two-way edge has a second head, except while it is marked as carrying something one way.
        """
        start = _towards(self.points[0], self.points[1], 5)
        if self.kind == "fan-out":
            painter.drawEllipse(start, 4, 4)
        elif self.kind == TWO_WAY and not self.appearance.role:
            painter.drawPolygon(_arrowhead(*self.points[:2]))
        elif self.kind == "switch":
            painter.drawPolygon([start + QPointF(x, y) for x, y in ((0, -6), (6, 0), (0, 6), (-6, 0))])
        elif self.kind == "fan-in":
            end = _towards(self.points[-1], self.points[-2], 2)
            across = QLineF.fromPolar(10, QLineF(*self.points[-2:]).angle() + 90).p2()
            painter.setPen(QPen(colour, 3))
            painter.drawLine(end - across, end + across)


class EdgeLabel(CachedItem):
    """The label on an edge: its message or, when there is none, its condition and how many messages it carried."""

    def __init__(self, edge: EdgeItem) -> None:
        super().__init__()
        self.edge = edge
        self.text = ""
        self._font = QFont()
        self.box = QRectF()
        self.room = inf, inf
        """How far it may reach to the left and to the right, in the scene, before it meets another edge's."""
        self.drop = 0.0
        """How far it lies below its position, in the scene, to keep off a node."""
        self.is_enlarged = False
        """Whether it is scaled up to stay readable. Then it drops its text rather than cover something."""
        self.setVisible(False)

    @property
    def centre_y(self) -> float:
        return self.y() + self.drop

    def restyle(self) -> None:
        appearance = self.edge.appearance
        words = ["⊘" if appearance.is_refused and appearance.role else "", self.edge.label]
        if appearance.carried:
            words.append(f"×{appearance.carried:,}")
        text = appearance.message or " ".join(filter(None, words))
        if not (text or self.text or appearance.has_breakpoint or self.isVisible()):
            return
        is_roomy = bool(appearance.message) and not self.is_enlarged
        self._font = theme.scene_font(0.95 if is_roomy else 0.85, mono=True)
        if is_roomy:
            height = _LABEL_HEIGHT
        elif appearance.message:
            height = FLAT_LABEL_HEIGHT
        else:
            height = 14
        width: float = 0
        if text:
            padding = 22 if appearance.message else 8
            width = min(text_width(text, self._font) + padding, _WIDEST_LABEL)
        left, right = (side / self.scale() for side in self.room)
        if self.is_enlarged and left + right < min(width, _FEW_LETTERS):
            self.text = ""
            size = 8 if appearance.message else 0
            self.box = QRectF(-size / 2, -size / 2, size, size)
        else:
            self.text = text
            width = min(width, max(left + right, 0 if self.is_enlarged else _NARROWEST_LABEL))
            self.box = QRectF(max(min(-width / 2, right - width), -left), -height / 2, width, height)
            self.box.translate(0, self.drop / self.scale())
        self.setZValue(3 if appearance.message else 0.7)
        self.setVisible(bool(self.text or appearance.message) or appearance.has_breakpoint)
        self.setRect(self.box.adjusted(-16, -2, 8, 2))
        self.update()

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        appearance = self.edge.appearance
        box = self.box
        if appearance.message:
            painter.setPen(QPen(theme.colour(appearance.role), 1.2))
            painter.setBrush(theme.tint(appearance.role, 0.2 if self.text else 1, "background"))
            painter.drawRoundedRect(box, box.height() / 2, box.height() / 2)
            draw_text(painter, box.adjusted(9, 0, -9, 0), self.text, "text", self._font, CENTRE)
        elif self.text:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("background"))
            painter.drawRoundedRect(box, 4, 4)
            draw_text(painter, box.adjusted(3, 0, -3, 0), self.text, appearance.role or "dim", self._font, CENTRE)
        if appearance.has_breakpoint:
            draw_breakpoint(painter, QPointF(box.left() - (6 if self.text else 0), 0))
