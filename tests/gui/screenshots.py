"""Makes the pictures in docs/images, from the real window: python -m tests.gui.screenshots"""

import asyncio
import shutil
import time
from pathlib import Path

from stepscope.adapters.targets import example_files
from stepscope.debug.reviewer import set_reviewer_name
from tests.gui.buggy_project import FIXED_RULES, write_buggy_project
from tests.gui.realistic import scenes
from tests.gui.screen import run_on_screen
from tests.mailing import write_mailer

IMAGES = Path(__file__).parents[2] / "docs" / "images"


async def shoot(widget, name):
    await asyncio.sleep(0.8)
    widget.grab().save(str(IMAGES / f"{name}.png"))


async def the_guessing_game(user):
    await user.launch("example:guess", size=(1400, 860))
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    await user.select_step(6)
    await user.choose_on_row(user.debug.state.tree, "upper", "Edit and fork")
    await user.sees_editor()
    await user.type("45")
    await user.press("Return")
    for step in (6, 7):
        await user.sees_status(f"Paused at step {step}")
        await user.press("F10")
    await user.sees_status("Paused at step 8")
    await user.select_step(7)
    await user.select_step(6)
    await user.click_row(user.debug.state.tree, "tries")
    await shoot(user.window, "window")


async def the_buggy_project(user, folder):
    await user.launch(write_buggy_project(folder), size=(1400, 860))
    await user.press("F5")
    await user.sees_status("Failed in step 122")
    await user.show(user.debug.log)
    await user.show(user.debug.code)
    await shoot(user.window, "failure")

    await user.show(user.debug.state)
    await user.click_row(user.debug.state.tree, "balance")
    await user.type("book.balance > 700", into=user.debug.checkpoints.filter)
    await user.sees_row(user.debug.checkpoints.table, "74 book")
    await user.press("Return")
    await user.show(user.debug.diff)
    await shoot(user.window, "why")

    await user.type("", into=user.debug.checkpoints.filter)
    await user.press("Shift+F10")
    (folder / "rules.py").write_text(FIXED_RULES)
    await user.click("Reload and go on from here")
    await user.sees_status("Finished at step 122")
    await user.choose("View", "Light theme")
    await user.show(user.debug.compare)
    await shoot(user.debug.bottom, "compare")
    await user.click("Plot")
    await shoot(user.debug.bottom, "plot")


async def an_approval(user):
    await user.launch("example:order-review")
    await user.press("F5")
    await shoot(await user.sees_dialog("Request"), "request")


async def a_review(user, folder):
    set_reviewer_name("Ada")
    async for moment in scenes.refunds(user, folder, size=(1400, 860)):
        if moment == "edited":
            await shoot(user.window, "review")


async def a_mail(user, folder):
    await user.launch(write_mailer(folder), size=(1400, 860))
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.select_step(0)
    await user.press("Ctrl+R")
    await shoot(await user.sees_dialog("already happened"), "going-back")
    await user.press("Space", "Return")
    await user.sees_status("Paused at step 0")
    (folder / "silence").touch()
    await user.show(user.debug.calls)
    await user.press("F5")
    await shoot(await user.sees_dialog("in doubt"), "doubt")
    await shoot(user.window, "effects")


async def an_agents_calls(user, folder):
    from tests.gui.support_agent import both_turns, support_model

    with support_model() as server:
        await both_turns(user, folder, server)
    listed = user.debug.checkpoints.table
    await user.click_row(listed, await user.sees_row(listed, "7 agent") + 1)
    await shoot(user.window, "calls")


async def an_agent(user):
    await user.launch("example:research", size=(1400, 860))
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request"))
    await user.select_step(12)
    await user.show(user.debug.memory)
    await shoot(user.window, "agent")


async def a_conversation(user, folder):
    with scenes.scripted_model():
        async for _ in scenes.handoff(user, folder, size=(1400, 860)):
            pass
    await user.select_step(5)
    await user.show(user.debug.conversation)
    await shoot(user.window, "conversation")


async def a_table(user, folder):
    async for _ in scenes.invoices(user, folder, size=(1400, 860)):
        pass
    await user.select_step(3)
    await user.show(user.debug.state)
    await user.click_row(user.debug.state.tree, "200 rows")
    await user.press("Return")
    await user.show(user.debug.runs)
    await shoot(user.window, "values")
    await user.show(user.debug.checkpoints)


async def a_design(author, folder):
    file = shutil.copyfile(example_files()["guess-designed"], folder / "game.yaml")
    await author.launch(file, size=(1400, 860))
    await author.pick("ask")
    await shoot(author.window, "designer")
    await author.pick_edge("judge", "found")
    await author.fill("Condition", "mesage == 42")
    await author.until(lambda: author.problems)
    await shoot(author.window, "designer-problem")
    await author.press("Return", "Ctrl+Z")
    author.window.close_unasked()


async def another_framework(user):
    await user.launch("example:langgraph-trip", size=(1400, 860))
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request"))
    await user.select_step(4)
    await shoot(user.window, "langgraph")


async def a_thread(user, folder):
    from tests.gui.test_threads import say_next, start_desk

    await start_desk(user, folder)
    await say_next(user, "two", 3)
    await say_next(user, "three", 5)
    await user.click_row(user.debug.checkpoints.table, "Turn 2")
    await user.click("Rehydrate")
    await user.sees_status("Paused at step 2")
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await shoot(user.window, "thread")


async def the_trials(user, folder):
    from tests.gui.trial_picture import two_trials

    await shoot(await two_trials(user, folder), "trials")


async def shoot_all(app, home):
    from tests.gui.audit_picture import audit_picture
    from tests.gui.designer.author import Author
    from tests.gui.learner import Learner, a_lesson
    from tests.gui.lines_picture import a_replayed_failure

    user = Author(app)
    for name in ("ledger", "invoice", "invoices", "handoff", "refunds"):
        (home / name).mkdir()
    await the_guessing_game(user)
    await an_agent(user)
    await an_agents_calls(user, home)
    (await audit_picture(user)).save(str(IMAGES / "audit.png"))
    await a_design(user, home)
    await a_conversation(user, home / "handoff")
    await a_table(user, home / "invoices")
    await a_review(user, home / "refunds")
    await another_framework(user)
    await a_thread(user, home)
    await a_mail(user, home / "invoice")
    await the_buggy_project(user, home / "ledger")
    await a_replayed_failure(user, home / "orders")
    await shoot(user.window, "lines")
    await an_approval(user)
    await the_trials(user, home / "shop")
    await user.__aexit__()
    learner = Learner(app)  # last, as it leaves large type on
    await a_lesson(learner)
    await shoot(learner.window, "lesson")
    await learner.quit()


def main():
    IMAGES.mkdir(exist_ok=True)
    began = time.time()
    run_on_screen(shoot_all)
    if unmade := [each.name for each in IMAGES.iterdir() if each.stat().st_mtime < began]:
        raise SystemExit(f"This script does not make {', '.join(unmade)}.")


if __name__ == "__main__":
    main()
