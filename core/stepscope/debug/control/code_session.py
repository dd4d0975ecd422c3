"""The half of a WorkflowSession that holds the workflow's code: loading it, and choosing where it runs."""

import contextlib
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from stepscope.adapters.targets import Target
from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.control.closable import WorkflowClosed
from stepscope.debug.control.console import LiveConsole
from stepscope.debug.control.editor_setting import EditorSetting
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.debug.control.live_breakpoints import LiveBreakpoints
from stepscope.debug.control.matching import is_run_of
from stepscope.debug.control.remembered_options import RememberedOptions
from stepscope.debug.control.run_controller import RunController
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.notices import Notices
from stepscope.debug.signals import ChangeSignal
from stepscope.diagnostics import log, log_error
from stepscope.errors import StepscopeError
from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import UserInput
from stepscope.runtime.live_output import NEEDS_OWN_PROCESS, NEXT_RUN, OutputChunk
from stepscope.runtime.loading import LoadError, LoadResult
from stepscope.runtime.options import Options
from stepscope.runtime.run_state import RunState


class CodeSession:
    """The loaded code, with the controller that has its live run. No code runs before `load`."""

    def __init__(
        self,
        history: HistoryNavigator,
        breakpoints: Breakpoints,
        console: LiveConsole,
        notices: Notices,
        *,
        isolated: bool,
        watch_attributes: bool,
        stops_at_lines: bool,
    ) -> None:
        self.history = history
        self._breakpoints = breakpoints
        self._console = console
        self._notices = notices
        self._watch_attributes = watch_attributes
        self._stops_at_lines = stops_at_lines
        self.changed = ChangeSignal()
        self.controller: RunController | None = None
        self.isolated = isolated
        self.interpreter = InterpreterSetting(history.store)
        self.editor = EditorSetting(self.interpreter)
        self.editor.changed.connect(self.changed.emit)
        self.interpreter.changed.connect(self.changed.emit)
        self.is_closed = False
        self.busy = ""
        """What is being done, while code is loaded or a run is opened or restored."""
        self.fleet = ""
        """The address of the Temporal server whose workers take the steps. Set it before `load`."""
        self.input: UserInput | None = None
        """What the last run was started with, unless that was the default."""
        self.options = RememberedOptions()
        self._options_by_target: dict[Target, RememberedOptions] = {}
        """So that going back and forth between workflows does not ask for their secrets again."""

    @property
    def target(self) -> Target | None:
        return self.controller.target if self.controller else None

    @property
    def loaded(self) -> LoadResult | None:
        return self.controller.code.loaded if self.controller else None

    @property
    def load_error(self) -> LoadError | None:
        return self.controller.code.load_error if self.controller else None

    @property
    def live(self) -> RunState | None:
        return self.controller.live if self.controller else None

    @property
    def is_running(self) -> bool:
        return self.controller is not None and self.controller.is_driving

    def current_controller(self) -> RunController:
        """The controller, for a command that cannot do without code."""
        if self.controller is None:
            raise StepscopeError("No workflow is open, so nothing can run.")
        return self.controller

    def cannot(self, what: str) -> str:
        """Why `audit`, `effects`, `fleet` or `embed` is not offered for the loaded code; empty if it is."""
        return self.loaded.cannot.get(what, "") if self.loaded else ""

    def has_code_of(self, run: str) -> bool:
        name = self.loaded.topology.name if self.loaded else None
        return self.target is not None and is_run_of(self.history.catalog.run(run), self.target, name)

    def can_advance(self, run: str) -> bool:
        """Whether this is the live run, and it has not ended."""
        return self.live is not None and self.live.run == run and self.current_controller().can_advance

    async def type_line(self, line: str | None) -> None:
        """Answer the console's prompt. None ends the script's input."""
        self._console.prompt = None
        self.changed.emit()
        await self.current_controller().runner.type_line(line)

    def _on_output(self, chunk: OutputChunk) -> None:
        live = self.live
        if chunk.note.kind == NEEDS_OWN_PROCESS:
            self.current_controller().breakpoints.meet_breakpoint_call(chunk.note.text)
        elif chunk.note.kind != NEXT_RUN:
            self._console.add(live.run if live else "", chunk)
        elif live is not None and self.is_running:
            self.current_controller().live = replace(live, run=chunk.note.text)
            self.changed.emit()

    def check_not_busy(self) -> None:
        if self.is_closed:
            raise WorkflowClosed
        if self.busy:
            raise StepscopeError(f"Wait until it has finished {self.busy.lower()}.")

    @contextlib.contextmanager
    def _busy_with(self, what: str) -> Iterator[None]:
        """Commands can overlap at every await, so a second one is refused until this one has ended."""
        self.check_not_busy()
        self.busy = what
        self.changed.emit()
        log.info("%s", what)
        try:
            yield
        except Exception as error:
            log_error(what, error)
            raise
        finally:
            self.busy = ""
            if not self.is_running:
                self._console.prompt = None
            self.history.refresh()
            self.changed.emit()
        self.check_not_busy()  # it may have been closed meanwhile

    async def load(self, target: Target, options: Options | None = None) -> None:
        """Run the target's code, to learn its workflow. Another target's live run is closed.

        A factory gets `options`, or without them, those of the target's newest run.
        """
        with self._busy_with("Loading"):
            if self.target != target:
                self.input = None
                self.options = self._options_by_target.setdefault(target, RememberedOptions())
                self.history.selects_first_run = False  # it may be another workflow's
                self._breakpoints.load(str(target))
                if self._breakpoints.unreadable:
                    self._notices.post("problem", self._breakpoints.unreadable)
                await self._change_controller(target)
            controller = self.current_controller()
            controller.code.options = self.options.for_loading(self.history.catalog, target, options)
            await controller.load()

    async def reload(self) -> LoadResult:
        """Load the code again if it was saved, or if its objects were used."""
        controller = self.current_controller()
        await self.load(controller.target)
        assert controller.code.loaded is not None
        return controller.code.loaded

    async def _change_controller(self, target: Target) -> None:
        make = partial(
            make_runner,
            self.history.store,
            self._on_output,
            target,
            isolated=self.isolated,
            watch_attributes=self._watch_attributes,
            fleet=self.fleet,
            editor=self.editor.server,
        )
        old = self.controller
        stops_at_lines = self._stops_at_lines and not self.fleet
        breakpoints = LiveBreakpoints(self._breakpoints, self._notices, stops_at_lines=stops_at_lines)
        self.controller = RunController(make, target, None if self.fleet else self.interpreter, breakpoints)
        self.controller.code.options = self.options.for_loading(self.history.catalog, target, None)
        try:
            if old is not None:
                await old.close()
        except StepscopeError as error:
            self._notices.post("problem", str(error))

    async def set_isolated(self, isolated: bool) -> None:
        """Choose whether users' code runs in a process of its own. The live run is closed, and can be resumed."""
        if isolated != self.isolated:
            with self._busy_with("Loading"):
                self.isolated = isolated
                if self.controller is not None:
                    await self._change_controller(self.controller.target)
                    await self.controller.load()

    async def set_editor_port(self, port: int | None) -> None:
        """Let an editor attach at this port, or with None no longer. The live run is closed, and can be resumed."""
        self.check_not_busy()
        self.editor.use_port(port)
        if self.controller is not None:
            await self.release()

    async def release(self) -> None:
        """Close the live run, so that another owner can resume it."""
        with self._busy_with("Loading"):
            await self._change_controller(self.current_controller().target)
            await self.current_controller().load()

    async def close(self) -> None:
        self.is_closed = True
        if self.controller is not None:
            await self.controller.close()
