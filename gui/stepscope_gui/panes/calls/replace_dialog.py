"""Forks a run with a result that the user types for one call, such as a model's answer."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stepscope.debug.call_editor import CallEditor
from stepscope.debug.calls.one_line import call_text
from stepscope.debug.calls.typed_results import answers_with_message, result_as_text, tool_calls_as_text, typed_answer
from stepscope.debug.calls.view import CallView
from stepscope.debug.debugger import Debugger
from stepscope.history.effects import Attempt
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.text_boxes import GrowingText
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, boxed, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_LARGEST_PREFILLED = 100_000
_WIDTH = 560


def outer_calls_warning(editor: CallEditor, how_far: str) -> Label:
    """Hidden unless the call was made within another."""
    label = Label("", "changed", wrap=True)
    if names := " and ".join(each.record.name for each in editor.outer_calls):
        label.setText(f"This call is made within {names}, whose code runs again{how_far}.")
    else:
        label.hide()
    return label


class ReplaceDialog(CommandDialog):
    """The dialog in which the user types a model's answer or another call's result, for a new branch."""

    def __init__(self, parent: QWidget, session: Session, editor: CallEditor) -> None:
        call = editor.original
        self._is_answer = answers_with_message(call)
        title = "Replace the answer" if call.kind == "model" else "Replace the result"
        super().__init__(parent, session, title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(round(_WIDTH * theme.magnification()))
        self._editor = editor
        self.text = GrowingText(3)
        self.tool_calls = named(GrowingText(), "Tool calls")
        fields = self._answer_fields(call) if self._is_answer else self._result_fields(call)
        subject = call.name if call.kind == "model" else call_text(call.attempt)
        remark = "A new branch begins before this call. There the call is not made, and gives what you type."
        self.setLayout(
            column(
                Label(title, bold=True, scale=1.2),
                ElidedLabel(f"{call.record.executor}: {subject}"),
                Label(remark, "dim", wrap=True),
                outer_calls_warning(editor, ", with all that it does"),
                *fields,
                self.problem,
                row(
                    Label("Shift+Enter begins a new line", "dim"),
                    STRETCH,
                    button("Cancel", self.reject),
                    button("Fork", self.send, primary=True),
                ),
                margins=DIALOG_MARGINS,
                gap=10,
            )
        )
        session.opened.connect(self.reject)
        self.text.selectAll()
        self.text.setFocus()

    def _answer_fields(self, call: CallView) -> list[QWidget]:
        answer = call.answers[0] if call.answers else PromptMessage("assistant", "")
        self.text.setPlaceholderText("What the model says")
        _prefill(named(self.text, "Answer"), answer.text)
        if not (call.prompt.tools or answer.tool_requests):
            return [self.text]
        self.tool_calls.setFont(theme.font(mono=True))
        self.tool_calls.setPlaceholderText('None, or as in [{"name": "refund", "arguments": {"id": 7}}]')
        _prefill(self.tool_calls, tool_calls_as_text(answer))
        offered = ", ".join(tool.name for tool in call.prompt.tools)
        heading = row(
            Label("Tool calls", bold=True), ElidedLabel(offered and f"It was offered {offered}.", "dim"), STRETCH
        )
        return [Label("Text", bold=True), self.text, boxed(heading), self.tool_calls]

    def _result_fields(self, call: CallView) -> list[QWidget]:
        self.text.setPlaceholderText("Text, or JSON")
        _prefill(named(self.text, "Result"), result_as_text(call))
        return [self.text]

    async def submit(self) -> None:
        typed = self.text.exact_text()
        if self._is_answer:
            typed = typed_answer(typed, self.tool_calls.exact_text())
        await self._editor.fork_with_typed(typed)


def _prefill(editor: GrowingText, text: str) -> None:
    if len(text) <= _LARGEST_PREFILLED:
        editor.setPlainText(text)


def open_replace(parent: QWidget, session: Session, checkpoint: str, attempt: Attempt) -> None:
    """`checkpoint` is the one before the step that has the call."""

    def show(debugger: Debugger) -> None:
        ReplaceDialog(parent.window(), session, CallEditor(debugger, checkpoint, attempt)).show()

    session.do(lambda debugger: Commands(session, parent).with_code(debugger, show))
