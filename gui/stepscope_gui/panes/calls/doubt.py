"""The request about a call in doubt: make it, or go on without making it."""

import json

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.runtime.calls.in_doubt import is_about_changed_code
from stepscope.values.display import plain
from stepscope.values.tree import Tree
from stepscope_gui.forms.form import Form
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, button
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS


def result_form(request: StoredRequest) -> Form:
    """Filled in with the result of the call that this one would follow, if there is one."""
    schema = request.record.schema
    data = request.record.data
    result = schema["anyOf"][1]["properties"]["result"]
    form = Form({**result, "$defs": schema.get("$defs", {})}, "Result")
    if "result" in data.get("earlier", ()):
        form.set_value(plain(data["earlier"]["result"]))
    elif result.get("type", "null") == "null" and not result.keys() - {"type"}:
        form.set_value(None)
    return form


class DoubtDialog(RequestDialog):
    """The dialog that asks whether to make a call in doubt, or to skip it.

    Enter takes the choice that does nothing outside.
    """

    heading = "Call in doubt at {port}"

    def __init__(
        self, parent: QWidget, session: Session, debugger: Debugger, request: StoredRequest, form: Form
    ) -> None:
        super().__init__(parent, session, debugger, request, form)
        advice, make, skip = self._words(request)
        self.add_above(Label(advice, "dim", wrap=True))
        self.send_button.setText(skip)
        self.retry = button(make, lambda: self.send(self._retry))
        self.buttons.insertWidget(self.buttons.indexOf(self.send_button), self.retry)
        self.setMinimumWidth(max(self.minimumWidth(), self.buttons.sizeHint().width() + sum(DIALOG_MARGINS[::2])))

    def present(self) -> None:
        """A result that is filled in is typed over, and not added to."""
        super().present()
        if isinstance(focused := self.focusWidget(), QPlainTextEdit) and not self.is_edited:
            focused.selectAll()

    def _words(self, request: StoredRequest) -> tuple[str, str, str]:
        """The advice, the button that makes the call, and the one that does not."""
        if "earlier" in request.record.data:
            return "Make this call too, or skip it and go on with this result:", "Make the call", "Skip the call"
        advice = "If it did not, make it again. If it did, skip it and go on with this result:"
        return advice, "Make it again", "Skip the call"

    def show_question(self, data: Tree) -> None:
        asked = dict(data)
        self.add_above(Label(asked.pop("doubt"), wrap=True))
        earlier = asked.pop("earlier", {})
        super().show_question({**_arguments(asked, ""), **_arguments(earlier, "earlier ")} or "It has no arguments.")

    async def _retry(self) -> None:
        await self.debugger.answers.send(self.request.id, UserInput('"retry"', is_json=True))

    async def submit(self) -> None:
        result = json.loads(self.form.user_input().text)
        await self.debugger.answers.send(self.request.id, UserInput(json.dumps({"result": result}), is_json=True))


class ChangedCodeDialog(DoubtDialog):
    """The dialog that asks whether to run a tool whose code has changed, or to use what the old code returned."""

    heading = "A tool's code has changed"

    def _words(self, request: StoredRequest) -> tuple[str, str, str]:
        advice = "The new code makes the call a second time. The recorded result is what the old code returned:"
        return advice, "Run the new code", "Use the recorded result"


def doubt_dialog_class(request: StoredRequest) -> type[DoubtDialog]:
    return ChangedCodeDialog if is_about_changed_code(request.record) else DoubtDialog


def _arguments(call: Tree, prefix: str) -> Tree:
    args = call.get("args") or []
    kwargs = call.get("kwargs") or {}
    numbered = {f"argument {number}" if len(args) > 1 else "argument": each for number, each in enumerate(args, 1)}
    return {prefix + name: each for name, each in (numbered | kwargs).items()}
