"""Review as a mode of the window: its keys, its cards, and the ways to and from the other modes."""

import shutil
from dataclasses import dataclass

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QKeyEvent

import stepscope as ss
from stepscope.adapters.targets import example_files, parse_target
from stepscope.debug.debugger import Debugger
from stepscope.history.record_store import record_of
from stepscope.history.records import RequestRecord
from stepscope.runners.protocol import UserInput
from stepscope_gui.review import repeat_guard
from stepscope_gui.shell.settings import Settings
from tests.gui.workflows import write
from tests.support import drain

FLOW = """
    @ss.executor
    async def write(colour: str, ctx):
        for number in range(2):
            ctx.send(f"{colour} {number}")

    @ss.executor
    async def share(parts: int, ctx):
        ctx.output(12 // parts)

    ask = ss.RequestPort("ask", request=str, response=int, prefill=lambda text: 3)
    workflow = ss.WorkflowBuilder(write).add_edge(write, ask).add_edge(ask, share).build()
"""


async def leave_waiting(file, *inputs):
    target = parse_target(str(file))
    async with Debugger(str(target.default_store)) as debugger:
        await debugger.workflow.load(target)
        for each in inputs:
            await debugger.workflow.start(UserInput(each))
            await debugger.execution.drive(None)


async def sees_request(user, title):
    review = user.window.review
    await user.sees(lambda: review.isVisible() and review.page and review.page.title.text(), title)
    return review.page


async def sees_review_card(user, part):
    cards = user.window.review.cards
    return await user.until(lambda: next((each for each in cards.widgets if part in each.card.title), None), part)


def is_in_form(user):
    return user.window.review.page.answer.isAncestorOf(user.app.focusWidget())


async def test_the_requests_of_two_runs_are_worked_through_by_keyboard(user, tmp_path, monkeypatch):
    monkeypatch.setattr(repeat_guard, "_REPEAT_SECONDS", 600)
    flow = write(tmp_path, FLOW)
    await leave_waiting(flow, "red", "blue")
    Settings().set("debug/tabs", "Inbox/State/Timeline")
    await user.launch(flow, size=(1280, 720))
    catalog = user.session.debugger.history.catalog
    await user.sees_dialog("Request")
    assert user.debug.checkpoints.isVisible() and user.debug.toolbar.status.isVisible()
    await user.press("Ctrl+3")
    page = await sees_request(user, "red 0")
    review = user.window.review
    assert not user.dialogs
    assert (user.button("Review").text(), review.toolbar.status.text()) == ("Review 4", "4 waiting")
    assert page.origin.text() == "Asked by write, at step 2 of run 1"
    assert user.window.windowTitle() == "Review – flow.py – Stepscope"
    assert user.window.summary.text().startswith("1 of 4")

    await user.focus(user.window)
    await user.press("F5", "F10", "Ctrl+R", "Ctrl+E", "Ctrl+F5", "Return", "Return")
    actions = [each for each in user.window.findChildren(QAction) if each.isEnabled()]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) and "F5" not in keys
    assert is_in_form(user) and not user.dialogs
    assert (catalog.waiting_count, user.session.debugger.workflow.live) == (4, None)

    await user.press("Ctrl+Return")
    await sees_request(user, "red 1")
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier, autorep=True)
    user.app.sendEvent(user.app.focusWidget(), held)
    await user.press("Ctrl+Return", "Ctrl+L")
    await sees_request(user, "blue 0")
    assert is_in_form(user) and catalog.waiting_count == 3

    await user.type("0")
    await user.press("Return")
    await sees_request(user, "blue 1")
    card = await sees_review_card(user, "Run 2 failed in step 3. ZeroDivisionError")
    assert review.cards.widgets == [card]
    await user.click("Open in Debug mode", card)
    await user.sees_card("share failed in step 3")

    await user.press("Ctrl+3", "Return", "Alt+Up")
    await sees_request(user, "red 1")
    await user.type("4")
    await user.press("Ctrl+G")
    await user.until(user.debug.isVisible)
    selection = user.session.selection
    assert (catalog.run_name(selection.segment.run), selection.checkpoint_data.step) == ("run 1", 2)
    await user.press("Ctrl+M")
    await user.until(user.window.design.isVisible)
    assert not user.dialogs
    await user.press("Ctrl+3", "Ctrl+I", "Ctrl+Return")
    await user.sees(lambda: [run.status for run in catalog.runs.values()], ["finished", "failed"])
    assert catalog.reader.checkpoint_data(next(iter(catalog.runs.values())).head).document["outputs"] == [4, 3]

    await user.press("Escape")
    assert review.queue.table.hasFocus()
    await user.press("Ctrl+2", "Ctrl+F")
    await user.type("blue")
    await sees_request(user, "blue 0")
    review.page.moveSplitter(500, 1)
    width = review.page.side_width
    await user.launch(flow, size=(1280, 720))
    await user.press("Ctrl+3", "Ctrl+2")
    await user.sees(lambda: user.window.review.page.side_width, width)
    await user.choose("View", "Reset the layout")
    assert user.window.review.page.side_width < width
    await user.press("Ctrl+W")
    await user.until(user.window.start_page.isVisible)


@dataclass
class Even:
    number: int

    def __post_init__(self):
        if self.number % 2:
            raise ValueError("that is odd")


def asking_for_even():
    @ss.executor
    async def report(answer: Even, ctx):
        ctx.output(answer.number)

    ask = ss.RequestPort("ask", request=str, response=Even)
    return ss.WorkflowBuilder(ask).add_edge(ask, report).build()


async def test_another_owners_run_turns_an_answer_down_and_an_odd_request_blocks_nothing(user, tmp_path):
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        held = await ss.start(asking_for_even(), "Held", checkpoints=manager)
        await drain(held)
        async with await ss.start(asking_for_even(), "Left", checkpoints=manager) as left:
            await drain(left)
        await user.launch(store=tmp_path / "runs.db")
        store = user.session.debugger.history.catalog.record_store.store
        odd = RequestRecord("ask", "no step", None, {"anyOf": 1, "$defs": 2}, 0, call="?")
        store.append([record_of(left.id, f"{left.id}-b9-odd", odd)], {}, None)
        await user.sees(lambda: user.button("Review").text(), "Review 3")
        await user.click("Review")
        review = user.window.review
        await user.until(lambda: "-b9-odd cannot be shown" in review.placeholder.text(), review.placeholder.text)
        await user.focus(user.window)
        await user.press("Ctrl+G")
        await sees_review_card(user, "is not in the store")

        await user.press("Ctrl+L")
        await sees_request(user, "Held")
        await user.type("3")
        await user.press("Ctrl+Return")
        await sees_request(user, "Left")
        await drain(held)
        await user.click("Answer again", await sees_review_card(user, "Run 1 asks again"))
        page = await sees_request(user, "Held")
        assert "that is odd" in page.answer.problem.text()
        await user.type("8", into=user.app.focusWidget())
        await user.click("Send and next")
        await sees_request(user, "Left")
        await drain(held)
        assert held.outputs == [8]

        await user.type("2")
        await user.press("Ctrl+Return")
        await user.click("Only store the answer", await user.sees_dialog("Load the code?"))
        await sees_review_card(user, "The answer is stored")


async def test_review_neither_saves_nor_loads_a_design_and_debug_mode_then_does(user, tmp_path):
    file = shutil.copyfile(example_files()["guess-designed"], tmp_path / "game.yaml")
    saved = file.read_text()
    await leave_waiting(file, "First", "Second")
    await user.launch(file)
    await user.sees(lambda: user.button("Review").text(), "Review 2")
    user.window.design.canvas.edit_commands.add("expression")
    document = user.window.modes.designer.document
    assert document.problems

    await user.press("Ctrl+3")
    await sees_request(user, "First")
    await user.press("Down")
    await sees_request(user, "Second")
    assert (user.session.target, file.read_text()) == (None, saved)
    assert user.window.windowTitle() == "Review – game.yaml* – Stepscope"
    await user.press("Ctrl+Shift+M")
    assert user.window.modes.designer.document is document and document.is_modified

    await user.press("Ctrl+M")
    await user.sees_card("game.yaml cannot be loaded")
    assert file.read_text() != saved
    await user.press("Ctrl+3")
    await sees_request(user, "Second")
    await sees_review_card(user, "game.yaml cannot be loaded")

    await user.session.open(user.session.debugger.history.store)
    await sees_request(user, "First")
    await user.session.open(str(write(tmp_path, FLOW)), str(tmp_path / "empty.db"))
    await user.until(user.debug.isVisible)


async def test_a_lesson_that_names_the_inbox_leads_to_review_and_back(learner, tmp_path):
    lesson = tmp_path / "old.lesson.yaml"
    lesson.write_text("""
        lesson: 1
        title: Asking
        steps:
          - {scene: {workflow: "example:guess-human", prepare: [run]}, say: Open it., point: inbox,
             done: {pane: inbox}, do: [open inbox]}
          - {say: This is the state., point: state}
          - {say: Open it again., done: {pane: review}, do: [open review]}
          - {say: The end., point: review}
    """)
    await learner.launch(lesson)
    await learner.reaches(1, "Asking")
    await learner.click_where_it_points()
    await learner.reaches(2)
    await learner.until(learner.debug.state.isVisible)
    await learner.press("F8")
    await learner.reaches(3)
    await learner.press("F8")
    await learner.reaches(4)
    await learner.until(lambda: learner.window.review.page and learner.window.review.page.isVisible())
