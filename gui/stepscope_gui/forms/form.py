"""A form for one value of a schema, which can also be edited as JSON."""

import contextlib
import json
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from stepscope.debug.review.offers import Offer
from stepscope.errors import ValueRefused
from stepscope.runners.protocol import UserInput
from stepscope.values import schemas
from stepscope.values.schema_parts import without
from stepscope.values.tree import MISSING
from stepscope_gui.forms.composites import RecordField, field_for
from stepscope_gui.forms.fields import Field, FieldError, JsonField
from stepscope_gui.forms.labels import LabelledFields
from stepscope_gui.widgets.basics import boxed, column, restyle

_MOST_CHARACTERS_IN_FIELDS = 20_000


class Form(QWidget):
    """A form for one value of a JSON schema, which can also be edited as JSON."""

    edited = Signal()

    def __init__(
        self,
        schema: schemas.Schema,
        name: str,
        field: Field | None = None,
        *,
        stacked: bool = False,
        offer: Offer | None = None,
    ) -> None:
        """`field` takes the place of the one that would be made from the schema. For the rest, see `field_for`."""
        super().__init__()
        self._schema = schema
        self._stops: list[QWidget] = []
        title = str(schema.get("title") or name)
        self.field = field or field_for(title, schema, schema, stacked=stacked, offer=offer or Offer())
        self.json = self._json_field(title)
        self.as_json = QCheckBox("Edit as JSON")
        """The switch to JSON, for the dialog to place."""
        self._fields: QWidget = self.field
        if field is None and not isinstance(self.field, RecordField):
            labelled = LabelledFields(stacked=stacked)
            labelled.add(self.field, str(schema.get("description", "")) if stacked else "")
            self._fields = boxed(labelled.layout)
        self._parts = column(self._fields, self.json)
        self._parts.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(self._parts)
        self.json.hide()
        self.as_json.toggled.connect(self._switch)
        for each in (self.field, self.json):
            each.edited.connect(self.edited)
        self.field.edited.connect(self._order_tabs)
        self.edited.connect(self._clear_error_mark)

    def _json_field(self, title: str) -> JsonField:
        return JsonField(title, takes_text=False, lines=3)

    @property
    def active(self) -> Field:
        if self.as_json.isChecked():
            return self.json
        return self.field

    def _switch(self, to_json: bool) -> None:
        # What cannot be carried over stays as it was typed, on the side that it was typed on.
        with contextlib.suppress(ValueRefused):
            self.active.set_value(self._for_json() if to_json else self._for_fields())
        self._fields.setVisible(not to_json)
        self.json.setVisible(to_json)
        self.edited.emit()

    def _for_json(self) -> Any:
        return self.field.value()

    def _for_fields(self) -> Any:
        data = self.json.value()
        schemas.check(data, self._schema)
        return data

    def _field_widgets(self) -> list[QWidget]:
        """All within the fields, in the order in which they are seen."""
        return list(self.field.findChildren(QWidget))

    def _order_tabs(self) -> None:
        """Fields that were added later would come last."""
        stops = [
            each
            for each in self._field_widgets()
            if each.focusPolicy() & Qt.FocusPolicy.TabFocus and not each.focusProxy()
        ]
        stops = [each for each in stops if each.window() is self.window()]
        if stops != self._stops:
            for before, after in pairwise(stops):
                QWidget.setTabOrder(before, after)
        self._stops = stops

    def set_value(self, data: Any) -> None:
        if self._is_too_large_for_fields(data):
            self.as_json.setChecked(True)
        self.active.set_value(data)

    def _is_too_large_for_fields(self, data: Any) -> bool:
        return len(json.dumps(data)) > _MOST_CHARACTERS_IN_FIELDS

    def draft(self) -> dict[str, Any]:
        """What is typed on both sides, as JSON data, even if it is no valid value yet. It holds no secret."""
        return {"fields": self.field.draft(), "json": self._json_draft(), "is_json": self.as_json.isChecked()}

    def _json_draft(self) -> str:
        if "'format': 'password'" not in repr(self._schema):
            return str(self.json.draft())
        try:
            data = without(self.json.value(), self._schema, _is_secret)
        except ValueRefused:  # nothing tells where in broken JSON a secret is
            return ""
        return "" if data is MISSING else json.dumps(data, ensure_ascii=False, indent=2)

    def restore_draft(self, data: Any) -> None:
        """Show a draft again. What does not fit the form is ignored."""
        if isinstance(data, dict):
            self.as_json.setChecked(data.get("is_json") is True)
            self.field.restore_draft(data.get("fields"))
            self.json.restore_draft(data.get("json"))

    def typed_text(self) -> str:
        """What is typed, for a person to read and copy. It holds no secret."""
        if self.as_json.isChecked():
            return self._json_draft() or self.field.typed_text()
        left_behind = self._json_draft() if self._has_broken_json() else ""
        return "\n\n".join(filter(None, (self.field.typed_text(), left_behind)))

    def _has_broken_json(self) -> bool:
        try:
            self.json.value()
        except ValueRefused:
            return not self.json.is_blank()
        return False

    def user_input(self) -> UserInput:
        """The form's value. If any field is wrong, it marks all that are, and raises ValueRefused with their names."""
        try:
            return UserInput(json.dumps(self.active.value()), is_json=True)
        except FieldError as first:
            errors = {first.field: str(first)}
            for field in (each for each in self._field_widgets() if isinstance(each, Field)):
                if field.isVisible() and not field.is_blank() and not field.findChildren(Field):
                    try:
                        field.value()
                    except FieldError as error:
                        errors[field] = str(error)
            for field in errors:
                restyle(field.focusProxy() or field, "wrong", True)
            first.field.setFocus()
            raise ValueRefused("\n".join(errors.values())) from None

    def _clear_error_mark(self) -> None:
        if (editor := self.window().focusWidget()) is not None and editor.property("wrong"):
            restyle(editor, "wrong", False)


def _is_secret(_: Any, options: list[schemas.Schema], __: str) -> bool:
    return any(option.get("format") == "password" for option in options)
