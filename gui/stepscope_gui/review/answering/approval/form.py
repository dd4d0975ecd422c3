"""The form for a request for approval."""

import json
from typing import Any

from PySide6.QtWidgets import QWidget

from stepscope.errors import ValueRefused
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.approvals.model import Approval
from stepscope.values.approvals.wording import typed_decisions, what_to_type
from stepscope.values.codec import Codec
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.review.answering.approval.approval_field import ApprovalField
from stepscope_gui.review.answering.form import AnswerForm

_LONGEST_JSON = 1_000_000


class ApprovalForm(AnswerForm):
    """The form that shows the actions of a request, and takes Approve, Edit, Reject or Respond for each."""

    def __init__(self, request: StoredRequest, approval: Approval) -> None:
        decisions = ApprovalField(approval, self._open_value)
        super().__init__(request, field=decisions)
        self._approval = approval
        self.decisions = decisions
        first = approval.actions[0]
        self._shows_actions = not decisions.is_single or first.arguments is not None or bool(first.description)
        # Buttons follow their action, while Approve all comes before a list that may be long.
        self._parts.insertWidget(0 if decisions.is_single else 1, decisions.cards_view)
        decisions.cards_view.setVisible(self._shows_actions)
        self.as_json.toggled.connect(lambda is_json: decisions.allow_changes(not is_json))

    def _open_value(self, name: str, value: Any) -> None:
        self.viewer_asked.emit(name, Codec().encode(value))

    def fill_in(self) -> None:
        """Nothing is chosen for the user. The empty JSON view says what it takes."""
        if words := what_to_type(self._approval.actions):
            self.json.editor.setPlaceholderText(f"JSON, or {words}")

    def _is_too_large_for_fields(self, data: Any) -> bool:
        return False

    def _for_json(self) -> Any:
        data = super()._for_json()
        if len(json.dumps(data)) > _LONGEST_JSON:
            self.json.editor.setPlaceholderText("The answer is too large to show here. What you type replaces it.")
            raise ValueRefused("The answer is too large for the JSON view.")
        return data

    def _field_widgets(self) -> list[QWidget]:
        return [*self.decisions.cards_view.findChildren(QWidget), *super()._field_widgets()]

    def as_entered(self, answer: Tree) -> Any:
        decisions = self._approval.decisions_in(answer)
        return MISSING if decisions is None else self._approval.answer_of(decisions)

    def user_input(self) -> UserInput:
        """The JSON view also takes a word such as `approve`."""
        if self.as_json.isChecked() and (decisions := typed_decisions(self.json.draft(), self._approval.actions)):
            return UserInput(json.dumps(self._approval.answer_of(decisions)), is_json=True)
        return super().user_input()

    def take_wide_parts(self) -> list[QWidget]:
        """The actions are what is judged, so they get the room."""
        if self.decisions.is_single:
            self.decisions.cards[0].decision.make_narrow()
        if not self._shows_actions:
            return []
        self._parts.removeWidget(self.decisions.cards_view)
        return [self.decisions.cards_view]
