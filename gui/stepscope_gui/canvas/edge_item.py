"""The edges of the graph, and the labels on them."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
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
_WIDEST_MESSAGE = 190
_MESSAGE_HEIGHT = 21
_FLAT_MESSAGE_HEIGHT = 17
_LABEL_HEIGHT = 14
_BREAKPOINT = 14
_FLAT_ABOVE = 1.3


def label_width(text: str) -> float:
    """How much room an edge's own label takes."""
    return min(text_width(text, _label_font()) + 6, _WIDEST_LABEL)


def _label_font() -> QFont:
    return theme.scene_font(0.86)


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
        self.anchor = QPointF()
        """Where on the route its label would best lie."""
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
            self.anchor = self._path.pointAtPercent(0.5)
        else:
            self.anchor = _nearest_on(points, anchor)
        self.label_item.setPos(self.anchor)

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
    """The label on an edge: its message or, when there is none, its condition and how many messages it carried.

    Its position is a point of the edge, and its box lies on or near that. A LabelPlacer decides both.
    """

    def __init__(self, edge: EdgeItem) -> None:
        super().__init__()
        self.edge = edge
        self.text = ""
        """What it shows, which is nothing where there is no room."""
        self.wanted_text = ""
        self.box = QRectF()
        self.needs_place = False
        self._looks: object = None
        self.setVisible(False)

    def restyle(self) -> None:
        appearance = self.edge.appearance
        words = ["⊘" if appearance.is_refused and appearance.role else "", self.edge.label]
        if appearance.carried:
            words.append(f"×{appearance.carried:,}")
        self.wanted_text = appearance.message or " ".join(filter(None, words))
        looks = self.wanted_text, bool(appearance.message), appearance.has_breakpoint
        self.needs_place |= looks != self._looks
        self._looks = looks
        self.update()

    def wanted_size(self, scale: float) -> QSizeF:
        """In the scene, when it is enlarged by `scale`."""
        appearance = self.edge.appearance
        if appearance.message:
            width = min(text_width(self.wanted_text, _label_font()) + 18, _WIDEST_MESSAGE)
            height = _FLAT_MESSAGE_HEIGHT if scale > _FLAT_ABOVE else _MESSAGE_HEIGHT
        else:
            width = label_width(self.wanted_text)
            height = _LABEL_HEIGHT
        if appearance.has_breakpoint:
            width += _BREAKPOINT
        return QSizeF(width, height) * scale

    def place(self, foot: QPointF, area: QRectF, scale: float, *, has_text: bool) -> None:
        """Show it in that area of the scene, tied to the point `foot` of its edge."""
        self.text = self.wanted_text if has_text else ""
        self.box = QRectF((area.topLeft() - foot) / scale, area.size() / scale)
        self.setPos(foot)
        self.setScale(scale)
        self.setZValue(3 if self.edge.appearance.message else 0.7)
        self.setRect(self.box.adjusted(-2, -2, 2, 2) | QRectF(-8, -8, 16, 16))
        self.setVisible(True)
        self.update()

    def leave_out(self) -> None:
        self.text = ""
        self.setVisible(False)

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        path.addRect(self.box)
        return path

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        appearance = self.edge.appearance
        box = QRectF(self.box)
        if appearance.has_breakpoint and self.text:
            box.setLeft(box.left() + _BREAKPOINT)
        colour = theme.colour(appearance.role or "edge")
        self._paint_stem(painter, colour)
        if appearance.message:
            painter.setPen(QPen(colour, 1.2))
            painter.setBrush(theme.tint(appearance.role or "edge", 0.2 if self.text else 1, "background"))
            painter.drawRoundedRect(box, box.height() / 2, box.height() / 2)
            draw_text(painter, box.adjusted(8, 0, -8, 0), self.text, "text", _label_font(), CENTRE)
        elif self.text:
            if box.top() < 0 < box.bottom():
                painter.fillRect(box, theme.colour("background"))
            role = appearance.role or ("dim" if self.edge.label else "edge")  # a bare count is as quiet as its line
            draw_text(painter, box.adjusted(2, 0, -2, 0), self.text, role, _label_font(), CENTRE)
        if appearance.has_breakpoint:
            beside = QPointF(box.left() - _BREAKPOINT / 2, box.center().y())
            draw_breakpoint(painter, beside if self.text else QPointF())

    def _paint_stem(self, painter: QPainter, colour: QColor) -> None:
        """The line that ties it to its edge, if it lies away from that."""
        nearest = min(max(0.0, self.box.top()), self.box.bottom())
        if abs(nearest) > 4:
            painter.setPen(QPen(colour, 1.2))
            painter.setBrush(colour)
            painter.drawLine(QPointF(), QPointF(0, nearest))
            painter.drawEllipse(QPointF(), 2.5, 2.5)
