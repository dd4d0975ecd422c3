"""Inputs and edits go through a graph's own schema, reducers and validators."""

import json

import pytest

from tests.runners.workflows import langgraph_states as graphs

STORE = ("--store", "runs.db")


def target(name):
    return f"{graphs.__file__}:{name}"


def said(result):
    assert result.status == 0, result.err
    return result.json["outputs"][0]["said"]


def run(stepscope, name, input):
    return stepscope("run", target(name), "--input", json.dumps(input), *STORE, "--json")


def edit(stepscope, name, *edits, step=1):
    assert run(stepscope, name, {}).status == 0
    options = [word for each in edits for word in ("--set", each)]
    return stepscope("rehydrate", target(name), step, *options, *STORE, "--json")


@pytest.mark.parametrize(
    ("name", "input"),
    [
        ("trip", {"budget": 10}),
        ("trip", {"words": "one two three"}),
        ("trip", {"tags": "sea,sun"}),
        ("trip", {"chat": [{"role": "user", "content": "hi"}, "again"]}),
        ("trip", {"chat": "hi"}),
        ("trip_from_a_budget", {"budget": 2.5}),
        ("order", {"count": "3", "tags": "sea,sun", "user_name": "ann"}),
        ("span", {"low": 2}),
    ],
)
def test_an_input_gives_what_it_gives_to_langgraph(stepscope, name, input):
    alone = getattr(graphs, name)().compile().invoke(input)
    assert said(run(stepscope, name, input)) == alone["said"]


RUI = "Guide(name='Rui', home_town='Porto')"


@pytest.mark.parametrize(
    ("name", "input", "key", "value"),
    [
        ("trip", {"crew": {"name": "rui"}}, "crew", f"[{RUI}]"),
        ("trip", {"visits": [{"name": "rui"}]}, "visits", f"[{RUI}]"),
        ("trip", {"notes": ["hi"]}, "notes", "[human:hi]"),
        ("trip", "hi", "chat", "[human:hi]"),
        ("order", {"userName": "ann"}, "user_name", "'ann'"),
    ],
)
def test_an_input_becomes_the_objects_that_json_cannot_hold(stepscope, name, input, key, value):
    assert said(run(stepscope, name, input))[key] == value


@pytest.mark.parametrize(
    ("name", "input", "reason"),
    [
        ("trip", {"counts": ["one"]}, "At counts: Expected list[int]"),
        ("trip", {"words": [3]}, "At words: Expected str"),
        ("trip", {"tags": ["sea"]}, "At tags: Its reducer raised AttributeError"),
        ("trip", {"chat": [{"text": "hi"}]}, "At chat: That is not a list of chat messages"),
        ("trip_from_a_budget", {"budget": 1, "words": "a"}, "Its input schema has no key 'words'"),
        ("order", {"count": 0}, "count: Input should be greater than 0"),
        ("order", {"count": 11}, "count is over most"),
        ("span", {"low": 6}, "low is over high"),
    ],
)
def test_an_input_is_refused_with_the_place(stepscope, name, input, reason):
    refused = run(stepscope, name, input)
    assert (refused.status, reason in refused.json["error"]) == (2, True), refused.out


@pytest.mark.parametrize(
    ("name", "change", "key", "value"),
    [
        ("trip", 'shared.lead={"name": "rui"}', "lead", RUI),
        ("trip", 'shared.helpers=[{"name": "rui", "home_town": "Porto"}]', "helpers", f"[{RUI}]"),
        ("trip", "shared.day=2030-01-02", "day", "datetime.date(2030, 1, 2)"),
        ("trip", "shared.budget=500", "budget", "500"),
        ("trip", 'shared.limits.guide={"name": "rui"}', "limits", f"{{'guide': {RUI}}}"),
        ("trip", 'shared.visits=[{"name": "rui"}]', "visits", f"[{RUI}]"),
        ("trip", "shared.words=7", "words", "7"),
        ("trip", 'shared.chat=["hi", {"role": "assistant", "content": "yes?"}]', "chat", "[human:hi, ai:yes?]"),
        ("guided_trip", 'shared.chat[0]={"role": "system", "content": "Be brief"}', "chat", "[system:Be brief]"),
        ("guided_trip", "shared.lead.name=rui", "lead", RUI),
        ("guided_trip", "shared.lead=null", "lead", "None"),
        ("nested_trip", 'inner.shared.guide={"name": "rui"}', "guide", RUI),
        ("order", "shared.tags=sea,sun", "tags", "['sea', 'sun']"),
        ("order", "shared.user_name=ann", "user_name", "'ann'"),
        ("span", "shared.low=3", "low", "3"),
    ],
)
def test_an_edit_takes_the_declared_type_even_if_the_key_is_not_written(stepscope, name, change, key, value):
    assert said(edit(stepscope, name, change, step=2 if name == "nested_trip" else 1))[key] == value


def test_edits_are_judged_together(stepscope):
    assert said(edit(stepscope, "order", "shared.count=15", "shared.most=20"))["count"] == "15"


def test_the_argument_of_a_send_takes_its_nodes_type(stepscope):
    fork = edit(stepscope, "typed_send", 'message.guide={"name": "rui"}')
    assert fork.json["outputs"][0]["log"] == ["plan", RUI]


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("trip", "shared.lead=5", "shared.lead cannot be set to that. Expected Guide | None"),
        ("trip", "shared.budgit=5", "Did you mean budget?"),
        ("trip", "shared.day.year=5", "shared.day is not written yet"),
        ("guided_trip", 'shared.lead.name=""', "name: Value error, a guide needs a name"),
        ("order", "shared.count=0", "count: Input should be greater than 0"),
        ("order", "shared.count=11", "count is over most"),
        ("span", "shared.low=6", "low is over high"),
    ],
)
def test_an_edit_is_refused_with_the_place_before_anything_runs(stepscope, name, change, reason):
    refused = edit(stepscope, name, change)
    assert (refused.status, reason in refused.json["error"]) == (2, True), refused.out
    assert len(stepscope("runs", *STORE, "--json").json) == 1


def test_a_records_validator_judges_an_edit_of_an_agent_framework_message(stepscope, tmp_path):
    flow = tmp_path / "flow.py"
    flow.write_text(AGENT_FRAMEWORK_FLOW)
    stepscope("run", flow, "--input", '{"low": 1, "high": 2}')
    assert stepscope("rehydrate", flow, 0, "--set", "message.high=9", "--json").json["outputs"] == [8]
    refused = stepscope("rehydrate", flow, 0, "--set", "message.low=30")
    assert (refused.status, "Span refuses it" in refused.err, "low is over high" in refused.err) == (2, True, True)


AGENT_FRAMEWORK_FLOW = """
from dataclasses import dataclass
from typing import Never
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@dataclass
class Span:
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low is over high")

@executor(id="measure")
async def measure(span: Span, ctx: WorkflowContext[Never, int]) -> None:
    await ctx.yield_output(span.high - span.low)

workflow = WorkflowBuilder(start_executor=measure).build()
"""
