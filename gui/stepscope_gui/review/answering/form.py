"""The form for the answer to a request."""

import json
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.queries.earlier_answers import as_entered
from stepscope.debug.review.offers import Offer, fields_holding
from stepscope.errors import ValueRefused
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.consent import approvals_left_out, means_approval
from stepscope.values.display import plain, shorten
from stepscope.values.paths import format_steps
from stepscope.values.schema_parts import count_parts, fitting_part, without
from stepscope.values.schemas import Schema
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.forms.answer_texts import AnswerJsonField, LongTextField
from stepscope_gui.forms.composites import RecordField
from stepscope_gui.forms.fields import Field
from stepscope_gui.forms.form import Form
from stepscope_gui.widgets.basics import Label, boxed, column

_MOST_FIELDS = 300
_LONGEST_NOTICE = 400
_PREFILL_MISFITS = "The prefill does not fit this form, and is left out."


class AnswerForm(Form):
    """The form for one request's answer. By default, it is made from the schema that the request was stored with."""

    viewer_asked = Signal(str, object)
    """For a part of the request that is too large for the form, with its name and its tree."""

    send_text = "Send"
    advice = ""
    """Stands above the form."""
    shown_fields: frozenset[str] = frozenset()
    """The request's fields that the form itself shows."""

    def __init__(
        self, request: StoredRequest, *, schema: Schema | None = None, name: str = "Answer", field: Field | None = None
    ) -> None:
        record = request.record
        schema = record.schema if schema is None else schema
        self._prefill, self._misfits = (
            (MISSING, []) if record.prefill is None else fitting_part(plain(record.prefill), schema)
        )
        offer = Offer(None if self._prefill is MISSING else self._prefill, None if record.call else record.data)
        super().__init__(schema, name, field, stacked=True, offer=offer)
        self.request = request
        self._has_own_field = field is not None
        self._needs_consent = False
        self._has_warned = False
        self._taken: list[LongTextField] = []
        if self.long_texts:
            self._json_box.fill_room()
            self.long_texts[0].take_keys_of_window()

    def _json_field(self, title: str) -> AnswerJsonField:
        self._json_box = AnswerJsonField(title, self._schema, takes_text=False)
        return self._json_box

    @property
    def long_texts(self) -> list[LongTextField]:
        """The answer itself, or its own fields, as far as they are long texts."""
        fields = self.field.fields.values() if isinstance(self.field, RecordField) else [self.field]
        return [each for each in fields if isinstance(each, LongTextField)]

    def fill_in(self) -> None:
        """Show what a person starts from: the defaults and the request's prefill, except for what would approve."""
        is_too_large = self._prefill is not MISSING and self._is_too_large_for_fields(self._prefill)
        if self._prefill is not MISSING and not is_too_large:
            self.field.set_value(self._prefill)
        self.clear_preselection()
        if is_too_large:
            self._prefill_json()
        shown = [text for each in self.long_texts for text in each.shown_texts]
        if shown and not is_too_large:
            self.shown_fields |= fields_holding(self.request.record.data, shown)
        self._tell_of_prefill()

    def _prefill_json(self) -> None:
        start = self.field.entered()
        data = without(self._prefill, self._schema, means_approval, leaves_null=True)
        self.set_value(start | data if isinstance(start, dict) and isinstance(data, dict) else data)

    def _tell_of_prefill(self) -> None:
        notice = self.request.record.prefill_problem
        if self._misfits:
            names = ", ".join(name for name in self._misfits if name)
            notice = f"The prefill of {names} does not fit, and is left out." if names else _PREFILL_MISFITS
        if notice:
            self._parts.insertWidget(0, Label(shorten(notice, _LONGEST_NOTICE), "changed", wrap=True, scale=0.92))

    def clear_preselection(self) -> None:
        """From now on, only the person approves."""
        self._needs_consent = True
        self.field.clear_preselection()

    def _is_too_large_for_fields(self, data: Any) -> bool:
        """A text of any length fits its editor."""
        return count_parts(data) > _MOST_FIELDS

    def _for_json(self) -> Any:
        """An answer is seldom complete when its JSON is first looked at. What is still open shows as null."""
        if self._has_own_field or self._has_broken_json():
            return super()._for_json()
        if self._is_too_large_for_fields(self.json.entered()):
            raise ValueRefused("The fields never held all that the JSON does.")
        data = self.field.entered()
        return super()._for_json() if data is None else data

    def _for_fields(self) -> Any:
        if self._has_own_field:
            return super()._for_fields()
        data, _ = fitting_part(self.json.value(), self._schema)
        if data is MISSING or self._is_too_large_for_fields(data):
            raise ValueRefused("The fields cannot hold it.")
        return data

    def user_input(self) -> UserInput:
        answer = super().user_input()
        data = json.loads(answer.text)
        left_out = approvals_left_out(data, self._schema) if self._needs_consent else []
        if left_out:
            names = ", ".join(format_steps(steps) for steps in left_out)
            raise ValueRefused(f"Give {names} yourself. Left out, it would be approved by default.")
        is_refusal = isinstance(data, dict) and any(each is False for each in data.values())
        if not (is_refusal or self.as_json.isChecked()):
            self._warn_of_unused_text()
        return answer

    def _warn_of_unused_text(self) -> None:
        """Once. A person who has read the request's text may think that they are approving it."""
        unused = next((each for each in self.long_texts if each.is_blank() and each.can_offer), None)
        if unused is not None and not self._has_warned:
            self._has_warned = True
            raise ValueRefused(f"{unused.name} is empty. {unused.offer_advice}, or send again to leave it empty.")

    def other_answers(self) -> dict[str, UserInput]:
        """Those that need no form, by the texts of their buttons."""
        return {}

    def as_entered(self, answer: Tree) -> Any:
        """The value for `set_value` that gives a stored answer again. MISSING if the form cannot hold it."""
        return as_entered(answer, self.request.record)

    def take_wide_parts(self) -> list[QWidget]:
        """Take what needs room out of the form, for a place that has more. Here, that is the editors of long texts.

        The JSON goes with them, since it holds the same texts.
        """
        if self._taken or not self.long_texts:
            return []
        self._taken = self.long_texts
        texts = boxed(column(*self._taken, gap=14))
        self.as_json.toggled.connect(texts.setHidden)
        room = boxed(column(texts, self.json))
        texts.setHidden(self.as_json.isChecked())
        self.json.setVisible(self.as_json.isChecked())
        return [room]

    def _field_widgets(self) -> list[QWidget]:
        taken = [widget for field in self._taken for widget in (field, *field.findChildren(QWidget))]
        return taken + super()._field_widgets()

    def showEvent(self, event: QShowEvent) -> None:
        """Only now are the editors that were taken in the same window."""
        super().showEvent(event)
        self._order_tabs()
