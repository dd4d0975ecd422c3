"""Approving, editing and rejecting the calls of real agents, in the dialog and in Review."""

import json
import shutil

import pytest

from stepscope.errors import ValueRefused
from stepscope.values.approvals.registry import approval_in
from stepscope_gui.review.answering.approval.approval_field import ApprovalField
from tests.debug.test_approvals import FLOWS, MAIL, REFUND, calling, human_interrupt

BODY = "Dear Bo,\r\n\r\nYour money comes back within ten days."


async def asked(user, folder, name, input):
    shutil.copy(FLOWS, folder / "flow.py")
    await user.launch(f"{folder / 'flow.py'}:{name}", store=folder / "runs.db", input=json.dumps(input))
    await user.press("F5")
    return await user.sees_dialog()


async def opened_in_review(user, request):
    await user.press("Escape")
    user.session.review_asked.emit(request.id)
    await user.focus(user.window)
    return await user.until(lambda: user.window.review.page, "the request in Review")


async def stored_answer(user, request):
    catalog = user.session.debugger.history.catalog
    return (await user.until(lambda: catalog.requests[request.id].answer, "the answer")).value


def labels(card):
    return [each.text() for each in card.decision.buttons.values()]


async def test_several_calls_are_decided_by_keyboard_and_the_draft_goes_on_to_review(user, tmp_path):
    dialog = await asked(user, tmp_path, "batched", calling(REFUND, MAIL, REFUND))
    request = dialog.request
    first, mail, _ = dialog.form.decisions.cards
    assert labels(first) == ["Approve", "Edit", "Reject", "Respond"]
    assert labels(mail) == ["Approve", "Reject"]
    await user.press("Ctrl+Return")
    await user.sees(dialog.problem.text, "Answer: decide about 1. refund, 2. send_mail, 3. refund.")

    await user.press("2")
    await user.type("lots", into=first.arguments.fields["euros"].inner.editor)
    await user.focus(mail.decision)
    await user.type("reject")
    await user.type("too short")
    assert labels(mail) == ["Approve", "✓ Reject"]
    await user.click("Approve the other 1", dialog)

    page = await opened_in_review(user, request)
    await user.sees_row(user.window.review.queue.table, "› approve · run 1")
    await user.click("Send and next")
    await user.sees(page.answer.problem.text, "1. refund, euros: enter a number, not 'lots'.")
    await user.type("89.5", into=page.focusWidget())
    await user.press("Ctrl+Return")
    assert await stored_answer(user, request) == {
        "decisions": [
            {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 1234, "euros": 89.5}}},
            {"type": "reject", "message": "too short"},
            {"type": "approve"},
        ]
    }


async def test_arguments_are_edited_as_a_form_and_those_left_alone_go_back_as_they_came(user, tmp_path):
    arguments = {"body": BODY, "cc": "ann", "euros": 5.0, "tags": {"a": [1]}, "old": 1}
    interrupt = human_interrupt("accept", "edit") | {"action_request": {"action": "send", "args": arguments}}
    dialog = await asked(user, tmp_path, "anything", {"request": interrupt})
    request = dialog.request
    panel = (await opened_in_review(user, request)).answer
    [card] = panel.form.decisions.cards
    await user.click("Send and next")
    await user.sees(panel.problem.text, "send: choose Approve or Edit.")

    await user.click("Edit")
    assert panel.form.field.value()[0]["type"] == "accept"
    await user.click("Remove old")
    await user.click("Discard draft")
    assert labels(card) == ["Approve", "Edit"]
    await user.click("Undo")
    await user.click("Switch cc to JSON and back, as for null")
    await user.type("null", into=card.arguments.fields["cc"].inner.editor)
    await user.click("Add an argument")
    await user.type("urgent")
    await user.press("Return")
    await user.type("true")
    await user.click("Edit as JSON")
    await user.click("Edit as JSON")
    await user.press("Ctrl+Return")
    [response] = await stored_answer(user, request)
    edited = {"body": BODY, "cc": None, "euros": 5.0, "tags": {"a": [1]}, "urgent": True}
    assert json.dumps(response) == json.dumps({"type": "edit", "args": {"action": "send", "args": edited}})


async def test_many_actions_get_their_cards_a_page_at_a_time_and_all_are_answered(user):
    field = ApprovalField(approval_in([human_interrupt("accept", "ignore")] * 100, {}), print)
    untouched = field.draft()
    assert len(field.cards) == 20
    field.cards[0].decision.buttons["reject"].click()
    field.approve_all.click()
    decided = field.draft()
    field.restore_draft(untouched)
    with pytest.raises(ValueRefused, match=r"5\. book and 95 more"):
        field.value()
    field.restore_draft(json.loads(json.dumps(decided)))
    assert [each["type"] for each in field.value()] == ["ignore", *["accept"] * 99]
