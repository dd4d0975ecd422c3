"""Draws a row of the checkpoint list."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from stepscope.debug.navigation.tree import Segment
from stepscope_gui.panes.checkpoints.rows import CheckpointRow
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_badge, draw_text, text_width
from stepscope_gui.widgets.table import RowDelegate, Table

_FIRST_LANE = 20
_WIDEST_GUTTER = 96
_ROLES = {"output": "done", "edit": "changed", "request": "changed", "dropped": "changed", "damaged": "failed"}


def role_of(segment: Segment) -> str:
    return theme.series(segment.number - 1)


class CheckpointDelegate(RowDelegate):
    """The painter of the checkpoint list's rows, and of the lanes beside them."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.live: Segment | None = None
        self.highest_step = 0

    def tint(self, row: CheckpointRow, column: int) -> str:
        return ""

    def paint_row(self, painter: QPainter, area: QRectF, row: CheckpointRow, number: int) -> None:
        is_last = row.rows.last_row_of(row.segment) == number and row.id in (None, row.segment.head)
        is_live = is_last and row.segment is self.live
        area = area.adjusted(self._paint_lanes(painter, area, row, number, is_live), 0, -8, 0)
        failed = is_last and row.segment.head in row.rows.catalog.failures and (row.id is not None or is_live)
        failed = failed and (row.segment is not self.live or bool(row.rows.catalog.run(row.segment.run).failures))
        # The hollow dot says live too, so the word gives way to a run's result, and to a heading.
        if row.id is None:
            is_crowded = text_width(f"{row.short_heading}    live", theme.font(0.88, bold=True)) + 8 > area.width()
        else:
            is_crowded = row.summary.kind == "output" and len(row.summary.what) > 12
        if failed:
            area.setRight(area.right() - 4 - draw_badge(painter, area, "next failed", "failed"))
        elif is_live and not is_crowded:
            area.setRight(area.right() - 4 - draw_badge(painter, area, "live", role_of(row.segment)))
        if row.id is None:
            font = theme.font(0.88, bold=True)
            heading = row.heading
            if text_width(heading, font) > area.width():
                heading = row.short_heading
            draw_text(painter, area, heading, role_of(row.segment), font)
            return
        mark = row.mark
        icons = {"star-full": mark and mark.bookmarked, "note": mark and mark.text, "sync": row.summary.retried}
        for name in filter(icons.get, icons):
            theme.icon(name, "changed").paint(painter, int(area.right()) - 14, int(area.center().y()) - 7, 14, 14)
            area.setRight(area.right() - 18)
        summary = row.summary
        mono = theme.font(mono=True)
        width = text_width("00".zfill(len(str(self.highest_step))), mono)
        draw_text(painter, QRectF(area.left(), area.top(), width, area.height()), str(summary.step), "dim", mono, RIGHT)
        area.setLeft(area.left() + width + 10)
        who_room = max(area.width() * 0.55, area.width() - text_width(summary.what, mono) - 10)
        used = draw_text(
            painter, QRectF(area.left(), area.top(), who_room, area.height()), summary.who, "text", theme.font()
        )
        area.setLeft(area.left() + max(used + 10, 52))
        if summary.answers:
            room = QRectF(area.left(), area.top(), area.width() * 0.4, area.height())
            area.setLeft(area.left() + 8 + draw_text(painter, room, f"on {summary.answers}:", "accent", mono))
        if mark and mark.text:
            draw_text(painter, area, mark.text, "changed", theme.font())
        else:
            draw_text(painter, area, summary.what, _ROLES.get(summary.kind, "dim"), mono)

    def _paint_lanes(self, painter: QPainter, area: QRectF, row: CheckpointRow, number: int, is_live: bool) -> float:
        """Returns the width that they took."""
        lanes = row.rows.lanes
        count = 1 + max(each.lane for each in lanes.values())
        gap = min(16.0, _WIDEST_GUTTER / count)
        middle = area.center().y()
        for each in reversed(lanes.values()):
            if row.rows.is_filtered or not each.fork <= number <= each.last:
                continue
            x = _FIRST_LANE + each.lane * gap
            end = middle if number == each.last else area.bottom()
            colour = theme.colour(role_of(each.segment))
            if number == each.fork:
                path = QPainterPath(QPointF(_FIRST_LANE + each.from_lane * gap, middle))
                path.quadTo(x, middle, x, end)
                painter.strokePath(path, QPen(colour, 2, c=Qt.PenCapStyle.FlatCap))
            else:
                painter.fillRect(QRectF(x - 1, area.top(), 2, end - area.top()), colour)
        if row.id is not None or number == lanes[row.segment].last:
            colour = theme.colour(role_of(row.segment))
            if is_live or row.id is None:
                painter.setPen(QPen(colour, 2))
                painter.setBrush(theme.colour("panel"))
            else:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(colour)
            radius = 5.5 if is_live else max(min(4.2, gap / 2), 2.5)
            painter.drawEllipse(QPointF(_FIRST_LANE + lanes[row.segment].lane * gap, middle), radius, radius)
        return _FIRST_LANE + (count - 1) * gap + 14
