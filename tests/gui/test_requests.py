"""Request dialogs and their forms."""

import asyncio

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import stepscope as ss
from tests.gui.user import covers, texts
from tests.gui.workflows import asking, write

EVERY_FIELD = """
    import datetime, decimal, enum
    from dataclasses import dataclass
    from pydantic import BaseModel, Field

    class Size(enum.Enum):
        SMALL = 1
        LARGE = 2

    @dataclass
    class Place:
        city: str
        floor: int | None = None

    class Reply(BaseModel):
        count: int = Field(ge=1, le=5)
        price: decimal.Decimal
        story: str = Field(max_length=5000)
        urgent: bool
        size: Size
        due: datetime.date
        tags: list[str]
        place: Place | None = None
        extra: dict[str, int] = {}
"""


async def waiting_game(user):
    await user.launch("example:guess-human")
    await user.press("F5")
    return await user.sees_dialog("Request from ask")


async def output(user):
    await user.sees_status("Finished at step 2")
    return user.session.selection.checkpoint_data.document["outputs"][0]


async def test_the_dialog_shows_the_request_with_its_field_focused(user):
    await waiting_game(user)
    await user.answer("50")
    dialog = await user.sees_dialog("Request from ask")

    assert texts(dialog.view) == ["50 is too high. What is your next guess?", "Guess 50 Verdict Above"]
    assert QApplication.focusWidget() is dialog.form.field.editor
    assert user.node("ask").appearance.badge == "waiting"


async def widen_inspector(user, by):
    dock = user.debug.docks[1]
    width = dock.width() + by
    user.debug.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
    await user.sees(dock.width, width)


async def dialog_beside_the_inspector(user):
    """State takes the whole height, so that the dialog cannot go under it."""
    await user.launch("example:guess-human")
    user.debug.inspector.setChildrenCollapsible(True)
    user.debug.inspector.setSizes([1000, 0])
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.until(lambda: not covers(dialog, user.debug.state), "the dialog keeping clear of State")
    return dialog


async def test_the_dialog_makes_way_for_an_inspector_that_widens(user):
    dialog = await dialog_beside_the_inspector(user)
    left = dialog.x()
    await widen_inspector(user, 100)
    await user.until(lambda: not covers(dialog, user.debug.state), "the dialog making way")
    assert dialog.x() < left


async def test_a_dialog_that_was_put_over_the_inspector_stays_there(user):
    dialog = await dialog_beside_the_inspector(user)
    left = dialog.x() + 200
    dialog.move(left, dialog.y())
    await user.sees(dialog.x, left)
    await widen_inspector(user, 100)
    await user.let_events_run()
    assert dialog.x() == left and covers(dialog, user.debug.state)


async def test_a_long_text_in_a_request_can_be_read_whole(user, tmp_path):
    file = asking(tmp_path, "bool")
    draft = "Dear all,\n" + "a line of the draft\n" * 30
    request = repr({"to": "team", "draft": draft})
    file.write_text(file.read_text().replace("request=str", "request=dict").replace('"What shall it be?"', request))
    await user.launch(file)
    await user.press("F5")
    dialog = await user.sees_dialog("Request")

    assert texts(dialog.view) == ["To team", " ".join(draft.split())]


@pytest.mark.parametrize(
    ("typed", "explanation"),
    [("abc", "not 'abc'"), ("101", "from 1 up to 100, not 101"), ("4.5", "whole number"), ("", "enter a whole number")],
)
async def test_a_wrong_answer_is_explained_in_place(user, typed, explanation):
    dialog = await waiting_game(user)
    await user.type(typed)
    await user.press("Return")

    assert dialog.isVisible() and dialog.problem.isVisible() and explanation in dialog.problem.text()
    await user.answer("42")
    await user.sees_status("Finished at step 2")


async def test_a_refusal_by_the_type_itself_is_explained_in_place(user, tmp_path):
    declarations = """
        from typing import Annotated
        from pydantic import AfterValidator

        def even(number):
            if number % 2:
                raise ValueError("it must be even")
            return number
    """
    await user.launch(asking(tmp_path, "Annotated[int, AfterValidator(even)]", declarations))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.type("3")
    await user.press("Return")
    await user.until(lambda: "it must be even" in dialog.problem.text())
    await user.answer("4")
    assert await output(user) == "4"


async def test_closing_the_dialog_keeps_the_request_and_the_draft(user):
    await waiting_game(user)
    await user.type("4")
    await user.press("Escape")
    await user.select_step(0)
    await user.select_step(1)
    assert not user.dialogs

    await user.click("Answer")
    await user.answer("2")
    await user.sees(lambda: user.checkpoints[-1], "2 judge on 42 42 found in 1 tries!")


async def test_a_draft_follows_its_question_onto_a_new_branch(user):
    await waiting_game(user)
    await user.type("4")
    await user.press("Ctrl+R")
    await user.sees_row(user.debug.checkpoints.table, "Branch 2")
    await user.answer("2")

    await user.sees(lambda: user.checkpoints[-1], "2 judge on 42 42 found in 1 tries!")


APPROVALS = """
    from dataclasses import dataclass
    from typing import Literal

    @dataclass
    class Eager:
        approved: bool = True
        remark: str = ""
"""


@pytest.mark.parametrize(
    ("response", "keys", "answer"),
    [
        ("bool", ["Y"], "True"),
        ("bool", ["Space"], "True"),
        ("bool", ["Y", "N"], "False"),
        ("Eager", ["N", "Tab", "y", "Shift+Tab"], "Eager(approved=False, remark='y')"),
        ("Literal['approve', 'refuse']", ["Down"], "'approve'"),
    ],
)
async def test_enter_alone_approves_nothing_and_sends_what_was_chosen(user, tmp_path, response, keys, answer):
    await user.launch(asking(tmp_path, response, APPROVALS))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.press("Return")
    assert dialog.problem.isVisible() and "choose" in dialog.problem.text()
    assert user.session.debugger.history.catalog.open_requests

    await user.press(*keys, "Return")
    assert await output(user) == answer


async def test_a_request_is_refused_by_mouse(user, tmp_path):
    await user.launch(asking(tmp_path, "bool"))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.click("No", dialog)
    await user.click("Send", dialog)
    assert await output(user) == "False"


async def test_every_wrong_field_is_named_and_marked_at_once(user, tmp_path):
    await user.launch(asking(tmp_path, "Reply", EVERY_FIELD))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    fields = dialog.form.field.fields
    for key, text in (("count", "9"), ("price", "1,5"), ("due", "3/2/2031")):
        await user.type(text, into=fields[key].editor)
    await user.press("Return")

    assert [line.split(":")[0] for line in dialog.problem.text().splitlines()] == [
        "Count",
        "Price",
        "Urgent",
        "Size",
        "Due",
    ]
    assert [fields[key].editor.property("wrong") for key in ("count", "story", "due")] == [True, None, True]


async def test_an_open_dialog_blocks_neither_the_engine_nor_browsing_nor_other_tasks(user, tmp_path):
    source = """
        @ss.executor
        async def begin(n, ctx):
            ctx.send(n)

        @ss.executor
        async def tick(n, ctx):
            await asyncio.sleep(0.002)
            ctx.send(n + 1)

        ask = ss.RequestPort("ask", response=int)
        builder = ss.WorkflowBuilder(begin, default_input=0)
        workflow = builder.add_fan_out(begin, [ask, tick]).add_edge(tick, tick).build()
    """
    ticks = []

    async def keep_ticking():
        while True:
            await asyncio.sleep(0.002)
            ticks.append(None)

    ticker = asyncio.ensure_future(keep_ticking())
    await user.launch(write(tmp_path, source))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    model = user.debug.checkpoints.table.rows
    steps = model.rowCount()
    ticked = len(ticks)
    await user.until(lambda: model.rowCount() > steps + 20 and len(ticks) > ticked + 20)
    await user.select_step(1)
    ticker.cancel()

    await user.sees(lambda: user.banner, "Viewing step 1, in the past")
    assert dialog.isVisible() and not dialog.isModal()


async def test_a_waiting_run_asks_again_after_a_restart(user):
    await waiting_game(user)
    await user.answer("50")
    await user.sees_status("Waiting at step 3")

    await user.launch("example:guess-human")
    await user.answer("42")
    await user.sees(lambda: user.checkpoints[-1], "4 judge on 42 42 found in 2 tries!")


async def test_a_new_branch_offers_the_earlier_answer(user):
    await waiting_game(user)
    await user.answer("42")
    await user.sees_status("Finished at step 2")
    await user.select_step(1)
    await user.press("Ctrl+Shift+R")
    dialog = await user.sees_dialog("Request")
    await user.click("Use it", dialog)

    assert dialog.form.field.editor.text() == "42"


async def test_a_form_has_a_field_for_each_kind_of_value(user, tmp_path):
    await user.launch(asking(tmp_path, "Reply", EVERY_FIELD))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    fields = dialog.form.field.fields
    await user.type("3")
    await user.press("Tab")
    await user.type("19.90")
    await user.press("Tab")
    await user.type("one")
    await user.press("Shift+Return")
    await user.type("二 🎉")
    await user.press("Tab", "Space", "Tab", "Down", "Down", "Tab")
    await user.type("2031-02-03")
    for tag in "ab":
        await user.click("Add", dialog)
        await user.type(tag)
    await user.click("Give Place", dialog)
    await user.press("Tab")
    await user.type("Oslo")
    await user.type('{"x": 1}', into=fields["extra"].editor)
    await user.press("Return")

    assert await output(user) == (
        "Reply(count=3, price=Decimal('19.90'), story='one\\n二 🎉', urgent=True, size=<Size.LARGE: 2>, "
        "due=datetime.date(2031, 2, 3), tags=['a', 'b'], place=Place(city='Oslo', floor=None), extra={'x': 1})"
    )


async def test_any_form_can_be_answered_in_json(user, tmp_path):
    await user.launch(asking(tmp_path, "Place", EVERY_FIELD))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.type("Rome")
    await user.click("Edit as JSON", dialog)
    assert dialog.form.json.editor.toPlainText() == '{"city": "Rome", "floor": null}'

    await user.type('{"city": "Rome", "flor": 2}', into=dialog.form.json.editor)
    await user.press("Return")
    await user.until(lambda: "Did you mean floor?" in dialog.problem.text())
    await user.type('{"city": "Rome", "floor": 2}', into=dialog.form.json.editor)
    await user.press("Return")
    assert await output(user) == "Place(city='Rome', floor=2)"


async def test_several_requests_are_asked_in_turn_and_each_gets_its_own_answer(user, tmp_path):
    source = """
        begin = ss.executor(id="begin")(lambda n, ctx: ctx.send(n))
        collect = ss.executor(id="collect")(lambda answers, ctx: ctx.output(answers))
        ports = [ss.RequestPort(id, response=int) for id in ("left", "right")]
        builder = ss.WorkflowBuilder(begin, default_input=0)
        workflow = builder.add_fan_out(begin, ports).add_fan_in(ports, collect).build()
    """
    await user.launch(write(tmp_path, source))
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request from left"))
    await user.sees_dialog("Request from right")
    await user.answer("2")
    await user.click("Answer")
    await user.sees_dialog("Request from left")
    await user.answer("1")

    await user.sees_row(user.debug.checkpoints.table, "collect on 1 [1, 2]")


CLAIMS = """
    @ss.executor
    async def claim(team: str, ctx):
        for number in range(3):
            ctx.send(f"{team} {number}")

    book = ss.executor(id="book")(lambda answer, ctx: ctx.output(f"{ctx.request}: {answer}"))
    ask = ss.RequestPort("ask", response=int)
    workflow = ss.WorkflowBuilder(claim).add_edge(claim, ask).add_edge(ask, book).build()
"""


async def sees_only_the_request(user, question):
    await user.sees(
        lambda: [getattr(each, "request", None) and each.request.record.data for each in user.dialogs], [question]
    )


async def two_waiting_runs(user, tmp_path):
    await user.launch(file := write(tmp_path, CLAIMS))
    for team in ("red", "blue"):
        await user.focus(user.window)
        await user.press("Ctrl+F5")
        await user.until(lambda: user.dialogs and "New run" in [each.windowTitle() for each in user.dialogs])
        await user.type(team, into=(await user.sees_dialog("New run")).form.field.editor)
        await user.press("Return")
        await sees_only_the_request(user, f"{team} 0")
    return file


async def test_escape_leaves_all_requests_for_later(user, tmp_path):
    await two_waiting_runs(user, tmp_path)
    await user.sees_dialog("Request")
    await user.press("Escape")
    await user.select_step(1)
    await user.sees(lambda: user.banner, "Viewing step 1, in the past")
    assert not user.dialogs


async def test_after_a_restart_a_new_run_is_offered_the_last_input(user, tmp_path):
    await user.launch(await two_waiting_runs(user, tmp_path))
    await user.sees_dialog("Request")
    await user.press("Escape", "Ctrl+F5")
    assert (await user.sees_dialog("New run")).form.field.value() == "blue"


async def test_the_dialog_goes_when_another_process_answers_and_the_run_goes_on(user, tmp_path):
    await user.launch("example:guess-human", store=tmp_path / "runs.db")
    await user.press("F5")
    await user.sees_dialog("Request")
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        (request,) = await manager.requests()
        await manager.respond(request.id, 42)

    await user.sees_status("Finished at step 2")
    assert not user.dialogs


async def test_answering_one_run_from_its_card_does_not_lead_on_to_other_runs(user, tmp_path):
    await two_waiting_runs(user, tmp_path)
    await user.sees_dialog("Request")
    await user.press("Escape")
    await user.click("Answer")
    for question in ("blue 0", "blue 1", "blue 2"):
        await sees_only_the_request(user, question)
        await user.answer("1")
    await user.sees_status("Finished at step 5")
    await user.select_step(1)
    await user.sees(lambda: user.banner, "Viewing step 1, in the past")
    assert not user.dialogs


async def test_the_card_says_why_an_answer_from_another_process_was_turned_down(user, tmp_path):
    flow = tmp_path / "even.py"
    flow.write_text(
        "import typing, pydantic, stepscope as ss\n"
        "def even(number):\n"
        "    assert number % 2 == 0, 'it is odd'\n"
        "    return number\n"
        "ask = ss.RequestPort('ask', response=typing.Annotated[int, pydantic.AfterValidator(even)])\n"
        "workflow = ss.WorkflowBuilder(ask, default_input='How many?').build()\n"
    )
    await user.launch(flow, store=tmp_path / "runs.db")
    await user.press("F5")
    await user.sees_dialog("Request")
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        (request,) = await manager.requests()
        await manager.respond(request.id, 3)
    await user.sees_card("it is odd")
