"""What can be done with the call that the Calls pane shows, as QActions for its buttons and for the menus."""

from collections.abc import Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from stepscope.debug.calls.view import CallView
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.queries.call_rows import checkpoint_before
from stepscope.history.effects import Attempt, ReuseOptions
from stepscope.history.records import Redo
from stepscope_gui.panes.calls.replace_dialog import open_replace
from stepscope_gui.panes.calls.resend_dialog import open_resend
from stepscope_gui.panes.trials import open_trial
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.menus import MenuEntries

_Command = Callable[[QWidget, Session, str, Attempt], None]
"""Is given the checkpoint before the call."""


class CallCommands:
    """The commands that go back to before a call, and do something else there."""

    def __init__(
        self, session: Session, actions: Actions, parent: QWidget, current: Callable[[], CallRow | None]
    ) -> None:
        self._session = session
        self._parent = parent
        self._current = current

        def add(text: str, command: _Command, hint: str) -> QAction:
            return actions.add(text, lambda: self._run(command), hint=hint)

        self.resend = add("Edit and resend", open_resend, "Change the prompt, model or options, and compare answers")
        self.replace = add("Replace the answer", open_replace, "Fork with a result of your own for this call")
        self.again = add("Refresh", _make_again, "Go back to before this call, and make it anew on a new branch")
        self.trial = add("Try 10 times…", _try_often, "Fork several times before this call, and count what passes")
        self.all = (self.resend, self.replace, self.again, self.trial)
        self.offer_for(None)

    def offer_for(self, call: CallView | None) -> None:
        debugger = self._session.debugger
        is_possible = call is not None and debugger is not None and not debugger.workflow.busy
        is_model = call is None or call.kind == "model"
        for action in (self.replace, self.again):
            action.setEnabled(is_possible)
        for action in (self.resend, self.trial):
            action.setEnabled(is_possible and is_model)
        self.replace.setText("Replace the answer" if is_model else "Replace the result")
        self.again.setText("Redo" if call is not None and call.record.how == "effect" else "Refresh")

    def menu_entries(self) -> MenuEntries:
        return [(action.text(), action.trigger) for action in self.all if action.isEnabled()]

    def _run(self, command: _Command) -> None:
        def run(debugger: Debugger, call: CallRow) -> None:
            selection = debugger.history.current_selection()
            attempt = selection.catalog.calls(selection.tree.root).attempt(call.attempt)
            command(self._parent, self._session, checkpoint_before(selection, call), attempt)

        if call := self._current():
            self._session.do(lambda debugger: run(debugger, call))


def _make_again(parent: QWidget, session: Session, checkpoint: str, attempt: Attempt) -> None:
    def fork(debugger: Debugger) -> object:
        return debugger.workflow.fork(checkpoint, ReuseOptions(Redo(calls=(attempt.call,))))

    session.do(lambda debugger: Commands(session, parent).with_code(debugger, fork))


def _try_often(parent: QWidget, session: Session, checkpoint: str, attempt: Attempt) -> None:
    open_trial(parent, session, checkpoint)
