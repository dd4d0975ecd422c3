"""Fits who acted in a step, and what came of it, into one line of a narrow list."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFont, QPainter

from stepscope.debug.queries.step_story import in_few
from stepscope.debug.queries.summaries import StepSummary
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_name, draw_text, text_width

_GAP = 7
_SHARE_OF_WHO = 0.56
_NARROWEST_WHO = 44
"""So that the words after short names line up."""


def words_font() -> QFont:
    return theme.font(0.93)


def _width_of_who(who: str) -> float:
    return max(text_width(who, theme.font()) + _GAP, _NARROWEST_WHO) if who else 0


def width_of_words(summary: StepSummary) -> float:
    return _width_of_who(summary.who) + text_width(summary.what, words_font())


def paint_words(painter: QPainter, area: QRectF, summary: StepSummary, role: str) -> None:
    """Where they do not fit, other names give way to a count, then groups to `…`, then `what` to `brief`."""
    font = words_font()
    left = area.left()
    if summary.who:
        who = summary.who
        room = area.width() * _SHARE_OF_WHO
        if who.count("/") < 2:  # a deeper name is cut alike in all its rows
            room = max(room, area.width() - text_width(summary.what, font) - _GAP)
        if len(summary.actors) > 1 and text_width(who, theme.font()) > room:
            who = in_few(summary.actors, 1)
        used = draw_name(painter, QRectF(left, area.top(), room, area.height()), who, "text", theme.font())
        left += max(used + _GAP, _NARROWEST_WHO)
    rest = area.adjusted(left - area.left(), 0, 0, 0)
    fits = text_width(summary.what, font) <= rest.width() + 1
    draw_text(painter, rest, summary.what if fits else summary.brief or summary.what, role, font)
