"""Realistic workflows, each run in the window up to the moments at which the window must read well.

A scene is an async generator that yields the name of each moment. It needs `scripted_model`.
"""

import contextlib
import json
import os
import shutil
from pathlib import Path
from unittest import mock

from stepscope.runners.protocol import UserInput
from tests.agents.fake_model import FakeModel
from tests.gui.realistic.model import reply_to

FLOWS = Path(__file__).parent / "flows"
QUESTION = "When should I visit Oslo?"


@contextlib.contextmanager
def scripted_model():
    with FakeModel(otherwise=reply_to) as server, mock.patch.dict(os.environ, TEST_MODEL=server.url):
        yield server


def saying(text):
    return json.dumps({"messages": [{"role": "user", "content": text}]})


async def open_flow(user, folder, name, given=None, size=(1440, 900)):
    """It opens a copy, so that the store is made in `folder`."""
    await user.launch(shutil.copy(FLOWS / f"{name}.py", folder), input=given, size=size)


async def has_status(user, word):
    status = user.debug.toolbar.status
    await user.until(lambda: status.text().startswith(word), status.text)


async def send_answer(user, value):
    dialog = await user.sees_dialog("Request")
    await user.session.debugger.answers.send(dialog.request.id, UserInput(json.dumps(value)))
    await user.until(lambda: dialog not in user.dialogs, "the dialog closing")


async def guess(user, folder, size=(1440, 900)):
    await user.launch("example:guess", size=size)
    yield "opened"
    await user.press("F5")
    await has_status(user, "Finished")
    await user.select_step(6)
    yield "past"


async def invoices(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "invoices", size=size)
    yield "opened"
    await user.press("F5")
    await has_status(user, "Failed")
    yield "failed"
    await user.select_step(4)
    yield "past"


async def approvals(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "approvals", saying("My teapot, order 1234, arrived broken."), size)
    await user.press("F5")
    await user.sees_dialog("Request")
    yield "waiting"
    await send_answer(user, {"decisions": [{"type": "approve"}]})
    await has_status(user, "Finished")
    yield "finished"


async def supervisor(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "supervisor", saying(QUESTION), size)
    yield "opened"
    await user.press("F5")
    await has_status(user, "Finished")
    yield "finished"
    await user.click_row(user.debug.checkpoints.table, "search_web")
    yield "past"


async def handoff(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "handoff", json.dumps("Where is my order 1234?"), size)
    await user.press("F5")
    await user.sees_dialog("Request")
    yield "waiting"
    await send_answer(user, "That is too late. I want my money back.")
    await send_answer(user, "Thanks!")
    await has_status(user, "Finished")
    yield "finished"


async def magentic(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "magentic", json.dumps(QUESTION), size)
    await user.press("F5")
    await has_status(user, "Finished")
    yield "finished"
    await user.select_step(2)
    yield "past"


async def refunds(user, folder, size=(1440, 900)):
    await open_flow(user, folder, "refunds", size=size)
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    yield "waiting"
    await user.click("Open in Review", dialog)
    await user.focus(user.window)
    fields = user.window.review.page.answer.form.field.fields
    edited = fields["text"].value().replace("ours.", "ours. I am sorry for the trouble.").replace("ten", "five")
    await user.type(edited, into=fields["text"].editor)
    await user.click("Changes")
    await user.click("Yes")
    await user.type("Corrected the number of days.", into=fields["comment"].editor)
    yield "edited"
    await user.press("Ctrl+Return")
    await user.until(lambda: user.session.debugger.history.catalog.waiting_count == 3, "the answer being stored")
    await user.press("Ctrl+2")
    yield "answered"


SCENES = (guess, invoices, approvals, supervisor, handoff, magentic, refunds)
