"""One action of a request for approval, with the decision about it."""

import json
from typing import Any

from PySide6.QtCore import Qt

from stepscope.values.approvals.model import Action, Decision, DecisionKind
from stepscope.values.approvals.wording import OUTCOMES
from stepscope.values.display import shorten
from stepscope_gui.forms.fields import Field, JsonField
from stepscope_gui.review.answering.approval.arguments_field import ArgumentsField
from stepscope_gui.review.answering.approval.arguments_view import Opener, arguments_view, readable
from stepscope_gui.review.answering.approval.decision_field import DecisionField
from stepscope_gui.widgets.basics import ElidedLabel, boxed, column


class ActionCard(Field):
    """An action's name, description and arguments. With Edit, a form takes the place of the arguments.

    Its holder places `decision`, in the card or elsewhere.
    """

    def __init__(self, name: str, action: Action, room: int, open_value: Opener) -> None:
        """`room` is about how many characters it may show."""
        super().__init__(name)
        self._action = action
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setProperty("card", True)
        self.decision = DecisionField(name, action)
        self.arguments: Field | None = None
        """Made on first use."""
        self._layout = column(ElidedLabel(shorten(name, 200), bold=True, scale=1.1), margins=(16, 12, 16, 14), gap=10)
        self.setLayout(self._layout)
        if action.description:
            description = readable(name, action.description, room, open_value, is_markdown=action.is_markdown)
            self._layout.addWidget(description)
        self._view = None
        if action.arguments is not None:
            self._view = arguments_view(name, action.arguments, room, open_value)
            self._layout.addWidget(self._view)
        self._arguments_place = column()
        self._editing = boxed(self._arguments_place)  # made now, so that Tab reaches it before the buttons
        self._editing.hide()
        self._layout.addWidget(self._editing)
        self.decision.edited.connect(self._on_decision)
        self.decision.chosen.connect(self._focus_arguments)

    def hold_decision(self) -> None:
        self._layout.addWidget(self.decision)

    def allow_changes(self, is_allowed: bool) -> None:
        """If not, it shows the action as it was asked about."""
        self.decision.setVisible(is_allowed)
        self._show_form(is_allowed and self.decision.kind == "edit")

    def _form(self) -> Field:
        if self.arguments is None:
            given = {} if self._action.arguments is None else self._action.arguments
            if isinstance(given, dict):
                self.arguments = ArgumentsField(self.name, given, self._action.schema)
            else:
                self.arguments = JsonField(self.name, takes_text=False, lines=3)
                self.arguments.set_value(given)
            self.arguments.edited.connect(self.edited)
            self._arguments_place.addWidget(self.arguments)
        return self.arguments

    def _show_form(self, is_shown: bool) -> None:
        if is_shown:
            self._form().show()
        self._editing.setVisible(is_shown)
        if self._view is not None:
            self._view.setVisible(not is_shown)

    def _on_decision(self) -> None:
        self._show_form(self.decision.kind == "edit")
        self.edited.emit()

    def _focus_arguments(self) -> None:
        if self.decision.kind == "edit" and isinstance(self.arguments, ArgumentsField):
            self.arguments.focus_first()

    def value(self) -> Decision:
        """An edit that changes nothing is an approval, if that is allowed."""
        if self.decision.kind != "edit":
            return self.decision.value()
        arguments = self._form().value()
        if "approve" in self._action.allowed and json.dumps(arguments) == json.dumps(self._action.arguments):
            return Decision("approve")
        return Decision("edit", arguments)

    def is_blank(self) -> bool:
        return self.decision.is_blank()

    def set_value(self, data: Decision) -> None:
        self.decision.choose(data.kind, data.text)
        is_call = isinstance(data.arguments, dict) or not isinstance(self.arguments, ArgumentsField)
        if data.kind == "edit" and is_call:
            self._form().set_value(data.arguments)

    def draft(self) -> Any:
        """None until something is chosen."""
        if self.decision.kind is None:
            return None
        arguments = None if self.arguments is None else self.arguments.draft()
        return {"decision": self.decision.draft(), "arguments": arguments}

    def restore_draft(self, data: Any) -> None:
        """Any other value puts the card back as it began."""
        parts = data if isinstance(data, dict) else {}
        if self.arguments is not None:
            self.arguments.hide()
            self.arguments.deleteLater()
            self.arguments = None
        if parts.get("arguments") is not None:
            self._form().restore_draft(parts["arguments"])
        self.decision.restore_draft(parts.get("decision"))

    def typed_text(self) -> str:
        kind = self.decision.kind
        if kind is None:
            return ""
        typed = self._form().typed_text() if kind == "edit" else self.decision.text
        return outcome_text(self.name, kind, typed)


def outcome_text(name: str, kind: DecisionKind, typed: str) -> str:
    return f"{name}: {OUTCOMES[kind]}\n{typed}".strip()
