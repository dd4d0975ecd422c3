"""Which interpreter the Debugger runs users' code in."""

from collections.abc import Callable

from stepscope.adapters.targets import Target
from stepscope.debug.signals import ChangeSignal
from stepscope.runners.interpreters.choosing import ChosenInterpreter, choose_interpreter
from stepscope.runners.interpreters.packages import PackageSet


class InterpreterSetting:
    """The user's choice of an interpreter, and the progress of setting it up."""

    def __init__(self, store: str) -> None:
        self._store = store
        self.python = ""
        """An interpreter or an environment's folder. Set it before a load."""
        self.remembered: Callable[[Target], str] = lambda target: ""
        """Gives what the user has chosen for a target before. It counts while `python` is empty."""
        self.extras: list[PackageSet] = []
        """What a project's interpreter needs beside what the target imports."""
        self.progress = ""
        """What is being installed, during a one-time set-up."""
        self.changed = ChangeSignal()
        self.on_note: Callable[[str], object] = lambda line: None
        """Gets the progress and the warnings, for a command line."""

    def python_for(self, target: Target) -> str:
        """Empty if the choice is automatic."""
        return self.python or self.remembered(target)

    async def choose(self, target: Target) -> ChosenInterpreter:
        try:
            chosen = await choose_interpreter(target, self.python_for(target), self._store, self._show, self.extras)
        finally:
            if self.progress:
                self._show("")
        for warning in chosen.warnings:
            self.on_note(f"Warning: {warning}")
        return chosen

    def _show(self, progress: str) -> None:
        self.progress = progress
        self.changed.emit()
        if progress:
            self.on_note(progress)
