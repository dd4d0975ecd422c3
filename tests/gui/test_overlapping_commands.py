"""Closing a dialog, or opening something else, while a command is still at work."""

from pathlib import Path

import pytest

from stepscope.debug.lessons.reading import lessons_in, shipped_folder
from tests.debug.test_lesson_files import SAMPLE
from tests.gui.learner import TITLES
from tests.workflow_files import traced, write_workflow

FLOW = """
async def hold(what):
    if (HERE / f"hold {what}").exists():
        trace(what)
        await gate("go")


class Counter(ss.Executor):
    checkpointed = ("total",)

    def __init__(self):
        super().__init__("count")
        self.total = 0

    @ss.handler
    async def add(self, left: int, ctx: ss.Context) -> None:
        self.total += left
        ctx.send(left - 1) if left > 1 else ctx.output(self.total)

    async def on_checkpoint_restored(self, ctx):
        await hold("restoring")
        if (HERE / "fail").exists():
            raise OSError("the pool is gone")

    async def on_close(self):
        await hold("closing")


def build() -> ss.Workflow:
    counter = Counter()
    return ss.WorkflowBuilder(counter, default_input=3).add_edge(counter, counter).build()
"""

SLOW_TO_LOAD = """
from langgraph.graph import START, MessagesState, StateGraph

async def build():
    trace("loading")
    try:
        await gate("never")
    finally:
        await gate("go")
    return StateGraph(MessagesState).add_node("only", lambda state: {}).add_edge(START, "only").compile()
"""

EACH_RUNNER = pytest.mark.parametrize("is_isolated", [False, True], ids=["embedded", "separate process"])


async def launch(user, folder, is_isolated):
    await user.launch(write_workflow(folder, FLOW))
    await user.session.debugger.workflow.set_isolated(is_isolated)
    await user.until(user.window.commands.go.isEnabled)


async def close_the_dialog_during(user, folder, what, button):
    dialog = user.editor or user.dialogs[-1]
    destroyed = []
    dialog.destroyed.connect(lambda: destroyed.append(True))
    (folder / f"hold {what}").touch()
    await user.click(button, dialog)
    await user.until(lambda: what in traced(folder), what)
    await user.press("Escape")
    await user.until(lambda: destroyed, "the dialog going")
    await user.let_events_run()
    (folder / "go").touch()


async def edit_the_total(user, folder):
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.select_step(1)
    await user.choose_on_row(user.debug.state.tree, "total", "Edit and fork")
    await user.sees_editor()
    await user.type("100")


@EACH_RUNNER
@pytest.mark.parametrize(
    ("what", "button", "card"),
    [
        ("restoring", "Fork in place", "Restored in place at step 1"),
        ("restoring", "Fork as a new run", "Rehydrated at step 1"),
        ("closing", "Fork as a new run", "Rehydrated at step 1"),
    ],
)
async def test_a_fork_that_has_begun_is_finished_if_its_dialog_is_closed(
    user, tmp_path, is_isolated, what, button, card
):
    await launch(user, tmp_path, is_isolated)
    await edit_the_total(user, tmp_path)
    await close_the_dialog_during(user, tmp_path, what, button)
    await user.sees_card(card)
    await user.press("F5")
    await user.until(lambda: user.checkpoints[-1].endswith("103"), lambda: user.checkpoints)


async def test_a_refusal_that_comes_after_its_dialog_was_closed_is_shown_in_the_window(user, tmp_path):
    await user.launch(write_workflow(tmp_path, FLOW))
    await edit_the_total(user, tmp_path)
    (tmp_path / "fail").touch()
    await close_the_dialog_during(user, tmp_path, "restoring", "Fork as a new run")
    await user.sees_card("the pool is gone")


async def test_a_run_stays_at_its_start_if_its_input_dialog_is_closed_meanwhile(user, tmp_path):
    await user.launch(write_workflow(tmp_path, FLOW))
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.press("Ctrl+F5")
    await user.sees_dialog("New run")
    await close_the_dialog_during(user, tmp_path, "closing", "Run")
    await user.sees_status("Paused at step 0")
    await user.press("F10")
    await user.sees_status("Paused at step 1")


@EACH_RUNNER
@pytest.mark.parametrize("button", ["Fork in place", "Fork as a new run"])
async def test_a_fork_that_ends_because_another_workflow_was_opened_leaves_no_card(user, tmp_path, is_isolated, button):
    await launch(user, tmp_path, is_isolated)
    await edit_the_total(user, tmp_path)
    (tmp_path / "hold restoring").touch()
    dialog = user.editor
    await user.click(button, dialog)
    await user.until(lambda: "restoring" in traced(tmp_path))
    await user.session.open("example:guess")
    (tmp_path / "go").touch()
    await user.until(lambda: not dialog.is_submitting, "the fork ending")
    await user.let_events_run()
    assert user.session.debugger.notices.current is None


async def leave_a_lesson_that_is_still_loading(learner, folder):
    write_workflow(folder, f"HERE = Path({str(folder)!r})\n{SLOW_TO_LOAD}")  # a lesson runs a copy
    (folder / "slow.lesson.yaml").write_text(SAMPLE.replace("example:guess", "'flow.py:build'"))
    await learner.launch(folder / "slow.lesson.yaml")
    await learner.until(lambda: traced(folder))
    await learner.click("Leave the lesson")


async def let_the_loading_end(learner, folder):
    (folder / "go").touch()
    await learner.until(lambda: learner.session.target is not None and not learner.session.is_opening)
    await learner.let_events_run()


async def test_a_lesson_begins_although_the_one_that_was_left_is_still_loading(learner, tmp_path):
    await leave_a_lesson_that_is_still_loading(learner, tmp_path)
    await learner.choose("Learn", TITLES[0])
    await let_the_loading_end(learner, tmp_path)
    assert learner.player is not None
    await learner.reaches(1, TITLES[0])


async def test_a_workflow_chosen_after_a_lesson_that_has_yet_to_begin_stays_open(learner, tmp_path):
    await leave_a_lesson_that_is_still_loading(learner, tmp_path)
    await learner.choose("Learn", TITLES[0])
    await learner.choose("File", "Open example", "guess")
    await let_the_loading_end(learner, tmp_path)
    assert str(learner.session.target) == "example:guess"
    assert learner.player is None


async def test_of_two_lessons_that_have_yet_to_begin_the_later_one_begins(learner, tmp_path):
    await leave_a_lesson_that_is_still_loading(learner, tmp_path)
    await learner.choose("Learn", TITLES[0])
    await learner.choose("Learn", TITLES[1])
    await let_the_loading_end(learner, tmp_path)
    assert learner.player.lesson.title == TITLES[1]
    await learner.reaches(1, TITLES[1])


async def test_a_command_for_a_lesson_that_was_just_replaced_opens_nothing(learner):
    await learner.launch("example:guess")
    await learner.begin(1)
    lessons = learner.window.lessons
    lessons.begin(lessons_in(shipped_folder())[1].file)
    lessons.put_back.trigger()  # before the event loop has begun the other lesson
    await learner.let_events_run()
    await learner.until(lambda: not learner.session.is_opening)
    assert learner.player is not None
    await learner.reaches(1, TITLES[1])
    assert Path(learner.session.target.location).parent == learner.player.folder
