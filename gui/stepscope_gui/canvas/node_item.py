"""The boxes of the graph."""

from math import floor

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem, QStyle, QStyleOptionGraphicsItem, QWidget

from stepscope.graph.node_roles import role_of, title_of
from stepscope.graph.topology import NodeInfo
from stepscope_gui.canvas import node_text
from stepscope_gui.canvas.appearance import NodeAppearance, NodeWarning, StateRow
from stepscope_gui.canvas.layout import GROUP_HEADER
from stepscope_gui.canvas.node_text import CHEVRON, GAP, HEADER, ICON, PADDING, ROW
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.kind_icons import colour_of, paint_icon
from stepscope_gui.widgets.painting import RIGHT, draw_text, text_width

MOST_ROWS = 4
WARNING_ROWS = 2

_TOO_SMALL_FOR_DETAIL = 0.68
_TOO_SMALL_FOR_A_STATUS = 0.36
_TOO_SMALL_TO_READ = 0.16
_LARGEST_HEADING = 1.8
_LARGE_ICON = 30
_FOOT = 17
_NO_REPLY = "no reply yet"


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
        self.kind = role_of(info)
        self.title = title_of(info)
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
        warning = self.appearance.warning
        about = node_text.tooltip(self.info)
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

    def forget_text_outside(self, seen: QRectF) -> None:
        """So that the rows of a node that was once in view are not worked out at every later step."""
        if self._shows_text and not seen.intersects(self.sceneBoundingRect()):
            self._shows_text = False
            self.update()

    def is_on_toggle(self, scene_point: QPointF) -> bool:
        return self.info.kind == "group" and QRectF(0, 0, PADDING + CHEVRON + 4, 34).contains(
            self.mapFromScene(scene_point)
        )

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        if self.is_open:
            path.addRect(QRectF(0, 0, self.box.width(), GROUP_HEADER))
        else:
            path.addRect(self.box)
        return path

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        box = self.box
        radius = 14 if self.info.kind == "port" else 9
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(theme.colour("text", 0.7), 1.2, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(box.adjusted(-4.5, -4.5, 4.5, 4.5), radius + 4, radius + 4)
        zoom = option.levelOfDetailFromTransform(painter.worldTransform())
        self._shows_text = zoom > _TOO_SMALL_TO_READ or self.is_open
        painter.setPen(self._outline())
        painter.setBrush(self._fill(zoom))
        painter.drawRoundedRect(box, radius, radius)
        if self.is_open:
            scale = 1 if zoom > _TOO_SMALL_FOR_DETAIL else min(0.76 / zoom, _LARGEST_HEADING)
            seen = painter.worldTransform().inverted()[0].mapRect(QRectF(widget.rect())) if widget else box
            self._paint_heading(painter, scale, seen)
            if seen.top() > GROUP_HEADER / 2:
                self._paint_name_at_foot(painter, seen)
        elif zoom > _TOO_SMALL_FOR_DETAIL:
            self._paint_text(painter)
        elif self._shows_text:
            self._paint_large_text(painter, has_details=zoom > _TOO_SMALL_FOR_A_STATUS)
        if self.appearance.has_breakpoint:
            draw_breakpoint(painter, QPointF(0, 17))

    def _outline(self) -> QPen:
        if self.appearance.role:
            return QPen(theme.colour(self.appearance.role), 1.2 if self.is_open else 2)
        return QPen(theme.tint("edge", 0.75), 1.2)

    def _fill(self, zoom: float) -> QColor:
        """From afar it is the colour of what the node is doing, or else faintly that of its kind."""
        doing = self.appearance.role
        if self.is_open:
            return theme.tint("edge", 0.07, "background")
        if zoom <= _TOO_SMALL_TO_READ:
            return theme.colour(doing) if doing else theme.tint(colour_of(self.kind), 0.4)
        if doing and zoom <= _TOO_SMALL_FOR_A_STATUS:
            return theme.tint(doing, 0.2, "node")
        return theme.colour("node")

    def _paint_icons(self, painter: QPainter, top: float) -> None:
        left = PADDING
        if self.info.kind == "group":
            chevron = "chevron-down" if self.is_open else "chevron-right"
            theme.icon(chevron, "dim").paint(painter, left - 3, int(top) + 2, CHEVRON, CHEVRON)
            left += CHEVRON
        paint_icon(painter, QRectF(left, top, ICON, ICON), self.kind, "node")

    def _paint_status(self, painter: QPainter, line: QRectF, font: QFont) -> float:
        """At the right end of a line. Returns the room that it takes."""
        width = draw_text(painter, line, self.appearance.badge, self.appearance.role or "dim", font, RIGHT)
        return width + GAP if width else 0

    def _paint_heading(self, painter: QPainter, scale: float, seen: QRectF) -> None:
        """Of an open group. Its name and its status slide along the frame, so as to stay within `seen`."""
        self._paint_icons(painter, 5)
        left = max(node_text.name_start(self.info), seen.left() + PADDING)
        line = QRectF(left, 4, self.box.width() - left - PADDING, 22)
        name_font = theme.scene_font(round(1.05 * scale, 1), bold=True)
        line.setLeft(left + draw_text(painter, line, self.title, "text", name_font) + 2 * GAP)
        status_font = theme.scene_font(round(0.88 * scale, 1), bold=True)
        draw_text(painter, line, self.appearance.badge, self.appearance.role or "dim", status_font)

    def _paint_name_at_foot(self, painter: QPainter, seen: QRectF) -> None:
        """On the lower line of a frame whose heading is out of view."""
        font = node_text.status_font()
        left = max(seen.left(), 0) + PADDING
        width = min(text_width(self.title, font) + 2 * GAP, self.box.width() - left - PADDING)
        if width > 2 * GAP:
            area = QRectF(left, self.box.bottom() - _FOOT / 2, width, _FOOT)
            painter.setPen(self._outline())
            painter.setBrush(theme.colour("background"))
            painter.drawRoundedRect(area, 5, 5)
            draw_text(painter, area.adjusted(GAP, 0, 1 - GAP, 0), self.title, "text", font)

    def _paint_text(self, painter: QPainter) -> None:
        """The status stands beside the name if there is room, and else on the second line."""
        self._paint_icons(painter, 7)
        left = node_text.name_start(self.info)
        first = QRectF(left, 7, self.box.width() - left - PADDING, ICON)
        second = QRectF(PADDING, 29, self.box.width() - 2 * PADDING, 17)
        free = first.width() - draw_text(painter, first, self.title, "text", node_text.name_font()) - GAP
        font = node_text.status_font()
        has_second_line = not self.appearance.warning or self._row_capacity > 0
        if text_width(self.appearance.badge, font) <= free + 1:
            self._paint_status(painter, first, font)
        elif has_second_line and not self._second_line(second.width()):
            draw_text(painter, second, self.appearance.badge, self.appearance.role or "dim", font)
        elif has_second_line:
            second.setWidth(second.width() - self._paint_status(painter, second, font))
        if has_second_line:
            draw_text(painter, second, self._second_line(second.width()), "dim", node_text.line_font())
        self._paint_rows(painter, 0.95)

    def _second_line(self, room: float) -> str:
        return self.appearance.outcome or node_text.description(self.info, room)

    def _paint_large_text(self, painter: QPainter, *, has_details: bool) -> None:
        """From afar a node shows its kind and its name. Its status and its rows are the last details to go."""
        appearance = self.appearance
        has_status = has_details and bool(appearance.badge) and (not appearance.warning or self._row_capacity > 0)
        height = HEADER if has_details else self.box.height() - (ROW if appearance.warning else 0)
        paint_icon(painter, QRectF(6, (height - _LARGE_ICON) / 2, _LARGE_ICON, _LARGE_ICON), self.kind, "node")
        left = _LARGE_ICON + 11
        title = QRectF(left, 2, self.box.width() - left - 4, 26 if has_status else height - 4)
        fitting = title.width() / text_width(self.title, theme.scene_font(bold=True))
        scale = max(min(floor(fitting * 10 - 0.3) / 10, 1.6 if has_details else 2.5), 1)
        draw_text(painter, title, self.title, "text", theme.scene_font(scale, bold=True))
        if has_status:
            line = QRectF(left, 27, title.width(), 21)
            draw_text(painter, line, appearance.badge, appearance.role or "dim", theme.scene_font(1.2, bold=True))
        if has_details:
            self._paint_rows(painter, 1.15)
        elif appearance.warning:
            self._paint_warning(painter, appearance.warning, 1)

    @property
    def _row_capacity(self) -> int:
        return int((self.box.height() - HEADER) // ROW)

    def _paint_warning(self, painter: QPainter, warning: NodeWarning, rows: int) -> None:
        """At the node's foot, which is its second line if it has no rows."""
        height = max(rows, 1) * ROW
        area = QRectF(5, self.box.height() - 4 - height, self.box.width() - 10, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint("changed", 0.16, "node"))
        painter.drawRoundedRect(area, 5, 5)
        theme.icon("warning", "changed").paint(painter, int(area.left()) + 4, int(area.top()) + 3, 14, 14)
        line = QRectF(area.left() + 21, area.top() + 1, area.width() - 24, ROW - 1)
        draw_text(painter, line, warning.what, "changed", theme.scene_font(0.86, bold=True))
        if rows > 1:
            line = line.adjusted(-16, ROW - 1, 0, ROW - 1)
            scale = 0.9 * min(1, line.width() / text_width(warning.fix, theme.scene_font(0.95, mono=True)))
            draw_text(painter, line, warning.fix, "text", theme.scene_font(max(scale, 0.68), mono=True))

    def _paint_rows(self, painter: QPainter, scale: float) -> None:
        appearance = self.appearance
        room = self._row_capacity
        if appearance.warning:
            taken = min(room, WARNING_ROWS)
            self._paint_warning(painter, appearance.warning, taken)
            room -= taken
        rows = appearance.rows
        if len(rows) > room:
            rows = sorted(rows, key=lambda row: not row.changed)[:room]
        for index, row in enumerate(rows):
            area = QRectF(PADDING, HEADER - 5 + index * ROW, self.box.width() - 2 * PADDING, ROW)
            _paint_row(painter, area, row, scale)


def _paint_row(painter: QPainter, area: QRectF, row: StateRow, scale: float) -> None:
    if not row.name:
        role = "text" if row.changed else "dim" if row.value else "disabled"
        draw_text(painter, area, row.value or _NO_REPLY, role, theme.scene_font(scale * 0.95))
        return
    mono = theme.scene_font(scale, mono=True)
    value_font = theme.scene_font(scale, bold=row.changed, mono=True)
    name_room = max(area.width() * 0.45, area.width() - text_width(row.value, value_font) - 10)
    used = draw_text(painter, QRectF(area.left(), area.top(), name_room, ROW), row.name, "dim", mono)
    draw_text(
        painter, area.adjusted(used + 10, 0, 0, 0), row.value, "changed" if row.changed else "text", value_font, RIGHT
    )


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
