"""The fields that are made of other fields, and the choice of a field for a schema."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QWidget

from stepscope.debug.review.offers import Offer
from stepscope.values.schemas import Schema, options_of, resolve
from stepscope_gui.forms.answer_texts import AnswerJsonField, answer_text_field
from stepscope_gui.forms.choice_fields import ChoiceField, YesNoField
from stepscope_gui.forms.fields import DateField, Field, JsonField, NumberField, TextField
from stepscope_gui.forms.labels import LabelledFields
from stepscope_gui.forms.secret_field import SecretField
from stepscope_gui.widgets.basics import STRETCH, boxed, button, close_button, column, named, row

_DEEPEST = 6
_GIVE = "Give a value"
_NO_OFFER = Offer()

FieldFactory = Callable[[], Field]


def field_for(
    name: str, schema: Any, root: Schema, depth: int = 0, *, stacked: bool = False, offer: Offer = _NO_OFFER
) -> Field:
    """With `stacked` it is a field of an answer: labels stand above their fields, and texts take up the `offer`."""
    schema = resolve(schema, root)
    field = _empty_field(name, schema, root, depth, stacked, offer)
    if schema.get("default") is not None:
        field.set_value(schema["default"])
    return field


def _empty_field(name: str, schema: Schema, root: Schema, depth: int, stacked: bool, offer: Offer) -> Field:
    def make(inner: Any, inner_offer: Offer = _NO_OFFER) -> FieldFactory:
        return lambda: field_for(name, inner, root, depth + 1, stacked=stacked, offer=inner_offer)

    options = options_of(schema, root)
    given = [option for option in options if option.get("type") != "null"]
    kinds = [option.get("type") for option in given]
    if stacked and len(given) == 1 and _is_free_text(schema | given[0]):
        return answer_text_field(name, schema | given[0], offer, is_nullable=len(options) > 1)
    if given and len(given) < len(options):
        inner = given[0] if len(given) == 1 else {"anyOf": given}
        return OptionalField(name, make(inner, offer))
    if kinds == ["number", "string"] and schema.get("format") == "decimal":  # which a float would round
        return NumberField(name, given[0], as_text=True)
    kind = kinds[0] if len(given) == 1 and depth < _DEEPEST else None
    if "enum" in schema or "const" in schema:
        return ChoiceField(name, schema)
    if kind in ("integer", "number"):
        return NumberField(name, schema)
    if kind == "boolean":
        return YesNoField(name, schema, stacked=stacked)
    if kind == "string":
        if schema.get("format") == "date":
            return DateField(name, schema)
        if schema.get("format") == "password":
            return SecretField(name)
        return TextField(name, schema)
    if kind == "array" and "prefixItems" not in schema:
        return ListField(name, make(schema.get("items")), bool(schema.get("minItems")))
    if kind == "object" and schema.get("properties") and not schema.get("additionalProperties"):
        return RecordField(name, schema, root, depth, stacked=stacked, offer=offer)
    takes_text = "string" in kinds or kinds == [None]
    whole = schema | {"$defs": root.get("$defs", {})}
    if stacked:
        return AnswerJsonField(name, whole, takes_text=takes_text)
    return JsonField(name, takes_text=takes_text, lines=3 if kind == "object" else 1, schema=whole)


def _is_free_text(schema: Schema) -> bool:
    is_choice = "enum" in schema or "const" in schema
    return schema.get("type") == "string" and not is_choice and schema.get("format") not in ("date", "password")


def _has_content_by_default(schema: Schema, root: Schema) -> bool:
    """Then an emptied field must be sent as empty."""
    kinds = [option.get("type") for option in options_of(schema, root)]
    return bool(schema.get("default")) and ("string" in kinds or "array" in kinds)


def _title(key: str, schema: Any) -> str:
    """The schema's own title, unless that is only the key with capitals."""
    words = key.replace("_", " ")
    title = ""
    if isinstance(schema, dict):
        title = str(schema.get("title", ""))
    if title and title != words.title():
        return title
    return words[:1].upper() + words[1:]


class _GrowingField(Field):
    """The base of the fields that make their parts only when these are wanted."""

    def __init__(self, name: str, make: FieldFactory) -> None:
        super().__init__(name)
        self._make = make
        self._needs_consent = False

    def _new_part(self) -> Field:
        part = self._make()
        if self._needs_consent:
            self._clear(part)
        part.edited.connect(self.edited)
        return part

    def _clear(self, part: Field) -> None:
        part.record_key = self.record_key
        part.clear_preselection()

    def _parts(self) -> list[Field]:
        raise NotImplementedError

    def clear_preselection(self) -> None:
        self._needs_consent = True
        for part in self._parts():
            self._clear(part)


class OptionalField(_GrowingField):
    """A field for a value that may be null. Its inner field is made on first use, since a type may contain itself."""

    def __init__(self, name: str, make: FieldFactory) -> None:
        super().__init__(name, make)
        self.inner: Field | None = None
        self.switch = named(QCheckBox(_GIVE), f"Give {name}")
        self._row = row(self.switch)
        self._row.setAlignment(self.switch, Qt.AlignmentFlag.AlignTop)
        self.setLayout(self._row)
        self.setFocusProxy(self.switch)
        self.switch.toggled.connect(self._switch)

    def _switch(self, is_given: bool) -> None:
        if self.inner is None:
            self.inner = self._new_part()
            self._row.addWidget(self.inner, 1)
        self.inner.setVisible(is_given)
        self.switch.setText("" if is_given else _GIVE)
        self.edited.emit()

    def value(self) -> Any:
        if self.inner is None or not self.switch.isChecked():
            return None
        return self.inner.value()

    def entered(self) -> Any:
        return self.inner.entered() if self.inner is not None and self.switch.isChecked() else None

    def _parts(self) -> list[Field]:
        return [] if self.inner is None else [self.inner]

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


class ListField(_GrowingField):
    """A field for a list, with buttons to add and remove items."""

    def __init__(self, name: str, make: FieldFactory, needs_one: bool) -> None:
        super().__init__(name, make)
        self._needs_one = needs_one
        self.items: dict[Field, QWidget] = {}
        self.add_button = button("Add", lambda: self.add().setFocus())
        self._items = column(gap=8)
        self.setLayout(column(self._items, row(self.add_button, STRETCH)))
        self.edited.connect(lambda: self.setFocusProxy(next(iter(self.items), self.add_button)))
        self.setFocusProxy(self.add() if needs_one else self.add_button)

    def add(self) -> Field:
        item = self._new_part()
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

    def entered(self) -> Any:
        return [item.entered() for item in self.items]

    def _parts(self) -> list[Field]:
        return list(self.items)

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
        self,
        name: str,
        schema: Schema,
        root: Schema,
        depth: int,
        *,
        stacked: bool = False,
        offer: Offer = _NO_OFFER,
        **own: Field,
    ) -> None:
        """`own` has the fields that are not to be made from the schema, by key."""
        super().__init__(name)
        self.fields: dict[str, Field] = {}
        # Left empty, these are left out, so that the type's own default applies.
        self._may_be_left_out = {
            key
            for key, each in schema["properties"].items()
            if key not in schema.get("required", ()) and not _has_content_by_default(resolve(each, root), root)
        }
        self.rows = LabelledFields(stacked=stacked)
        self.setLayout(self.rows.layout)
        for key, each in schema["properties"].items():
            title = _title(key, each)
            field = own.get(key) or field_for(title, each, root, depth + 1, stacked=stacked, offer=offer.for_key(key))
            field.record_key = key
            self.fields[key] = field
            field.edited.connect(self.edited)
            # A choice has to be made all the same.
            is_optional = key not in schema.get("required", ()) and not isinstance(field, (YesNoField, ChoiceField))
            description = str(resolve(each, root).get("description", ""))
            self.rows.add(field, description, is_optional=is_optional)
        self.setFocusProxy(next(iter(self.fields.values())))

    def value(self) -> Any:
        return {key: field.value() for key, field in self._wanted().items()}

    def entered(self) -> Any:
        return {key: field.entered() for key, field in self._wanted().items()}

    def _wanted(self) -> dict[str, Field]:
        fields = self.fields.items()
        return {key: field for key, field in fields if not (key in self._may_be_left_out and field.is_blank())}

    def clear_preselection(self) -> None:
        for field in self.fields.values():
            field.clear_preselection()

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
