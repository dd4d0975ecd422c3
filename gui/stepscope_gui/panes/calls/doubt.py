"""The request about a call in doubt: make it, or go on without making it."""

import json

from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from stepscope.values.tree import Tree
from stepscope_gui.forms.form import Form
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, button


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
        is_other = "earlier" in request.record.data
        advice = "Make this call too, or" if is_other else "If it did not, make it again. If it did,"
        self.add_above(Label(f"{advice} skip it and go on with this result:", "dim", wrap=True))
        self.send_button.setText("Skip the call")
        self.retry = button("Make the call" if is_other else "Make it again", lambda: self.send(self._retry))
        self.buttons.insertWidget(self.buttons.indexOf(self.send_button), self.retry)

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


def _arguments(call: Tree, prefix: str) -> Tree:
    args = call.get("args") or []
    kwargs = call.get("kwargs") or {}
    numbered = {f"argument {number}" if len(args) > 1 else "argument": each for number, each in enumerate(args, 1)}
    return {prefix + name: each for name, each in (numbered | kwargs).items()}
