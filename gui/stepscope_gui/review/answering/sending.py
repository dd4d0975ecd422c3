"""Sends an answer, and sees to it that the run goes on."""

from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput


async def send_answer(parent: QWidget, debugger: Debugger, request: StoredRequest, answer: UserInput) -> bool:
    """False if the user has cancelled. Raises StepscopeError if the answer is refused."""
    await debugger.answers.send(request.id, answer)
    return True
