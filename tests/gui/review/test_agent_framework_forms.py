"""Agent Framework's approvals, plan reviews and replies, as a person answers them in the window."""

import shutil

import pytest

from stepscope.debug.review.answer_reading import read_answer
from stepscope.debug.review.queue_labels import who_answered_what
from tests.agents.fake_model import FakeModel
from tests.runners.refund_model import FILE, reply_to

pytestmark = pytest.mark.filterwarnings("ignore:.*is experimental")


@pytest.fixture
def model(monkeypatch):
    with FakeModel(otherwise=reply_to) as server:
        monkeypatch.setenv("TEST_MODEL", server.url)
        yield server


async def first_dialog(user, folder, name):
    await user.launch(f"{shutil.copy(FILE, folder)}:{name}", input='"Refund #1"')
    await user.press("F5")
    return await user.sees_dialog("Request")


async def send(user, dialog):
    """Returns the dialog of the next request."""
    answered = dialog.request.id
    await user.press("Ctrl+Return")
    await user.until(lambda: user.dialogs and user.dialogs[-1].request.id != answered, "the next request")
    return await user.sees_dialog("Request")


def answers(user):
    requests = user.session.debugger.history.catalog.requests.values()
    return [who_answered_what(each).partition(" · ")[2] for each in requests if each.answer]


async def test_a_call_is_edited_and_only_its_button_ends_a_handoff(user, tmp_path, model):
    dialog = await first_dialog(user, tmp_path, "handoff")
    await user.click("Edit", dialog)
    await user.type("50", into=dialog.form.decisions.cards[0].arguments.fields["euros"])
    dialog = await send(user, dialog)
    assert model.requests[-1]["messages"][-1]["content"].startswith("Refunded 50 for 1.")

    await user.click("Send", dialog)
    await user.sees(dialog.problem.text, "Reply: write one, or choose End the conversation.")
    await user.type("Thank you")
    dialog = await send(user, dialog)
    assert model.requests[-1]["messages"][-1]["content"] == "Thank you"
    await user.click("End the conversation", dialog)
    await user.sees(lambda: answers(user), ["Approved with changes", "Thank you", "Ended the conversation"])
    await user.until(lambda: any("Ended the conversation" in row for row in user.checkpoints), lambda: user.checkpoints)
    ended = user.session.debugger.history.catalog.request_index.answered()[0]
    assert read_answer(ended.record, ended.answer.value, None).verdicts[0].words == "Ended the conversation"


async def test_a_plan_is_not_approved_by_an_empty_form(user, tmp_path, model):
    dialog = await first_dialog(user, tmp_path, "magentic")
    await user.press("Ctrl+Return")
    await user.sees(dialog.problem.text, "Plan: choose Approve or Ask for changes.")
    await user.click("Ask for changes", dialog)
    await user.type("Ask the bank")
    dialog = await send(user, dialog)
    await user.click("Approve", dialog)
    await send(user, dialog)
    assert answers(user) == ["Asked for changes: Ask the bank", "Plan approved"]
