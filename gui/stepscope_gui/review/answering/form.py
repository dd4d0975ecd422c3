"""The form for the answer to a request."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stepscope.debug.queries.earlier_answers import as_entered
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree
from stepscope_gui.forms.fields import Field
from stepscope_gui.forms.form import Form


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
        super().__init__(request.record.schema if schema is None else schema, name, field, stacked=True)
        self.request = request

    def fill_in(self) -> None:
        """Show what a person starts from."""
        self.clear_preselection()

    def other_answers(self) -> dict[str, UserInput]:
        """Those that need no form, by the texts of their buttons."""
        return {}

    def as_entered(self, answer: Tree) -> Any:
        """The value for `set_value` that gives a stored answer again. MISSING if the form cannot hold it."""
        return as_entered(answer, self.request.record)

    def take_long_texts(self) -> list[QWidget]:
        """Take the editors of long texts out of the form, for a place that has more room."""
        return []
