import threading
from pathlib import Path

import pytest

from stepscope.debug.review.waiting_counts import count_waiting
from stepscope.debug.trials.results import comparison_text
from stepscope.history.trials import ForkRecord, Trial, TrialRecord, TrialSettings
from stepscope_gui.panes.trials import TrialList
from tests.agents.fake_model import Reply
from tests.calls.trial_shops import INPUTS, ShopModel, tools_made, write_shop
from tests.gui.user import rows


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ShopModel() as server:
        yield server


async def recorded(user, model, tmp_path):
    await user.launch(write_shop(tmp_path, "own", model.url), input=INPUTS["own"])
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.click_row(user.debug.checkpoints.table, "gpt-4.1")
    await user.click("Try 10 times")
    return await user.sees_dialog("Trial")


async def test_two_trials_are_set_side_by_side_and_leave_the_window_as_it_was(user, model, tmp_path):
    dialog = await recorded(user, model, tmp_path)
    listed = user.window.findChild(TrialList)
    assert not listed.isVisible()
    selected = user.session.selection.checkpoint
    live = user.session.debugger.workflow.live
    await user.type("last_anser", dialog.expect)
    assert "Did you mean last_answer?" in dialog.check.text()
    await user.type("'Sorry' in last_answer", dialog.expect)
    assert dialog.check.text() == "The recorded run fails."
    await user.type("2", dialog.times)
    assert dialog.cost.text().startswith("Likely cost of 2 forks: 4 model calls")
    await user.type("nobody.x=1", dialog.edits)
    await user.click("Start", dialog)
    await user.until(lambda: "There is no executor nobody" in dialog.problem.text())
    await user.type("", dialog.edits)
    model.plan(("lookup", 7, "Not my problem."), ("refund", 7, "Sorry, refunded."))
    await user.click("Start", dialog)
    await user.sees(lambda: rows(listed), ["Trial from step 0 · 2 runs", "as recorded 0 of 2 pass"])
    shown = await user.sees_dialog("Trial results")
    before, after = shown.views
    assert rows(before.table)[0] == "run 2 ✗ failed Not my problem."
    assert "? undecided The call 'refund' has no recorded result" in rows(before.table)[1]
    assert (user.dialogs, user.session.debugger.history.catalog.waiting_requests()) == ([shown], [])
    assert count_waiting([user.session.debugger.history.store]) == {}
    assert (user.session.selection.checkpoint, user.session.debugger.workflow.live) == (selected, live)
    assert not any("Branch" in row for row in user.checkpoints)

    await user.click("Run again", before)
    dialog = await user.until(lambda: next((each for each in user.dialogs if each is not shown), None))
    await user.type("refund", dialog.tools)
    await user.type("with refunds", dialog.name)
    model.plan(("refund", 7, "Sorry, refunded."))
    await user.click("Start", dialog)
    await user.sees_row(listed, "with refunds 2 of 2 pass")
    await user.sees(lambda: (before.score.text(), after.score.text()), ("0 of 2 pass", "2 of 2 pass"))
    assert shown.comparison.text() == "The difference may be chance. More forks would tell."
    assert tools_made(tmp_path) == ["lookup 7", "refund 7"]

    await user.click_row(after.table, 1)
    assert user.session.selection.segment.run == after.trial.forks[1].run
    await user.sees_row(user.debug.checkpoints.table, "a trial's fork")

    await user.launch(tmp_path / "shop.py")
    assert user.session.selection.checkpoint == selected
    await user.click_row(user.window.findChild(TrialList), "as recorded")
    assert (await user.sees_dialog("Trial results")).views[1].title.text() == "with refunds"


async def test_a_trial_asks_for_the_code_of_a_viewed_run_and_notices_a_saved_prompt_file(user, model, tmp_path):
    shop = Path(write_shop(tmp_path, "own", model.url))
    shop.write_text(f"{shop.read_text()}\nMANNERS = 'manners.md'\n")
    await user.launch(shop, input=INPUTS["own"])
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    (tmp_path / "manners.md").write_text("Be polite.")
    await user.launch(store=user.session.debugger.history.store)
    await user.click_row(user.debug.checkpoints.table, "gpt-4.1")
    await user.click("Try 10 times")
    await user.click("Load and go on", await user.sees_dialog("Load the code?"))
    dialog = await user.sees_dialog("Trial")
    await user.type("True", dialog.expect)
    await user.type("1", dialog.times)
    await user.click("Start", dialog)
    view = (await user.sees_dialog("Trial results")).views[0]
    await user.until(lambda: user.button("Run again", view))
    assert (view.title.text(), view.score.text()) == ("with changed code", "1 of 1 pass")
    assert view.trial.record.changes == ["manners.md was saved after the recording"]


@pytest.mark.parametrize(
    ("before", "after", "times", "is_chance"),
    [(0, 2, 2, True), (0, 3, 3, True), (0, 4, 4, False), (6, 10, 10, True), (5, 10, 10, False)],
)
def test_a_few_forks_do_not_prove_a_difference(before, after, times, is_chance):
    def trial(passed):
        forks = [ForkRecord("", "passed" if number < passed else "failed") for number in range(times)]
        return Trial("", TrialRecord(TrialSettings("", "True", times), 0, 0.0), forks)

    assert ("may be chance" in comparison_text(trial(before), trial(after))) == is_chance


async def test_cancel_stops_a_trial_in_the_middle_of_a_call(user, model, tmp_path):
    dialog = await recorded(user, model, tmp_path)
    never = threading.Event()
    model.plan((None, 0, Reply("Let me think", hold=never, break_after=2)))
    try:
        await user.type("True", dialog.expect)
        await user.press("Return")
        view = (await user.sees_dialog("Trial results")).views[0]
        await user.until(lambda: len(model.requests) == 3)
        assert view.progress_text.text() == "Fork 1 of 10"
        await user.click("Cancel", view)
        await user.until(lambda: user.button("Run again", view))
    finally:
        never.set()
    assert (view.counts.text(), len(model.requests)) == ("0 passed, 0 failed, 1 undecided, 9 not run", 3)
