"""The fields that designs need besides those of forms: expressions, check boxes, mappings and values of any type."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QCheckBox, QLineEdit

from stepscope.design.formulas import check_text
from stepscope.errors import ValueRefused
from stepscope.values.schemas import Schema, parse_json
from stepscope_gui.forms.composites import ListField, field_for
from stepscope_gui.forms.fields import Field, FieldError, JsonField, TextField
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, column, menu_text, named, restyle

_EXAMPLES = {
    "expression": "such as message + 1",
    "template": "such as Hello, {{ message }}",
    "condition": "always",
    "prefill": "such as message.draft",
}


class FormulaField(TextField):
    """A field for an expression, a template, a condition or a prefill. What is wrong with it shows at each key."""

    def __init__(self, name: str, format: str) -> None:
        super().__init__(name, {})
        self._format = format
        self.editor.setFont(theme.font(mono=True))
        self.editor.setPlaceholderText(_EXAMPLES[format])
        self.fault = Label("", "failed", wrap=True, scale=0.92)
        self.fault.hide()
        layout = self.layout()
        assert layout is not None
        layout.addWidget(self.fault)
        self.edited.connect(self._check)

    def _check(self) -> None:
        fault = None
        if self.value().strip():
            fault = check_text(self.value(), self._format)
        self.fault.show_text(fault or "")
        restyle(self.editor, "wrong", bool(fault))


class AnyValueField(JsonField):
    """A field for a value of any type. Text is shown without quotes, unless it would then be read as JSON."""

    def __init__(self, name: str) -> None:
        super().__init__(name, takes_text=True)

    def set_value(self, data: Any) -> None:
        if isinstance(data, str) and data.strip() and not data.lstrip().startswith(("{", "[")):
            try:
                parse_json(data)
            except ValueRefused:
                self.editor.setPlainText(data)
                return
        super().set_value(data)


class CheckBoxField(Field):
    """A check box for a setting that is true or false."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self.editor = QCheckBox(menu_text(str(schema.get("description", "Yes"))[:60]))
        self.editor.toggled.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)

    def value(self) -> Any:
        return self.editor.isChecked()

    def set_value(self, data: Any) -> None:
        self.editor.setChecked(data is True)


class _MappingItemField(Field):
    def __init__(self, name: str, inner: Field) -> None:
        super().__init__(name)
        self.key = named(QLineEdit(placeholderText="name"), f"{name} name")
        self.inner = inner
        self.key.setFont(theme.font(mono=True, bold=True))
        self.setLayout(column(self.key, inner, gap=3))
        self.setFocusProxy(self.key)
        self.key.textChanged.connect(lambda: self.edited.emit())
        inner.edited.connect(self.edited)

    def value(self) -> Any:
        if not self.key.text():
            return None
        return self.key.text(), self.inner.value()

    def set_value(self, data: Any) -> None:
        self.key.setText(data[0])
        self.inner.set_value(data[1])


class MappingField(ListField):
    """A field for a mapping, as a list of names and values. A pair counts once it has a name."""

    def __init__(self, name: str, make: Callable[[], Field]) -> None:
        super().__init__(name, lambda: _MappingItemField(name, make()), needs_one=False)
        self.add_button.setAccessibleName(f"Add to {name}")

    def value(self) -> Any:
        mapping = {}
        for key, value in filter(None, super().value()):
            if key in mapping:
                raise FieldError(self, f"{key!r} is there twice.")
            mapping[key] = value
        return mapping

    def set_value(self, data: Any) -> None:
        super().set_value(list(data.items()) if isinstance(data, dict) else [])


def parameter_field(name: str, schema: Schema, *, is_builtin: bool) -> Field:
    """The field for one argument. Only a built-in evaluates its text as an expression."""
    values = schema.get("additionalProperties")
    if is_builtin and schema.get("format") in _EXAMPLES:
        return FormulaField(name, schema["format"])
    if schema.get("type") == "object" and isinstance(values, dict):
        return MappingField(name, lambda: parameter_field(f"{name} value", values, is_builtin=is_builtin))
    if schema.get("type") == "boolean" and "enum" not in schema:
        flag = CheckBoxField(name, schema)
        flag.set_value(schema.get("default"))
        return flag
    if not schema.keys() & {"type", "anyOf", "enum"}:
        return AnyValueField(name)
    return field_for(name, schema, schema)
