"""The menu entries for auditing and for saving tests."""

import os
from functools import partial

from PySide6.QtCore import QObject

from stepscope.debug.control.saved_tests import name_for_test, obstacle_to_saving, save_as_test
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.audit.dialog import AuditDialog
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.dialogs import ask_file


class AuditCommands(QObject):
    """The actions that audit a run, or save it as a test."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(actions)
        self._session = session
        self._window = actions.window
        self._with_code = Commands(session, actions.window).with_code
        self._dialog: AuditDialog | None = None
        self.audit = actions.add("A&udit…", self._present, "Ctrl+Shift+A")
        self.save_run = actions.add("Save run as &test…", partial(self._save, one_step=False))
        self.save_step = actions.add("Save ste&p as test…", partial(self._save, one_step=True))
        self.entries = self.audit, self.save_run, self.save_step
        session.changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        selection = self._session.selection
        obstacle = "There is no recorded run yet." if selection is None else ""
        for action, own, hint in (
            (self.audit, "", "Prove that this run's checkpoints restore"),
            (
                self.save_run,
                selection and obstacle_to_saving(selection, one_step=False),
                "Write a pytest file that replays it",
            ),
            (
                self.save_step,
                selection and obstacle_to_saving(selection, one_step=True),
                "Write a pytest file that replays it",
            ),
        ):
            action.setEnabled(not (obstacle or own))
            action.setToolTip(tip(obstacle or own or hint))

    def _present(self) -> None:
        self._dialog = self._dialog or AuditDialog(self._window, self._session, self._with_code)
        self._dialog.present()

    def _save(self, *, one_step: bool) -> None:
        def ask(debugger: Debugger) -> None:
            selection = debugger.history.current_selection()
            target = self._session.target
            folder = ""
            if target is not None and target.kind in ("file", "design"):
                folder = os.path.dirname(target.location)
            ask_file(
                self._window,
                "Save as test",
                "Python files (*.py)",
                lambda path: self._session.do(partial(_write, selection=selection, path=path, one_step=one_step)),
                save_as=f"{name_for_test(selection, one_step=one_step)}.py",
                folder=folder,
            )

        self._session.do(lambda debugger: self._with_code(debugger, ask))


def _write(debugger: Debugger, selection: Selection, path: str, one_step: bool) -> None:
    assert debugger.workflow.controller is not None
    target = debugger.workflow.controller.target
    python = debugger.workflow.interpreter.python_for(target)
    recording = save_as_test(selection, target, path, one_step=one_step, python=python)
    debugger.notices.post("info", f"Saved {path}, with its recording {recording.name}. Run it with pytest.")
