"""What the console and the Watch list share: where they evaluate, and how they leave time for the rest."""

import asyncio
from functools import partial

from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.completion import Completions, complete
from stepscope.debug.evaluation.evaluator import Evaluator, Result
from stepscope.debug.evaluation.scope import Scope
from stepscope_gui.shell.session import Session

PENDING = "evaluating…"

_REST_SECONDS = 0.04
_SETTLING_SECONDS = 0.5


def selected_scope(debugger: Debugger) -> Scope | None:
    """None if no checkpoint is selected, or it cannot be read."""
    checkpoint = debugger.history.checkpoint_data
    return None if checkpoint is None else Scope.at(checkpoint, debugger.lines.current)


def selected_place(debugger: Debugger) -> object:
    """It changes when the scope does, and is quicker to tell."""
    selection = debugger.history.selection
    return selection and selection.checkpoint, debugger.lines.position


async def complete_from_history(session: Session, text: str, position: int) -> Completions:
    scope = selected_scope(session.debugger) if session.debugger else None
    return Completions() if scope is None else complete(text, position, scope)


async def slow_result(session: Session, evaluator: Evaluator, scope: Scope) -> Result:
    """In slices. A fast run moves the selection on, which cancels this, before any work is done."""
    if session.scheduler.is_following_fast_run:
        await asyncio.sleep(_SETTLING_SECONDS)
    return await evaluator.result_with_pauses(scope, partial(_pause, session))


async def _pause(session: Session) -> None:
    """A run that is going on comes first."""
    if session.debugger is not None and session.debugger.workflow.is_running:
        await asyncio.sleep(_REST_SECONDS)
    await session.scheduler.yield_to_ui()
