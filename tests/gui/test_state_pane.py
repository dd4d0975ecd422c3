"""State's marks and search, and editing values where they are shown."""

import json

from PySide6.QtCore import QPoint

from tests.gui.realistic.scenes import QUESTION, has_status, open_flow, scripted_model
from tests.gui.user import rows

FLOW = """
import enum
import stepscope as ss

class Mood(enum.Enum):
    CALM = 1
    CROSS = 2

@ss.executor
async def work(n: int, ctx: ss.Context[int]):
    if n == 0:
        ctx.state.update(code="007", mood=Mood.CALM, is_open=True, letter='# Dear "Ada"\\r\\n\\r\\nThanks.', gone=1)
        ctx.state.update(seen=[1], rows=[{"id": i, "city": f"Town {i}"} for i in range(300)])
    if n == 1:
        del ctx.state["gone"]
        ctx.state.update(seen=[1, 2], count=2)
    ctx.send(n + 1) if n < 2 else ctx.output(n)

def build():
    return ss.WorkflowBuilder(work, default_input=0).add_edge(work, work).build()
"""
GROUP_CHAT = """
import os
from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import GroupChatBuilder

def build():
    client = OpenAIChatCompletionClient(model="m", base_url=os.environ["TEST_MODEL"], api_key="none")
    team = [Agent(client, f"You are the {name}.", name=name) for name in ("analyst", "editor")]
    in_turn = lambda state: team[state.current_round % 2].name
    return GroupChatBuilder(participants=team, selection_func=in_turn, max_rounds=2).build()
"""


async def at_step_2(user, folder):
    (folder / "flow.py").write_text(FLOW)
    await user.launch(folder / "flow.py")
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.select_step(2)
    return user.debug.state


def stored(user, key):
    return user.session.selection.checkpoint_data.document["state"]["work"][key]


async def test_state_shows_what_is_and_finds_what_is_nested(user, tmp_path):
    state = await at_step_2(user, tmp_path)
    assert rows(state.tree) == [
        "work 1 removed",
        *("code '007'", "mood Mood.CALM", "is_open True", 'letter Dear "Ada"'),
        *("seen 1 → 2 items", "rows 300 rows", "count 2 (new)"),
        *("In flight", "work → work 2"),
    ]

    await user.type("TOWN 250", into=state.search)
    await user.sees(lambda: rows(state.tree), ["work 1 removed", "rows 300 rows", "[250] 2 keys", "city 'Town 250'"])
    await user.press("Return", "Escape")
    assert not state.search.text() and "id 250" in rows(state.tree)
    assert str(state.tree.subject.value_path) == "work.rows[250].city" and state.tree.shows_current_row()

    for text, remark in (("city", "The first 200 matches."), ("zebra", "Nothing here has that text.")):
        await user.type(text, into=state.search)
        await user.sees(state.remark.text, remark)
    await user.press("Escape")
    await user.click("Compared with", state)
    await user.choose_in_popup("Compare with step 0")
    await user.sees_row(state.tree, "code '007' (new)")
    assert state.pinned.text() == "Compared with step 0"


async def test_each_kind_of_value_gets_its_editor_and_keeps_its_type(user, tmp_path):
    state = await at_step_2(user, tmp_path)

    async def begin(row):
        await user.click_row(state.tree, row)
        await user.press("F2")
        return (await user.sees_editor()).field

    async def fork(key, name, expected):
        await user.press(key)
        await user.sees(lambda: (user.editor, stored(user, name)), (None, expected))

    field = await begin("code")
    row = state.tree.row_area(1).center()
    assert user.editor.rect().contains(user.editor.mapFromGlobal(state.tree.viewport().mapToGlobal(row)))
    assert (field.box.exact_text(), field.is_tall) == ("007", False)
    await user.type("1")
    await user.press("Escape")
    assert user.editor is None and state.tree.hasFocus() and stored(user, "code") == "007"
    await begin("code")
    await user.type("42")
    await fork("Return", "code", "42")

    field = await begin("mood")
    assert [field.choice.itemText(number) for number in range(field.choice.count())] == ["CALM", "CROSS"]
    await user.press("Down")
    await fork("Return", "mood", {**stored(user, "mood"), "v": "CROSS"})
    await begin("is_open")
    await user.press("Down")
    await fork("Return", "is_open", False)

    field = await begin("letter")
    assert (field.box.exact_text(), field.is_tall) == ('# Dear "Ada"\n\nThanks.', True)
    await user.press("Ctrl+End", "Return")
    await user.type("C:\\new")
    await fork("Ctrl+Return", "letter", '# Dear "Ada"\r\n\r\nThanks.\r\nC:\\new')

    await begin("seen")
    await user.type("[1, 2, 3]")
    await fork("Return", "seen", [1, 2, 3])

    await user.choose_on_row(state.tree, "rows", "Show in full")
    grid = await user.until(lambda: getattr(user.debug.value.viewer.page, "grid", None))
    await user.until(grid.model().rowCount)
    await user.focus(grid)
    grid.setCurrentIndex(grid.model().index(1, 1))
    await user.press("F2")
    editor = await user.sees_editor()
    assert grid.rect().contains(grid.mapFromGlobal(editor.mapToGlobal(QPoint())))
    await user.type("Oslo")
    await user.press("Return")
    await user.sees(lambda: stored(user, "rows")[1], {"id": 1, "city": "Oslo"})


async def test_a_frameworks_internals_are_folded_but_can_be_found(user, tmp_path):
    with scripted_model():
        await open_flow(user, tmp_path, "handoff", json.dumps("Where is my order 1234?"))
        await user.press("F5")
        await has_status(user, "Waiting")
    state = user.debug.state
    await user.select_step(2)
    await user.sees_row(state.tree, "conversation")
    assert rows(state.tree)[-1] == "Framework internals"
    assert not any("agent_session" in row or "shipping → " in row for row in rows(state.tree))

    await user.type("agent_session", into=state.search)
    await user.sees_row(state.tree, "agent_session")
    await user.press("Escape")
    await user.choose("View", "Framework internals")
    await user.sees_row(state.tree, "shipping → refunds")
    assert "Framework internals" not in rows(state.tree)


async def test_an_agents_turn_and_its_conversation_read_plainly(user, tmp_path):
    (tmp_path / "flow.py").write_text(GROUP_CHAT)
    with scripted_model():
        await user.launch(tmp_path / "flow.py", input=json.dumps(QUESTION))
        await user.press("F5")
        await has_status(user, "Finished")
    state = user.debug.state
    await user.select_step(3)
    await user.sees_row(state.tree, "orchestrator → editor the turn to speak")
    await user.select_step(4)
    await user.sees_row(state.tree, "conversation 1 → 3 messages")


async def test_why_names_the_fields_that_changed(user, tmp_path):
    customer = '{"email": "ada.lovelace@example.com", "plan": "enterprise", "seats": 40 + n}'
    (tmp_path / "flow.py").write_text(
        FLOW.replace("    if n == 0:", f'    ctx.state["customer"] = {customer}\n    if n == 0:')
    )
    await user.launch(tmp_path / "flow.py")
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await user.click_row(user.debug.state.tree, "customer email: ada")
    await user.sees_row(user.debug.why.table, "step 3 changed seats")
