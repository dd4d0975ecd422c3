"""The fields that hold one plain value. Each takes and gives JSON data; checking it is the engine's job."""

import datetime
import json
import math
import re
from typing import Any

from PySide6.QtCore import QDate, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCalendarWidget, QLineEdit, QPlainTextEdit, QRadioButton, QWidget

from stepscope.errors import ValueRefused
from stepscope.values.display import shorten
from stepscope.values.schemas import MEMBER_NAMES, Schema, parse_json
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, column, combo, row

_EXAMPLES = {"date-time": "2030-01-31T09:30", "time": "09:30", "duration": "PT1H30M"}
_LONG_TEXT = 200
_MOST_LINES = 10


class FieldError(ValueRefused):
    """The error for a field whose content is no valid value. It names the field."""

    def __init__(self, field: "Field", message: str) -> None:
        super().__init__(f"{field.name}: {message}")
        self.field = field


class Field(QWidget):
    """The base of all input fields: a widget that takes and gives one value as JSON data."""

    edited = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def set_editor(self, widget: QWidget) -> None:
        widget.setAccessibleName(self.name)
        self.setLayout(column(widget))
        self.setFocusProxy(widget)

    def value(self) -> Any:
        raise NotImplementedError

    def set_value(self, data: Any) -> None:
        raise NotImplementedError

    def is_blank(self) -> bool:
        return False

    def draft(self) -> Any:
        """What is typed, as JSON data, even if it is no valid value yet. None if the field keeps no draft."""
        return None

    def restore_draft(self, data: Any) -> None:
        """Show a draft again. What does not fit the field is ignored."""

    def typed_text(self) -> str:
        """What is typed, for a person to read and copy."""
        draft = self.draft()
        return draft if isinstance(draft, str) else ""

    def clear_preselection(self) -> None:
        """Clears a choice that would count as a person's consent if they only pressed Enter."""


class GrowingText(QPlainTextEdit):
    """A text box that grows with its text. Enter is left to the dialog, and Shift+Enter begins a new line."""

    def __init__(self, lines: int = 1) -> None:
        super().__init__(tabChangesFocus=True)
        self._lines = lines
        self.document().documentLayout().documentSizeChanged.connect(self._grow)
        self.textChanged.connect(self._grow)
        self._grow()

    def _grow(self) -> None:
        lines = round(self.document().size().height())
        # Chinese and emoji come from fonts whose lines are taller.
        first = self.document().firstBlock().layout()
        line = self.fontMetrics().lineSpacing()
        if first.lineCount():
            line = max(line, round(first.lineAt(0).height()))
        self.setFixedHeight(max(self._lines, min(lines, _MOST_LINES)) * line + 12)
        policy = Qt.ScrollBarPolicy
        if lines <= max(self._lines, _MOST_LINES):
            self.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOff)
        else:
            self.setVerticalScrollBarPolicy(policy.ScrollBarAsNeeded)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
        else:
            event.ignore()

    def exact_text(self) -> str:
        """Unlike toPlainText, this keeps no-break spaces."""
        return self.document().toRawText().replace("\u2029", "\n")


class Paragraphs(GrowingText):
    """A text box in which Enter begins a new line. Ctrl+Enter is left to the dialog."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.insertPlainText("\n")
        else:
            super().keyPressEvent(event)


class TextField(Field):
    """A field for text, of one line or several."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        is_long = schema.get("format") == "multiline" or schema.get("maxLength", 0) > _LONG_TEXT
        self.editor = GrowingText(3 if is_long else 1)
        usual = "Shift+Enter begins a new line" if is_long else ""
        self.editor.setPlaceholderText(_EXAMPLES.get(schema.get("format", ""), usual))
        self.editor.textChanged.connect(self.edited)
        self.set_editor(self.editor)

    def value(self) -> Any:
        return self.editor.exact_text()

    def set_value(self, data: Any) -> None:
        self.editor.setPlainText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.toPlainText()

    def draft(self) -> Any:
        return self.editor.exact_text()

    def restore_draft(self, data: Any) -> None:
        if isinstance(data, str):
            self.editor.setPlainText(data)


class JsonField(TextField):
    """A field for JSON, for any type that has no field of its own. With `takes_text`, plain text is allowed too."""

    def __init__(self, name: str, *, takes_text: bool, lines: int = 1) -> None:
        super().__init__(name, {"format": "multiline"} if lines > 1 else {})
        self._takes_text = takes_text
        self.editor.setFont(theme.font(mono=True))
        self.editor.setPlaceholderText("JSON, or plain text" if takes_text else "JSON")

    def value(self) -> Any:
        text = self.editor.exact_text()
        try:
            return parse_json(text)
        except ValueRefused as error:
            if self._takes_text and not text.lstrip().startswith(("{", "[")):
                return text
            raise FieldError(self, str(error)) from None

    def set_value(self, data: Any) -> None:
        text = json.dumps(data, ensure_ascii=False)
        if len(text) >= 50:
            text = json.dumps(data, ensure_ascii=False, indent=2)
        self.editor.setPlainText(text)


class LineField(Field):
    """The base of the fields whose value is typed as one line of text."""

    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__(name)
        self.editor = QLineEdit(placeholderText=placeholder)
        self.editor.textChanged.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)

    def set_value(self, data: Any) -> None:
        self.editor.setText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.text().strip()

    def draft(self) -> Any:
        return self.editor.text()

    def restore_draft(self, data: Any) -> None:
        if isinstance(data, str):
            self.editor.setText(data)


class NumberField(LineField):
    """A field for a number. It is a line of text, since a spin box holds only 32 bits and cannot be left empty."""

    def __init__(self, name: str, schema: Schema, *, as_text: bool = False) -> None:
        self._is_whole = schema.get("type") == "integer"
        self._as_text = as_text
        self._expected = f"a {'whole ' if self._is_whole else ''}number{_range(schema)}"
        self._schema = schema
        super().__init__(name, self._expected)

    def value(self) -> Any:
        text = self.editor.text().strip().replace("−", "-")
        if re.fullmatch(r"[-+]?[\d.]+(,\d+)+(\.\d+)?", text):
            raise FieldError(self, "write decimals with a point, and thousands without a comma.")
        try:
            number: float
            if self._is_whole or re.fullmatch(r"[-+]?\d+", text):
                number = int(text)
            else:
                number = float(text)
        except ValueError:
            raise FieldError(self, _expected_message(self._expected, text)) from None
        bounds = self._schema
        is_within = bounds.get("minimum", -math.inf) <= number <= bounds.get("maximum", math.inf)
        if not (
            is_within and bounds.get("exclusiveMinimum", -math.inf) < number < bounds.get("exclusiveMaximum", math.inf)
        ):
            raise FieldError(self, f"enter {self._expected}, not {text[:40]}.")
        return text if self._as_text else number


def _expected_message(expected: str, typed: str) -> str:
    if typed:
        return f"enter {expected}, not {typed[:40]!r}."
    return f"enter {expected}."


def _range(schema: Schema) -> str:
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
    text = ""
    for key, word in words.items():
        if key not in schema:
            continue
        if abs(schema[key]) < 1e6:
            text += f" {word} {schema[key]:g}"
        else:
            text += f" {word} {schema[key]}"
    return text


class YesNoField(Field):
    """A field for a boolean, as Yes and No buttons. The keys Y and N choose too.

    It begins with neither, since a box without a tick would pass for an answer.
    """

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self.yes = QRadioButton("Yes")
        self.no = QRadioButton("No")
        self._is_consent = False
        """Then it needs a choice, even where its key is optional."""
        layout = column(row(self.yes, self.no, STRETCH, gap=18), gap=0)
        if question := str(schema.get("description", "")):
            label = Label(shorten(question, _LONG_TEXT), wrap=True)
            layout.insertWidget(0, label)
            label.setContentsMargins(0, 3, 0, 2)
        self.setLayout(layout)
        self.setAccessibleName(name)
        self.setFocusProxy(self.yes)
        for each in (self.yes, self.no):
            each.toggled.connect(self._on_choice)

    def _on_choice(self) -> None:
        self.setFocusProxy(self.no if self.no.isChecked() else self.yes)
        self.edited.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (choice := {"y": self.yes, "n": self.no}.get(event.text().lower())) is None:
            super().keyPressEvent(event)
        else:
            choice.setFocus()
            choice.setChecked(True)

    def value(self) -> Any:
        if not (self.yes.isChecked() or self.no.isChecked()):
            raise FieldError(self, "choose Yes or No. The keys Y and N do that too.")
        return self.yes.isChecked()

    def set_value(self, data: Any) -> None:
        if data is True:
            self.yes.setChecked(True)
        else:
            self.no.setChecked(True)

    def is_blank(self) -> bool:
        return not (self._is_consent or self.yes.isChecked() or self.no.isChecked())

    def clear_preselection(self) -> None:
        self._is_consent = True
        _uncheck(self.yes)

    def draft(self) -> Any:
        return next((each.text() for each in (self.yes, self.no) if each.isChecked()), "")

    def restore_draft(self, data: Any) -> None:
        for each in (self.yes, self.no):
            if data == each.text():
                each.setChecked(True)
            elif data == "":
                _uncheck(each)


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
        self._has_default = "default" in schema or len(self._values) == 1
        self.editor = combo(name)
        self.editor.addItems(self._names)
        self.editor.currentIndexChanged.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)

    def value(self) -> Any:
        if self.editor.currentIndex() < 0:
            raise FieldError(self, "choose one.")
        return self._values[self.editor.currentIndex()]

    def set_value(self, data: Any) -> None:
        for choices in (self._names, self._values):
            if data in choices:
                self.editor.setCurrentIndex(choices.index(data))

    def clear_preselection(self) -> None:
        if not self._has_default:
            self.editor.setPlaceholderText("Choose one")
            self.editor.setCurrentIndex(-1)

    def draft(self) -> Any:
        """The choice by its name, since its place in the list may change."""
        return self.editor.currentText() if self.editor.currentIndex() >= 0 else False

    def restore_draft(self, data: Any) -> None:
        if data is False:
            self.editor.setCurrentIndex(-1)
        elif data in self._names:
            self.editor.setCurrentIndex(self._names.index(data))


class DateField(LineField):
    """A field for a date: a line of text with a calendar. Typing a date into a QDateEdit can silently give another."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name, "YYYY-MM-DD")
        calendar = self.editor.addAction(theme.icon("calendar", "dim"), QLineEdit.ActionPosition.TrailingPosition)
        calendar.setToolTip("Pick from a calendar")
        calendar.triggered.connect(self._show_calendar)

    def _show_calendar(self) -> None:
        calendar = QCalendarWidget(self)
        calendar.setWindowFlags(Qt.WindowType.Popup)
        calendar.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        calendar.setSelectedDate(QDate.fromString(self.editor.text().strip(), Qt.DateFormat.ISODate))
        for chosen in (calendar.clicked, calendar.activated):
            chosen.connect(lambda date: self.editor.setText(date.toString(Qt.DateFormat.ISODate)))
            chosen.connect(calendar.close)
        calendar.adjustSize()
        below = self.editor.mapToGlobal(self.editor.rect().bottomLeft())
        calendar.move(below.x(), min(below.y(), self.screen().availableGeometry().bottom() - calendar.height()))
        calendar.show()

    def value(self) -> Any:
        text = self.editor.text().strip()
        try:
            return datetime.date.fromisoformat(text).isoformat()
        except ValueError:
            raise FieldError(self, _expected_message("a date as YYYY-MM-DD", text)) from None
