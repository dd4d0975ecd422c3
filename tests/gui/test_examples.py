"""The examples, played in the window."""

from tests.gui.user import rows

GUESSES = ["50", "25", "37", "43", "40", "41", "42"]


async def run_to_the_end(user, example):
    await user.launch(f"example:{example}")
    await user.press("F5")
    await user.sees_status("Finished at step 14")


async def test_the_start_page_opens_an_example_that_runs(user):
    await user.launch()
    await user.click("Open the example guess")
    await user.sees_status("Ready")
    await user.click("Run")
    await user.sees_status("Finished at step 14")

    assert [row.split()[-1] for row in user.checkpoints[1::2]] == GUESSES
    assert user.checkpoints[14] == "14 judge 42 found in 7 tries!"


async def test_selecting_a_checkpoint_shows_it_in_every_pane(user):
    await run_to_the_end(user, "guess")
    await user.select_step(4)
    await user.press("Down", "Down")

    assert user.banner == "Viewing step 6, in the past"
    assert {"lower 26", "upper 49", "tries 2 → 3", "judge → guess Signal.BELOW"} <= set(rows(user.debug.state.tree))
    assert (user.node("judge").appearance.badge, user.node("guess").appearance.badge) == ("just ran", "runs next")
    assert [row[:2] for row in user.node("guess").appearance.rows] == [("lower", "26"), ("upper", "49")]
    assert user.edge("judge", "guess").appearance.message == "Signal.BELOW"
    assert user.edge("guess", "judge").appearance.message == ""
    timeline = await user.until(lambda: user.debug.timeline.view)
    await user.sees(lambda: list(timeline.lanes.lanes.get("judge", ())), [2, 4, 6, 8, 10, 12, 14])
    assert timeline.lanes.marker.value() == 6


async def test_restore_in_place_pauses_the_same_run_and_gives_the_same_future(user):
    await run_to_the_end(user, "guess")
    await user.select_step(6)
    await user.click("Restore in place")
    await user.sees_status("Paused at step 6")
    await user.sees_card("the same run (run 1), the same objects")
    assert user.checkpoints[15:] == ["Branch 2 · restored in place from step 6"]

    await user.press("F5")
    await user.sees_status("Finished at step 14")
    assert user.checkpoints[16:] == user.checkpoints[7:15]


async def test_rehydrate_works_after_a_restart_when_restore_cannot(user):
    await run_to_the_end(user, "guess")
    await user.launch("example:guess")
    await user.select_step(6)
    await user.press("Ctrl+R")
    await user.sees_card("no longer alive. Rehydrate the checkpoint instead")

    await user.press("Ctrl+Shift+R")
    await user.sees_card("a new run (run 2), with new objects")
    await user.sees_status("Paused at step 6")
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    assert user.checkpoints[16:] == user.checkpoints[7:15]


async def test_the_forgetful_judge_miscounts_after_going_back(user):
    await run_to_the_end(user, "guess-forgetful")
    await user.select_step(6)
    await user.press("Ctrl+R")
    await user.sees_status("Paused at step 6")
    await user.press("F5")
    await user.sees(lambda: user.checkpoints[-1], "14 judge 42 found in 4 tries!")


async def test_a_person_plays_and_then_answers_differently(user):
    await user.launch("example:guess-human")
    await user.press("F5")
    for guess in ("50", "25", "42"):
        await user.answer(guess)
    await user.sees_status("Finished at step 6")
    assert user.checkpoints[3] == "3 ask asks 50 is too high. What is your next guess?"

    await user.select_step(3)
    await user.press("Ctrl+R")
    await user.answer("42")
    await user.sees(lambda: user.checkpoints[-1], "4 judge on 42 42 found in 2 tries!")
    assert user.checkpoints[6] == "6 judge on 42 42 found in 3 tries!"
