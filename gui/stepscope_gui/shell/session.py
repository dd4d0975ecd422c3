"""The panes' one link to the Debugger: it tells them when to refresh, and runs their commands."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from PySide6.QtCore import QObject, Signal

from stepscope.adapters.targets import Target, names_store, parse_target
from stepscope.debug.control.closable import WorkflowClosed
from stepscope.debug.control.matching import newest_run
from stepscope.debug.control.reruns import RerunDeclined
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.records import MessageRef
from stepscope.history.stores.postgres_address import PasswordRefused
from stepscope.history.stores.postgres_timeouts import set_reconnect_timeout
from stepscope.history.value_paths import ValuePath
from stepscope.runners.protocol import UserInput
from stepscope.runtime.loading import LoadError
from stepscope.runtime.options import Options
from stepscope_gui.shell.refresh_scheduler import RefreshScheduler
from stepscope_gui.shell.settings import Settings

_IDLE_POLL_SECONDS = 0.2
_RUNNING_POLL_SECONDS = 0.02


class DesignEditor(Protocol):
    """The editor of designs, as far as a Session needs it. It may hold unsaved work."""

    async def may_leave(self) -> bool: ...

    async def edit(self, path: Path, store: str | None) -> None: ...


class Session(QObject):
    """The window's link to the Debugger that is open.

    It opens and closes Debuggers, runs commands on the current one, and turns its changes into the `changed` signal.
    Its other signals let one pane ask something of another.
    """

    changed = Signal()
    """At most once a frame."""
    restyled = Signal()
    opened = Signal()
    """Another store or target was opened."""
    refused = Signal(str)
    """A command was refused while nothing is open to show it on."""

    # One pane asks, and whichever pane can answer listens.
    why_asked = Signal(object)
    source_asked = Signal(str, int)
    plot_asked = Signal(object)
    diff_asked = Signal(str)
    compare_asked = Signal(object)
    edit_asked = Signal(object)
    value_asked = Signal(object)
    editor_asked = Signal(object, object)
    """With the checkpoint and the path of an edit that was asked for, once the workflow's code is loaded."""
    request_asked = Signal(object)
    review_asked = Signal(str)
    """For Review mode, at a request if one is given."""
    password_asked = Signal(object, object)
    """With the refusal, and what to call again when there is a password."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        set_reconnect_timeout(0)
        self.settings = settings
        self.debugger: Debugger | None = None
        self.executor = ""
        """The node that the user picked on the graph."""
        self.selected_path: ValuePath | None = None
        """The value that the user picked in the inspector."""
        self.is_answered_in_place: Callable[[str], bool] = lambda request: False
        """Whether the user is about to answer a request in a pane, so that no dialog should open for it."""
        self.outdated: list[str] = []
        """The user's files that were saved since their code was loaded."""
        self.dismissed: set[str] = set()
        """The warnings that the user has closed since the workflow was opened."""
        self.design_editor: DesignEditor | None = None
        self.is_designing = False
        self.is_reviewing = False
        self.places: Mapping[str, tuple[float, float]] = {}
        """Where the open design has its nodes."""
        self._shows_internals = settings.text("internals") == "yes"
        self._tasks: set[asyncio.Task[Any]] = set()
        self._watchers: list[asyncio.Task[None]] = []
        self._opening = asyncio.Lock()
        """Held while something is opened, so that two files opened in quick succession do not overlap."""
        self._last_opening_number = 0
        """Grows with each command to open or close something, so that one that waits can tell if it is the last."""
        self.scheduler = RefreshScheduler(self, lambda: self.debugger)
        self.scheduler.about_to_refresh.connect(lambda: self.do(lambda debugger: debugger.history.refresh()))
        self.scheduler.refreshing.connect(self.changed)

    @property
    def selection(self) -> Selection | None:
        return self.debugger.history.selection if self.debugger else None

    @property
    def target(self) -> Target | None:
        return self.debugger.workflow.target if self.debugger else None

    @property
    def is_opening(self) -> bool:
        return self._opening.locked()

    async def until_open(self) -> None:
        async with self._opening:
            pass

    async def wait_for_turn_to_open(self) -> bool:
        """Wait for what is being opened. False if the user has asked for something else meanwhile."""
        self._last_opening_number += 1
        number = self._last_opening_number
        await self.until_open()
        return number == self._last_opening_number

    @property
    def isolated(self) -> bool:
        return self.settings.text("isolated") == "yes"

    @property
    def shows_internals(self) -> bool:
        """Whether panes show what a framework adds to the user's workflow. `restyled` tells of a change."""
        return self._shows_internals

    def show_internals(self, is_wanted: bool) -> None:
        self._shows_internals = is_wanted
        self.settings.set("internals", "yes" if is_wanted else "no")
        self.restyled.emit()

    def note_change(self) -> None:
        self.scheduler.request_refresh()

    def pick_executor(self, path: str) -> None:
        self.executor = path
        if self.debugger is not None:
            self.debugger.lines.pick_executor(path)
        self.note_change()

    def pick_value(self, path: ValuePath | None, message: MessageRef | None) -> None:
        """Ask who changed the value, or what caused the message that it is part of."""
        self.selected_path = path
        if message is not None:
            self.why_asked.emit(message)
        elif path is not None and path.steps:
            self.why_asked.emit(path)

    def dismiss(self, warnings: list[str]) -> None:
        self.dismissed.update(warnings)
        self.note_change()

    def report(self, error: StepscopeError) -> None:
        if isinstance(error, WorkflowClosed):  # the user closed it, and now looks at something else
            return
        if self.debugger is None or self.is_designing:
            self.refused.emit(str(error))
        elif not isinstance(error, (LoadError, RerunDeclined)):  # a card shows the one, and the user chose the other
            first, *details = str(error).split("\n")
            self.debugger.notices.post("problem", first, *(line.strip().removeprefix("- ") for line in details))

    def spawn(self, work: Any) -> "asyncio.Task[None]":
        """Run a coroutine, and show its refusal. Any other exception goes to the loop's handler."""

        def finished(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            error = None if task.cancelled() else task.exception()
            if isinstance(error, StepscopeError):
                self.report(error)
            elif error is not None:
                task.get_loop().call_exception_handler({"message": "A command failed", "exception": error})

        task: asyncio.Task[None] = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    def do(self, command: Callable[[Debugger], Any]) -> None:
        """Give the Debugger a command, whether plain or async."""
        if self.debugger is None:
            return
        try:
            result = command(self.debugger)
        except StepscopeError as error:
            self.report(error)
            return
        if inspect.isawaitable(result):
            self.spawn(result)

    def select(self, checkpoint: str) -> None:
        self.do(lambda debugger: debugger.history.select(checkpoint))

    async def open(
        self, what: str | None, store: str | None = None, input: str | None = None, options: Options | None = None
    ) -> None:
        """`what` is a target, or a store to view. If it cannot be opened, what was open stays open."""
        is_store = what is not None and names_store(what)
        if is_store and options:
            raise StepscopeError(f"A store takes no {' or '.join(options)}. Name the code, and the store with --store.")
        target = None
        if what is not None and not is_store:
            target = parse_target(what)
        if self.design_editor is not None and not await self.design_editor.may_leave():
            return
        if self.design_editor is not None and target is not None and target.kind == "design" and input is None:
            await self.design_editor.edit(Path(target.location), store)
            self.settings.add_recent(str(target))
        else:
            await self.debug(target, what if is_store else store, input, options)

    async def debug(
        self, target: Target | None, store: str | None = None, input: str | None = None, options: Options | None = None
    ) -> None:
        """Load a target, which runs its code, or view a store. With neither, close what is open."""
        self._last_opening_number += 1
        async with self._opening:
            location = store
            if not location and target:
                location = str(target.default_store)
            if not location:
                await self._replace(None)
                return
            retry = partial(self.debug, target, input=input, options=options)
            debugger = await self._open_store(location, create=target is not None, retry=retry)
            if debugger is None:
                return
            self.settings.add_recent(str(target) if target else debugger.history.source)
            if target is not None and debugger.history.source != str(target.default_store):
                self.settings.set_recent_store(str(target), debugger.history.source)
            if target is None:
                if newest := debugger.history.catalog.newest_run():
                    debugger.history.select_run(newest)
            else:
                await self._load(debugger, target, input, options)

    async def view_runs_of(self, target: Target, store: str, retry: Callable[[str], Any]) -> None:
        """Open a target's store, and do not load the target. `retry` gets the address once it has a password."""
        self._last_opening_number += 1
        async with self._opening:
            debugger = await self._open_store(store, create=True, retry=retry)
            if debugger is not None and (run := newest_run(debugger.history.catalog, target, None)):
                debugger.history.select_run(run)

    async def _open_store(self, location: str, *, create: bool, retry: Callable[[str], Any]) -> Debugger | None:
        try:
            debugger = Debugger(location, create=create, isolated=self.isolated, watch_attributes=True)
        except PasswordRefused as refusal:
            self.password_asked.emit(refusal, retry)
            return None
        await self._replace(debugger)
        return debugger

    async def _load(self, debugger: Debugger, target: Target, input: str | None, options: Options | None) -> None:
        try:
            await debugger.workflow.load(target, options)
        finally:
            topology = debugger.topology
            if input is None and (
                run := newest_run(debugger.history.catalog, target, topology.name if topology else None)
            ):
                debugger.history.select_run(run)
        if input is not None:
            await debugger.workflow.start(UserInput(input), options=debugger.workflow.last_options())

    async def _replace(self, debugger: Debugger | None) -> None:
        old = self.debugger
        self.debugger = debugger
        self.executor = ""
        self.selected_path = None
        self.outdated = []
        self.dismissed = set()
        for task in self._watchers:
            task.cancel()
        self._watchers = []
        if debugger is not None:
            debugger.changed.connect(self.note_change)
            debugger.answers.runs.is_debugging = lambda: not self.is_reviewing
            # Refreshing only reads, so a run that another process has answered is continued as a step of its own.
            following = debugger.history.follow(
                self._poll_seconds, after_refresh=debugger.execution.continue_if_answered
            )
            self._watchers = [self.spawn(following), self.spawn(self._watch_files(debugger))]
        self.opened.emit()
        self.scheduler.refresh_now()
        if old is not None:
            try:
                await old.close()
            except StepscopeError as error:
                self.report(error)

    def _poll_seconds(self) -> float:
        is_running = self.debugger is not None and self.debugger.workflow.is_running
        if is_running and not self.scheduler.is_throttled:
            return _RUNNING_POLL_SECONDS
        return _IDLE_POLL_SECONDS

    async def _watch_files(self, debugger: Debugger) -> None:
        while True:
            await asyncio.sleep(_IDLE_POLL_SECONDS * 2)
            debugger.breakpoints.follow_edits()
            controller = debugger.workflow.controller
            if controller is None:
                outdated = []
            elif controller.code.load_error:
                outdated = controller.code.saved_files()
            else:
                outdated = controller.outdated_files()
            if outdated != self.outdated:
                self.outdated = outdated
                self.note_change()

    async def close_workflow(self) -> None:
        self._last_opening_number += 1
        if self.design_editor is None or await self.design_editor.may_leave():
            await self._replace(None)

    async def close(self) -> None:
        await self._replace(None)
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        self.scheduler.stop()
