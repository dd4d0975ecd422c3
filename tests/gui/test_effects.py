import json

import pytest
from PySide6.QtWidgets import QLabel

from tests.gui.user import rows, texts
from tests.gui.workflows import alone
from tests.mailing import lines, write_mailer


async def mailed(user, tmp_path):
    await user.launch(write_mailer(tmp_path))
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    return (await user.show(user.debug.calls)).table


async def go_on(user, paused_at):
    await user.sees_status(f"Paused at step {paused_at}")
    await user.press("F5")


async def test_the_pane_appears_with_the_first_call_and_lists_each(user, tmp_path):
    await user.launch(write_mailer(tmp_path))
    bottom = user.debug.bottom
    pane = user.debug.calls
    assert not bottom.isTabVisible(bottom.indexOf(pane))
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.until(lambda: bottom.isTabVisible(bottom.indexOf(pane)))
    await user.press("Alt+7")
    await user.sees(
        lambda: rows(pane.table),
        [
            "1 price rate('USD') ✓ done · miss just now 1.1",
            "2 mail send('ada@example.com', 'You owe $110.00') ✓ done just now 1",
        ],
    )
    await user.click_row(pane.table, "rate(")
    await user.sees(lambda: user.banner, "Viewing step 1, in the past")
    await user.press("Return")
    await user.sees_dialog("rate, by price")


@pytest.mark.parametrize("key", ["Ctrl+R", "Ctrl+Shift+R"])
async def test_going_back_past_an_effect_asks_whether_to_reuse_or_redo_it(user, tmp_path, key):
    table = await mailed(user, tmp_path)
    await user.select_step(0)
    await user.press(key)
    dialog = await user.sees_dialog("already happened")
    assert rows(dialog.table) == ["☐ Redo 2 mail send('ada@example.com', 'You owe $110.00') just now"]
    await user.press("Escape")
    await user.sees(lambda: user.dialogs, [])
    assert len(user.session.selection.tree.segments) == 1

    await user.press(key)
    await user.sees_dialog("already happened")
    await user.press("Return")
    await go_on(user, 0)
    await user.sees_row(table, "↺ reused just now 1")
    await user.sees_row(table, "↺ reused · hit")
    assert len(lines(tmp_path / "outbox")) == 1

    await user.select_step(1)
    await user.press(key)
    await user.sees_dialog("already happened")
    await user.press("Space", "Return")
    await go_on(user, 1)
    await user.sees_row(table, "✓ done just now 2")
    assert (len(lines(tmp_path / "outbox")), len(lines(tmp_path / "fetches"))) == (2, 1)


async def test_going_back_past_no_effect_asks_nothing(user, tmp_path):
    await mailed(user, tmp_path)
    await user.select_step(2)
    await user.press("Ctrl+R")
    await user.sees_status("Paused at step 2")


async def test_refreshing_a_read_leads_to_another_mail_which_is_put_to_the_user(user, tmp_path):
    table = await mailed(user, tmp_path)
    await user.click_row(table, "rate(")
    await user.click("Refresh")
    await user.click("Go back", await user.sees_dialog("already happened"))
    await go_on(user, 0)
    dialog = await user.sees_dialog("Call in doubt at mail")
    assert "$120.00" in texts(dialog.view)[1]
    assert "$110.00" in texts(dialog.view)[2]
    await user.press("Return")
    await user.sees_status("Finished at step 3")
    await user.sees_row(table, "'You owe $120.00') ✓ done · skipped just now 1")
    assert lines(tmp_path / "outbox") == ["You owe $110.00"]


async def test_a_typed_result_holds_on_its_branch_only(user, tmp_path):
    table = await mailed(user, tmp_path)
    await user.choose_on_row(table, "send(", "Replace the result")
    await user.sees_dialog("Replace the result")
    await user.type("77")
    await user.press("Return")
    await go_on(user, 1)
    await user.sees_row(user.debug.checkpoints.table, "mail 77")
    await user.sees_row(table, "✓ done · typed")
    await user.select_step(1)
    await user.press("Ctrl+R")
    await user.click("Go back", await user.sees_dialog("already happened"))
    await go_on(user, 1)
    await user.sees_row(table, "↺ reused just now 1")
    assert len(lines(tmp_path / "outbox")) == 1


async def test_a_dialog_grows_with_the_text_that_is_typed_into_it(user, tmp_path):
    await user.choose_on_row(await mailed(user, tmp_path), "send(", "Replace the result")
    dialog = await user.sees_dialog("Replace the result")
    await user.type("a line\n" * 14)
    await user.until(lambda: dialog.text.height() > 100)
    await user.until(lambda: dialog.text.geometry().bottom() < user.button("Fork", dialog).y(), "room for the text")


async def test_bypassing_the_cache_makes_cached_calls_anew(user, tmp_path):
    await user.launch(alone(tmp_path, 'ctx.output(await ctx.cached("clock", time.monotonic_ns))'))
    table = user.debug.calls.table
    for runs, expected in enumerate(("done · miss", "reused · hit", "done · miss"), 1):
        await user.press("F5")
        await user.until(lambda runs=runs: len(user.session.debugger.history.catalog.runs) == runs)
        await user.sees_status("Finished at step 1")
        await user.show(user.debug.calls)
        await user.sees_row(table, expected)
        if runs == 2:
            await user.click("Bypass cache")


@pytest.mark.parametrize("isolated", [False, True])
async def test_a_call_in_doubt_is_asked_about_again_after_a_restart(user, tmp_path, isolated):
    target = write_mailer(tmp_path, silent=True)
    await user.launch(target)
    if isolated:
        await user.choose("Run", "Run in a separate process")
        await user.until(lambda: user.session.debugger.workflow.isolated and not user.session.debugger.workflow.busy)
    await user.until(user.debug.toolbar.go_button.isEnabled)
    await user.press("F5")
    await user.sees_dialog("Call in doubt at mail")
    await user.sees_card("mail has a call in doubt")
    assert user.node("mail").appearance.badge == "in doubt"
    await user.sees_row(user.debug.state.tree, "mail, in doubt")
    assert "Open requests" in rows(user.debug.state.tree)
    await user.sees_row((await user.show(user.debug.calls)).table, "? in doubt just now TimeoutError: the mail server")

    await user.launch(target)
    await user.click("Make it again", await user.sees_dialog("Call in doubt at mail"))
    await user.sees_status("Finished at step 3")
    assert len(lines(tmp_path / "outbox")) == 2


async def test_going_back_past_a_doubt_promises_no_result(user, tmp_path):
    await user.launch(write_mailer(tmp_path, silent=True))
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Call in doubt at mail"))
    await user.select_step(0)
    await user.press("Ctrl+R")
    dialog = await user.sees_dialog("already happened")
    assert any("may not have taken effect" in label.text() for label in dialog.findChildren(QLabel))
    await user.click("Go back", dialog)
    await go_on(user, 0)
    await user.sees_dialog("Call in doubt at mail")
    assert len(lines(tmp_path / "outbox")) == 1


async def test_the_event_log_is_exported(user, tmp_path):
    await mailed(user, tmp_path)
    await user.sees_row((await user.show(user.debug.log)).table, "mail effect send: done")
    await user.choose("File", "Export event log")
    await user.sees_dialog("Export event log")
    await user.press("Ctrl+A")
    await user.type(str(tmp_path / "events"))
    await user.press("Return")
    await user.sees_card("one event on each line")
    assert json.loads(lines(tmp_path / "events.jsonl")[-1])["status"] == "finished"
