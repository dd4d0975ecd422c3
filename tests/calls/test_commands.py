"""`stepscope calls`, `rehydrate --call` and `--no-record`, on the support example and on our own engine."""

import json

import pytest

from tests.agents.fake_model import FakeModel, Refusal, Reply
from tests.calls import langchain_rig
from tests.cli import conftest as cli

stepscope = cli.stepscope
windows = cli.windows

EXAMPLE = "example:langgraph-support"
REFUND = json.dumps({"messages": [{"role": "user", "content": "Please refund order 1234."}]})

OWN = """
import os
import openai
import stepscope as ss
from stepscope.agents import Model

def double(n: int) -> int:
    return 2 * n

@ss.executor
async def work(text: str, ctx: ss.Context) -> None:
    ctx.random()
    async with openai.AsyncOpenAI(base_url=os.environ["URL"], api_key="none") as client:
        bare = await client.chat.completions.create(model="gpt-4.1", messages=[{"role": "user", "content": text}])
    own = await Model("nameless-7b", base_url=os.environ["URL"]).complete(ctx, "three little words")
    numbers = [await ctx.effect("pay", double, 1), await ctx.read("look", double, 2)]
    numbers.append(await ctx.cached("keep", double, 3))
    ctx.output([bare.choices[0].message.content, own.text, numbers])

workflow = ss.WorkflowBuilder(work, default_input="two words").build()
"""


@pytest.fixture
def command(stepscope, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: stepscope(*arguments, "--store", "runs.db")


@pytest.fixture
def refunded(command):
    assert "Paid 89.0 euros" in command("run", EXAMPLE, "--input", REFUND).out
    return command("calls", "--json").json


def test_every_kind_is_listed_with_what_the_server_counted(command, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN)
    with FakeModel(Refusal(503), "one", "one two") as server:
        monkeypatch.setenv("URL", server.url)
        assert command("run", "own.py").status == 0
    calls = command("calls", "--json").json
    assert [(each["kind"], each["name"], each["status"]) for each in calls] == [
        ("model", "gpt-4.1", "failed"),
        ("model", "gpt-4.1", "done"),
        ("model", "nameless-7b", "done"),
        ("effect", "pay", "done"),
        ("read", "look", "done"),
        ("read", "keep", "done"),
    ]
    assert [(each["input_tokens"], each["output_tokens"]) for each in calls[:3]] == [(None, None), (2, 1), (3, 2)]
    assert [each["cost"] for each in calls[1:3]] == [pytest.approx(2 * 2e-6 + 8e-6), None]
    assert (calls[1]["request"], calls[1]["file"], calls[1]["line"]) == (
        server.requests[1],
        str(tmp_path / "own.py"),
        14,
    )
    assert "503" in calls[0]["error"]
    assert "3 model calls (1 failed) · 5 → 3 tokens" in command("calls").out

    replaced = [f"--call={calls[1]['id']}=Typed, with = in it", f"--call={calls[3]['id']}=70"]
    result = command("rehydrate", "own.py", "0", *replaced, "--json")
    assert result.json["outputs"] == [["Typed, with = in it", "one two", [70, 4, 6]]]


def test_a_fork_lists_its_inherited_past_and_what_it_reused(command, refunded):
    assert [each["name"] for each in refunded if each["kind"] == "tool"] == ["lookup_order", "refund"]
    assert "Paid" not in command("rehydrate", EXAMPLE, "3").out
    forked = command("calls", "--json").json
    assert [(each["id"], each["step"]) for each in forked] == [(each["id"], each["step"]) for each in refunded]
    assert [each["reused"] for each in forked] == [False, False, True, True, True]


def test_the_short_id_of_the_table_replaces_a_tools_result(command, refunded):
    (row,) = (line for line in command("calls").out.splitlines() if "tool " in line and "refund(" in line)
    result = command("rehydrate", EXAMPLE, "0", "--call", f"{row.split()[0]}=The bank is closed.")
    assert "is replaced: refund" in result.err
    assert ("Paid" in result.out, result.out.count("The bank is closed.")) == (False, 2)


@pytest.mark.parametrize(
    ("step", "given", "said"),
    [
        ("0", "nothing", "--call takes ID=JSON"),
        ("0", "ffff=1", "has no call ffff"),
        ("0", "{series}=1", "is the beginning of 3 calls' ids"),
        ("4", "{id}=Hello", "To replace its result, go back to step 1"),
        ("0", '{id}={{"tool_calls": [{{}}]}}', "needs a name"),
    ],
)
def test_a_bad_replacement_is_refused_before_a_run_is_made(command, refunded, step, given, said):
    id = refunded[0]["id"]
    result = command("rehydrate", EXAMPLE, step, "--call", given.format(id=id, series=id[:8]))
    assert (result.status, len(command("runs", "--json").json)) == (2, 1)
    assert said in result.err


def test_a_replacement_goes_with_the_other_answers_of_its_run(command, tmp_path):
    source = """
class Guesses(Asks):
    def _generate(self, messages, **options):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(str(did("model"))))])

def node(state):
    amount = Guesses().invoke("How much?").content
    return {"said": [Guesses().invoke(amount).content, amount]}

graph = nodes(node)
"""
    (tmp_path / "flow.py").write_text(langchain_rig.PRELUDE + source)
    assert command("run", "flow.py:graph", "--input", '{"said": []}', "--json").json["outputs"] == [
        {"said": ["2", "1"]}
    ]
    second = command("calls", "--json").json[1]["id"]
    command("rehydrate", "flow.py:graph", "0", "--effects", "refresh")
    result = command("rehydrate", "flow.py:graph", "0", "--call", f"{second}=Typed", "--json")
    assert result.json["outputs"] == [{"said": ["Typed", "1"]}]


def test_a_tool_that_asks_a_person_is_listed_as_interrupted(command, tmp_path):
    source = """
@tool
def pay(amount: int) -> str:
    "Pays."
    return interrupt("Who?")

graph = agent([pay], ("pay", {"amount": 5}))
"""
    (tmp_path / "flow.py").write_text(langchain_rig.PRELUDE + source)
    command("run", "flow.py:graph", "--input", json.dumps(langchain_rig.GREETING), "--answer", "ada")
    tools = [(each["status"], each["error"]) for each in command("calls", "--json").json if each["kind"] == "tool"]
    assert tools == [("interrupted", None), ("done", None)]


HAND_WRITTEN = """
import openai

def ask(*messages):
    client = openai.OpenAI(base_url=os.environ["URL"], api_key="none")
    tools = [{"type": "function", "function": {"name": "pay"}}]
    return client.chat.completions.create(model="gpt-4.1", messages=messages, tools=tools).choices[0].message

def loop(state):
    first = ask({"role": "user", "content": "Pay"})
    result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "paid"}
    return {"said": [ask(first, result).content]}

builder = StateGraph(Said).add_node(loop)
builder.add_conditional_edges(START, lambda state: ask({"role": "user", "content": "Where?"}).content, ["loop"])
graph = builder.compile()
"""


def test_a_router_at_the_start_is_counted_and_a_plain_function_is_said_to_run_again(command, tmp_path, monkeypatch):
    (tmp_path / "flow.py").write_text(langchain_rig.PRELUDE + HAND_WRITTEN)
    with FakeModel("loop", Reply(calls=[("pay", {})]), "Done") as server:
        monkeypatch.setenv("URL", server.url)
        assert command("run", "flow.py:graph", "--input", '{"said": []}').status == 0
        calls = command("calls", "--json").json
        assert [(each["step"], each["executor"]) for each in calls] == [(0, "__start__"), (1, "loop"), (1, "loop")]
        assert "as plain functions, they run again: pay." in command("rehydrate", "flow.py:graph", "0").err
    assert len(server.requests) == 3
    assert "first checkpoint" in command("rehydrate", "flow.py:graph", "0", "--call", f"{calls[0]['id']}=x").err


def test_without_recording_a_tool_is_neither_listed_nor_reused(command, refunded):
    result = command("rehydrate", EXAMPLE, "0", "--no-record")
    assert "is made again: refund" in result.err
    assert "Paid 89.0 euros" in result.out
    assert command("calls", "--json").json == []
    assert "has no recorded calls" in command("calls").err
