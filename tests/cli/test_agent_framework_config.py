"""The keywords of Agent Framework's `run` as a config, and the next turn of a named workflow."""

import contextlib
import json
import re
import subprocess
import sys

import pytest

from stepscope.history.record_store import RecordStore
from stepscope.history.stores.sqlite import SqliteStore
from tests.cli.conftest import result_of
from tests.stored_text import text_of_records

FLOW = """
import asyncio
import agent_framework as af

class Echo(af.BaseAgent):
    '''Says how much it has heard, and with which keywords. It gives a key's length away, but not the key.'''

    async def run(self, messages, *, session, function_invocation_kwargs=None, client_kwargs=None, **more):
        heard = session.state["heard"] = session.state.get("heard", 0) + 1
        given = (function_invocation_kwargs or {}) | (client_kwargs or {})
        words = [f"{key}={len(item) if key == 'api_key' else item}" for key, item in given.items()]
        return af.AgentResponse(messages=[af.Message("assistant", [" ".join([f"{self.name} {heard}", *words])])])

class Ask(af.Executor):
    @af.handler
    async def ask(self, text: str, ctx: af.WorkflowContext) -> None:
        await ctx.request_info(text, str)

    @af.response_handler
    async def hear(self, question: str, answer: str, ctx: af.WorkflowContext[str]) -> None:
        await ctx.send_message(answer)

def chain():
    first, second = Echo(name="first"), Echo(name="second")
    return af.WorkflowBuilder(start_executor=first).add_edge(first, second)

def asking():
    ask = Ask("ask")
    return af.WorkflowBuilder(start_executor=ask).add_edge(ask, Echo(name="echo"))

def nested():
    child = af.WorkflowExecutor(asking().build(), "child", allow_direct_output=True, propagate_request=True)
    return af.WorkflowBuilder(start_executor=child)

def nested_chain():
    agents = [Echo(name=name) for name in ("first", "second", "third")]
    inner = af.WorkflowBuilder(start_executor=agents[0]).add_chain(agents).build()
    return af.WorkflowBuilder(start_executor=af.WorkflowExecutor(inner, "child", allow_direct_output=True))

async def main():
    await nested().build().run("Well?", client_kwargs={"api_key": "sk-" + "private"})

if __name__ == "__main__":
    asyncio.run(main())
"""
CONFIG = json.dumps({"function_invocation_kwargs": {"user": "u7"}, "client_kwargs": {"api_key": "sk-private"}})


@pytest.fixture(autouse=True)
def flow(tmp_path):
    (tmp_path / "flow.py").write_text(FLOW)


def all_that_is_stored(file=".stepscope/runs.db"):
    with contextlib.closing(SqliteStore(file)) as store:
        return text_of_records(RecordStore(store))


def said(result):
    assert result.status == 0, result.out + result.err
    return [output["messages"][0]["contents"][0]["text"] for output in result.json["outputs"]]


@pytest.mark.parametrize("name", ["asking", "nested"])
def test_the_config_holds_after_going_back_and_its_secret_is_not_stored(stepscope, monkeypatch, name):
    monkeypatch.setenv("SHOP_API_KEY", "sk-private")
    target = f"flow.py:{name}"
    assert stepscope("run", target, "--input", "Well?", "--config", CONFIG).status == 3
    assert said(stepscope("resume", target, "--answer", "Yes", "--json")) == ["echo 1 user=u7 api_key=10"]
    assert said(stepscope("rehydrate", target, "0", "--answer", "Yes", "--json")) == ["echo 1 user=u7 api_key=10"]
    assert "sk-private" not in all_that_is_stored()


@pytest.mark.parametrize(
    ("config", "text"), [('{"client_kwargs": {"user": "u8"}}', "echo 1 user=u8"), ("{}", "echo 1")]
)
def test_another_config_replaces_it(stepscope, config, text):
    stepscope("run", "flow.py:asking", "--input", "Well?", "--config", CONFIG)
    assert said(stepscope("resume", "flow.py:asking", "--config", config, "--answer", "Yes", "--json")) == [text]


def test_a_scripts_keywords_are_shown_and_come_back_from_the_script(stepscope, spawn):
    assert result_of(spawn("run", "flow.py")).status == 3
    assert "api_key" in stepscope("show", "0").out
    assert "sk-private" not in all_that_is_stored()
    assert said(result_of(spawn("resume", "flow.py", "--yes", "--answer", "Yes", "--json"))) == ["echo 1 api_key=10"]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--config", '{"user": "u7"}', "cannot have 'user'. It takes function_invocation_kwargs, client_kwargs"),
        ("--config", '{"client_kwargs": 7}', "client_kwargs"),
        ("--context", '{"user": "u7"}', "has no context"),
    ],
)
def test_what_run_does_not_take_is_refused(stepscope, option, text, message):
    result = stepscope("run", "flow.py:chain", "--input", "Hello", option, text)
    assert result.status == 2 and message in result.err


def test_the_next_turn_finds_the_agents_as_the_last_left_them(stepscope):
    config = '{"client_kwargs": {"user": "u7"}}'
    first = stepscope("run", "flow.py:chain", "--input", "Hello", "--config", config, "--json")
    second = stepscope("run", "flow.py:chain", "--after", first.json["run"], "--input", "Again", "--json")
    assert said(second) == ["first 2 user=u7", "second 2 user=u7"]
    assert second.json["step"] == 5
    assert said(stepscope("rehydrate", "flow.py:chain", "3", "--json")) == said(second)


def test_the_next_turn_drops_the_messages_in_flight_but_keeps_a_request_open(stepscope):
    cut = stepscope("run", "flow.py:chain", "--input", "Hello", "--max-supersteps", "1", "--json")
    after = stepscope("run", "flow.py:chain", "--after", cut.json["run"], "--input", "Again", "--json")
    assert said(after) == ["first 2", "second 1"]

    waiting = stepscope("run", "flow.py:asking", "--input", "One?", "--json")
    after = stepscope("run", "flow.py:asking", "--after", waiting.json["run"], "--input", "Two?", "--json")
    assert [each["data"] for each in after.json["requests"]] == ["One?", "Two?"]
    answers = ["--answer", "A", "--answer", "B"]
    assert said(stepscope("resume", "flow.py:asking", *answers, "--json")) == ["echo 1", "echo 2"]


def test_a_chain_of_agents_loses_no_message(stepscope):
    result = stepscope("run", "flow.py:chain", "--input", "Hello")
    assert result.status == 0 and "second 1" in result.out
    assert "Dropped" not in result.err


OTHER_CONFIG = '{"client_kwargs": {"user": "u8"}}'


def test_a_nested_workflow_that_has_ended_does_not_need_its_secret_again(stepscope):
    first = stepscope("run", "flow.py:nested", "--input", "One?", "--config", CONFIG, "--answer", "A", "--json").json
    options = ["--after", first["run"], "--config", OTHER_CONFIG, "--answer", "B", "--json"]
    assert said(stepscope("run", "flow.py:nested", "--input", "Two?", *options)) == ["echo 2 user=u8"]


def test_a_nested_workflow_keeps_the_secret_of_a_replaced_config_out_of_the_store(stepscope, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-private")
    config = ["--config", '{"client_kwargs": {"api_key": "sk-private"}}']
    stepscope("run", "flow.py:nested_chain", "--input", "Hello", *config, "--max-supersteps", "1")
    replaced = stepscope("rehydrate", "flow.py:nested_chain", "1", "--config", OTHER_CONFIG, "--json")
    assert said(replaced)[-1] == "third 1 api_key=10"
    for checkpoint in stepscope("history", "--json").json[2:4]:
        assert said(stepscope("rehydrate", "flow.py:nested_chain", checkpoint["id"], "--json"))[-1].endswith("key=10")
    assert "sk-private" not in all_that_is_stored()


def test_a_script_that_changes_its_secret_does_not_get_the_old_one_stored(spawn, tmp_path):
    main = """
async def main():
    workflow = nested().build()
    await workflow.run("One?", client_kwargs={"api_key": "sk-" + "private"})
    await workflow.run("Two?", client_kwargs={"api_key": "sk-" + "other"})

if __name__"""
    (tmp_path / "flow.py").write_text(FLOW.replace("\nif __name__", main))
    assert result_of(spawn("run", "flow.py")).status == 3
    assert "sk-private" not in all_that_is_stored()


def test_the_command_to_go_on_with_a_fork_of_a_script_asks_for_no_config(spawn):
    result_of(spawn("run", "flow.py"))
    fork = result_of(spawn("rehydrate", "flow.py", "0", "--yes"))
    assert "To go on: stepscope resume flow.py" in fork.err
    assert "--config" not in fork.err


def test_a_variables_secret_that_a_script_loads_from_its_own_store_is_not_stored(spawn, tmp_path, monkeypatch):
    main = """
async def main():
    storage = af.FileCheckpointStorage("theirs")
    ask = Ask("ask")
    workflow = af.WorkflowBuilder(name="desk", start_executor=ask).add_edge(ask, Echo(name="echo")).build()
    if saved := await storage.get_latest(workflow_name="desk"):
        answers = dict.fromkeys(saved.pending_request_info_events, "Yes")
        await workflow.run(checkpoint_id=saved.checkpoint_id, checkpoint_storage=storage, responses=answers)
    else:
        await workflow.run("Well?", checkpoint_storage=storage, client_kwargs={"api_key": "sk-" + "private"})

if __name__"""
    monkeypatch.setenv("SHOP_API_KEY", "sk-private")
    (tmp_path / "flow.py").write_text(FLOW.replace("\nif __name__", main))
    assert [result_of(spawn("run", "flow.py")).status for _ in range(2)] == [3, 0]
    assert "sk-private" not in all_that_is_stored()


def test_a_variables_secret_in_a_viewed_store_is_not_copied_and_a_fork_gets_it(stepscope, tmp_path, monkeypatch):
    main = """
async def main():
    storage = af.FileCheckpointStorage("theirs")
    await asking().build().run("Well?", checkpoint_storage=storage, client_kwargs={"api_key": "sk-" + "private"})

if __name__"""
    (tmp_path / "flow.py").write_text(FLOW.replace("\nif __name__", main))
    subprocess.run([sys.executable, "flow.py"], check=True)
    monkeypatch.setenv("SHOP_API_KEY", "sk-private")
    fork = stepscope("rehydrate", "flow.py:asking", "1", "--store", "theirs", "--answer", "Yes", "--json")
    assert said(fork) == ["echo 1 api_key=10"]
    copy = re.search(r"Using a copy: (.+)", fork.err)[1]
    assert "sk-private" not in all_that_is_stored(copy)
