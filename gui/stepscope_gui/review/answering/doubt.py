"""The answer about a call in doubt: make it, or go on without making it."""

import json
from typing import Any

from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.runtime.calls.in_doubt import is_about_changed_code
from stepscope.values.display import plain
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.review.answering.form import AnswerForm


class DoubtForm(AnswerForm):
    """The form for the result with which to go on, in place of a call in doubt.

    Sending it is the choice that does nothing outside. Making the call has a button of its own.
    """

    def __init__(self, request: StoredRequest) -> None:
        schema = request.record.schema
        self._result = schema["anyOf"][1]["properties"]["result"]
        super().__init__(request, schema={**self._result, "$defs": schema.get("$defs", {})}, name="Result")
        self.advice, self._make_text, self.send_text = _words(request)

    def fill_in(self) -> None:
        """With the result of the call that this one would follow, if there is one."""
        earlier = self.request.record.data.get("earlier", {})
        if "result" in earlier:
            self.set_value(plain(earlier["result"]))
        elif self._result.get("type", "null") == "null" and not self._result.keys() - {"type"}:
            self.set_value(None)

    def other_answers(self) -> dict[str, UserInput]:
        return {self._make_text: UserInput('"retry"', is_json=True)}

    def as_entered(self, answer: Tree) -> Any:
        return plain(answer["result"]) if isinstance(answer, dict) and "result" in answer else MISSING

    def user_input(self) -> UserInput:
        result = json.loads(super().user_input().text)
        return UserInput(json.dumps({"result": result}), is_json=True)


def _words(request: StoredRequest) -> tuple[str, str, str]:
    """The advice, the button that makes the call, and the one that does not."""
    if is_about_changed_code(request.record):
        advice = "The new code makes the call a second time. The recorded result is what the old code returned:"
        return advice, "Run the new code", "Use the recorded result"
    if "earlier" in request.record.data:
        return "Make this call too, or skip it and go on with this result:", "Make the call", "Skip the call"
    advice = "If it did not, make it again. If it did, skip it and go on with this result:"
    return advice, "Make it again", "Skip the call"
