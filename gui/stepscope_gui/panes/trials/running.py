"""The trials that the window is running. Each has a Debugger of its own, so the live run is left alone."""

import asyncio
import copy
from collections.abc import Callable

from PySide6.QtCore import QObject

from stepscope.debug.control.remembered_options import LackingOption
from stepscope.debug.debugger import Debugger
from stepscope.debug.trials.running import TrialRun
from stepscope.history.trials import Trial, TrialSettings
from stepscope.runners.protocol import close_fully
from stepscope.runtime.options import Options
from stepscope_gui.shell.session import Session


class RunningTrials(QObject):
    """The trials in progress of one Session. They are cancelled when it opens something else."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._tasks: dict[str, asyncio.Task[None]] = {}
        session.opened.connect(self._cancel_all)

    @classmethod
    def of(cls, session: Session) -> "RunningTrials":
        return session.findChild(cls) or cls(session)

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self._tasks)

    async def start(
        self, debugger: Debugger, settings: TrialSettings, options: Options, begun: Callable[[Trial], object]
    ) -> None:
        """It returns when the first fork is open, and the rest goes on in the background."""
        own = Debugger(debugger.history.store, create=False, isolated=True, stops_at_lines=False)
        try:
            await _load_like(debugger, own)
            run = TrialRun(own, settings, options)
            trial = await run.begin()
        except BaseException:
            await close_fully(own.close())
            raise
        self._tasks[trial.id] = self._session.spawn(self._finish(debugger, own, run, trial))
        debugger.history.refresh()
        begun(trial)

    async def _finish(self, debugger: Debugger, own: Debugger, run: TrialRun, trial: Trial) -> None:
        try:
            await run.run(trial, lambda fork: self._session.note_change())
        finally:
            try:
                await close_fully(own.close())
            finally:
                del self._tasks[trial.id]
                self._session.note_change()
                if debugger is self._session.debugger:
                    debugger.history.refresh()  # or the trial would show as ended without its last fork

    def cancel(self, trial: str) -> None:
        task = self._tasks.get(trial)
        if task is not None and not task.cancelling():
            task.cancel()

    def _cancel_all(self) -> None:
        for trial in self.ids:
            self.cancel(trial)


async def _load_like(debugger: Debugger, own: Debugger) -> None:
    """Give `own` the window's code, interpreter and secrets."""
    workflow = debugger.workflow
    controller = workflow.current_controller()
    own.workflow.interpreter.python = workflow.interpreter.python_for(controller.target)
    await own.workflow.load(controller.target, controller.code.options.new or None)
    own.workflow.options = copy.copy(workflow.options)
    ask = workflow.ask_for_options
    given: Options = {}

    async def ask_once(lacking: list[LackingOption]) -> Options:
        if not given and ask is not None:
            given.update(await ask(lacking))
        return given

    own.workflow.ask_for_options = ask_once
