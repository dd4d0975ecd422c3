"""Other frameworks' own stores: viewed without their code, and gone on from with it."""

import base64
import contextlib
import json
import pickle
import sqlite3
import subprocess
import sys

import pytest

from tests.cli.conftest import result_of
from tests.runners.frameworks import CASES, case

WRITERS = {
    "langgraph": """
from langgraph.checkpoint.sqlite import SqliteSaver
with SqliteSaver.from_conn_string("theirs") as saver:
    graph = cases[name]()
    graph = (graph.compile() if hasattr(graph, "compile") else graph).copy({"checkpointer": saver})
    graph.invoke(input, config := {"configurable": {"thread_id": name}})
    if name == "collatz":
        graph.invoke(None, graph.update_state(list(graph.get_state_history(config))[1].config, {"n": 4}))
""",
    "agent_framework": """
import asyncio
from agent_framework import FileCheckpointStorage
storage = FileCheckpointStorage("theirs", allowed_checkpoint_types=["__main__:Order"])
asyncio.run(cases[name]().build().run(Order(**input) if name == "shared_state" else input, checkpoint_storage=storage))
""",
}


class Order:
    """A namesake in another of the user's modules must not be taken for the workflow's own class."""


def write_their_store(framework, name, input):
    """As the cases' file would when run as a script, so that its classes are stored under __main__."""
    source = CASES[framework].read_text().partition('if __name__ == "__main__"')[0]
    program = f"{source}\ncases, name, input = globals(), {name!r}, {input!r}\n{WRITERS[framework]}"
    subprocess.run([sys.executable, "-P", "-c", program], check=True)


def their_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("framework", "name", "input", "step", "shown"),
    [
        ("langgraph", "typed_order", {"lines": [{"item": "tea", "count": 2}]}, 3, "approve request {'total': 2}"),
        ("agent_framework", "shared_state", {"item": "tea"}, 1, "shared.orders = [Order(item='tea', count=1)]"),
    ],
)
def test_viewing_imports_nothing_and_changes_nothing(framework, name, input, step, shown, tmp_path, spawn):
    write_their_store(framework, name, input)
    before = their_files(tmp_path)
    result = result_of(spawn("show", step, "--store", "theirs", python=["-X", "importtime"]))
    assert shown in result.out, result.err[-2000:]
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.err.splitlines()}
    assert "stepscope" in imported and imported.isdisjoint({"langgraph", "langchain_core", "agent_framework"})
    assert their_files(tmp_path) == before


@pytest.mark.parametrize(
    ("framework", "name", "input", "answers", "outputs"),
    [
        (
            "langgraph",
            "uneven_join",
            {"n": 0},
            [],
            [{"n": 0, "log": ["split", "long", "short", "longer", "join", "last"]}],
        ),
        (
            "langgraph",
            "nested_questions",
            {"n": 1},
            ["x"] * 3,
            [{"n": 1, "log": ["x", "quiet", {"n": 20, "verdicts": ["x", "x"]}]}],
        ),
        ("agent_framework", "uneven_join", -2, [], [[-1, 2]]),
        ("agent_framework", "shared_state", {"item": "tea"}, [], [{"priced": [{"item": "tea", "count": 1}]}]),
        ("agent_framework", "nested_questions", 1, ["4", "5"], [["done", 5]]),
    ],
)
def test_ones_own_code_goes_on_from_each_checkpoint(framework, name, input, answers, outputs, tmp_path, stepscope):
    write_their_store(framework, name, input)
    before = their_files(tmp_path)
    checkpoints = stepscope("history", "--store", "theirs", "--json").json
    options = ["--store", "theirs", "--json", *(word for answer in answers for word in ("--answer", answer))]
    for checkpoint in checkpoints if answers else checkpoints[:-1]:
        result = stepscope("rehydrate", case(framework, name), checkpoint["id"], *options)
        assert result.json.get("outputs") == outputs, (checkpoint, result.err)
    assert their_files(tmp_path) == before


def test_threads_are_runs_and_forks_are_branches_and_a_store_that_grew_is_read_again(stepscope):
    write_their_store("langgraph", "collatz", {"n": 2})
    checkpoints = stepscope("history", "--store", "theirs", "--json").json
    assert [(each["step"], *each["executors"]) for each in checkpoints] == [
        *[(0,), (1, "__start__"), (2, "even")],
        *[(2,), (3, "even"), (4, "even")],
    ]
    write_their_store("langgraph", "collatz", {"n": 8})
    write_their_store("langgraph", "delta_channel", {"n": 2})
    runs = stepscope("runs", "--store", "theirs", "--json").json
    assert sorted(each["workflow"] for each in runs) == ["thread collatz", "thread delta_channel"]


def test_a_file_that_is_open_elsewhere_or_of_an_older_layout_is_read(tmp_path, stepscope):
    write_their_store("langgraph", "collatz", {"n": 2})
    expected = [each["executors"] for each in stepscope("history", "--store", "theirs", "--json").json]
    with contextlib.closing(sqlite3.connect("theirs", isolation_level=None)) as database:
        database.execute("ALTER TABLE writes DROP COLUMN task_path")
        for table in ("checkpoints", "writes"):  # which stays in the write-ahead log while the file is open
            database.execute(f"UPDATE {table} SET thread_id = 'renamed'")
        database.execute(
            "UPDATE checkpoints SET type = 'msgpack+aes' WHERE rowid = (SELECT max(rowid) FROM checkpoints)"
        )
        names = sorted(tmp_path.iterdir())
        assert [each["workflow"] for each in stepscope("runs", "--store", "theirs", "--json").json] == [
            "thread renamed"
        ]
        checkpoints = stepscope("history", "--store", "theirs", "--json").json
        assert [each["executors"] for each in checkpoints] == expected[:-1]
        assert "encrypted" in stepscope("show", "0", "--store", "theirs", "--json").json["warnings"][0]
        assert sorted(tmp_path.iterdir()) == names


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_pickle_is_never_run_and_a_damaged_file_hides_no_other(tmp_path, stepscope):
    write_their_store("agent_framework", "collatz", 1)
    first, last = sorted((tmp_path / "theirs").iterdir(), key=lambda file: json.loads(file.read_text())["timestamp"])
    stored = json.loads(last.read_text())
    stored["state"]["trap"] = {"__pickled__": base64.b64encode(pickle.dumps(Trap())).decode(), "__type__": "x:Trap"}
    last.write_text(json.dumps(stored), encoding="utf-16")
    (tmp_path / "theirs" / "cut.json").write_text(first.read_text()[:200])

    shown = stepscope("show", "1", "--store", last).out
    assert "shared.trap = open(['sprung', 'w'])" in shown and "look.seen = [1]" in shown
    assert "cut.json cannot be read as a checkpoint" in shown
    assert "cut.json cannot be read as a checkpoint" in stepscope("history", "--store", last).err
    assert stepscope("rehydrate", case("agent_framework", "collatz"), "1", "--store", "theirs").status == 2
    assert not (tmp_path / "sprung").exists()


def test_a_thread_with_tool_calls_and_empty_lists_is_read_whole(stepscope):
    program = """
import operator
from typing import Annotated, TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import Send

class State(TypedDict):
    done: Annotated[list, operator.add]
    errors: list

builder = StateGraph(State).add_node("agent", lambda state: {"errors": []}).add_node("tool", lambda n: {"done": [n]})
builder.add_edge("__start__", "agent").add_edge("tool", "agent")
builder.add_conditional_edges("agent", lambda state: "__end__" if state["done"] else [Send("tool", 1)])
with SqliteSaver.from_conn_string("theirs") as saver:
    builder.compile(saver).invoke({"done": []}, {"configurable": {"thread_id": "1"}})
"""
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
    checkpoints = stepscope("history", "--store", "theirs", "--json").json
    assert [each["executors"] for each in checkpoints] == [[], ["__start__"], ["agent"], ["tool"], ["agent"]]
    assert "warnings" not in stepscope("show", "4", "--store", "theirs", "--json").json
