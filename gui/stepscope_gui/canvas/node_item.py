"""The boxes of the graph."""

from math import floor

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFont, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem, QStyle, QStyleOptionGraphicsItem, QWidget

from stepscope.graph.topology import NodeInfo
from stepscope_gui.canvas.appearance import NodeAppearance, NodeWarning
from stepscope_gui.canvas.layout import GROUP_HEADER
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.painting import CENTRE, RIGHT, draw_badge, draw_text, text_width

MOST_ROWS = 4
WARNING_ROWS = 2

_HEADER = 50
_ROW = 21
_PADDING = 13
_BADGE_ROOM = 82
_TOO_SMALL_FOR_DETAIL = 0.68
_TOO_SMALL_FOR_A_BADGE = 0.48
_TOO_SMALL_TO_READ = 0.16
_LARGEST_HEADING = 1.8


def _name(info: NodeInfo) -> str:
    return info.path.rpartition("/")[2]


def node_size(info: NodeInfo, rows: int) -> QSizeF:
    wanted = text_width(_name(info), theme.scene_font(1.1, bold=True)) + 2 * _PADDING + _BADGE_ROOM
    if info.kind == "group":
        wanted += 16  # for the chevron
    if rows:
        return QSizeF(min(max(wanted, 220), 340), _HEADER + rows * _ROW + 5)
    return QSizeF(min(max(wanted, 168), 340), _HEADER)


def draw_breakpoint(painter: QPainter, centre: QPointF) -> None:
    painter.setPen(QPen(theme.colour("background"), 2))
    painter.setBrush(theme.colour("failed"))
    painter.drawEllipse(centre, 6.5, 6.5)


class CachedItem(QGraphicsRectItem):
    """The base of the graph's items, whose painting is cached.

    Its bounds are its `rect`, which Qt asks every item for in every frame, and gets without calling Python.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setPen(Qt.PenStyle.NoPen)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)


class NodeItem(CachedItem):
    """The box of an executor, a port or a sub-workflow. An open sub-workflow is the frame around its nodes."""

    def __init__(self, info: NodeInfo, box: QRectF, *, is_open: bool) -> None:
        super().__init__()
        self.info = info
        self.is_open = is_open
        self.appearance = NodeAppearance()
        self.box = QRectF(QPointF(), box.size())
        self.setPos(box.topLeft())
        self.setZValue(-1000 + info.path.count("/") if is_open else 1)
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setRect(self.box.adjusted(-9, -6, 9, 6))
        if is_open:
            self.setCacheMode(QGraphicsItem.CacheMode.NoCache)
        self._shows_text = False
        """Whether it was last painted with text. If not, a change of its rows needs no repaint."""
        self._update_tooltip()

    def _update_tooltip(self) -> None:
        info = self.info
        warning = self.appearance.warning
        about = f"{info.path}: takes {info.accepts}, sends {info.sends}\n{info.doc}".strip()
        self.setToolTip(tip(f"{warning.hint}\n\n{about}" if warning else about))

    def set_appearance(self, appearance: NodeAppearance) -> None:
        old = self.appearance
        self.appearance = appearance
        if appearance.warning != old.warning:
            self._update_tooltip()
        if (
            appearance.role != old.role
            or appearance.has_breakpoint != old.has_breakpoint
            or (self._shows_text and appearance != old)
        ):
            self._shows_text = False
            self.update()

    def is_on_toggle(self, scene_point: QPointF) -> bool:
        return self.info.kind == "group" and QRectF(0, 0, 30, 34).contains(self.mapFromScene(scene_point))

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        if self.is_open:
            path.addRect(QRectF(0, 0, self.box.width(), GROUP_HEADER))
        else:
            path.addRect(self.box)
        return path

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        appearance = self.appearance
        box = self.box
        radius = 18 if self.info.kind == "port" else 9
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(theme.colour("text", 0.7), 1.2, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(box.adjusted(-4.5, -4.5, 4.5, 4.5), radius + 4, radius + 4)
        is_highlighted = bool(appearance.role) and not self.is_open
        if is_highlighted:
            painter.setPen(QPen(theme.colour(appearance.role), 2))
        else:
            painter.setPen(QPen(theme.tint("edge", 0.75), 1.2))
        if self.is_open:
            painter.setBrush(theme.tint("edge", 0.07, "background"))
        else:
            painter.setBrush(theme.colour("node"))
        zoom = option.levelOfDetailFromTransform(painter.worldTransform())
        self._shows_text = zoom > _TOO_SMALL_TO_READ or self.is_open
        if not self._shows_text:
            if is_highlighted:
                painter.setBrush(theme.colour(appearance.role))
            else:
                painter.setBrush(theme.tint("edge", 0.5))
        elif is_highlighted and zoom <= _TOO_SMALL_FOR_A_BADGE:
            painter.setBrush(theme.tint(appearance.role, 0.2, "node"))
        painter.drawRoundedRect(box, radius, radius)
        if zoom > _TOO_SMALL_FOR_DETAIL:
            self._paint_text(painter)
        elif self.is_open:
            self._paint_text(painter, min(0.8 / zoom, _LARGEST_HEADING))
        elif zoom > _TOO_SMALL_FOR_A_BADGE:
            self._paint_large_text(painter)
        elif zoom > _TOO_SMALL_TO_READ:
            self._paint_name_alone(painter)
        if appearance.has_breakpoint:
            draw_breakpoint(painter, QPointF(0, 17))

    def _large_name(self, most: float) -> tuple[str, QFont]:
        name = ("› " if self.info.kind == "group" else "") + _name(self.info)
        fitting = most * (self.box.width() - 2 * _PADDING) / text_width(name, theme.scene_font(most, bold=True))
        return name, theme.scene_font(max(min(most, floor(fitting * 10 - 0.5) / 10), 1.1), bold=True)

    def _paint_name_alone(self, painter: QPainter) -> None:
        """From further still, the name fills the node, whose colour says what it is doing."""
        name, font = self._large_name(2.5)
        area = self.box.adjusted(_PADDING, 0, -_PADDING, 0)
        if self.appearance.warning and self._row_capacity:
            self._paint_warning(painter, self.appearance.warning, 1)
            area.setHeight(area.height() - _ROW)
        draw_text(painter, area, name, "changed" if self.appearance.warning else "text", font, CENTRE)

    def _paint_large_text(self, painter: QPainter) -> None:
        """From afar a node shows only its name, what it is doing, and its state if there is room."""
        appearance = self.appearance
        width = self.box.width() - 2 * _PADDING
        name, font = self._large_name(1.6)
        title = QRectF(_PADDING, 1, width, 28 if appearance.badge else _HEADER - 2)
        draw_text(painter, title, name, "text", font)
        if not appearance.warning or self._row_capacity:
            draw_text(
                painter,
                QRectF(_PADDING, 26, width, 22),
                appearance.badge,
                appearance.role or "dim",
                theme.scene_font(1.3, bold=True),
            )
        self._paint_rows(painter, theme.scene_font(1.25, mono=True))

    def _paint_text(self, painter: QPainter, scale: float = 1.1) -> None:
        appearance = self.appearance
        width = self.box.width() - 2 * _PADDING
        top = 5 + 10 * (scale - 1.1) if self.is_open else 7
        title = QRectF(_PADDING, top, width, 22)
        if self.info.kind == "group":
            chevron = "chevron-down" if self.is_open else "chevron-right"
            theme.icon(chevron, "dim").paint(painter, 9, int(title.top()) + 3, 16, 16)
            title.setLeft(title.left() + 16)
        if appearance.badge and not self.is_open:
            area = title.adjusted(0, 0, 3, 0)
            badge_width = draw_badge(painter, area, appearance.badge, appearance.role, "node", theme.scene_font)
            title.setRight(title.right() - 4 - badge_width)
        draw_text(painter, title, _name(self.info), "text", theme.scene_font(round(scale, 1), bold=True))
        if self.is_open:
            return
        kind = {"port": f"asks for {self.info.sends}", "group": "sub-workflow"}.get(self.info.kind, self.info.type)
        if not appearance.warning or self._row_capacity:
            draw_text(painter, QRectF(_PADDING, 28, width, 16), kind, "dim", theme.scene_font(0.86))
        self._paint_rows(painter, theme.scene_font(mono=True))

    @property
    def _row_capacity(self) -> int:
        return int((self.box.height() - _HEADER) // _ROW)

    def _paint_warning(self, painter: QPainter, warning: NodeWarning, rows: int) -> None:
        """At the node's foot, which is its second line if it has no rows."""
        height = max(rows, 1) * _ROW - 2
        area = QRectF(5, self.box.height() - 5 - height, self.box.width() - 10, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint("changed", 0.16, "node"))
        painter.drawRoundedRect(area, 5, 5)
        theme.icon("warning", "changed").paint(painter, int(area.left()) + 6, int(area.top()) + 3, 14, 14)
        line = QRectF(area.left() + 25, area.top() + 1, area.width() - 29, _ROW - 3)
        draw_text(painter, line, warning.what, "changed", theme.scene_font(0.9, bold=True))
        if rows > 1:
            line = line.adjusted(-18, _ROW - 2, 0, _ROW - 2)
            scale = 0.9 * min(1, line.width() / text_width(warning.fix, theme.scene_font(0.95, mono=True)))
            draw_text(painter, line, warning.fix, "text", theme.scene_font(max(scale, 0.68), mono=True))

    def _paint_rows(self, painter: QPainter, mono: QFont) -> None:
        appearance = self.appearance
        width = self.box.width() - 2 * _PADDING
        room = self._row_capacity
        if appearance.warning:
            taken = min(room, WARNING_ROWS)
            self._paint_warning(painter, appearance.warning, taken)
            room -= taken
        rows = appearance.rows
        if len(rows) > room:
            rows = sorted(rows, key=lambda row: not row.changed)[:room]
        for index, row in enumerate(rows):
            area = QRectF(_PADDING, _HEADER - 2 + index * _ROW, width, _ROW)
            name_room = max(width * 0.45, width - text_width(row.value, mono) - 10)
            used = draw_text(painter, QRectF(area.left(), area.top(), name_room, _ROW), row.name, "dim", mono)
            role = "changed" if row.changed else "text"
            draw_text(painter, area.adjusted(used + 10, 0, 0, 0), row.value, role, mono, RIGHT)


class StartItem(QGraphicsItem):
    """The dot that the input comes from."""

    SIZE = QSizeF(12, 12)

    def __init__(self, box: QRectF) -> None:
        super().__init__()
        self.setPos(box.center())
        self.setToolTip("The input")

    def boundingRect(self) -> QRectF:
        return QRectF(-7, -7, 14, 14)

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.colour("dim"))
        painter.drawEllipse(QPointF(), 6, 6)
