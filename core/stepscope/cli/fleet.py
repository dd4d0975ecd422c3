"""The commands and options for a fleet."""

import asyncio
import contextlib
import os
import shlex
import signal
from typing import Annotated

import typer

from stepscope.adapters.targets import parse_target
from stepscope.cli.common import (
    INTERRUPTED,
    JsonOption,
    StoreOption,
    TargetArgument,
    chosen_run,
    run_command,
    run_store_command,
)
from stepscope.cli.interpreters import PythonOption, refuse_python_on_a_fleet
from stepscope.cli.output import CommandOutput
from stepscope.debug.control.fleet import check_shared, connect, lack_of_workers, send_live_run, stop_on_fleet
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import StepscopeError
from stepscope.history.locations import open_store
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.values.display import plain

TemporalOption = Annotated[
    str | None, typer.Option("--temporal", metavar="ADDRESS", help="Run on the fleet of the Temporal at HOST:PORT.")
]
DetachOption = Annotated[bool, typer.Option("--detach", help="Leave the run to the fleet, and do not follow it.")]


def check_options(temporal: str | None, detach: bool, store: str | None, answers: list[str] | None) -> None:
    if temporal is not None:
        check_shared(store or "")
        if not temporal:
            raise StepscopeError("--temporal needs an address, as HOST:PORT.")
    if detach and temporal is None:
        raise StepscopeError("--detach leaves a run to a fleet, so it needs --temporal.")
    if detach and answers:
        raise StepscopeError("--detach does not wait for requests, so it cannot give --answer.")


async def hand_to_fleet(debugger: Debugger, output: CommandOutput, *, detach: bool) -> None:
    """Warn if no worker serves the open run. With `detach`, leave the run to the fleet."""
    fleet = await connect(debugger.workflow.fleet, debugger.history.catalog.record_store)
    live = debugger.workflow.live
    assert live is not None
    if lack := await lack_of_workers(debugger.workflow, fleet):
        output.note(lack, "yellow")
    if detach:
        is_due = live.status in (Status.PAUSED, Status.WAITING)
        if is_due:
            await send_live_run(debugger.workflow, fleet)
        output.document = {
            "run": live.run,
            "status": Status.RUNNING if live.status is Status.PAUSED else live.status,
            "step": live.step,
            "outputs": plain(debugger.history.catalog.reader.checkpoint_data(live.head).document["outputs"]),
            "requests": [],
            "error": None,
        }
        output.line(live.run)
        if is_due:
            window = shlex.join(["stepscope", "--store", debugger.history.store])
            output.note(f"Run {live.run} is with the fleet. To follow it: {window}", "dim")
        else:
            output.note(f"Run {live.run} is {live.status} already.", "dim")


def worker(
    target: TargetArgument,
    temporal: Annotated[str, typer.Option("--temporal", metavar="ADDRESS", help="Temporal's HOST:PORT.")],
    store: StoreOption = None,
    slots: Annotated[
        int, typer.Option("--slots", metavar="N", min=1, max=10_000, help="Executors at once; 1 for CPU-bound work.")
    ] = 8,
    failover: Annotated[
        int,
        typer.Option(
            "--failover",
            metavar="SECONDS",
            min=1,
            max=86_400,
            help="How long a worker may be silent, and keep its work.",
        ),
    ] = 20,
    python: PythonOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve a workflow to a fleet, until Ctrl+C or SIGTERM."""

    async def command(output: CommandOutput) -> None:
        refuse_python_on_a_fleet(python)
        check_shared(store or "")
        parsed = parse_target(target)
        stopping = asyncio.Event()
        loop = asyncio.get_running_loop()

        def ask_to_stop(*_: object) -> None:
            if stopping.is_set():
                os._exit(INTERRUPTED)
            # A signal handler may interrupt the loop anywhere, so it only schedules the work.
            loop.call_soon_threadsafe(stopping.set)
            loop.call_soon_threadsafe(output.note, "Stopping when the running handlers end. Again stops at once.")

        with contextlib.closing(open_store(store or "")) as opened:
            fleet = await connect(temporal, RecordStore(opened))
            from stepscope.runners.temporal.worker import serve

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, ask_to_stop)
            await serve(parsed, fleet, slots, failover, output.note, stopping)
        output.document = {"error": None}

    run_command(as_json, command)


def stop(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id or its beginning.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cancel a run that a fleet has. It can then be resumed, there or here."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        id = chosen_run(navigator, run)
        stop_on_fleet(navigator, id)
        info = navigator.catalog.run(id)
        output.document = {"run": id, "status": info.status, "step": info.step}
        output.line(f"Run {id}: {info.status.replace('_', ' ')} at step {info.step}.")

    run_store_command(as_json, store, command)
