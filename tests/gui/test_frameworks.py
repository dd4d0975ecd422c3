"""Other frameworks' workflows, scripts and stores in the window."""

import textwrap

import pytest

from stepscope.adapters.targets import parse_target
from tests.agents.fake_model import FakeModel
from tests.cli.test_scripts import copy_of_script
from tests.cli.test_viewing_others import write_their_store
from tests.gui.user import rows
from tests.runners import dialects
from tests.runners.frameworks import case, reply_to
from tests.workflow_files import traced, write_workflow


async def test_the_langgraph_example_stops_in_its_subgraph_asks_and_forks(user):
    await user.launch("example:langgraph-trip")
    await user.sees_status("Ready")
    await user.click_item(user.node("book/confirm"))
    await user.press("F9", "F5")
    await user.sees_card("Stopped before book/confirm")
    assert user.node("book/confirm").appearance.badge == "runs next"
    assert any(row.startswith("budget 400") for row in rows(user.debug.state.tree))

    await user.select_step(2)
    await user.press("Ctrl+E")
    await user.click_row(user.debug.state.tree, "budget 300")
    editor = await user.sees_editor()
    await user.type("900")
    await user.click("Fork in place", editor)
    await user.sees_card("Restored in place at step 2")
    await user.press("F5")
    await user.sees_status("Paused at step 4")
    await user.press("F5")
    dialog = await user.sees_dialog("Request from book/confirm")
    await user.click("Yes", dialog)
    await user.click("Send", dialog)
    await user.sees_card("Stopped before book/confirm")
    await user.press("F5")
    await user.sees_status("Finished at step 8")


async def test_the_agent_framework_example_is_answered_and_then_answered_differently(user):
    await user.launch("example:agent-framework-expenses")
    await user.press("F5")
    dialog = await user.sees_dialog("Request from approval/manager")
    dialog.form.set_value({"approved": True})
    await user.click("Send", dialog)
    await user.sees_status("Finished at step 9")
    assert user.checkpoints[9] == "9 settle Conference hotel: paid"

    await user.select_step(5)
    await user.click("Rehydrate")
    dialog = await user.sees_dialog("Request from approval/manager")
    dialog.form.set_value({"approved": False, "remark": "too dear"})
    await user.click("Send", dialog)
    await user.sees_row(user.debug.checkpoints.table, "refused, as too dear")


@pytest.mark.parametrize("framework", ["langgraph", "agent_framework"])
async def test_a_script_reads_its_line_from_a_dialog_and_is_run_again_only_when_agreed(user, tmp_path, framework):
    await user.launch(str(copy_of_script(framework, tmp_path)))
    await user.sees_card("This is a script")
    isolate = user.window.commands.isolate
    assert not isolate.isEnabled() and "of its own" in isolate.toolTip()
    await user.click("Arguments")
    await user.sees_dialog("New run")
    await user.type("tea")
    await user.press("Return")
    await user.sees_dialog("Input for the script")
    await user.type("yes")
    await user.press("Return")
    await user.sees_status("Finished at step 3")
    await user.until(lambda: not user.session.debugger.workflow.is_running)

    await user.select_step(1)
    await user.click("Rehydrate")
    dialog = await user.sees_dialog("Run the script again?")
    assert "again from the top" in dialog.text()
    await user.click("Cancel", dialog)
    assert traced(tmp_path) == ["__main__ tea"]
    await user.click("Rehydrate")
    await user.click("Run it again", await user.sees_dialog("Run the script again?"))
    await user.sees_card("Rehydrated at step 1")
    assert traced(tmp_path) == ["__main__ tea"] * 2
    await user.press("F5")
    await user.sees_dialog("Request from confirm")


@pytest.mark.parametrize(
    ("framework", "name", "input", "last"),
    [
        ("langgraph", "tool_agent", "Add 2 and 3", "3 messages, the last being 5"),
        ("agent_framework", "sequential_agents", "A slogan", "2 messages, the last being A slogan"),
    ],
)
async def test_the_frameworks_own_messages_are_shown_as_chat(user, tmp_path, monkeypatch, framework, name, input, last):
    with FakeModel(otherwise=reply_to) as model:
        monkeypatch.setenv("TEST_MODEL", model.url)
        await user.launch(case(framework, name), store=str(tmp_path / "runs.db"), input=input)
        await user.sees_status("Paused at step 0")
        await user.press("F5")
        await user.sees_status("Finished at step 3")
    await user.show(user.debug.conversation)
    await user.until(
        lambda: last in user.debug.conversation.view.toPlainText(), user.debug.conversation.view.toPlainText
    )


@pytest.mark.parametrize(
    "dialect", [dialects.LANGGRAPH, dialects.AGENT_FRAMEWORK], ids=["langgraph", "agent_framework"]
)
async def test_every_pane_answers_its_question(user, tmp_path, dialect):
    flow = write_workflow(tmp_path, dialect.counter)
    await user.launch(str(flow), input=dialect.input(4).text)
    debug = user.debug
    await user.sees_status("Paused at step 0")
    await user.press("F5")
    await user.sees_status("Finished at step 4")

    await user.type(f"{dialect.total} > 8", into=debug.checkpoints.filter)
    await user.sees(lambda: [row.split()[0] for row in user.checkpoints], ["3", "4"])
    await user.press("Escape")
    await user.select_step(1)
    await user.choose_on_row(debug.checkpoints.table, 3, "Diff with step 1")
    await user.sees_row(debug.diff.table, f"{dialect.total} − 4 + 9")
    assert not any("resume" in row or "frames" in row for row in rows(debug.diff.table))

    await user.select_step(2)
    await user.choose_on_row(debug.state.tree, "total", "Edit and fork")
    await user.sees_editor()
    await user.type("100")
    await user.press("Return")
    await user.sees_status("Paused at step 2")
    await user.press("F5")
    await user.sees_status("Finished at step 4")
    await user.click_row(debug.state.tree, "total")
    await user.sees_row(debug.why.table, "step 3 100 → 102 by count")
    await user.sees_row(debug.why.table, "7 → 100 by an edit")
    await user.click("Plot")
    plot = (await user.until(lambda: debug.plots.view)).plot
    await user.sees(
        lambda: sorted(each.yData[-1] for each in plot.listDataItems() if each.yData is not None), [10, 103]
    )
    await user.sees((await user.show(debug.compare)).verdict.text, "First divergence at step 2")
    await user.click_item(user.node("count"))
    await user.show(debug.code)
    await user.until(
        lambda: debug.code.view.textCursor().block().text().strip().startswith(("async def add", "@handler"))
    )


async def test_what_the_framework_hides_is_on_a_card(user, tmp_path):
    await user.launch(str(write_workflow(tmp_path, dialects.AGENT_FRAMEWORK.counter)), input="2")
    await user.sees_status("Paused at step 0")
    await user.press("F10")
    await user.sees_card("count.calls changes, but Agent Framework will not restore it")
    await user.click("Dismiss", user.debug.graph_pane.cards.widgets[-1])
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    assert not any("will not restore" in card for card in user.cards)


async def test_a_script_that_refuses_its_arguments_says_why_in_the_window(user, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import argparse, langgraph\n"
        "if __name__ == '__main__':\n"
        "    parser = argparse.ArgumentParser()\n"
        "    parser.add_argument('topic')\n"
        "    parser.parse_args()\n"
    )
    await user.launch(str(script))
    await user.press("F5")
    await user.sees_card("exit status 2. script.py: error: the following arguments are required: topic")


async def test_the_status_says_when_a_script_waits_for_a_line_before_in_and_after_its_run(user, tmp_path):
    source = """
        from langgraph.graph import StateGraph

        graph = StateGraph(dict).add_node("ask", lambda state: {"line": input("in? ")})
        if __name__ == "__main__":
            input("before? ")
            graph.add_edge("__start__", "ask").compile().invoke({})
            input("after? ")
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    await user.launch(str(tmp_path / "script.py"))
    await user.press("F5")
    for prompt in ("before? ", "in? ", "after? "):
        await user.sees(lambda: user.session.debugger.console.prompt, prompt)
        await user.sees_status("Waiting for input")
        await user.sees_dialog("Input for the script")
        await user.press("Return")
    await user.sees_status("Finished at step 1")


async def test_a_chat_graph_asks_for_its_first_message_and_its_rows_say_what_was_said(user, tmp_path):
    source = """
        from dataclasses import dataclass, field
        from typing import Annotated
        from langgraph.graph import StateGraph, add_messages

        @dataclass
        class State:
            messages: Annotated[list, add_messages] = field(default_factory=list)

        def echo(state):
            return {"messages": [("ai", f"You said {state.messages[-1].content}")]}

        graph = StateGraph(State).add_node(echo).add_edge("__start__", "echo").compile()
    """
    (tmp_path / "chat.py").write_text(textwrap.dedent(source))
    await user.launch(str(tmp_path / "chat.py"))
    await user.press("F5")
    await user.sees_dialog("New run")
    await user.type("hello")
    await user.press("Return")
    await user.sees(lambda: user.checkpoints, ["0 start hello", "1 echo You said hello"])


async def test_a_langgraph_store_is_viewed_and_gone_on_from_once_its_code_is_open(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_their_store("langgraph", "collatz", {"n": 2})
    await user.launch(str(tmp_path / "theirs"))
    await user.sees_card("a copy of theirs, which stays as it is")
    assert (user.checkpoints[2], user.checkpoints[4]) == ("2 even wrote n, log", "2 update n: 4")
    await user.select_step(1)
    assert user.node("even").appearance.badge == "runs next"
    await user.click("Rehydrate")
    await user.sees_card("does not say where its code is")

    await user.session.debugger.workflow.load(parse_target(case("langgraph", "collatz")))
    await user.click("Rehydrate")
    await user.sees_card("Rehydrated at step 1")
    await user.press("F5")
    await user.sees_status("Finished at step 2")
