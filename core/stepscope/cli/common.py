"""What all commands share: their options, their exit status, and how runs and checkpoints are named."""

import asyncio
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from stepscope.adapters.registry import MANIFEST_NAMES
from stepscope.cli.output import CommandOutput
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.walking import position_at_step
from stepscope.diagnostics import log_error
from stepscope.errors import DamagedError, NotFoundError, StepscopeError
from stepscope.history.ids import checkpoint_id
from stepscope.history.locations import nearest_store
from stepscope.history.runs import run_records
from stepscope.runtime.loading import LoadError

OK = 0
FAILED = 1
BAD_USAGE = 2
WAITING = 3
INTERRUPTED = 130

_MANIFESTS = ", ".join(f"{name}[:name]" for name in MANIFEST_NAMES)

TargetArgument = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help=f"file.py[:name], package.module:name, file.yaml, {_MANIFESTS} or example:NAME."
    ),
]
CheckpointArgument = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="A checkpoint's id, or a step of the newest run.")
]
StoreOption = Annotated[
    str | None, typer.Option("--store", metavar="STORE", help="A SQLite file, a folder or a postgresql:// URL.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
RunOption = Annotated[
    str | None,
    typer.Option(
        "--run", metavar="ID", help="A run's id or its beginning, or a viewed thread's id; by default the newest."
    ),
]

_INTERRUPT_SECONDS = 3


def run_command(as_json: bool, command: Callable[[CommandOutput], Awaitable[int | None]]) -> None:
    """Run a command, and turn a refusal into a message and exit status 2."""
    output = CommandOutput(as_json)
    interruption = _Interruption(output)
    try:
        status = asyncio.run(interruption.guard(command))
    except StepscopeError as error:
        log_error("The command", error)
        trace = error.failure.traceback if isinstance(error, LoadError) else ""
        output.note(f"{trace}{error}", "red")
        report = output.document if isinstance(output.document, dict) else {}
        output.document = report | {"error": str(error)}
        status = BAD_USAGE
    except (asyncio.CancelledError, KeyboardInterrupt):
        status = interruption.report()
    output.finish()
    raise typer.Exit(status)


class _Interruption:
    """The handler of Ctrl+C, which cancels the command.

    If users' code does not stop, or on a second Ctrl+C, the process just ends. All that is worth keeping is stored by
    then.
    """

    def __init__(self, output: CommandOutput) -> None:
        self._output = output
        # A thread, because users' code may be blocking the event loop.
        self._timer = threading.Timer(_INTERRUPT_SECONDS, self._end_process)
        self._timer.daemon = True
        self._is_reported = False

    async def guard(self, command: Callable[[CommandOutput], Awaitable[int | None]]) -> int:
        task = asyncio.ensure_future(command(self._output))

        def interrupt(*_: object) -> None:
            if self._timer.is_alive() or task.done():
                self._end_process()
            self._timer.start()
            task.get_loop().call_soon_threadsafe(task.cancel)

        signal.signal(signal.SIGINT, interrupt)
        return await task or OK

    def report(self) -> int:
        if not self._is_reported:
            self._is_reported = True
            self._output.note("Interrupted.")
            self._output.document = self._output.document or {"error": "Interrupted."}
        return INTERRUPTED

    def _end_process(self) -> None:
        try:
            self.report()
            self._output.finish()
        finally:
            os._exit(INTERRUPTED)


def note_if_copied(navigator: HistoryNavigator, output: CommandOutput) -> None:
    if navigator.store != navigator.source:
        output.note(
            f"{navigator.source} is another framework's, and stays as it is. Using a copy: {navigator.store}", "dim"
        )


def run_store_command(
    as_json: bool, store: str | None, command: Callable[[HistoryNavigator, CommandOutput], int | None]
) -> None:
    """Run a command that needs a store but no target."""

    async def with_store(output: CommandOutput) -> int | None:
        navigator = HistoryNavigator(str(nearest_store(Path.cwd())) if store is None else store, create=False)
        try:
            note_if_copied(navigator, output)
            return command(navigator, output)
        finally:
            navigator.close()

    run_command(as_json, with_store)


def chosen_run(navigator: HistoryNavigator, text: str | None) -> str:
    if text is not None:
        return navigator.find_run(text)
    if navigator.viewed and navigator.viewed.problem:
        raise DamagedError(f"{navigator.viewed.problem} To view an older thread, give its id, from `stepscope runs`.")
    newest = navigator.catalog.newest_run()
    refuse_if_newer_is_damaged(navigator, newest)
    if newest is None:
        raise NotFoundError(f"There are no runs in {navigator.store}.")
    return newest


def refuse_if_newer_is_damaged(navigator: HistoryNavigator, run: str | None) -> None:
    """Falling back to an older run is the user's choice."""
    for newer in takewhile(lambda id: id != run, reversed(run_records(navigator.catalog.record_store))):
        if problem := navigator.catalog.problems.get(newer):
            raise DamagedError(f"{problem} To use an older run, give its id, from `stepscope runs`.")


def chosen_checkpoint(navigator: HistoryNavigator, text: str, run: str | None = None) -> str:
    """`text` is an id, whose run may be cut short, or a step on the current branch of `run`."""
    prefix, _, number = text.rpartition("-")
    if not (number.isascii() and number.isdecimal() and len(number) < 10 and (prefix or number == text)):
        raise NotFoundError(f"{text!r} is not a checkpoint. Give an id from `stepscope history`, or a step.")
    if prefix:
        return checkpoint_id(navigator.find_run(prefix), int(number))
    navigator.select_run(run or chosen_run(navigator, None))
    selection = navigator.current_selection()
    reader = navigator.catalog.reader
    id = selection.line[position_at_step(reader, selection.line, int(number))]
    if reader.record(id).step != int(number):
        raise NotFoundError(f"Run {selection.segment.run} has no checkpoint at step {number}.")
    return id
