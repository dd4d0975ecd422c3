"""The form for a reply in words."""

import json
from typing import Any

from stepscope.debug.conversation.chat_input import chat_value
from stepscope.debug.review.replies import END_OF_CONVERSATION, can_end_conversation, reply_in
from stepscope.history.records import RequestRecord
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.codec import Codec
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.forms.fields import Field, FieldError, TextField
from stepscope_gui.review.answering.form import AnswerForm
from stepscope_gui.widgets.basics import Label, column

_END = "End the conversation"


class ReplyField(Field):
    """One text box. Its value is the list or record that says that text."""

    def __init__(self, request: RequestRecord) -> None:
        super().__init__("Reply")
        self._request = request
        self.text = TextField("Reply", {"format": "multiline"})
        self.text.edited.connect(self.edited)
        self.setLayout(column(Label("Reply", "dim"), self.text))
        self.setFocusProxy(self.text)

    def value(self) -> Any:
        text = self.text.value()
        if not text.strip():
            advice = f"write one, or choose {_END}." if can_end_conversation(self._request) else "write one."
            raise FieldError(self.text, advice)
        return chat_value(self._request.schema, text)

    def set_value(self, data: Any) -> None:
        if (text := reply_in(Codec().encode(data))) is not None:
            self.text.set_value(text)

    def is_blank(self) -> bool:
        return self.text.is_blank()

    def draft(self) -> Any:
        return self.text.draft()

    def restore_draft(self, data: Any) -> None:
        self.text.restore_draft(data)

    def typed_text(self) -> str:
        return self.text.typed_text()


class ReplyForm(AnswerForm):
    """The form for a reply to an agent. Ending a handoff has a button of its own, so that Enter never does it."""

    def __init__(self, request: StoredRequest) -> None:
        super().__init__(request, field=ReplyField(request.record))

    def fill_in(self) -> None:
        """It begins empty."""

    def other_answers(self) -> dict[str, UserInput]:
        if not can_end_conversation(self.request.record):
            return {}
        return {_END: UserInput(json.dumps(END_OF_CONVERSATION), is_json=True)}

    def as_entered(self, answer: Tree) -> Any:
        text = reply_in(answer)
        return MISSING if text is None else chat_value(self.request.record.schema, text)
