"""The fields in which a value is chosen."""

from functools import partial
from typing import Any

from PySide6.QtCore import QPoint, QRectF, QSize
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QRadioButton, QSizePolicy

from stepscope.values.consent import means_approval
from stepscope.values.display import shorten
from stepscope.values.schemas import MEMBER_NAMES, Schema
from stepscope_gui.forms.fields import Field, FieldError
from stepscope_gui.forms.typed_choice import TypedChoice
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, column, combo, restyle, row, tip
from stepscope_gui.widgets.painting import CENTRE, draw_text

_LONGEST_QUESTION = 200


class _WideChoice(QRadioButton):
    """A radio button that looks like a push button, with a tick when it is chosen."""

    def __init__(self, text: str, tone: str) -> None:
        super().__init__(text)
        self._tone = tone
        self.setToolTip(tip(f"{text} ({text[0]})"))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance("✓ Yes") + 24, metrics.height() + 14)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    def paintEvent(self, event: QPaintEvent) -> None:
        tone = self._tone if self.isChecked() else "text"
        edge = "edge" if self.underMouse() else "line"
        if self.property("wrong"):
            edge = "failed"
        elif self.isChecked():
            edge = tone
        elif self.hasFocus():
            edge = "accent"
        width = 2 if self.hasFocus() else 1
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.colour(edge), width))
            painter.setBrush(theme.tint(tone, 0.1) if self.isChecked() else theme.colour("raised"))
            area = QRectF(self.rect()).adjusted(width / 2, width / 2, -width / 2, -width / 2)
            painter.drawRoundedRect(area, 6, 6)
            text = f"✓ {self.text()}" if self.isChecked() else self.text()
            draw_text(painter, area, text, tone if self.isEnabled() else "disabled", self.font(), CENTRE)


class YesNoField(Field):
    """A field for a boolean, as Yes and No buttons. The keys Y and N choose too.

    It begins with neither, since a box without a tick would pass for an answer.
    """

    def __init__(self, name: str, schema: Schema, *, stacked: bool = False) -> None:
        """With `stacked` the buttons are wide, and its label has the description."""
        super().__init__(name)
        self._schema = schema
        self.yes = _WideChoice("Yes", "done") if stacked else QRadioButton("Yes")
        self.no = _WideChoice("No", "failed") if stacked else QRadioButton("No")
        self._is_consent = False
        """Then it needs a choice, even where its key is optional."""
        buttons = row(self.yes, self.no, gap=8) if stacked else row(self.yes, self.no, STRETCH, gap=18)
        layout = column(buttons, gap=0)
        if not stacked and (question := str(schema.get("description", ""))):
            label = Label(shorten(question, _LONGEST_QUESTION), wrap=True)
            layout.insertWidget(0, label)
            label.setContentsMargins(0, 3, 0, 2)
        self.setLayout(layout)
        self.setAccessibleName(name)
        self.setFocusProxy(self.yes)
        for each in (self.yes, self.no):
            each.toggled.connect(self._on_choice)
        buttons_by_word = {"y": self.yes, "yes": self.yes, "n": self.no, "no": self.no}
        choices = {word: partial(_check, choice) for word, choice in buttons_by_word.items()}
        TypedChoice(self, (self.yes, self.no), choices, partial(self.restore_draft, ""))

    def _on_choice(self) -> None:
        self.setFocusProxy(self.no if self.no.isChecked() else self.yes)
        for each in (self.yes, self.no):
            restyle(each, "wrong", None)
        self.edited.emit()

    def value(self) -> Any:
        if not (self.yes.isChecked() or self.no.isChecked()):
            raise FieldError(self, "choose Yes or No. The keys Y and N do that too.")
        return self.yes.isChecked()

    def set_value(self, data: Any) -> None:
        if data is None:
            self.restore_draft("")
        elif data is True:
            self.yes.setChecked(True)
        else:
            self.no.setChecked(True)

    def is_blank(self) -> bool:
        return not (self._is_consent or self.yes.isChecked() or self.no.isChecked())

    def clear_preselection(self) -> None:
        self._is_consent = True
        if means_approval(self.entered(), [self._schema], self.record_key):
            self.restore_draft("")

    def draft(self) -> Any:
        return next((each.text() for each in (self.yes, self.no) if each.isChecked()), "")

    def restore_draft(self, data: Any) -> None:
        for each in (self.yes, self.no):
            if data == each.text():
                each.setChecked(True)
            elif data == "":
                _uncheck(each)


def _check(choice: QRadioButton) -> None:
    choice.setFocus()
    choice.setChecked(True)


def _uncheck(choice: QRadioButton) -> None:
    choice.setAutoExclusive(False)
    choice.setChecked(False)
    choice.setAutoExclusive(True)


class ChoiceField(Field):
    """A field for one of a fixed set of values, as a drop-down list."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self._values = schema["enum"] if "enum" in schema else [schema["const"]]
        self._names = [str(each) for each in schema.get(MEMBER_NAMES, self._values)]
        self._schema = schema
        self._is_given = len(self._values) == 1
        """Whether the choice was set, and is not merely the first in the list."""
        self.editor = combo(name)
        self.editor.addItems(self._names)
        self.editor.setPlaceholderText("Choose one")
        self.editor.currentIndexChanged.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)
        self._typing: TypedChoice | None = None

    def value(self) -> Any:
        if self.editor.currentIndex() < 0:
            raise FieldError(self, "choose one.")
        return self._values[self.editor.currentIndex()]

    def set_value(self, data: Any) -> None:
        for choices in (self._names, self._values):
            if data in choices:
                self.editor.setCurrentIndex(choices.index(data))
                self._is_given = True

    def clear_preselection(self) -> None:
        if not self._is_given or means_approval(self.entered(), [self._schema], self.record_key):
            self.editor.setCurrentIndex(-1)
        if self._typing is None:  # Qt's own search would leave "abort" at "approve"
            choose = self.editor.setCurrentIndex
            choices = {name.lower(): partial(choose, index) for index, name in enumerate(self._names)}
            self._typing = TypedChoice(self, [self.editor], choices, partial(choose, -1), takes_beginnings=True)

    def draft(self) -> Any:
        """The choice by its name, since its place in the list may change."""
        return self.editor.currentText() if self.editor.currentIndex() >= 0 else False

    def restore_draft(self, data: Any) -> None:
        if data is False:
            self.editor.setCurrentIndex(-1)
        elif data in self._names:
            self.editor.setCurrentIndex(self._names.index(data))
