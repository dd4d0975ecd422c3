"""Draws a row of the checkpoint list."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.summaries import StepSummary
from stepscope_gui.panes.checkpoints.call_rows import CallListRow, UnfinishedRow
from stepscope_gui.panes.checkpoints.row_heights import RowHeights
from stepscope_gui.panes.checkpoints.row_words import paint_words, width_of_words, words_font
from stepscope_gui.panes.checkpoints.rows import CheckpointRow, CheckpointRows, ListRow
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.kind_icons import paint_icon
from stepscope_gui.widgets.painting import RIGHT, draw_badge, draw_text, text_width
from stepscope_gui.widgets.table import RowDelegate, Table

_FIRST_LANE = 14
_MARGIN = 6
_LIVE_WIDTH = 46
_WIDEST_GUTTER = 96
_ROLES = {
    **dict.fromkeys(("edit", "request", "dropped"), "changed"),
    "output": "done",
    "answer": "accent",
    "damaged": "failed",
}


def role_of(segment: Segment) -> str:
    return theme.series(segment.number - 1)


class CheckpointDelegate(RowDelegate):
    """The painter of the checkpoint list's rows, and of the lanes beside them."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.live: Segment | None = None
        self.rows: CheckpointRows | None = None
        self.highest_step = 0
        self._heights = RowHeights(table)

    def tint(self, row: ListRow, column: int) -> str:
        return ""

    def paint_row(self, painter: QPainter, area: QRectF, row: ListRow, number: int) -> None:
        assert self.rows is not None
        has_answer = isinstance(row, CheckpointRow) and row.id is not None and bool(row.summary.answers)
        self._heights.note(number, has_two_lines=has_answer)
        first_line = QRectF(area.left(), area.top(), area.width(), self._heights.usual)
        middle = first_line.center().y()
        text = first_line.adjusted(self._paint_lanes(painter, area, middle, number), 0, -_MARGIN, 0)
        if isinstance(row, CallListRow):
            self._paint_call(painter, text, row)
        elif isinstance(row, UnfinishedRow):
            self._paint_unfinished(painter, text, row)
        else:
            is_last = row.rows.last_row_of(row.segment) == number and row.id in (None, row.segment.head)
            is_live = is_last and row.segment is self.live
            self._paint_dot(painter, middle, row, number, is_live)
            says_live = is_live and row.rows.failure_row_of(row.segment) is None
            if row.id is None:
                _paint_heading(painter, text, row, says_live)
            else:
                self._paint_checkpoint(painter, text, area.bottom(), row, says_live)

    def _paint_step(self, painter: QPainter, area: QRectF, step: str) -> None:
        """It takes its room from `area`."""
        mono = theme.font(0.92, mono=True)
        width = text_width("00".zfill(len(str(self.highest_step))), mono)
        draw_text(painter, QRectF(area.left(), area.top(), width, area.height()), step, "dim", mono, RIGHT)
        area.setLeft(area.left() + width + 8)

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
        assert self.rows is not None
        if row.failures:
            x = _FIRST_LANE + self.rows.lanes[row.segment].lane * _gap(self.rows)
            _paint_cross(painter, QPointF(x, area.center().y()))
        self._paint_step(painter, area, str(row.step))
        words = StepSummary(row.step, row.who, row.status.text, "", actors=row.actors)
        paint_words(painter, area, words, row.status.role)

    def _paint_checkpoint(
        self, painter: QPainter, area: QRectF, bottom: float, row: CheckpointRow, says_live: bool
    ) -> None:
        summary = row.summary
        role = _ROLES.get(summary.kind, "dim")
        mark = row.mark
        if mark and mark.text:
            summary = summary._replace(what=mark.text, brief="")
            role = "changed"
        icons = {"star-full": mark and mark.bookmarked, "note": mark and mark.text, "sync": summary.retried}
        for name in filter(icons.get, icons):
            theme.icon(name, "changed").paint(painter, int(area.right()) - 14, int(area.center().y()) - 7, 14, 14)
            area.setRight(area.right() - 18)
        if row.turn:
            _paint_turn(painter, area, row.turn, summary.what, "changed" if mark and mark.text else "text")
            return
        self._paint_step(painter, area, str(summary.step))
        if summary.answers:
            _paint_answer(painter, area, summary.answers)
            area.moveBottom(bottom)
        # The hollow dot says live too, so the word gives way to the row's own.
        if says_live and width_of_words(summary) + _LIVE_WIDTH * theme.magnification() <= area.width():
            draw_badge(painter, area, "live", role_of(row.segment))
        paint_words(painter, area, summary, role)

    def _paint_lanes(self, painter: QPainter, area: QRectF, middle: float, number: int) -> float:
        """Returns the width that they took. Their dots are at the height `middle`."""
        rows = self.rows
        assert rows is not None
        lanes = rows.lanes
        gap = _gap(rows)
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
        return _FIRST_LANE + (rows.lane_count - 1) * gap + 10

    def _paint_dot(self, painter: QPainter, middle: float, row: CheckpointRow, number: int, is_live: bool) -> None:
        lanes = row.rows.lanes
        gap = _gap(row.rows)
        if row.id is not None or number == row.rows.last_row_of(row.segment):
            colour = theme.colour(role_of(row.segment))
            if is_live or row.id is None:
                painter.setPen(QPen(colour, 2))
                painter.setBrush(theme.colour("panel"))
            else:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(colour)
            radius = 5.5 if is_live else max(min(4.2, gap / 2), 2.5)
            painter.drawEllipse(QPointF(_FIRST_LANE + lanes[row.segment].lane * gap, middle), radius, radius)


def _paint_heading(painter: QPainter, area: QRectF, row: CheckpointRow, says_live: bool) -> None:
    font = theme.font(0.88, bold=True)
    role = role_of(row.segment)
    if says_live and text_width(row.short_heading, font) + _LIVE_WIDTH * theme.magnification() <= area.width():
        area.setRight(area.right() - 4 - draw_badge(painter, area, "live", role))
    fits = text_width(row.heading, font) <= area.width()
    draw_text(painter, area, row.heading if fits else row.short_heading, role, font)


def _paint_turn(painter: QPainter, area: QRectF, turn: int, message: str, role: str) -> None:
    if turn > 1:
        painter.fillRect(QRectF(area.left(), area.top(), area.width(), 1), theme.colour("line"))
    area.setLeft(area.left() + 8 + draw_text(painter, area, f"TURN {turn}", "dim", theme.font(0.82, bold=True)))
    draw_text(painter, area, message, role, words_font())


def _paint_answer(painter: QPainter, area: QRectF, answer: str) -> None:
    theme.icon("account", "accent").paint(painter, int(area.left()), int(area.center().y()) - 7, 14, 14)
    draw_text(painter, area.adjusted(18, 0, 0, 0), answer, "accent", words_font())


def _paint_cross(painter: QPainter, centre: QPointF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.colour("failed"))
    painter.drawEllipse(centre, 6.5, 6.5)
    painter.setPen(QPen(theme.colour("panel"), 1.6))
    for arm in (QPointF(2.5, 2.5), QPointF(2.5, -2.5)):
        painter.drawLine(centre - arm, centre + arm)


def _gap(rows: CheckpointRows) -> float:
    """Between two lanes."""
    return min(16.0, _WIDEST_GUTTER / rows.lane_count)
