"""The strip across the top of the window that shows a lesson's text."""

import html
import re

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from stepscope.debug.lessons.player import LessonPlayer
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import (
    STRETCH,
    ElidedLabel,
    Label,
    action_button,
    boxed,
    button,
    close_button,
    column,
    menu_text,
    restyle,
    row,
)
from stepscope_gui.widgets.dialogs import text_viewer

_TEXT_SCALE = 1.15
_LINES = 3
_OFF_TRACK = "That went another way."


def _marked_up(text: str) -> str:
    """**Bold** and `code` are all the markup there is."""
    escaped = html.escape(text, quote=False).replace("\n", "<br>")

    def tagged(match: re.Match[str]) -> str:
        if match[1]:
            return f"<b>{match[1]}</b>"
        return f'<span style="color: {theme.colour("teal").name()}">{match[2]}</span>'

    return re.sub(r"\*\*(.+?)\*\*|`(.+?)`", tagged, escaped)


class LessonStrip(QWidget):
    """The strip that shows a lesson's current step, with its choices and buttons.

    It keeps its height from step to step, so that the buttons under it hold still.
    """

    predicted = Signal(str)

    def __init__(self, back: QAction, onward: QAction, put_back: QAction, leave: QAction) -> None:
        super().__init__(accessibleName="Lesson")
        self.title = Label("", "pink", bold=True)
        self.remark = ElidedLabel("", bold=True)
        self.remark.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.remark.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.title.setMinimumWidth(1)
        self.text = Label(wrap=True, scale=_TEXT_SCALE)
        self.text.setTextFormat(Qt.TextFormat.RichText)
        self.text.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.problem = Label("", "failed", wrap=True)
        self.code = Label("", "teal")
        self.code.setFont(theme.font(1.05, mono=True))
        self.code.setMinimumWidth(1)
        self.choices: list[QPushButton] = []
        self._choice_row = row(STRETCH, gap=8)
        self.shown_name = Label("", "dim", bold=True, scale=0.9)
        self.shown = text_viewer("Shown file", "")
        self.shown.setFont(theme.font(0.95, mono=True))
        self.shown.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.shown.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.shown_name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._beside = boxed(column(self.shown_name, self.shown, gap=1))
        self._put_back = action_button(put_back, icon=False)
        self.onward = action_button(onward, icon=False)
        restyle(self._put_back, "primary", True)
        heading = row(self.title, self.remark, self._put_back, action_button(back, icon=False), self.onward, gap=8)
        heading.addWidget(close_button("Leave the lesson", leave.trigger))
        heading.setStretch(1, 1)
        self._words = boxed(column(self.text, self.code, self._choice_row, self.problem, STRETCH, gap=4))
        whole = row(column(heading, self._words, gap=2), self._beside, margins=(16, 6, 10, 6), gap=12)
        whole.setStretch(0, 3)
        whole.setStretch(1, 1)
        self.setLayout(whole)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._looks: object = None
        self.hide()

    def show_progress(self, player: LessonPlayer) -> None:
        text, tone = _remark(player)
        self.remark.setText(text)
        self.problem.show_text(player.problem)
        restyle(self.remark, "tone", tone)
        self._put_back.setVisible(player.is_off_track or bool(player.problem))
        restyle(self.onward, "primary", not (player.step.is_task or player.step.choices or player.is_off_track))
        if (shown := player.shown_text().rstrip()) != self.shown.toPlainText():
            self.shown.setPlainText(shown)
            self.shown.verticalScrollBar().setValue(self.shown.verticalScrollBar().maximum())
        looks = player, player.index, theme.name(), theme.magnification()
        if looks != self._looks:
            self._looks = looks
            self._show_step(player)
        for each in self.choices:
            each.setEnabled(not player.is_busy)

    def _show_step(self, player: LessonPlayer) -> None:
        step = player.step
        lesson = player.lesson
        self.title.setText(f"{lesson.title}  ·  {player.index + 1} of {len(lesson.steps)}")
        self.text.setText(_marked_up(step.say))
        self.code.show_text(step.code)
        shows = lesson.scene_at(player.index).shows
        self.shown_name.setText(shows)
        self._beside.setVisible(bool(shows))
        self._words.setMinimumHeight(self.text.fontMetrics().lineSpacing() * _LINES + 22)
        for each in self.choices:
            each.hide()
            each.deleteLater()
        self.choices = [self._choice(text) for text in step.choices]
        for index, each in enumerate(self.choices):
            self._choice_row.insertWidget(index, each)
        self.update()

    def _choice(self, text: str) -> QPushButton:
        made = button(menu_text(text), lambda: self.predicted.emit(text), hint=text)
        made.setProperty("choice", True)
        made.setMinimumWidth(1)
        return made

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.tint("branch", 0.07))
        painter.fillRect(0, 0, 4, self.height(), theme.colour("pink"))
        painter.fillRect(0, self.height() - 1, self.width(), 1, theme.colour("line"))


def _remark(player: LessonPlayer) -> tuple[str, str]:
    if player.is_busy:
        return "One moment…", "dim"
    if player.is_off_track:
        return _OFF_TRACK, "changed"
    verdict = player.verdict
    if verdict is None:
        if player.step.is_task:
            return "Your turn", "dim"
        if player.step.choices:
            return "Make a prediction", "dim"
        return "", "dim"
    if verdict.predicted == verdict.right:
        return f"✓ Yes: {verdict.right}", "done"
    return f"✗ The answer: {verdict.right}", "changed"
