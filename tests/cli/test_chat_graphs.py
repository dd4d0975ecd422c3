"""Agents of other frameworks on the command line: their messages, tools and approvals."""

import json

import pytest

from tests.agents.fake_model import FakeModel
from tests.runners.frameworks import CASES, case, reply_to
from tests.workflow_files import replace_in


@pytest.fixture(autouse=True)
def model(monkeypatch):
    with FakeModel(otherwise=reply_to) as model:
        monkeypatch.setenv("TEST_MODEL", model.url)
        yield model


def test_a_langgraph_conversation_is_edited_as_it_is_shown(stepscope, model):
    target = case("langgraph", "tool_agent")
    stepscope("run", target, "--input", "Add 2 and 3", "--store", "runs.db")
    asked, called, result = stepscope("show", "2", "--store", "runs.db", "--json").json["shared"]["messages"]
    edited = [{"role": "system", "content": "Be brief"}, asked, called, result | {"content": "6"}]
    stepscope("rehydrate", target, "2", "--store", "runs.db", "--set", f"shared.messages={json.dumps(edited)}")

    before, after = (request["messages"] for request in model.requests[-2:])
    assert after == [edited[0], *before[:2], before[2] | {"content": "6"}]
    refused = stepscope("rehydrate", target, "2", "--store", "runs.db", "--set", 'shared.messages=[{"type": "tool"}]')
    assert (refused.status, "not a list of chat messages" in refused.err) == (2, True)


def test_an_agent_framework_conversation_is_edited_as_it_is_shown(stepscope):
    target = case("agent_framework", "sequential_agents")
    store = ("--store", "runs.db")
    stepscope("run", target, "--input", "A slogan", *store)
    states = stepscope("show", "3", *store, "--json").json["state"]
    agent, state = next((agent, state) for agent, state in states.items() if state.get("full_conversation"))
    edited = json.dumps(state["full_conversation"]).replace("A slogan", "A poem")
    run = stepscope("rehydrate", target, "3", *store, "--set", f"{agent}.full_conversation={edited}", "--json").json
    assert "run" in run, run

    head = stepscope("history", *store, "--json").json[-1]["id"]
    assert stepscope("show", head, *store, "--json").json["state"][agent]["full_conversation"] == json.loads(edited)


def test_a_tools_failure_begins_at_its_own_line_and_its_fix_is_named(stepscope, tmp_path):
    flow = tmp_path / "flow.py"
    flow.write_text(CASES["langgraph"].read_text().replace("return a + b", "return a / 0"))
    failed = stepscope("run", f"{flow}:tool_agent", "--input", "Add 2 and 3")
    assert failed.err.partition("most recent call last):\n")[2].startswith(f'  File "{flow}"'), failed.err

    replace_in(flow, "return a / 0", "return a + b")
    mended = stepscope("resume", f"{flow}:tool_agent")
    assert (mended.status, "tools.add changed" in mended.err) == (0, True), mended.err


@pytest.mark.parametrize(("word", "value"), [("yes", "true"), ("No", "false")])
def test_a_tools_approval_names_the_call_and_takes_yes_or_no(stepscope, model, word, value):
    options = (case("agent_framework", "approved_tool"), "--store", "runs.db")
    assert "asks: to approve add(" in stepscope("run", *options, "--input", "What is 2 and 3?").err
    assert stepscope("resume", *options, "--answer", word).status == 0
    message = model.requests[-1]["messages"][-1]["content"]

    stepscope("run", *options, "--input", "What is 2 and 3?", "--answer", value)
    assert model.requests[-1]["messages"][-1]["content"] == message


def test_an_agent_framework_response_is_printed_as_what_was_said_and_a_blank_message_is_refused(stepscope, model):
    options = (case("agent_framework", "sequential_agents"), "--store", "runs.db")
    refused = stepscope("run", *options, "--input", " ")
    assert (refused.status, "The first message is blank." in refused.err, model.requests) == (2, True, [])
    heading, message = stepscope("run", *options, "--input", "A slogan").out.splitlines()
    assert heading.startswith("assistant (") and "messages, the last being" in message
