"""The question whether to load code that only a store has named."""

from PySide6.QtWidgets import QWidget

from stepscope.adapters.targets import Target
from stepscope.debug.debugger import Debugger
from stepscope_gui.widgets.async_dialogs import choice

_LOAD = "Load and go on"
_ONLY_STORE = "Only store the answer"


async def agrees_to_load(parent: QWidget, debugger: Debugger, target: Target) -> bool:
    """For a command that cannot do without the code. It asks unless the user has agreed before."""
    if not debugger.load_consent.is_agreed(target):
        await _ask(parent, debugger, target, "This needs the workflow's code.", _LOAD)
    return debugger.load_consent.is_agreed(target)


async def decides_on_loading(parent: QWidget, debugger: Debugger, target: Target) -> bool:
    """For an answer, which can also be stored without the code. It asks only once. False for Cancel."""
    if not debugger.load_consent.is_decided(target):
        await _ask(parent, debugger, target, "To go on, the run needs its workflow's code.", _LOAD, _ONLY_STORE)
    return debugger.load_consent.is_decided(target)


async def _ask(parent: QWidget, debugger: Debugger, target: Target, reason: str, *choices: str) -> None:
    question = (
        f"{reason} The store says that it is in\n\n{target}\n\n"
        "Loading that file runs it. Your choice holds for this workflow while the store is open."
    )
    chosen = await choice(parent, "Load the code?", question, *choices)
    if chosen == _LOAD:
        debugger.load_consent.agree(target)
    elif chosen == _ONLY_STORE:
        debugger.load_consent.decline(target)
