"""Sends an answer, and asks the user what must be settled for its run to go on."""

from PySide6.QtWidgets import QWidget

from stepscope.debug.control.reruns import RerunDeclined
from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope_gui.shell.load_question import agrees_to_load, decides_on_loading
from stepscope_gui.widgets.async_dialogs import choice

_KEEP = "Keep it paused"
_CLOSE = "Close it and go on"


async def send_answer(parent: QWidget, debugger: Debugger, request: StoredRequest, answer: UserInput) -> bool:
    """False if the user has cancelled. Raises StepscopeError if the answer is refused."""
    debugger.answers.check_open(request.id)
    if not await prepare_to_go_on(parent, debugger, request.run):
        return False
    try:
        await debugger.answers.send(request.id, answer)
    except RerunDeclined:
        return False
    return True


async def prepare_to_go_on(parent: QWidget, debugger: Debugger, run: str) -> bool:
    """Ask about loading the run's code, and about a paused run that is in its way. False for Cancel."""
    window = parent.window()  # the form may be gone after the first question
    answers = debugger.answers
    target = answers.code_for(run) if answers.needs_resuming(run) else None
    if target is None:
        return True
    if not await decides_on_loading(window, debugger, target):
        return False
    if not (debugger.load_consent.is_agreed(target) and answers.runs.is_paused_run_undecided):
        return True
    name = debugger.history.catalog.run_name(run)
    text = f"{_what_closing_does(debugger)}\n\nIf you keep it, {name} goes on when that run has ended or waits."
    chosen = await choice(window, "Another run is live", text, _KEEP, _CLOSE)
    if chosen:
        answers.runs.decide_on_paused_run(may_close=chosen == _CLOSE)
    return bool(chosen)


async def prepare_to_go_back(parent: QWidget, debugger: Debugger, run: str) -> bool:
    """Ask the same for a command that cannot wait for its turn, and load the code. False for Cancel."""
    window = parent.window()
    workflow = debugger.workflow
    if not await agrees_to_load(window, debugger, debugger.load_consent.target_for(run)):
        return False
    is_other_live = workflow.live is not None and workflow.live.run != run
    is_in_use = is_other_live and (workflow.is_running or debugger.answers.runs.paused_run)
    if is_in_use and not await choice(window, "Another run is live", _what_closing_does(debugger), _CLOSE):
        return False
    await debugger.load_consent.load_for(run)
    return True


def _what_closing_does(debugger: Debugger) -> str:
    live = debugger.workflow.live
    assert live is not None
    state = "is in the middle of a step" if debugger.workflow.is_running else f"is paused at step {live.step}"
    loss = "its script ends" if live.script == "going" else "it loses its objects"
    return (
        f"{debugger.history.catalog.run_title(live.run)} {state} in Debug, and only one run can be live. "
        f"If you close it, {loss}. It can be resumed from its last checkpoint."
    )
