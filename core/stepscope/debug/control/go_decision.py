"""What F5 and Step mean now. The action's label, its enabled state and the command all come from `decide_go`."""

import contextlib
from enum import Enum, auto
from typing import NamedTuple

from msgspec import UNSET

from stepscope.debug.control.console import LiveConsole
from stepscope.debug.control.remembered_options import required_options
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope.history.runs import DEFAULT_LIMIT

_BRANCH_ENDS = "This branch ends here. Restore or rehydrate to go on from it."
_NOTHING_TO_RUN = "There is nothing to run yet."


class GoAction(Enum):
    """The things that F5 and Step can do. Neither ever restores or rehydrates: those are commands of their own."""

    MOVE_FORWARD = auto()
    """Move the selection through recorded history. Nothing runs."""
    CONTINUE = auto()
    """Drive the live run."""
    RELEASE_CALL = auto()
    """Let the call that waits at a breakpoint go on, and the live run with it."""
    RELEASE_LINE = auto()
    """Let the line that waits go on. Step goes to the next line, over any call."""
    START = auto()
    """Open a new run, and drive it."""
    RESUME = auto()
    """Open the selected run again at its head, and drive it."""


class GoDecision(NamedTuple):
    """What F5 and Step do now, and what has to be asked of the user first."""

    action: GoAction
    label: str
    obstacle: str = ""
    """Why the command is not offered; empty if it is."""
    needs_code: bool = False
    """The selected run's code is not loaded."""
    needs_input: bool = False
    """The loaded code needs an input or an option for a new run, and none was given before."""
    open_request: str = ""
    """The id of a request that the run cannot go on without."""
    new_limit: int | None = None
    """The step limit to resume with, if the run has reached its own."""


NOTHING_OPEN = GoDecision(GoAction.START, "Run", _NOTHING_TO_RUN)
"""The decision while there is no Debugger."""


def decide_go(history: HistoryNavigator, workflow: WorkflowSession, console: LiveConsole) -> GoDecision:
    """Decide what F5 and Step do now. It changes nothing."""
    selection = history.selection
    is_past = selection is not None and not selection.is_present
    if console.stopped_lines and (workflow.busy or not is_past):  # a script may stop while it starts its run
        return GoDecision(GoAction.RELEASE_LINE, "Continue")

    if selection is not None and is_past:
        obstacle = _BRANCH_ENDS if selection.is_at_head else ""
        return GoDecision(GoAction.MOVE_FORWARD, "Continue", obstacle)

    if console.stopped_calls and not workflow.busy:
        return GoDecision(GoAction.RELEASE_CALL, "Continue")

    obstacle = _obstacle_to_running(selection, workflow)
    if selection is None:
        return GoDecision(GoAction.START, "Run", obstacle, needs_input=_needs_input(workflow))

    run = selection.run
    needs_code = not workflow.has_code_of(run.id)
    request = _open_request(history, selection)
    if workflow.can_advance(run.id):  # this comes first, as a script can go on after its run has finished
        return GoDecision(GoAction.CONTINUE, "Continue", obstacle, needs_code, open_request=request)
    if run.status is Status.FINISHED:
        return GoDecision(GoAction.START, "Run again", obstacle, needs_code, needs_input=_needs_input(workflow))
    new_limit = None
    if run.status is Status.LIMIT_REACHED:
        new_limit = run.limit + DEFAULT_LIMIT
    return GoDecision(GoAction.RESUME, "Resume", obstacle, needs_code, open_request=request, new_limit=new_limit)


def _obstacle_to_running(selection: Selection | None, workflow: WorkflowSession) -> str:
    live = workflow.live
    if selection is not None and selection.run.owned and (live is None or live.run != selection.run.id):
        return "Another process is running this run."
    if workflow.is_running:
        return "The run is going on."
    if workflow.busy or (selection is None and workflow.target is None):
        return _NOTHING_TO_RUN
    return ""


def _needs_input(workflow: WorkflowSession) -> bool:
    loaded = workflow.loaded
    if loaded is None:
        return False
    options = workflow.last_options()
    if required_options(loaded) - options.keys() or workflow.options.lack_secrets(options, workflow.newest_run()):
        return True
    return workflow.input is None and loaded.default_input is UNSET


def _open_request(history: HistoryNavigator, selection: Selection) -> str:
    if selection.run.status is Status.WAITING:
        with contextlib.suppress(StepscopeError):  # if its head cannot be read, going on reports that
            return history.unanswered(selection.run.id)
    return ""
