"""A workflow gives the same under Stepscope as without it, from its start and from every one of its checkpoints."""

import json
import os
import subprocess

import pytest

from stepscope.adapters.targets import parse_target, with_arguments
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.provenance import causes_of, received
from stepscope.debug.queries.step_log import log_of
from stepscope.debug.queries.summaries import summary_of
from stepscope.history.reader import Reader
from stepscope.history.records import MessageRef
from tests.agents.fake_model import FakeModel
from tests.runners.frameworks import CASES, as_given, case, history, reply_to, to_the_end

RUNS = {
    "langgraph": {
        "collatz": ({"n": 6}, {}),
        "uneven_join": ({"n": 0}, {}),
        "map_reduce": ({"n": 3}, {}),
        "commands": ({"n": 1}, {}),
        "nested_questions": ({"n": 1}, {'"first?"': "a", '"second?"': None, '"legal?"': "c"}),
        "children_at_once": ({"n": 3}, {f'"item {n}?"': n + 10 for n in range(3)}),
        "typed_order": ({"lines": [{"item": "tea", "count": 2}]}, {'{"total": 2}': {"ok": True}}),
        "delta_channel": ({"n": 3}, {}),
        "remembering_child": ({"n": 3}, {}),
        "functional": (4, {'"more?"': "no"}),
        "asking_tasks": (1, {'"first?"': "a", '"second?"': "b", '"third?"': "c"}),
        "asks_thrice": ({"n": 0}, {'"beside?"': "b"} | {f'"{n}?"': n + 10 for n in range(3)}),
        "awkward_names": ({"n": 0}, {}),
        "handler_asks": ({"n": 0}, {'"now what?"': "refund"}),
        "tool_agent": ({"messages": ["What is 2 and 3?"]}, {}),
    },
    "agent_framework": {
        "collatz": (6, {}),
        "uneven_join": (-2, {}),
        "switch_and_selection": (4, {}),
        "shared_state": ({"item": "tea"}, {}),
        "questions_at_once": (1, {'"a 1?"': 10, '"b 1?"': 20}),
        "nested_questions": (1, {'"first 3?"': 10, '"second 10?"': 20}),
        "children_at_once": (1, {'"critic 2?"': 7}),
        "parent_answers": (1, {}),
        "child_called_thrice": (3, {}),
        "sequential_agents": ("A slogan", {}),
        "concurrent_agents": ("A slogan", {}),
        "group_chat": ("Tabs?", {}),
        "handoff": ("Help", {"*": "More help"}),
        "reviewed_agent": ("A slogan", {"*": {}}),
        "magentic": ("A slogan", {"*": {}}),
        "approved_tool": ("What is 2 and 3?", {"*": True}),
    },
}

WARNINGS = {
    "handler_asks": ["A run that goes on from here gets a ConnectionError as plain data, as in LangGraph."],
    "commands": [
        "flaky changes the variable failures, but LangGraph will not restore it. Keep it in the graph's state."
    ],
}


@pytest.fixture(scope="module")
def model():
    with FakeModel(otherwise=reply_to) as server:
        yield server


@pytest.fixture(scope="module")
def alone(model, environment):
    """The results by framework and name, from processes that never import Stepscope."""
    results = {}

    def of(framework):
        environment.skip_unless_installed(framework)
        if framework not in results:
            command = [environment.python, "-P", CASES[framework], json.dumps(RUNS[framework]), "--only-possible"]
            done = subprocess.run(command, capture_output=True, env=os.environ | {"TEST_MODEL": model.url}, text=True)
            assert done.returncode == 0, done.stderr
            results[framework] = json.loads(done.stdout)
        return results[framework]

    return of


def comparable(value):
    """Chat messages without their ids and times, as the scripts print them."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    if "additional_kwargs" in value:
        return {"type": value["type"], "content": value["content"]}
    if "contents" in value:
        return [value["role"], " ".join(each["text"] for each in value["contents"] if each["type"] == "text")]
    if "response_id" in value:
        return comparable(value["messages"])
    return {key: comparable(item) for key, item in value.items()}


def check_that_it_can_be_explained(rig, checkpoints):
    reader = Reader(rig.record_store)
    for each in checkpoints:
        record = reader.record(each.id)
        assert summary_of(record).who and log_of(record)
        for call, delivery in received(reader, each.id, record):
            assert call.executor in (delivery.route.target, delivery.route.receiver)
        for number in range(len(record.messages)):
            assert list(causes_of(reader, MessageRef(each.id, number)))


@pytest.mark.parametrize("framework", RUNS)
async def test_one_script_that_runs_them_all_prints_the_same(
    alone, model, monkeypatch, tmp_path, capfd, environment, framework
):
    expected = alone(framework)
    monkeypatch.setenv("TEST_MODEL", model.url)
    async with Debugger(str(tmp_path / "runs.db")) as debugger:
        debugger.workflow.interpreter.python = environment.python
        runs = {name: RUNS[framework][name] for name in expected}
        await debugger.workflow.load(parse_target(with_arguments(str(CASES[framework]), [json.dumps(runs)])))
        await debugger.go()
        assert [run.status for run in debugger.history.catalog.runs.values()] == ["finished"] * len(expected)
    assert json.loads(capfd.readouterr().out) == expected


@pytest.mark.parametrize("framework", RUNS)
async def test_a_script_that_stands_within_a_child_is_restored_in_place(isolated, alone, framework):
    name = "children_at_once" if framework == "langgraph" else "nested_questions"
    await isolated.runner.load(with_arguments(str(CASES[framework]), [json.dumps({name: RUNS[framework][name]})]))
    await isolated.runner.start(None, 100)
    live = await isolated.runner.advance(2)
    assert "/" in history(isolated, live)[-1].executors[0]
    await isolated.runner.restore(live.head, {})
    assert isolated.outputs(await to_the_end(isolated, RUNS[framework][name][1])) == alone(framework)[name]


@pytest.mark.parametrize(("framework", "name"), [(framework, name) for framework in RUNS for name in RUNS[framework]])
async def test_it_gives_the_same(embedded, alone, model, monkeypatch, framework, name):
    monkeypatch.setenv("TEST_MODEL", model.url)
    if name not in alone(framework):
        pytest.skip("this version of the framework cannot run it by itself")
    rig, (input, answers), expected = embedded, RUNS[framework][name], alone(framework)[name]
    await rig.started(case(framework, name), as_given(input))
    live = await to_the_end(rig, answers, steps=1)
    assert comparable(rig.outputs(live)) == expected != []
    assert rig.checkpoint_data(live.head).document["warnings"] == WARNINGS.get(name, [])
    assert rig.checkpoint_data(live.head).document["joins"] == {}
    traffic = rig.checkpoint_data(live.head).document["traffic"]
    checkpoints = history(rig, live)
    check_that_it_can_be_explained(rig, checkpoints)

    for checkpoint in checkpoints:
        await rig.runner.restore(checkpoint.id, {})
        live = await to_the_end(rig, answers)
        assert comparable(rig.outputs(live)) == expected, f"restored at step {checkpoint.step}"
    check_that_it_can_be_explained(rig, history(rig, live))
    if not rig.environment.is_ours:  # there, each load takes a new process
        checkpoints = [checkpoints[len(checkpoints) // 2]]
    for checkpoint in checkpoints:
        await rig.runner.load(case(framework, name))
        assert (await rig.runner.rehydrate(checkpoint.id, {}, None)).changes == []
        live = await to_the_end(rig, answers)
        assert comparable(rig.outputs(live)) == expected, f"rehydrated at {checkpoint.step}"
        assert rig.checkpoint_data(live.head).document["traffic"] == traffic, f"rehydrated at {checkpoint.step}"
