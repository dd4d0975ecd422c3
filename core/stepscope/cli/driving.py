"""What run, resume and rehydrate share: load the target, open a run, drive it, and report how it stands."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from stepscope.adapters.targets import parse_target
from stepscope.cli.common import FAILED, OK, note_if_copied, run_command
from stepscope.cli.editor import use_debugpy
from stepscope.cli.fleet import check_options, hand_to_fleet
from stepscope.cli.interpreters import use_python
from stepscope.cli.output import CommandOutput
from stepscope.cli.reporting import report_run
from stepscope.cli.run_loop import RunLoop
from stepscope.cli.script_status import status_after, status_without_a_run, wait_for_exit_handlers
from stepscope.debug.control.reruns import RerunDeclined
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError, StoreError
from stepscope.runtime.options import Options, parse_options

OpenRun = Callable[[Debugger, CommandOutput, Options], Awaitable[None]]


class RunSettings(NamedTuple):
    """The arguments that all three commands take, as they were typed."""

    target: str
    store: str | None
    python: str | None
    config: str | None
    context: str | None
    answers: list[str]
    yes: bool
    temporal: str | None
    detach: bool
    debugpy: str | None

    def options(self) -> Options:
        return parse_options(self.config, self.context)


def run_target(settings: RunSettings, open_run: OpenRun, as_json: bool, *, is_first_run: bool = False) -> None:
    """A first run goes on from no other, so it may make the store."""

    async def command(output: CommandOutput) -> int:
        check_options(settings.temporal, settings.detach, settings.store, settings.answers)
        options = settings.options()
        target = parse_target(settings.target)
        store = str(target.default_store) if settings.store is None else settings.store
        debugger = Debugger(store, create=is_first_run, stops_at_lines=False)
        debugger.workflow.fleet = settings.temporal or ""
        try:
            note_if_copied(debugger.history, output)
            use_python(debugger, settings.python, output)
            use_debugpy(debugger, settings.debugpy, output)
            await debugger.workflow.load(target, options if options or is_first_run else None)
            debugger.breakpoints.start_empty()  # the window's do not apply here
            run_loop = RunLoop(debugger, output, settings.answers)
            debugger.workflow.confirm_rerun = lambda question: _agrees(question, settings, run_loop, output)
            await _open(open_run, debugger, output, options)
            if settings.temporal:
                await hand_to_fleet(debugger, output, detach=settings.detach)
            if settings.detach:
                return OK
            status = await _drive_and_report(run_loop, debugger, output, settings)
            last = debugger.workflow.live
        except StepscopeError as error:
            if not is_first_run:
                raise
            return await status_without_a_run(debugger, output, error)
        finally:
            is_closed = await close_debugger(debugger, output)
        return status_after(last, status) if is_closed else FAILED

    run_command(as_json, command)


async def _agrees(question: str, settings: RunSettings, run_loop: RunLoop, output: CommandOutput) -> bool:
    if settings.yes:
        output.note(question, "yellow")
        return True
    return await run_loop.agrees(question)


async def _open(open_run: OpenRun, debugger: Debugger, output: CommandOutput, options: Options) -> None:
    try:
        await open_run(debugger, output, options)
    except RerunDeclined as declined:
        raise StepscopeError(f"{declined.question} Nothing was run. To agree, add --yes.") from None
    live = debugger.workflow.live
    if debugger.notices.current and live is not None:
        for detail in debugger.notices.current.details:
            output.note(f"Changed: {detail}" if detail in live.changes else detail, "yellow")


async def _drive_and_report(run_loop: RunLoop, debugger: Debugger, output: CommandOutput, settings: RunSettings) -> int:
    """Returns the exit status."""
    can_resume = True
    try:
        await run_loop.drive()
    except StoreError as error:
        can_resume = False
        live = debugger.workflow.live
        if live is None or str(error) not in live.reason:  # else the run failed of it, and the report says so
            raise
    finally:  # after Ctrl+C or a refused answer, too, the user needs to know how to go on
        status = report_run(debugger, output, settings.target, settings.store, can_resume=can_resume)
    return status


async def close_debugger(debugger: Debugger, output: CommandOutput) -> bool:
    """An `on_close` that raises hides neither the run's result nor another error."""
    try:
        await debugger.close()
        await wait_for_exit_handlers(output)
    except StepscopeError as error:
        output.note(str(error), "red")
        if output.document is not None:
            output.document["error"] = output.document["error"] or str(error)
        return False
    return True
