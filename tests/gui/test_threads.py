"""A run's config and context, and the turns of a thread, in the window."""

import pytest
from PySide6.QtWidgets import QApplication

from stepscope.cli.main import main
from stepscope.errors import StepscopeError
from stepscope.runtime.loading import LoadError
from tests.gui.user import rows

DESK = """
from dataclasses import dataclass

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime

@dataclass
class Settings:
    tenant: str
    tone: str = "plain"
    api_key: str = ""

def reply(state, runtime: Runtime[Settings]):
    said = [each.content for each in state["messages"] if each.type == "human"]
    return {"messages": [("ai", f"{runtime.context.tenant}/{len(runtime.context.api_key)}: {' '.join(said)}")]}

graph = StateGraph(MessagesState, context_schema=Settings).add_node(reply).add_edge(START, "reply").compile()
"""
KEY = "sk-typed-0123456789"


async def start_desk(user, tmp_path, **context):
    (tmp_path / "desk.py").write_text(DESK)
    await user.launch(str(tmp_path / "desk.py"))
    await user.sees_status("Ready")
    await user.press("F5")
    dialog = await user.sees_dialog("New run")
    dialog.form.set_value({"messages": ["one"]})
    for key, text in {"tenant": "acme", **context}.items():
        await user.type(text, into=dialog.options[0].form.field.fields[key])
    await user.click("Run", dialog)
    await user.sees_status("Finished at step 1")


async def say_next(user, text, step):
    await user.click("Next turn")
    dialog = await user.sees_dialog("Next turn")
    dialog.form.set_value({"messages": [text]})
    await user.click("Run", dialog)
    await user.sees_status(f"Finished at step {step}")


async def test_a_threads_turns_are_one_history_in_which_any_turn_can_be_forked(user, tmp_path):
    await start_desk(user, tmp_path)
    await say_next(user, "two", 3)
    await say_next(user, "three", 5)
    await user.sees_row(user.debug.checkpoints.table, "acme/0: one two three")
    assert user.checkpoints[::2] == ["Turn 1 one", "Turn 2 two", "Turn 3 three"]
    await user.click_row(user.debug.checkpoints.table, "Turn 2")
    await user.click("Rehydrate")
    await user.sees_row(user.debug.checkpoints.table, "Branch 2 · rehydrated from step 2")
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    await say_next(user, "other", 5)
    await user.sees_row(user.debug.checkpoints.table, "acme/0: one two other")
    await user.sees_row(user.debug.checkpoints.table, "Branch 2, turn 3")


async def test_the_context_is_shown_masked_and_remembered_for_its_target(user, tmp_path):
    await start_desk(user, tmp_path, api_key=KEY)
    await user.sees_row(user.debug.state.tree, "acme")
    assert not any(KEY in row for row in rows(user.debug.state.tree))
    await user.press("F5")  # the window still knows the key
    await user.until(lambda: "run 2" in user.debug.toolbar.where.text())
    await user.sees_status("Finished at step 1")
    await user.sees_row(user.debug.checkpoints.table, f"acme/{len(KEY)}: one")
    await user.quit()

    await user.launch(str(tmp_path / "desk.py"))
    await user.sees_status("Finished at step 1")
    await user.press("F5")
    dialog = await user.sees_dialog("New run")
    assert dialog.options[0].value()["context"]["tenant"] == "acme"
    assert not dialog.options[0].form.as_json.isChecked()
    dialog.form.set_value({"messages": ["two"]})
    await user.click("Run", dialog)
    await user.until(lambda: "context.api_key was not stored" in dialog.problem.text())


async def test_a_secret_is_hidden_while_it_is_typed(user, tmp_path):
    (tmp_path / "desk.py").write_text(DESK)
    await user.launch(str(tmp_path / "desk.py"))
    await user.sees_status("Ready")
    await user.press("F5")
    dialog = await user.sees_dialog("New run")
    field = dialog.options[0].form.field.fields["api_key"]
    await user.type(KEY, into=field)
    assert KEY not in field.editor.displayText()
    field.reveal.trigger()
    assert field.editor.displayText() == KEY
    field.reveal.trigger()
    await user.type("${SHOP_KEY}", into=field)
    assert field.editor.displayText() == "${SHOP_KEY}"

    several_lines = "-----BEGIN KEY-----\nabc\n-----END KEY-----\n"
    QApplication.clipboard().setText(several_lines)
    await user.press("Ctrl+A")
    await user.press("Ctrl+V")
    assert dialog.options[0].value()["context"]["api_key"] == several_lines
    assert "abc" not in field.editor.displayText()


async def test_the_window_can_be_opened_with_a_context(user, tmp_path):
    (tmp_path / "desk.py").write_text(DESK)
    opened = []

    def open_window(target, store, input, python, options):
        opened.append(user.session.open(target, store, input, options))

    await user.launch()
    main([str(tmp_path / "desk.py"), "--input", "one", "--context", '{"tenant": "acme"}'], open_window)
    await opened[0]
    await user.press("F5")
    await user.sees_row(user.debug.checkpoints.table, "acme/0: one")


async def test_a_context_for_a_store_is_refused(user, tmp_path):
    await start_desk(user, tmp_path)
    with pytest.raises(StepscopeError, match="A store takes no context"):
        await user.session.open(str(tmp_path / ".stepscope" / "runs.db"), options={"context": {"tenant": "acme"}})


UNDECLARED = """
from langgraph.graph import START, MessagesState, StateGraph

def reply(state, runtime):
    return {"messages": [("ai", f"given {runtime.context}")]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""


async def test_a_context_needs_no_schema_and_a_turn_can_do_without_it(user, tmp_path):
    (tmp_path / "plain.py").write_text(UNDECLARED)
    await user.launch(str(tmp_path / "plain.py"))
    await user.sees_status("Ready")
    for key, is_given, reply in (("F5", True, "given {'user': 'ann'}"), ("Ctrl+T", False, "given None")):
        await user.press(key)
        dialog = await user.sees_dialog()
        dialog.form.set_value({"messages": ["hi"]})
        (context,) = (each for each in dialog.options if each.name == "context")
        context.switch.setChecked(is_given)
        context.form.set_value({"user": "ann"})
        await user.click("Run", dialog)
        await user.sees_row(user.debug.checkpoints.table, reply)
        await user.sees_status("Finished at step 1" if is_given else "Finished at step 3")


CHAT_LOOP = """
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

def echo(state):
    return {"messages": [("ai", f"{len(state['messages'])} so far")]}

graph = StateGraph(MessagesState).add_node(echo).add_edge(START, "echo").compile(checkpointer=InMemorySaver())

if __name__ == "__main__":
    while line := input("> "):
        graph.invoke({"messages": line}, {"configurable": {"thread_id": "1"}})
"""


async def test_the_live_run_of_a_chat_script_is_its_newest_turn(user, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT_LOOP)
    await user.launch(str(tmp_path / "chat.py"))
    await user.press("F5")
    for number, line in enumerate(["one", "two", "three"]):
        await user.sees_dialog("Input for the script")
        await user.type(line)
        await user.press("Return")
        await user.sees_row(user.debug.checkpoints.table, f"{2 * number + 1} so far")
    await user.sees_dialog("Input for the script")
    await user.show(user.debug.runs)
    await user.sees(lambda: ["live" in row for row in rows(user.debug.runs.table)], [True, False, False])
    await user.show(user.debug.checkpoints)
    assert len([row for row in user.checkpoints if "so far" in row]) == 3


FACTORY = """
from langgraph.graph import START, MessagesState, StateGraph

def build(config):
    model = config["configurable"]["model"]
    return StateGraph(MessagesState).add_node("say", lambda state: {"messages": [("ai", model)]}).add_edge(START, "say")
"""


async def test_a_factory_that_needs_a_config_is_given_one(user, tmp_path):
    (tmp_path / "factory.py").write_text(FACTORY)
    with pytest.raises(LoadError):
        await user.launch(f"{tmp_path / 'factory.py'}:build")
    await user.sees_card("KeyError")
    await user.press("Ctrl+F5")
    dialog = await user.sees_dialog("Load with a config")
    dialog.form.set_value({"configurable": {"model": "small"}})
    await user.click("Load", dialog)
    await user.sees_status("Ready")
    await user.press("F5")
    dialog = await user.sees_dialog("New run")
    dialog.form.set_value({"messages": ["hello"]})
    await user.click("Run", dialog)
    await user.sees_row(user.debug.checkpoints.table, "small")

    await user.launch(f"{tmp_path / 'factory.py'}:build")
    await user.sees_status("Finished at step 1")
