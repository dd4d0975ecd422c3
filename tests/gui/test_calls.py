"""Model and tool calls in the window: under their steps, in the Calls pane, and in the totals."""

import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from stepscope.runners.protocol import UserInput
from tests.agents.fake_model import FakeModel, Refusal
from tests.gui.support_agent import both_turns, first_turn, support_model
from tests.gui.user import rows

TALKER = """
import openai
import stepscope as ss

client = openai.OpenAI(base_url="URL", api_key="any", max_retries=0)

def ask(messages, model="gpt-4.1"):
    return client.chat.completions.create(model=model, messages=messages).choices[0].message.content

@ss.executor(OPTIONS)
async def talk(text: str, ctx):
    BODY

workflow = ss.WorkflowBuilder(talk, default_input="Good morning").build()
"""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with support_model() as server:
        yield server


def cards(side):
    """Each card as one text."""

    def text(card):
        lines = [" ".join([line.name or "", "".join(span.text for span in line.spans)]) for line in card.lines]
        return " ".join(" ".join([*(span.text for span in (*card.heading, *card.links)), *lines]).split())

    return [text(card) for card in side.cards.cards]


async def follow(user, side, text):
    view = side.cards
    found = await user.until(lambda: not (cursor := view.document().find(text)).isNull() and [cursor], text)
    cursor = found[0]
    cursor.setPosition(cursor.selectionStart() + 2)
    view.setTextCursor(cursor)
    view.ensureCursorVisible()
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.cursorRect(cursor).center())
    await user.let_events_run()


async def talked(user, tmp_path, server, body, options=""):
    file = tmp_path / "talker.py"
    file.write_text(TALKER.replace("URL", server.url).replace("BODY", body).replace("OPTIONS", options))
    await user.launch(file)
    await user.press("F5")


async def sees_totals(user, part):
    await user.until(lambda: part in " ".join(user.window.summary.text().split()), user.window.summary.text)


async def test_a_call_shows_what_was_sent_and_where_each_message_came_from(user, tmp_path, server):
    await both_turns(user, tmp_path, server)
    listed = user.debug.checkpoints.table
    details = user.debug.calls.details
    counted = sum(len(str(each.get("content") or "").split()) for body in server.requests for each in body["messages"])
    await sees_totals(user, f"6 model calls · {counted} → 14 tokens · $0.000")

    await user.click_row(listed, await user.sees_row(listed, "7 agent") + 1)
    await user.sees(
        lambda: cards(details.request),
        [
            "SYSTEM changed support_prompts.py:4 You are the shop's support agent. Put things right quickly. "
            "Look an order up before you speak of it. The customer has written 2 messages.",
            "TOOLS descriptions lookup_order(id) · refund(id, amount)",
            "▸ 3 messages, as in the previous call",
            "ASSISTANT new gpt-4.1, step 4 It was delivered on Monday.",
            "USER new input of turn 2 It arrived broken. Can I have my money back?",
            "temperature 0.7",
        ],
    )
    assert user.debug.calls.height() > user.window.height() / 2
    assert cards(details.response) == ["ASSISTANT · TOOL CALL refund id 1234 amount 89 Ran in step 8 →"]
    await follow(user, details.request, "3 messages")
    await user.sees(
        lambda: [each[:32] for each in cards(details.request)[2:5]],
        ["USER input of turn 1 Where is or", "ASSISTANT · TOOL CALL gpt-4.1, s", "TOOL lookup_order, step 3 Order "],
    )
    await follow(user, details.request, "support_prompts.py:4")
    await user.sees(user.debug.code.heading.text, "support_prompts.py, line 4 ▾")

    await user.show(user.debug.calls)
    await user.click("Against the previous call")
    changed = [span for span in details.request.cards.cards[1].lines[0].spans if span.tint]
    assert [(span.text.strip(), span.is_struck) for span in changed] == [("1", True), ("2", False)]
    await user.click("JSON")
    assert json.loads(details.request.json.toPlainText()) == server.requests[4]
    await user.click("Readable")

    await follow(user, details.response, "Ran in step 8")
    await user.sees(lambda: cards(details.response), ["RESULT Refunded 89 euros."])
    assert cards(details.request) == ["ARGUMENTS id 1234 amount 89"]
    assert (user.banner, listed.subject.name) == ("Viewing step 8, in the past", "refund")
    assert user.button("Replace the result") and not user.button("Edit and resend")

    await user.focus(listed)
    await user.press(*["Up"] * 4)
    await user.sees(
        lambda: cards(details.request)[:2],
        [
            "SYSTEM support_prompts.py:9 Say which team should answer: orders or other.",
            "USER new quotes the input of turn 2 · support.py:26 "
            "Sort this: It arrived broken. Can I have my money back?",
        ],
    )
    await user.focus(details.request.cards)
    await user.press("Tab", "Return")
    await user.sees(user.debug.code.heading.text, "support_prompts.py, line 9 ▾")
    await user.show(user.debug.calls)
    for button, title in (("Edit and resend", "resend"), ("Try 10 times", "Trial")):
        await user.click(button)
        await user.sees_dialog(title)
        await user.press("Escape")
    await user.show(user.debug.timeline)
    await user.until(lambda: user.debug.bottom.height() < user.window.height() / 3, "the graph having its room back")


async def test_a_changed_tool_is_asked_about_and_reused_calls_are_told_apart(user, tmp_path, server):
    await first_turn(user, tmp_path, server)
    await user.sees_status("Finished at step 4")
    code = tmp_path / "support.py"
    code.write_text(code.read_text().replace("a teapot", "a kettle"))
    await user.select_step(0)
    await user.press("Ctrl+Shift+R")
    await user.click("Go back", await user.sees_dialog("already happened"))
    await user.sees_status("Paused at step 0")
    await user.press("F5")
    dialog = await user.sees_dialog("A tool's code has changed")
    await user.sees_card("tools calls lookup_order, whose code has changed")
    assert dialog.focusWidget().textCursor().selectedText() == dialog.focusWidget().toPlainText() != ""
    run_anew = user.button("Run the new code", dialog)
    assert run_anew.width() >= run_anew.sizeHint().width()
    await user.click("Use the recorded result", dialog)
    await user.sees_status("Finished at step 4")
    await user.sees_row(user.debug.checkpoints.table, "gpt-4.1 ↺ reused 38 → 5")
    await sees_totals(user, "3 model calls reused · all branches: 3 model calls, 81 → 7 tokens")
    assert len(server.requests) == 3


async def test_the_calls_of_retries_and_of_a_failed_step_are_listed_and_counted(user, tmp_path):
    body = """ctx.now()
    ask([{"role": "user", "content": text}], "homemade")
    raise ValueError(ask([{"role": "user", "content": text}]))"""
    with FakeModel("a b", Refusal(503, "Too busy."), "c", "d e f") as server:
        await talked(user, tmp_path, server, body, "retry=ss.Retry(attempts=2, delay=0)")
        await user.sees_status("Failed in step 1")
    listed = user.debug.checkpoints.table
    await user.sees(
        lambda: [each.split()[0] for each in rows(listed)], ["0", "1", "homemade", "gpt-4.1", "homemade", "gpt-4.1"]
    )
    assert rows(listed)[1] == "1 talk ValueError"
    await sees_totals(user, "4 model calls (1 failed) · 6 → 6 tokens · $0.000028 for 1 of 3")
    await user.click_row(listed, "✕ failed")
    await user.until(lambda: "Too busy." in "".join(cards(user.debug.calls.details.response)), "the error")


async def test_an_effect_whose_error_was_caught_shows_its_variables(user, tmp_path):
    body = """def ratio(parts):
        whole = 12
        return whole / parts
    try:
        await ctx.effect("ratio", ratio, 0)
    except ZeroDivisionError:
        pass"""
    with FakeModel() as server:
        await talked(user, tmp_path, server, body)
        await user.sees_status("Finished at step 1")
    await user.click_row(user.debug.checkpoints.table, "ratio")
    await user.until(lambda: "whole = 12" in "".join(cards(user.debug.calls.details.response)), "the variables")


async def test_a_prompt_leads_to_the_text_file_that_has_it(user, tmp_path):
    (tmp_path / "manners.md").write_text("Be polite to all customers.")
    body = 'ask([{"role": "system", "content": open(__file__.replace("talker.py", "manners.md")).read()}])'
    with FakeModel("Yes") as server:
        await talked(user, tmp_path, server, body)
        await user.sees_status("Finished at step 1")
    await user.click_row(user.debug.checkpoints.table, "gpt-4.1")
    await follow(user, user.debug.calls.details.request, "manners.md:1")
    await user.sees(user.debug.code.view.toPlainText, "Be polite to all customers.")


async def test_the_status_stays_in_view_in_a_narrow_window(user):
    await user.launch("example:guess")
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    toolbar = user.debug.toolbar
    await user.until(lambda: user.button("Next turn"), "the toolbar's layout for a finished run")
    assert toolbar.pace.isVisible()
    user.window.resize(user.window.width() - toolbar.where.width() - 60, 720)
    await user.sees(lambda: (toolbar.status.isVisible(), toolbar.pace.isVisible()), (True, False))


async def test_a_long_prompt_starts_folded_and_stays_text(user, tmp_path):
    body = """said = [{"role": "user", "content": f"<b>{n}</b>"} for n in range(2000)]
    ask([{"role": "system", "content": "word " * 100_000}, *said])"""
    with FakeModel("Yes") as server:
        await talked(user, tmp_path, server, body)
        await user.sees_status("Finished at step 1")
    request = (await user.show(user.debug.calls)).details.request
    await user.sees(lambda: cards(request)[1:2], ["▸ 1,975 earlier messages"])
    assert "<b>1999</b>" in request.cards.toPlainText()
    assert len(request.cards.toPlainText()) < 3000
    await follow(user, request, "1,975")
    await user.sees(lambda: cards(request)[1], "▸ 1,950 earlier messages")
    await follow(user, request, "Show all 500,000 characters")
    await user.sees_dialog("gpt-4.1")
    await user.launch("example:guess")
    assert user.debug.bottom.height() < user.window.height() / 3, "the room that the pane borrowed was saved"


async def test_a_message_leads_to_the_answer_the_edit_or_the_step_that_gave_it(user, tmp_path):
    body = """ctx.state["said"] = [*ctx.state.get("said", []), {"role": "user", "content": text}]
    if len(ctx.state["said"]) < 3:
        ctx.send(text.upper())
    else:
        ask([*ctx.state["said"], {"role": "user", "content": ctx.state["said"][1]["content"].upper()}])"""
    source = TALKER.replace("BODY", body).replace("OPTIONS", "")
    source = source.replace(".build()", ".add_edge(talk, port).add_edge(port, talk).build()")
    source = source.replace("workflow =", 'port = ss.RequestPort("port", request=str, response=str)\nworkflow =')
    with FakeModel("Yes", "No") as server:
        (tmp_path / "talker.py").write_text(source.replace("URL", server.url))
        await user.launch(tmp_path / "talker.py", input="hello")
        await user.press("F5")
        await user.answer("again")
        await user.answer("again")
        await user.sees_status("Finished at step 5")
        request = (await user.show(user.debug.calls)).details.request
        expected = ["input of turn 1 hello", "answer in step 3 again", "answer in step 5 again", "talk, step 3 AGAIN"]
        await user.sees(lambda: cards(request), [f"USER {each}" for each in expected])
        await follow(user, request, "answer in step 3")
        await user.sees(lambda: user.banner, "Viewing step 3, in the past")

        await user.select_step(4)
        debugger = user.session.debugger
        await debugger.workflow.restore(user.session.selection.checkpoint, {"talk.said[0].content": UserInput("bye")})
        await user.answer("again")
        await user.sees(lambda: cards(request)[0], "USER edit at step 4 bye")


async def test_recording_can_be_turned_off_for_good(user, tmp_path):
    await user.launch("example:guess")
    await user.choose("Run", "Record model and tool calls")
    with FakeModel("Yes") as server:
        await talked(user, tmp_path, server, 'ctx.output(ask([{"role": "user", "content": text}]))')
        await user.sees_status("Finished at step 1")
    assert rows(user.debug.checkpoints.table) == ["0 start Good morning", "1 talk Yes"]
    assert "model call" not in user.window.summary.text()
