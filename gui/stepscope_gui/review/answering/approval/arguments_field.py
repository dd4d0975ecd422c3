"""The form in which the arguments of a call are edited."""

import json
from itertools import islice
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit

from stepscope.debug.review.offers import Offer
from stepscope.errors import ValueRefused
from stepscope.values import schemas
from stepscope.values.display import shorten
from stepscope.values.schema_parts import count_parts
from stepscope.values.schemas import Schema
from stepscope.values.tree import MISSING
from stepscope_gui.forms.answer_texts import AnswerJsonField, LongTextField
from stepscope_gui.forms.composites import field_for
from stepscope_gui.forms.fields import Field, FieldError
from stepscope_gui.review.answering.approval.arguments_view import LONGEST_NAME, MOST_ARGUMENTS, name_label
from stepscope_gui.review.reading.card import link
from stepscope_gui.widgets.basics import STRETCH, Label, close_button, column, icon_button, is_enter, named, row, tip

_LONGEST_EDITED = 200_000
_MOST_PARTS = 30
_NAME_WIDTH = 110


class ArgumentField(Field):
    """One argument: its name, a field that suits it, and a switch to JSON, which can give it any other type.

    Until it is changed, its value is the one that was asked about, whatever a field would make of that.
    """

    removed = Signal()

    def __init__(self, action: str, key: str, original: Any, schema: Schema, root: Schema) -> None:
        """`original` is MISSING for an argument that the user has added."""
        super().__init__(f"{action}, {key}")
        self.key = key
        self._original = original
        self._root = root
        self._schema = schema if schema and _fits(original, schema, root) else _schema_of(original)
        self._is_changed = original is MISSING
        self.is_json = False
        label = name_label(key)
        self._label = label
        label.setMinimumWidth(_NAME_WIDTH)
        label.setContentsMargins(0, 5, 0, 0)
        if description := schemas.resolve(schema, root).get("description"):
            label.setToolTip(tip(str(description)))
        label.setParent(self)  # or showing it would open a window
        self.inner = self._field_with(original)
        self._switch = icon_button("json", f"Switch {key} to JSON and back, as for null", self._toggle_json)
        remove = close_button(f"Remove {key}", self.removed.emit)
        self._row = row(label, self.inner, self._switch, remove)
        self._row.setStretch(1, 1)
        for each in (label, self._switch, remove):
            self._row.setAlignment(each, Qt.AlignmentFlag.AlignTop)
        self.setLayout(self._row)
        self.setFocusProxy(self.inner)

    def _field_with(self, value: Any) -> Field:
        field: Field
        if value is not MISSING and len(json.dumps(value)) > _LONGEST_EDITED:
            field = _KeptField(self.name, value)
        elif self.is_json:
            field = AnswerJsonField(self.name, {}, takes_text=False)
        else:
            offer = Offer(self._original if isinstance(self._original, str) else None, source=self.key)
            field = field_for(
                self.name, _for_field(self._schema, self._original), self._root, stacked=True, offer=offer
            )
        if isinstance(field, LongTextField):
            field.set_heading(shorten(self.key, LONGEST_NAME), "")
        self._label.setHidden(isinstance(field, LongTextField))
        if value is not MISSING:
            field.set_value(value)
        field.edited.connect(self._on_edit)
        return field

    def _replace_field(self, *, is_json: bool, value: Any) -> None:
        self.is_json = is_json
        old = self.inner
        self.inner = self._field_with(value)
        self._row.replaceWidget(old, self.inner)
        self.setFocusProxy(self.inner)
        old.hide()
        old.deleteLater()

    def _toggle_json(self) -> None:
        """What the other field cannot hold gives way to what was asked about."""
        try:
            value = self.value()
        except FieldError:
            value = self._original
        if self.is_json and not _fits(value, self._schema, self._root):
            value = self._original
        self._is_changed = value is MISSING or value is not self._original
        self._replace_field(is_json=not self.is_json, value=value)
        self.setFocus()
        self.edited.emit()

    def _on_edit(self) -> None:
        self._is_changed = True
        self.edited.emit()

    def value(self) -> Any:
        return self.inner.value() if self._is_changed else self._original

    def set_value(self, data: Any) -> None:
        self._is_changed = self._original is MISSING or json.dumps(data) != json.dumps(self._original)
        self._replace_field(is_json=not _fits(data, self._schema, self._root), value=data)

    def draft(self) -> Any:
        return {"is_json": self.is_json, "typed": self.inner.draft()} if self._is_changed else None

    def restore_draft(self, data: Any) -> None:
        if isinstance(data, dict):
            self._replace_field(is_json=data.get("is_json") is True, value=self._original)
            self.inner.restore_draft(data.get("typed"))
            self._is_changed = True

    def typed_text(self) -> str:
        return f"{self.key}: {self.inner.typed_text()}" if self._is_changed else ""


class _KeptField(Field):
    """Stands for a value that is too large for an editor."""

    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name)
        self._value = value
        self.set_editor(Label("This is too large to edit here. It is sent as it is.", "dim", wrap=True))

    def value(self) -> Any:
        return self._value

    def set_value(self, data: Any) -> None:
        self._value = data


class ArgumentsField(Field):
    """The arguments of a call, as a form. It follows the tool's schema if there is one, and else the values' types."""

    def __init__(self, name: str, arguments: dict[str, Any], schema: Schema | None) -> None:
        super().__init__(name)
        self._original = arguments
        self._schema = schema or {}
        properties = self._schema.get("properties")
        self._properties: dict[str, Any] = properties if isinstance(properties, dict) else {}
        self.fields: dict[str, ArgumentField] = {}
        self._unshown = dict(islice(arguments.items(), MOST_ARGUMENTS, None))
        self._rows = column(gap=8)
        self._add_link = link("Add an argument", self._ask_for_name)
        self._new_name = named(_NameEdit(placeholderText="Its name, then Enter"), "Name of the new argument")
        self._new_name.setCompleter(QCompleter([key for key in self._properties if key not in arguments], self))
        self._new_name.entered.connect(self._add_named)
        self._new_name.hide()
        layout = column(self._rows, row(self._add_link, self._new_name, STRETCH), gap=8)
        if self._unshown:
            layout.insertWidget(1, Label(f"{len(self._unshown):,} more are sent as they are.", "dim"))
        self.setLayout(layout)
        self._show([key for key in arguments if key not in self._unshown])

    def _show(self, keys: list[str]) -> None:
        for key in list(self.fields):
            self._remove(key)
        for key in keys:
            self._add(key)

    def _add(self, key: str) -> ArgumentField:
        schema = self._properties.get(key)
        original = self._original.get(key, MISSING)
        field = ArgumentField(self.name, key, original, schema if isinstance(schema, dict) else {}, self._schema)
        field.edited.connect(self.edited)
        field.removed.connect(lambda: self._on_removed(key))
        self.fields[key] = field
        self._rows.addWidget(field)
        field.show()
        return field

    def _remove(self, key: str) -> None:
        field = self.fields.pop(key)
        field.hide()
        field.deleteLater()

    def _on_removed(self, key: str) -> None:
        self._add_link.setFocus()
        self._remove(key)
        self.edited.emit()

    def _ask_for_name(self) -> None:
        self._new_name.show()
        self._new_name.setFocus()

    def _add_named(self) -> None:
        key = self._new_name.text().strip()
        if key:
            self._unshown.pop(key, None)
            (self.fields.get(key) or self._add(key)).setFocus()
        self._new_name.clear()
        self._new_name.hide()
        self.edited.emit()

    def focus_first(self) -> None:
        next(iter(self.fields.values()), self._add_link).setFocus(Qt.FocusReason.TabFocusReason)

    def value(self) -> Any:
        arguments = {key: field.value() for key, field in self.fields.items()} | self._unshown
        required = self._schema.get("required")
        for key in required if isinstance(required, list) else ():
            if isinstance(key, str) and key not in arguments:
                raise FieldError(self, f"the tool needs {key}. Add that argument.")
        return arguments

    def set_value(self, data: Any) -> None:
        beyond = islice(data.items(), MOST_ARGUMENTS, None)
        self._unshown = {key: value for key, value in beyond if self._original.get(key, MISSING) == value}
        self._show([key for key in data if key not in self._unshown])
        for key, field in self.fields.items():
            field.set_value(data[key])
        self.edited.emit()

    def draft(self) -> Any:
        return [[key, field.draft()] for key, field in self.fields.items()]

    def restore_draft(self, data: Any) -> None:
        if not isinstance(data, list) or not all(isinstance(each, list) and len(each) == 2 for each in data):
            return
        drafts = {str(key): draft for key, draft in data}
        self._unshown = {key: value for key, value in self._unshown.items() if key not in drafts}
        self._show(list(drafts))
        for key, draft in drafts.items():
            self.fields[key].restore_draft(draft)

    def typed_text(self) -> str:
        return "\n".join(filter(None, (field.typed_text() for field in self.fields.values())))


class _NameEdit(QLineEdit):
    """A line in which Enter takes the name, and does not send the answer."""

    entered = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if is_enter(event):
            event.accept()
            self.entered.emit()


def _schema_of(value: Any) -> Schema:
    """For a value that has none. An integer may become a fraction, since nothing says that it must not."""
    if isinstance(value, bool):
        return {"type": "boolean"}
    if isinstance(value, (int, float)):
        return {"type": "number"}
    if isinstance(value, str):
        return {"type": "string"}
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return {"type": "array", "items": {"type": "string"}}
    return {}


def _for_field(schema: Schema, value: Any) -> Schema:
    """A value of many parts is edited as JSON, since each part would be a widget."""
    return {} if value is not MISSING and count_parts(value) > _MOST_PARTS else schema


def _fits(value: Any, schema: Schema, root: Schema) -> bool:
    """A model may give a value that does not fit the tool, and the schema's field could not show that."""
    if value is MISSING or not schema:
        return True
    if schema == _schema_of(value):
        return True
    try:
        schemas.check(value, schema | {"$defs": root.get("$defs", {})})
    except ValueRefused:
        return False
    return True
