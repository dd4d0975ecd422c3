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
    def __init__(self, field: "Field", message: str) -> None:
        super().__init__(f"{field.name}: {message}")
        self.field = field


class Field(QWidget):
    edited = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def hold(self, widget: QWidget) -> None:
        widget.setAccessibleName(self.name)
        self.setLayout(column(widget))
        self.setFocusProxy(widget)

    def value(self) -> Any:
        raise NotImplementedError

    def set_value(self, data: Any) -> None:
        raise NotImplementedError

    def is_blank(self) -> bool:
        return False

    def presume_nothing(self) -> None:
        """Take back what would count as a person's consent if they only pressed Enter."""


class GrowingText(QPlainTextEdit):
    """Grows with its text. Enter is left to the dialog, and Shift+Enter begins a new line."""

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
        line = max(self.fontMetrics().lineSpacing(), round(first.lineAt(0).height()) if first.lineCount() else 0)
        self.setFixedHeight(max(self._lines, min(lines, _MOST_LINES)) * line + 12)
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOff if lines <= _MOST_LINES else policy.ScrollBarAsNeeded)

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


class TextField(Field):
    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        is_long = schema.get("format") == "multiline" or schema.get("maxLength", 0) > _LONG_TEXT
        self.editor = GrowingText(3 if is_long else 1)
        self.editor.setPlaceholderText(
            _EXAMPLES.get(schema.get("format", ""), "Shift+Enter begins a new line" if is_long else "")
        )
        self.editor.textChanged.connect(self.edited)
        self.hold(self.editor)

    def value(self) -> Any:
        return self.editor.exact_text()

    def set_value(self, data: Any) -> None:
        self.editor.setPlainText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.toPlainText()


class JsonField(TextField):
    """For any type that has no field of its own. If anything goes, so does text that is not JSON."""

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
        short = json.dumps(data, ensure_ascii=False)
        self.editor.setPlainText(short if len(short) < 50 else json.dumps(data, ensure_ascii=False, indent=2))


class NumberField(Field):
    """A line of text, since a spin box holds only 32 bits and cannot be left empty."""

    def __init__(self, name: str, schema: Schema, *, as_text: bool = False) -> None:
        super().__init__(name)
        self._is_whole = schema.get("type") == "integer"
        self._as_text = as_text
        self._expected = f"a {'whole ' if self._is_whole else ''}number{_range(schema)}"
        self._schema = schema
        self.editor = QLineEdit(placeholderText=self._expected)
        self.editor.textChanged.connect(lambda: self.edited.emit())
        self.hold(self.editor)

    def value(self) -> Any:
        text = self.editor.text().strip().replace("−", "-")
        if re.fullmatch(r"[-+]?[\d.]+(,\d+)+(\.\d+)?", text):
            raise FieldError(self, "write decimals with a point, and thousands without a comma.")
        try:
            number = int(text) if self._is_whole or re.fullmatch(r"[-+]?\d+", text) else float(text)
        except ValueError:
            raise FieldError(self, f"enter {self._expected}" + (f", not {text[:40]!r}." if text else ".")) from None
        bounds = self._schema
        is_within = bounds.get("minimum", -math.inf) <= number <= bounds.get("maximum", math.inf)
        if not (
            is_within and bounds.get("exclusiveMinimum", -math.inf) < number < bounds.get("exclusiveMaximum", math.inf)
        ):
            raise FieldError(self, f"enter {self._expected}, not {text[:40]}.")
        return text if self._as_text else number

    def set_value(self, data: Any) -> None:
        self.editor.setText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.text().strip()


def _range(schema: Schema) -> str:
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
    return "".join(
        f" {word} {schema[key]:g}" if abs(schema[key]) < 1e6 else f" {word} {schema[key]}"
        for key, word in words.items()
        if key in schema
    )


class YesNoField(Field):
    """It begins with neither, since a box without a tick would pass for an answer. Y and N choose too."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self.yes = QRadioButton("Yes")
        self.no = QRadioButton("No")
        layout = column(row(self.yes, self.no, STRETCH, gap=18), gap=0)
        if question := str(schema.get("description", "")):
            layout.insertWidget(0, label := Label(shorten(question, _LONG_TEXT), wrap=True))
            label.setContentsMargins(0, 3, 0, 2)
        self.setLayout(layout)
        self.setAccessibleName(name)
        self.setFocusProxy(self.yes)
        for each in (self.yes, self.no):
            each.toggled.connect(self._note_choice)

    def _note_choice(self) -> None:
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
        (self.yes if data is True else self.no).setChecked(True)

    def presume_nothing(self) -> None:
        self.yes.setAutoExclusive(False)
        self.yes.setChecked(False)
        self.yes.setAutoExclusive(True)


class ChoiceField(Field):
    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self._values = schema["enum"] if "enum" in schema else [schema["const"]]
        self._names = [str(each) for each in schema.get(MEMBER_NAMES, self._values)]
        self._is_settled = "default" in schema or len(self._values) == 1
        self.editor = combo(name)
        self.editor.addItems(self._names)
        self.editor.currentIndexChanged.connect(lambda: self.edited.emit())
        self.hold(self.editor)

    def value(self) -> Any:
        if self.editor.currentIndex() < 0:
            raise FieldError(self, "choose one.")
        return self._values[self.editor.currentIndex()]

    def set_value(self, data: Any) -> None:
        for choices in (self._names, self._values):
            if data in choices:
                self.editor.setCurrentIndex(choices.index(data))

    def presume_nothing(self) -> None:
        if not self._is_settled:
            self.editor.setPlaceholderText("Choose one")
            self.editor.setCurrentIndex(-1)


class DateField(Field):
    """A line of text with a calendar. Typing a whole date into a QDateEdit can silently give another."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self.editor = QLineEdit(placeholderText="YYYY-MM-DD")
        self.editor.textChanged.connect(lambda: self.edited.emit())
        calendar = self.editor.addAction(theme.icon("calendar", "dim"), QLineEdit.ActionPosition.TrailingPosition)
        calendar.setToolTip("Pick from a calendar")
        calendar.triggered.connect(self._show_calendar)
        self.hold(self.editor)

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
            raise FieldError(self, "enter a date as YYYY-MM-DD" + (f", not {text[:40]!r}." if text else ".")) from None

    def set_value(self, data: Any) -> None:
        self.editor.setText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.text().strip()
