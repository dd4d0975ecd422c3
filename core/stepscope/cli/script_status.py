"""Ends a command that ran a script as Python would end: after its exit handlers, and with its exit status."""

from stepscope.cli.common import OK, WAITING
from stepscope.cli.output import CommandOutput
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.runners.subprocess.exiting import exiting_scripts
from stepscope.runtime.run_state import RunState

_SILENT_SECONDS = 2


async def wait_for_exit_handlers(output: CommandOutput) -> None:
    if not await exiting_scripts.wait(_SILENT_SECONDS):
        output.note("Waiting for the script to exit. Ctrl+C ends it.", "dim")
        await exiting_scripts.wait(None)


def status_after(live: RunState | None, reported: int) -> int:
    """A script that drove its runs to its end decides the status, unless it succeeded and left a request open."""
    own = exiting_scripts.last_status
    if live is None or live.script != "ended" or own is None or (own, reported) == (OK, WAITING):
        return reported
    return own


async def status_without_a_run(debugger: Debugger, output: CommandOutput, error: StepscopeError) -> int:
    """The status of a script that started no run, or called `os._exit`. Any other error is raised again."""
    loaded = debugger.workflow.loaded
    if debugger.workflow.live is not None or loaded is None or not loaded.is_script:
        raise error
    await wait_for_exit_handlers(output)
    own = exiting_scripts.last_status
    if own is None:
        raise error
    output.note(str(error), "red" if own else "yellow")
    output.document = {"error": str(error) if own else None}
    return own
