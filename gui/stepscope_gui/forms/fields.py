"""The fields that hold one plain value. Each takes and gives JSON data; checking it is the engine's job."""

import datetime
import json
import math
import re
from typing import Any

from PySide6.QtCore import QDate, Qt, Signal
from PySide6.QtWidgets import QCalendarWidget, QLineEdit, QVBoxLayout, QWidget

from stepscope.debug.review.offers import is_long_by_schema
from stepscope.errors import ValueRefused
from stepscope.values.consent import means_approval
from stepscope.values.schema_parts import without
from stepscope.values.schemas import Schema, parse_json
from stepscope_gui.forms.text_boxes import GrowingText, TextBox
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import column

_EXAMPLES = {"date-time": "2030-01-31T09:30", "time": "09:30", "duration": "PT1H30M"}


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
        self.record_key = ""
        """Its name in its record, if it is in one."""

    def set_editor(self, widget: QWidget) -> QVBoxLayout:
        widget.setAccessibleName(self.name)
        layout = column(widget)
        self.setLayout(layout)
        self.setFocusProxy(widget)
        return layout

    def value(self) -> Any:
        raise NotImplementedError

    def set_value(self, data: Any) -> None:
        raise NotImplementedError

    def entered(self) -> Any:
        """The value so far, with null for each part that is no valid value yet."""
        try:
            return self.value()
        except FieldError:
            return None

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
        """Clear what would count as a person's approval if they only pressed Enter, also in parts added later."""


class TextField(Field):
    """A field for text, of one line or several."""

    def __init__(self, name: str, schema: Schema, editor: TextBox | None = None) -> None:
        super().__init__(name)
        self._schema = schema
        is_long = editor is None and is_long_by_schema(schema)
        self.editor = editor or GrowingText(3 if is_long else 1)
        usual = "Shift+Enter begins a new line" if is_long else ""
        self.editor.setPlaceholderText(_EXAMPLES.get(schema.get("format", ""), usual))
        self.editor.textChanged.connect(self.edited)
        self.parts = self.set_editor(self.editor)

    def value(self) -> Any:
        return self.editor.exact_text()

    def set_value(self, data: Any) -> None:
        self.editor.set_text("" if data is None else str(data))

    def is_blank(self) -> bool:
        return self.editor.document().isEmpty()

    def draft(self) -> Any:
        return self.editor.exact_text()

    def restore_draft(self, data: Any) -> None:
        if isinstance(data, str):
            self.editor.set_text(data)

    def clear_preselection(self) -> None:
        if means_approval(self.editor.exact_text(), [], self.record_key):
            self.editor.clear()


class JsonField(TextField):
    """A field for JSON, for any type that has no field of its own. With `takes_text`, plain text is allowed too."""

    def __init__(
        self,
        name: str,
        *,
        takes_text: bool,
        lines: int = 1,
        schema: Schema | None = None,
        editor: TextBox | None = None,
    ) -> None:
        """`schema` has its own definitions."""
        super().__init__(name, {"format": "multiline"} if lines > 1 else {}, editor)
        self._schema = schema or {}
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
        self.editor.set_text(text)

    def clear_preselection(self) -> None:
        data = self.entered()
        kept = without(data, self._schema, means_approval, key=self.record_key, leaves_null=True)
        if kept is None and data is not None:
            self.editor.clear()
        elif kept != data:
            self.set_value(kept)


class LineField(Field):
    """The base of the fields whose value is typed as one line of text."""

    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__(name)
        self.editor = QLineEdit(placeholderText=placeholder)
        self.editor.textChanged.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)

    def set_value(self, data: Any) -> None:
        self.editor.setText("" if data is None else str(data))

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
