"""The dialogs in which a request is resent, and an answer is replaced."""

import threading

from tests.agents.fake_model import Refusal, Reply
from tests.calls.editing_rig import OWN, outcome, server  # noqa: F401
from tests.workflow_files import write_workflow

# ruff: noqa: F811


async def opened(user, tmp_path, command, call):
    await user.launch(write_workflow(tmp_path, OWN))
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.choose_on_row((await user.show(user.debug.calls)).table, call, command)
    return await user.sees_dialog(command)


async def result_of_fork(user, remark):
    await user.click("Go back", await user.sees_dialog("already happened"))
    await user.sees_card(remark)
    await user.sees_status("Paused at step 0")
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    return outcome(user.session.debugger)


def answers(dialog):
    return [(each.changes.text(), each.text.toPlainText()) for each in dialog.columns]


async def test_answers_stand_side_by_side_and_one_is_taken(user, server, tmp_path):
    dialog = await opened(user, tmp_path, "Edit and resend", "It is shipped.")
    server.script = ["<b>Sorry</b>, it is on its way.", Refusal(404, "No such model.")]
    await user.type("Apologise.", into=dialog.request.texts[0])
    await user.press("Ctrl+Return")
    await user.until(lambda: len(dialog.columns) == 2)
    await user.type("gpt-0", into=dialog.request.model)
    await user.click("Resend", dialog)
    await user.until(lambda: len(dialog.columns) == 3)
    recorded, resent, refused = answers(dialog)
    assert recorded == ("As it was sent", "It is shipped.")
    assert resent == ("Changed: instructions", "<b>Sorry</b>, it is on its way.")
    assert "No such model." in refused[1]
    assert not dialog.columns[2].fork.isEnabled()
    assert "→ 6 tokens · $" in dialog.columns[1].facts.text()
    await user.until(lambda: dialog.status.text().startswith("2 resends · $0.0000"))
    await user.click("Fork with this answer", dialog.columns[1])
    assert await result_of_fork(user, "The edit is not in your code") == "<b>Sorry</b>, it is on its way."
    await user.sees_row(user.debug.calls.table, "done · resent")
    assert len(user.session.debugger.history.catalog.runs) == 1


async def test_a_mistake_is_explained_and_a_resend_is_cancelled(user, server, tmp_path):
    dialog = await opened(user, tmp_path, "Edit and resend", "gpt-4.1")
    await user.click("JSON", dialog)
    await user.type("{", into=dialog.request.json)
    await user.click("Resend", dialog)
    await user.until(lambda: "The request: Not valid JSON" in dialog.problem.text())
    await user.click("Undo all edits", dialog)
    hold = threading.Event()
    server.script = [Reply("It never ends", hold=hold)]
    await user.click("Resend", dialog)
    await user.until(lambda: len(server.requests) == 3)
    await user.click("Cancel", dialog)
    await user.until(dialog.resend_button.isEnabled)
    hold.set()
    assert (len(dialog.columns), server.requests[2]) == (1, server.requests[0])


async def test_tool_calls_are_replaced_by_text(user, server, tmp_path):
    dialog = await opened(user, tmp_path, "Replace the answer", "gpt-4.1")
    assert '"order": 7' in dialog.tool_calls.toPlainText()
    await user.type("[", into=dialog.tool_calls)
    await user.click("Fork", dialog)
    await user.until(lambda: "The tool calls: Not valid JSON" in dialog.problem.text())
    await user.type("[]", into=dialog.tool_calls)
    await user.type("Which order?", into=dialog.text)
    await user.press("Return")
    assert await result_of_fork(user, "gpt-4.1 gives what you typed") == "Which order?"
