"""A script that runs again gets the calls and the typed lines of its earlier turns from the record."""

import contextlib
import itertools
import subprocess

import pytest

from stepscope.history.locations import open_or_defer_store
from stepscope.history.pruning import delete_runs
from stepscope.history.record_store import RecordStore
from tests.agents.fake_model import FakeModel
from tests.cli import conftest as cli
from tests.cli.conftest import Result
from tests.stored_text import text_of_records

spawn = cli.spawn
stepscope = cli.stepscope
windows = cli.windows

CHAT = """
import getpass, os
import httpx
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

def ask(text):
    body = {"model": "small", "messages": [{"role": "user", "content": text}]}
    return httpx.post(os.environ["URL"] + "/chat/completions", json=body).json()["choices"][0]["message"]["content"]

@tool
def pay(what: str) -> str:
    "Pay."
    print("PAID", what)
    return "paid"

def reply(state):
    said = state["messages"][-1].content
    return {"messages": [("ai", ask("Be brief: " + said) + " " + pay.invoke({"what": said}))]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(checkpointer=InMemorySaver())
print(ask("Greet the user"))
# more set-up
while line := input("> "):
    print(graph.invoke({"messages": line}, {"configurable": {"thread_id": THREAD}})["messages"][-1].content)
print(ask("Say goodbye"))
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    numbers = itertools.count(1)
    with FakeModel(otherwise=lambda body: f"answer-{next(numbers)}") as server:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("URL", server.url)
        yield server


@pytest.fixture
def typing(spawn):
    def call(lines, *arguments):
        process = spawn(*arguments, "--store", "runs.db", stdin=subprocess.PIPE, start_new_session=True)
        out, err = process.communicate(lines)
        return Result(process.returncode, out, err)

    return call


def text_in_store(file):
    with contextlib.closing(open_or_defer_store(str(file))) as store:
        return text_of_records(RecordStore(store))


def start_of_last_run(stepscope):
    return stepscope("runs", "--store", "runs.db", "--json").json[-1]["id"] + "-0"


@pytest.mark.parametrize("thread", ['"one"', "line"])
def test_earlier_turns_are_replayed_with_their_lines_even_after_an_edit(thread, tmp_path, server, typing, stepscope):
    script = tmp_path / "chat.py"
    script.write_text(CHAT.replace("THREAD", thread))
    first = typing("tea\ntea\ncake\n\n", "run", "chat.py")
    assert (first.out.count("PAID"), len(server.requests)) == (3, 5), first.err
    start = start_of_last_run(stepscope)
    assert stepscope("calls", "--store", "runs.db", "--json").json[-1]["request"]["messages"][0]["content"] == (
        "Say goodbye"
    )

    again = typing("", "rehydrate", "chat.py", start, "--yes")
    assert (again.status, len(server.requests)) == (0, 5), again.err
    assert "PAID" not in again.out
    assert all(f"answer-{number}" in again.out for number in (1, 2, 3, 4))

    script.write_text(script.read_text().replace("Be brief", "Be kind").replace("Greet the", "Welcome the"))
    edited = typing("", "rehydrate", "chat.py", start, "--yes")
    assert [each["messages"][0]["content"] for each in server.requests[5:]] == ["Welcome the user", "Be kind: cake"]
    assert "PAID" not in edited.out
    assert "the script made 1 call on its way here" in edited.err


def test_earlier_turns_are_replayed_although_arguments_and_prompts_differ_each_time(
    tmp_path, server, typing, stepscope
):
    chat = CHAT.replace("THREAD", "line").replace('input("> ")', 'input(f"[{os.getpid()}] > ")')
    (tmp_path / "chat.py").write_text(chat.replace('"what": said', '"what": said.replace("tea", str(os.getpid()))'))
    assert typing("tea\ncake\n\n", "run", "chat.py").out.count("PAID") == 2

    again = typing("", "rehydrate", "chat.py", start_of_last_run(stepscope), "--yes")
    assert (again.status, "PAID" in again.out, len(server.requests)) == (0, False, 4), again.err


def test_a_line_that_is_a_secret_is_not_stored_and_is_asked_for_again(tmp_path, server, typing, stepscope):
    asks = 'getpass.getpass("Tell me: "); input("Your API key: "); os.environ["SHOP_TOKEN"] = input("And? ")'
    (tmp_path / "chat.py").write_text(CHAT.replace("THREAD", "line").replace("# more set-up", asks))
    secrets = "hunter2-first\nhunter2-second\nhunter2-third\n"
    assert typing(f"{secrets}tea\n\n", "run", "chat.py").status == 0
    stored = text_in_store(tmp_path / "runs.db")
    assert "tea" in stored
    assert "hunter2" not in stored

    again = typing(secrets, "rehydrate", "chat.py", start_of_last_run(stepscope), "--yes")
    assert (again.status, len(server.requests)) == (0, 3), again.err


def test_a_tool_that_the_script_calls_itself_does_not_run_again(tmp_path, server, typing, stepscope):
    pays = 'pay.invoke({"what": str(os.getpid())})'
    (tmp_path / "chat.py").write_text(CHAT.replace("THREAD", "line").replace("# more set-up", pays))
    assert typing("tea\n\n", "run", "chat.py").out.count("PAID") == 2

    again = typing("", "rehydrate", "chat.py", start_of_last_run(stepscope), "--yes")
    assert (again.status, "PAID" in again.out) == (0, False), again.err
    assert again.err.count("Already called") == 1


def test_a_script_that_tries_again_by_itself_makes_its_calls_again(tmp_path, server, typing):
    retries = """
def flaky(state):
    answer = ask("Count")
    pay.invoke({"what": "rent"})
    assert answer != "answer-2"
    return {"messages": [("ai", answer)]}

graph = StateGraph(MessagesState).add_node(flaky).add_edge(START, "flaky").compile(checkpointer=InMemorySaver())
config = {"configurable": {"thread_id": "1"}}
try:
    graph.invoke({"messages": "go"}, config)
except AssertionError:
    print("then", graph.invoke(None, config)["messages"][-1].content)
"""
    (tmp_path / "chat.py").write_text(CHAT.replace("THREAD", "line").replace("# more set-up", retries))
    result = typing("\n", "run", "chat.py")
    assert ("then answer-3" in result.out, result.out.count("PAID")) == (True, 2), result.err


def test_without_recording_nothing_is_stored_or_replayed(tmp_path, server, typing, stepscope):
    (tmp_path / "chat.py").write_text(CHAT.replace("THREAD", "line"))
    assert typing("tea\n\n", "run", "chat.py", "--no-record").status == 0
    assert "Be brief" not in text_in_store(tmp_path / "runs.db")

    again = typing("tea\n", "rehydrate", "chat.py", start_of_last_run(stepscope), "--yes")
    assert "replayed" not in again.err
    assert (again.out.count("PAID"), len(server.requests)) == (1, 5)


def test_a_tool_outside_the_workflow_is_recorded_without_a_warning(tmp_path, server, typing, stepscope):
    source = """
import asyncio
import agent_framework as af

@af.tool
def pay() -> str:
    return "paid"

@af.executor
async def echo(text: str, ctx: af.WorkflowContext) -> None: ...

async def main():
    await pay.invoke(arguments={})
    await af.WorkflowBuilder(start_executor=echo).build().run("hi")

asyncio.run(main())
"""
    (tmp_path / "shop.py").write_text(source)
    result = typing("", "run", "shop.py")
    assert (result.status, "Warning" in result.err) == (0, False), result.err
    assert len(stepscope("calls", "--store", "runs.db", "--json").json) == 1


def test_the_calls_of_a_deleted_earlier_run_are_still_replayed(tmp_path, server, typing, stepscope):
    (tmp_path / "chat.py").write_text(CHAT.replace("THREAD", "line"))
    assert typing("tea\ncake\n\n", "run", "chat.py").out.count("PAID") == 2
    earlier, later = (each["id"] for each in stepscope("runs", "--store", "runs.db", "--json").json)
    with contextlib.closing(open_or_defer_store("runs.db")) as store:
        assert delete_runs(RecordStore(store), [earlier]).keeps_calls
    assert stepscope("prune", "--keep-runs", "1", "--store", "runs.db").status == 0
    assert [each["id"] for each in stepscope("runs", "--store", "runs.db", "--json").json] == [later]

    again = typing("", "rehydrate", "chat.py", f"{later}-0", "--yes")
    assert (again.status, "PAID" in again.out, len(server.requests)) == (0, False, 4), again.err
