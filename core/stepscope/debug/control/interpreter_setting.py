"""Which interpreter the Debugger runs users' code in."""

from stepscope.adapters.targets import Target
from stepscope.debug.signals import ChangeSignal
from stepscope.runners.interpreters.choosing import ChosenInterpreter, choose_interpreter


class InterpreterSetting:
    """The user's choice of an interpreter, and the progress of setting it up."""

    def __init__(self, store: str) -> None:
        self._store = store
        self.python = ""
        """An interpreter or an environment's folder. If it is empty, the choice is automatic. Set it before a load."""
        self.progress = ""
        """What is being installed, during a one-time set-up."""
        self.changed = ChangeSignal()

    async def choose(self, target: Target) -> ChosenInterpreter:
        try:
            return await choose_interpreter(target, self.python, self._store, self._show)
        finally:
            if self.progress:
                self._show("")

    def _show(self, progress: str) -> None:
        self.progress = progress
        self.changed.emit()
