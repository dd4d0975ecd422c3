"""The fields that are made of other fields, and the choice of a field for a schema."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QWidget

from stepscope.values.schemas import Schema, options_of, resolve
from stepscope_gui.forms.fields import ChoiceField, DateField, Field, JsonField, NumberField, TextField, YesNoField
from stepscope_gui.forms.secret_field import SecretField
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, close_button, column, named, row, tip

_DEEPEST = 6
_GIVE = "Give a value"

FieldFactory = Callable[[], Field]


def field_for(name: str, schema: Any, root: Schema, depth: int = 0, *, stacked: bool = False) -> Field:
    """With `stacked`, labels stand above their fields, as suits a narrow column."""
    schema = resolve(schema, root)
    field = _empty_field(name, schema, root, depth, stacked)
    if schema.get("default") is not None:
        field.set_value(schema["default"])
    return field


def _empty_field(name: str, schema: Schema, root: Schema, depth: int, stacked: bool) -> Field:
    def make(inner: Any) -> FieldFactory:
        return lambda: field_for(name, inner, root, depth + 1, stacked=stacked)

    options = options_of(schema, root)
    given = [option for option in options if option.get("type") != "null"]
    kinds = [option.get("type") for option in given]
    if given and len(given) < len(options):
        inner = given[0] if len(given) == 1 else {"anyOf": given}
        return OptionalField(name, make(inner))
    if kinds == ["number", "string"] and schema.get("format") == "decimal":  # which a float would round
        return NumberField(name, given[0], as_text=True)
    kind = kinds[0] if len(given) == 1 and depth < _DEEPEST else None
    if "enum" in schema or "const" in schema:
        return ChoiceField(name, schema)
    if kind in ("integer", "number"):
        return NumberField(name, schema)
    if kind == "boolean":
        return YesNoField(name, schema)
    if kind == "string":
        if schema.get("format") == "date":
            return DateField(name, schema)
        if schema.get("format") == "password":
            return SecretField(name)
        return TextField(name, schema)
    if kind == "array" and "prefixItems" not in schema:
        return ListField(name, make(schema.get("items")), bool(schema.get("minItems")))
    if kind == "object" and schema.get("properties") and not schema.get("additionalProperties"):
        return RecordField(name, schema, root, depth, stacked=stacked)
    return JsonField(name, takes_text="string" in kinds or kinds == [None], lines=3 if kind == "object" else 1)


def _title(key: str, schema: Any) -> str:
    """The schema's own title, unless that is only the key with capitals."""
    words = key.replace("_", " ")
    title = ""
    if isinstance(schema, dict):
        title = str(schema.get("title", ""))
    if title and title != words.title():
        return title
    return words[:1].upper() + words[1:]


def labelled_rows(*, stacked: bool) -> QFormLayout:
    """An empty layout for fields with their labels."""
    rows = QFormLayout()
    rows.setContentsMargins(0, 0, 0, 0)
    rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    if stacked:
        rows.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
    return rows


class OptionalField(Field):
    """A field for a value that may be null. Its inner field is made on first use, since a type may contain itself."""

    def __init__(self, name: str, make: FieldFactory) -> None:
        super().__init__(name)
        self._make = make
        self.inner: Field | None = None
        self.switch = named(QCheckBox(_GIVE), f"Give {name}")
        self._row = row(self.switch)
        self._row.setAlignment(self.switch, Qt.AlignmentFlag.AlignTop)
        self.setLayout(self._row)
        self.setFocusProxy(self.switch)
        self.switch.toggled.connect(self._switch)

    def _switch(self, is_given: bool) -> None:
        if self.inner is None:
            self.inner = self._make()
            self.inner.edited.connect(self.edited)
            self._row.addWidget(self.inner, 1)
        self.inner.setVisible(is_given)
        self.switch.setText("" if is_given else _GIVE)
        self.edited.emit()

    def value(self) -> Any:
        if self.inner is None or not self.switch.isChecked():
            return None
        return self.inner.value()

    def set_value(self, data: Any) -> None:
        self.switch.setChecked(data is not None)
        if self.inner is not None and data is not None:
            self.inner.set_value(data)

    def draft(self) -> Any:
        return {"given": self.switch.isChecked(), "value": None if self.inner is None else self.inner.draft()}

    def restore_draft(self, data: Any) -> None:
        if not isinstance(data, dict) or "given" not in data:
            return
        if data.get("value") is not None:
            self.switch.setChecked(True)  # which makes the inner field
        if self.inner is not None:
            self.inner.restore_draft(data.get("value"))
        self.switch.setChecked(data["given"] is True)

    def typed_text(self) -> str:
        return self.inner.typed_text() if self.inner is not None and self.switch.isChecked() else ""


class ListField(Field):
    """A field for a list, with buttons to add and remove items."""

    def __init__(self, name: str, make: FieldFactory, needs_one: bool) -> None:
        super().__init__(name)
        self._make = make
        self._needs_one = needs_one
        self.items: dict[Field, QWidget] = {}
        self.add_button = button("Add", lambda: self.add().setFocus())
        self._items = column(gap=8)
        self.setLayout(column(self._items, row(self.add_button, STRETCH)))
        self.edited.connect(lambda: self.setFocusProxy(next(iter(self.items), self.add_button)))
        self.setFocusProxy(self.add() if needs_one else self.add_button)

    def add(self) -> Field:
        item = self._make()
        item.edited.connect(self.edited)
        remove = close_button(f"Remove from {self.name}", lambda: self.remove(item))
        layout = row(item, remove)
        layout.setStretch(0, 1)
        layout.setAlignment(remove, Qt.AlignmentFlag.AlignTop)
        self.items[item] = boxed(layout)
        if isinstance(item, RecordField):
            self.items[item].setProperty("ruled", True)
            layout.setContentsMargins(0, 8, 0, 0)
        self._items.addWidget(self.items[item])
        self.items[item].show()
        self.edited.emit()
        return item

    def remove(self, item: Field) -> None:
        holder = self.items.pop(item)
        holder.hide()
        holder.deleteLater()
        self.edited.emit()

    def _remove_all(self) -> None:
        for item in list(self.items):
            self.remove(item)

    def value(self) -> Any:
        return [item.value() for item in self.items]

    def set_value(self, data: Any) -> None:
        self._remove_all()
        if isinstance(data, list):
            for each in data:
                self.add().set_value(each)

    def is_blank(self) -> bool:
        if self._needs_one:
            return all(item.is_blank() for item in self.items)
        return not self.items

    def draft(self) -> Any:
        return [item.draft() for item in self.items]

    def restore_draft(self, data: Any) -> None:
        if isinstance(data, list):
            self._remove_all()
            for each in data:
                self.add().restore_draft(each)

    def typed_text(self) -> str:
        return "\n".join(filter(None, (item.typed_text() for item in self.items)))


class RecordField(Field):
    """A field for an object, with one labelled field for each of its properties."""

    def __init__(
        self, name: str, schema: Schema, root: Schema, depth: int, *, stacked: bool = False, **own: Field
    ) -> None:
        """`own` has the fields that are not to be made from the schema, by key."""
        super().__init__(name)
        self.fields: dict[str, Field] = {}
        # Left empty, these are left out, so that the type's own default applies.
        self._may_be_left_out = {
            key
            for key, each in schema["properties"].items()
            if key not in schema.get("required", ())
            and not (isinstance(each, dict) and each.get("default") and each.get("type") in ("string", "array"))
        }
        form = labelled_rows(stacked=stacked)
        self.setLayout(form)
        for key, each in schema["properties"].items():
            title = _title(key, each)
            field = own.get(key) or field_for(title, each, root, depth + 1, stacked=stacked)
            self.fields[key] = field
            field.edited.connect(self.edited)
            label = Label(title[:40], "dim")
            for widget in (label, field):
                widget.setToolTip(tip(str(resolve(each, root).get("description", ""))))
            form.addRow(label, field)
        self.setFocusProxy(next(iter(self.fields.values())))

    def value(self) -> Any:
        wanted = {
            key: field for key, field in self.fields.items() if not (key in self._may_be_left_out and field.is_blank())
        }
        return {key: field.value() for key, field in wanted.items()}

    def set_value(self, data: Any) -> None:
        for key, field in self.fields.items():
            if isinstance(data, dict) and key in data:
                field.set_value(data[key])

    def draft(self) -> Any:
        return {key: field.draft() for key, field in self.fields.items()}

    def restore_draft(self, data: Any) -> None:
        for key, field in self.fields.items():
            if isinstance(data, dict) and key in data:
                field.restore_draft(data[key])

    def typed_text(self) -> str:
        parts = []
        for field in self.fields.values():
            text = field.typed_text()
            if "\n" in text:
                parts.append(f"{field.name}:\n{text}\n")
            elif text:
                parts.append(f"{field.name}: {text}")
        return "\n".join(parts).removesuffix("\n")
