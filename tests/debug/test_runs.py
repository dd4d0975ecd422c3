"""What the Debugger says of each run, and naming and deleting runs under it."""

import asyncio
import os

import pytest

from stepscope.debug.control.deleting import plan_deletion, what_goes, what_stays
from stepscope.debug.message_editor import MessageEditor
from stepscope.debug.queries.run_outlines import RunOutlines
from stepscope.debug.queries.step_story import StepStory
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.runners.protocol import UserInput
from tests.debug.helpers import at, outputs, prune_to, step
from tests.workflow_files import COUNTER, one_handler, traced, until

CHAT = """
from langgraph.graph import START, MessagesState, StateGraph

def reply(state):
    return {"messages": [("ai", f"**Reply** {len(state['messages'])}")]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""
LOOKUP = """
from typing import TypedDict
from langgraph.graph import StateGraph

class State(TypedDict, total=False):
    question: str
    source: str
    days: int

steps = [("fetch", lambda state: {"source": "policy.md"}), ("read", lambda state: {"days": 5})]
graph = StateGraph(State).add_sequence(steps).set_entry_point("fetch").compile()
"""
MAP = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Send

class State(TypedDict, total=False):
    topic: str
    drafts: Annotated[list, operator.add]

def spread(state):
    return [Send("write", {"messages": [{"role": "user", "content": f"{state['topic']} {n}"}]}) for n in (1, 2)]

builder = StateGraph(State).add_node("write", lambda sent: {"drafts": [sent["messages"][0]["content"]]})
graph = builder.add_conditional_edges(START, spread, ["write"]).compile()
"""


def outlines(debugger):
    catalog = debugger.history.catalog
    read = RunOutlines(catalog)
    return [(read.input_of(run).text, *read.result_of(run)[:2]) for run in catalog.runs.values()]


def saying(text):
    return UserInput(f'{{"messages": [{{"role": "user", "content": "{text}"}}]}}')


async def test_a_run_is_outlined_by_its_input_and_by_how_it_stands(debuggers):
    debugger = await debuggers.on(one_handler("ctx.output(12 // message)"))
    for given in ("4", "0"):
        await debugger.workflow.start(UserInput(given))
        await debugger.go()
    await debugger.workflow.rehydrate(at(debugger, 0))
    assert outlines(debugger) == [
        ("4", "output", "3"),
        ("0", "failure", "ZeroDivisionError: integer division or modulo by zero"),
        ("0", "state", "step 0"),
    ]
    catalog = debugger.history.catalog
    first, failed, _ = catalog.runs
    debugger.history.name_run(first, "  The\ngood one ")
    assert (catalog.run_name(first), debugger.history.find_run("The good one")) == ("“The good one”", first)
    with pytest.raises(StepscopeError, match="may have 100 characters"):
        debugger.history.name_run(first, "x" * 101)

    def found(text):
        return [
            run.id for run in RunOutlines(catalog).matching(catalog.runs.values(), text, lambda run: run.status) if run
        ]

    assert [found(text) for text in ("GOOD 3", "zerodiv", "failed", "run 1", "good failed")] == [
        [first],
        [failed],
        [failed],
        [first],
        [],
    ]
    prune_to(debugger, catalog.run(first).head)
    assert outlines(debugger)[0] == ("pruned", "output", "3")


async def test_a_run_has_the_input_of_its_current_branch(debuggers):
    debugger = await debuggers.on(CHAT)
    await debugger.workflow.start(saying("Hello"))
    await debugger.go()
    await debugger.workflow.next_turn(debugger.workflow.live.run, saying("And then?"))
    await debugger.go()
    read = RunOutlines(debugger.history.catalog)

    async def input_after_editing(number, text):
        said = debugger.conversations.read_all(debugger.history.selection).said()
        await MessageEditor(debugger, said[number]).fork_with(text)
        await debugger.execution.drive(None)
        debugger.history.refresh()
        return read.input_of(debugger.history.selection.run).text

    assert await input_after_editing(3, "Another reply") == "And then?"
    assert await input_after_editing(2, "What next?") == "What next?"
    assert await input_after_editing(0, "Good day") == "Good day"


async def test_a_graph_that_begins_with_sends_shows_the_input_that_it_was_given(debuggers):
    debugger = await debuggers.on(MAP)
    await debugger.workflow.start(UserInput('{"topic": "tea"}'))
    await debugger.go()
    selection = debugger.history.selection
    reader = selection.catalog.reader
    start = selection.line[0]
    assert StepStory(reader, start, reader.record(start), NodeNames(selection.topology)).summary().what == "topic: tea"
    assert outlines(debugger) == [("topic: tea", "output", "drafts: ['tea 1', 'tea 2']")]
    (said,) = debugger.conversations.read_all(selection).said()
    assert str(said) == "User: tea"

    await MessageEditor(debugger, said).fork_with("coffee")
    await debugger.execution.drive(None)
    debugger.history.refresh()
    assert outlines(debugger) == [("topic: coffee", "output", "drafts: ['coffee 1', 'coffee 2']")]


async def test_a_graphs_result_and_last_step_do_not_repeat_its_input(debuggers):
    debugger = await debuggers.on(LOOKUP)
    await debugger.workflow.start(UserInput('{"question": "How long do refunds take?"}'))
    await debugger.go()
    assert outlines(debugger) == [("question: How long do refunds take?", "output", "source: policy.md, days: 5")]
    selection = debugger.history.selection
    record = selection.checkpoint_data.record
    story = StepStory(selection.catalog.reader, selection.checkpoint, record, NodeNames(selection.topology))
    assert story.summary().what == "days: 5"


async def test_a_next_turn_goes_on_when_the_turn_before_is_deleted(debuggers):
    debugger = await debuggers.on(CHAT)
    await debugger.workflow.start(saying("Hello"))
    await debugger.go()
    first = debugger.workflow.live.run
    await debugger.workflow.next_turn(first, saying("And then?"))
    await debugger.go()
    second = debugger.workflow.live.run
    assert outlines(debugger) == [("Hello", "output", "Reply 1"), ("And then?", "output", "Reply 3")]
    other = debuggers.viewer()
    other.history.select_run(first)

    plan = await plan_deletion(debugger.history, [first])
    assert what_stays(debugger.history.catalog, plan)[0].endswith("checkpoints, as the past of run 2.")
    await debugger.workflow.delete_runs([first])
    other.history.refresh()
    assert (list(other.history.catalog.runs), other.history.selection.run.id) == ([second], second)
    other.history.select_branch(other.history.selection.tree.segments[0])
    assert (other.history.selection.run.id, other.history.selection.segment.turn) == (second, 2)
    await debugger.workflow.next_turn(second, saying("More"))
    await debugger.go()
    await debugger.workflow.rehydrate(f"{first}-0")
    await debugger.go()
    assert outlines(debugger)[1:] == [("More", "output", "Reply 5"), ("Hello", "output", "Reply 1")]


async def test_the_live_run_is_stopped_first_and_another_owner_s_is_refused(debuggers, isolated):
    (debuggers.folder / "hold 3").touch()
    debugger = await debuggers.on(COUNTER, isolated=isolated)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: "count 3" in traced(debuggers.folder))
    run = debugger.workflow.live.run
    with pytest.raises(StepscopeError, match="Run 1 is open in another process"):
        await debuggers.viewer().workflow.delete_runs([run])
    debugger.history.refresh()
    plan = await plan_deletion(debugger.history, [run])
    assert what_goes(debugger.history.catalog, plan, run) == [
        "Run 1, with 2 checkpoints.",
        "Run 1 is the live run, and is stopped first.",
    ]
    await debugger.workflow.delete_runs([run])
    await going
    assert (debugger.history.catalog.runs, debugger.history.selection, debugger.workflow.live) == ({}, None, None)
    assert debugger.notices.current.text == "Deleted run 1."
    (debuggers.folder / "go").touch()
    await debugger.go()
    assert (step(debugger), outputs(debugger)) == (4, [[10, 4]])
    assert debugger.history.catalog.run_name(debugger.workflow.live.run) == "run 2"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="the superuser may write to any file")
async def test_a_read_only_store_refuses(debuggers):
    debugger = await debuggers.finished("example:guess")
    os.chmod(debuggers.store, 0o400)
    with pytest.raises(StepscopeError, match="is read-only"):
        await debugger.workflow.delete_runs([debugger.workflow.live.run])
