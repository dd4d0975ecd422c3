"""Loads one target's code, in a runner that suits it."""

from collections.abc import Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from stepscope.adapters.targets import Target
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.runners.interpreters.choosing import ChosenInterpreter
from stepscope.runners.interpreters.interpreter import environment_of
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import Runner, close_fully
from stepscope.runtime.loading import LoadError, LoadResult, Stamps, stamps_of
from stepscope.runtime.options import NO_OPTIONS


class CodeLoader:
    """The part of a RunController that keeps unused objects of the code as it is now ready for the next run.

    It chooses the interpreter and the kind of runner, and knows which files were saved since.
    """

    def __init__(
        self,
        make_runner: Callable[..., Runner],
        target: Target,
        interpreter: InterpreterSetting | None,
        has_live_run: Callable[[], bool],
    ) -> None:
        self.runner = make_runner()
        """Has the live run, if there is one."""
        self.next_runner = self.runner
        """Has the code for the next run. It is another only if a save has changed where the code must run."""
        self._launches: WeakKeyDictionary[Runner, Launch | None] = WeakKeyDictionary()
        """Each runner's interpreter, unless that is ours."""
        self._interpreter = interpreter
        self._chosen: ChosenInterpreter | None = None
        self._environment: Stamps = {}
        """The files by which to tell that the chosen environment was deleted or made anew."""
        self._target = target
        self._make_runner = make_runner
        self._has_live_run = has_live_run
        self.options = NO_OPTIONS
        """What a factory is given when the code is loaded."""
        self.loaded: LoadResult | None = None
        self.load_error: LoadError | None = None
        self.files: Stamps = {}
        """The user's files, as they were when the code was last loaded."""
        self.is_fresh = False
        """Whether the runner holds objects of the current code that no run has used."""
        self.needs_own_process = False
        """A line or a blocking call can wait only where it does not hold the window's event loop."""

    @property
    def launch(self) -> Launch | None:
        """The interpreter that was last chosen, unless that is ours."""
        return self._chosen.launch if self._chosen else None

    def saved_files(self) -> list[str]:
        """The user's files that were saved since the code was last loaded."""
        return saved_since(self.files)

    def need_own_process(self, is_needed: bool) -> None:
        """For the next load."""
        self.needs_own_process = is_needed
        if is_needed and self.next_runner.name == "embedded":
            self.is_fresh = False

    def could_be_embedded(self) -> bool:
        """Whether the code would be embedded if no breakpoint needed a process."""
        return self._make_runner(launch=self._launches.get(self.runner)).name == "embedded"

    async def load(self) -> None:
        if stamps_of(self._environment) != self._environment:
            self._chosen = None
        elif self.is_fresh and not self.saved_files():
            return
        self.is_fresh = False
        try:
            chosen = await self._choose_interpreter()
            await self._choose_next_runner(chosen.launch)
            self.loaded = await chosen.explaining(self.next_runner.load(str(self._target), self.options))
        except LoadError as error:
            self.load_error = error
            self.files = stamps_of(self.files) | error.files
            self._chosen = None  # the user may mend the environment
            raise
        self.load_error = None
        self.files = self.loaded.files
        self.is_fresh = True

    async def _choose_interpreter(self) -> ChosenInterpreter:
        if self._interpreter is None:
            return ChosenInterpreter()
        if self._chosen is None or self.saved_files():  # they may import something else now
            self._chosen = await self._interpreter.choose(self._target)
            self._environment = _environment_stamps(self._chosen.launch)
        return self._chosen

    async def _choose_next_runner(self, launch: Launch | None) -> None:
        if self.needs_own_process:
            fitting = self._make_runner(launch=launch, isolated=True)
        else:
            fitting = self._make_runner(launch=launch)
        self._launches[fitting] = launch

        def fits(runner: Runner) -> bool:
            return type(runner) is type(fitting) and self._launches.get(runner) == launch

        if fits(self.next_runner):
            return
        unused = self.next_runner
        self.next_runner = self.runner if fits(self.runner) else fitting
        if not self._has_live_run():
            self.runner = self.next_runner
        if unused is not self.runner:
            await close_fully(unused.close())

    async def kill(self) -> None:
        await self.runner.kill()
        if self.next_runner is not self.runner and not self.next_runner.cannot_kill:
            await self.next_runner.kill()

    async def close(self) -> None:
        if self.next_runner is not self.runner:
            await self.next_runner.close()
        await self.runner.close()


def saved_since(stamps: Stamps) -> list[str]:
    return [file for file, stamp in stamps_of(stamps).items() if stamp != stamps[file]]


def _environment_stamps(launch: Launch | None) -> Stamps:
    if launch is None:
        return {}
    settings = environment_of(Path(launch.executable)) / "pyvenv.cfg"
    return stamps_of([launch.executable, str(settings)])
