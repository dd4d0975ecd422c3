"""A thread's turns together with forks, comparison and other code, in the window."""

from stepscope.adapters.targets import parse_target
from tests.gui.test_threads import DESK, say_next, start_desk


async def test_a_fork_at_the_end_of_a_turn_can_be_given_another_next_turn(user, tmp_path):
    await start_desk(user, tmp_path)
    await say_next(user, "two", 3)
    await user.select_step(1)
    await user.click("Rehydrate")
    await user.sees_status("Paused at step 1")
    await user.choose("Run", "Next turn")
    dialog = await user.sees_dialog("Next turn")
    dialog.form.set_value({"messages": ["other"]})
    await user.click("Run", dialog)
    await user.sees_row(user.debug.checkpoints.table, "acme/0: one other")


async def test_branches_are_compared_with_all_their_turns(user, tmp_path):
    await start_desk(user, tmp_path)
    await say_next(user, "two", 3)
    compare = await user.show(user.debug.compare)
    await user.sees_row(compare.table, "This workflow has one branch")

    await user.click_row(user.debug.checkpoints.table, "Turn 2")
    await user.press("Ctrl+Shift+G")
    await user.until(lambda: "run 3" in user.debug.toolbar.where.text())
    await user.sees_status("Finished at step 3")
    sides = ["Run 2 · Branch 1, turn 2", "Run 3 · Branch 2"]
    await user.sees(lambda: [box.currentText() for box in compare.boxes], sides)


async def test_a_turn_is_not_given_to_code_that_was_opened_while_it_was_typed(user, tmp_path):
    await start_desk(user, tmp_path)
    (tmp_path / "other.py").write_text(DESK)
    await user.press("Ctrl+T")
    await user.sees_dialog("Next turn")
    await user.session.debugger.workflow.load(parse_target(str(tmp_path / "other.py")))
    await user.sees(lambda: user.dialogs, [])
