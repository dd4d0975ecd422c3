"""Draws a row of the checkpoint list."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from stepscope.debug.navigation.tree import Segment
from stepscope_gui.panes.calls.labels import paint_icon
from stepscope_gui.panes.checkpoints.call_rows import CallListRow, UnfinishedRow
from stepscope_gui.panes.checkpoints.rows import CheckpointRow, CheckpointRows, ListRow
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
        self.rows: CheckpointRows | None = None
        self.highest_step = 0

    def tint(self, row: ListRow, column: int) -> str:
        return ""

    def paint_row(self, painter: QPainter, area: QRectF, row: ListRow, number: int) -> None:
        assert self.rows is not None
        area_of_text = area.adjusted(self._paint_lanes(painter, area, self.rows, number), 0, -8, 0)
        if isinstance(row, CallListRow):
            self._paint_call(painter, area_of_text, row)
        elif isinstance(row, UnfinishedRow):
            self._paint_unfinished(painter, area_of_text, row)
        else:
            is_last = row.rows.last_row_of(row.segment) == number and row.id in (None, row.segment.head)
            self._paint_dot(painter, area, row, number, is_last and row.segment is self.live)
            self._paint_checkpoint(painter, area_of_text, row, is_last)

    def _paint_step(self, painter: QPainter, area: QRectF, step: str) -> None:
        """It takes its room from `area`."""
        mono = theme.font(mono=True)
        width = text_width("00".zfill(len(str(self.highest_step))), mono)
        draw_text(painter, QRectF(area.left(), area.top(), width, area.height()), step, "dim", mono, RIGHT)
        area.setLeft(area.left() + width + 10)

    def _paint_call(self, painter: QPainter, area: QRectF, row: CallListRow) -> None:
        self._paint_step(painter, area, "")
        side = area.height() - 8
        paint_icon(painter, QRectF(area.left(), area.top() + 4, side, side), row.kind)
        area.setLeft(area.left() + side + 7)
        small = theme.font(0.9)
        if row.status.text:
            area.setRight(area.right() - 8 - draw_text(painter, area, row.status.text, row.status.role, small, RIGHT))
        font = theme.font(0.96)
        name_width = min(text_width(row.name, font), area.width() * 0.45)
        for figures in (row.figures, row.short_figures):
            if name_width + 8 + text_width(figures, small) <= area.width():
                area.setRight(area.right() - 8 - draw_text(painter, area, figures, "dim", small, RIGHT))
                break
        draw_text(painter, area, row.name, "text", font)

    def _paint_unfinished(self, painter: QPainter, area: QRectF, row: UnfinishedRow) -> None:
        self._paint_step(painter, area, str(row.step))
        font = theme.font()
        area.setRight(area.right() - 8 - draw_text(painter, area, row.status.text, row.status.role, font, RIGHT))
        draw_text(painter, area, row.who, "dim", font)

    def _paint_checkpoint(self, painter: QPainter, area: QRectF, row: CheckpointRow, is_last: bool) -> None:
        is_live = is_last and row.segment is self.live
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
        self._paint_step(painter, area, str(summary.step))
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

    def _paint_lanes(self, painter: QPainter, area: QRectF, rows: CheckpointRows, number: int) -> float:
        """Returns the width that they took."""
        lanes = rows.lanes
        gap = _gap(rows)
        middle = area.center().y()
        for each in reversed(lanes.values()):
            if rows.is_filtered or not each.fork <= number <= each.last:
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
        return _FIRST_LANE + (rows.lane_count - 1) * gap + 14

    def _paint_dot(self, painter: QPainter, area: QRectF, row: CheckpointRow, number: int, is_live: bool) -> None:
        lanes = row.rows.lanes
        gap = _gap(row.rows)
        middle = area.center().y()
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


def _gap(rows: CheckpointRows) -> float:
    """Between two lanes."""
    return min(16.0, _WIDEST_GUTTER / rows.lane_count)
