"""Who answered, how an answered run goes on, and going back to answer differently."""

import asyncio
import getpass

import pytest

import stepscope as ss
from stepscope.debug.asking_again import ask_again
from stepscope.debug.review.answer_history import newest_copy, place_of_answer
from stepscope.debug.reviewer import reviewer_name, set_reviewer_name
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.debug.helpers import answer, prune_to
from tests.runners import dialects
from tests.workflow_files import replace_in, traced, until

SEVERAL = """
@ss.executor
async def split(questions: list, ctx):
    for question in questions:
        ctx.send(question)

@ss.executor
async def note(number: int, ctx):
    trace(number)
    if number == 99:
        await gate("go")
    ctx.output(10 // number if number < 1 else number)

ask = ss.RequestPort("ask", request=str, response=int)
workflow = ss.WorkflowBuilder(split, default_input=["a"]).add_edge(split, ask).add_edge(ask, note).build()
"""

SEVERAL_IN_A_GRAPH = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

class State(TypedDict):
    questions: list
    answers: Annotated[list, operator.add]

graph = StateGraph(State).add_node("ask", lambda question: {"answers": [interrupt(question)]})
graph.add_conditional_edges(START, lambda state: [Send("ask", each) for each in state["questions"]])
"""

SEVERAL_IN_AGENT_FRAMEWORK = """
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, handler, response_handler

class Ask(Executor):
    @handler
    async def begin(self, questions: list, ctx: WorkflowContext) -> None:
        for question in questions:
            await ctx.request_info(question, int)

    @response_handler
    async def note(self, question: str, number: int, ctx: WorkflowContext[int, int]) -> None:
        await ctx.yield_output(number)

workflow = WorkflowBuilder(start_executor=Ask("ask"))
"""

PAYING = """
def pay(amount: int) -> int:
    trace("pay")
    if not (HERE / "mended").exists():
        raise TimeoutError
    return amount

@ss.executor
async def work(message, ctx):
    ctx.output(await ctx.effect("pay", pay, 5))

workflow = ss.WorkflowBuilder(work, default_input=1).build()
"""


async def waiting_run(debugger, input=None):
    """The requests of a new run."""
    await debugger.workflow.start(input and UserInput(input))
    await debugger.execution.drive(None)
    return debugger.history.catalog.open_requests_of(debugger.workflow.live.run)


async def send(debugger, request, text):
    await debugger.answers.send(request.id, UserInput(text))
    await debugger.execution.wait_until_idle()
    return debugger.history.catalog.requests[request.id]


def outputs_of(debugger, request):
    catalog = debugger.history.catalog
    return plain(catalog.reader.checkpoint_data(catalog.run(request.run).head).document["outputs"])


def notice(debugger):
    return " ".join([debugger.notices.current.text, *debugger.notices.current.details])


def test_the_name_is_the_login_until_it_is_set(monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    assert reviewer_name() == "ada"
    set_reviewer_name("  Ada\nLovelace ")
    assert reviewer_name() == "Ada Lovelace"
    with pytest.raises(StepscopeError, match="may have 100 characters"):
        set_reviewer_name("a" * 101)
    set_reviewer_name("")
    assert reviewer_name() == "ada"

    monkeypatch.setattr(getpass, "getuser", lambda: {}["no entry for this user id"])
    assert reviewer_name() == ""


async def test_an_answer_has_the_name_with_the_code_and_without(debuggers, isolated):
    debugger = await debuggers.on(SEVERAL, isolated=isolated)
    first, second, third = await waiting_run(debugger, '["a", "b", "c"]')
    set_reviewer_name("Ada")
    assert (await send(debugger, first, "1")).answer.by == "Ada"
    set_reviewer_name("Bo")
    assert (await send(debuggers.viewer(), second, "2")).answer.by == "Bo"
    await ss.CheckpointManager.sqlite(debuggers.store).respond(third.id, 3, by="Cy")
    debugger.history.refresh()
    assert debugger.history.catalog.requests[third.id].answer.by == "Cy"


async def test_runs_that_are_answered_while_another_is_running_go_on_in_turn(debuggers, tmp_path):
    debugger = await debuggers.on(SEVERAL)
    slow, failing, last = [(await waiting_run(debugger))[0] for _ in range(3)]
    await debugger.answers.send(slow.id, UserInput("99"))
    await until(lambda: traced(tmp_path))
    await debugger.answers.send(failing.id, UserInput("0"))
    await debugger.answers.send(last.id, UserInput("3"))
    assert notice(debugger) == "The answer is stored. Run 3 goes on when run 1 has ended or waits."

    (tmp_path / "go").touch()
    await debugger.execution.wait_until_idle()
    assert (outputs_of(debugger, slow), outputs_of(debugger, last)) == ([99], [3])
    assert debugger.history.catalog.run(failing.run).status == "failed"
    assert debugger.history.selection.run.id == slow.run


async def test_answers_that_overlap_all_arrive(debuggers):
    debugger = await debuggers.on(SEVERAL)
    requests = [*await waiting_run(debugger, '["a", "b"]'), *await waiting_run(debugger)]
    await debugger.workflow.set_isolated(True)  # so that resuming takes a while
    await asyncio.gather(*(debugger.answers.send(each.id, UserInput("7")) for each in requests))
    await debugger.execution.wait_until_idle()
    assert [outputs_of(debugger, each) for each in requests[1:]] == [[7, 7], [7]]


async def test_a_paused_run_keeps_its_place_until_it_is_given_up(debuggers):
    debugger = await debuggers.on(SEVERAL)
    (request,) = await waiting_run(debugger)
    await debugger.workflow.start()
    paused = debugger.workflow.live.run

    await send(debugger, request, "1")
    assert (debugger.workflow.live.run, outputs_of(debugger, request)) == (paused, [])
    debugger.answers.runs.decide_on_paused_run(may_close=True)
    await debugger.execution.wait_until_idle()
    assert outputs_of(debugger, request) == [1]


async def test_a_run_with_work_in_flight_goes_on_if_it_was_resumed_for_the_answer(debuggers):
    owner = await debuggers.on(SEVERAL.replace(".build()", ".add_edge(split, relay).build()").replace("ask = ", RELAY))
    await owner.workflow.start()
    while not (requests := owner.history.catalog.open_requests_of(owner.workflow.live.run)):
        await owner.execution.drive(1)
    await owner.workflow.release()

    with pytest.raises(ValueRefused):
        await send(owner, requests[0], "many")
    await send(owner, requests[0], "4")
    assert owner.workflow.live.status == "finished"


RELAY = """
@ss.executor
async def relay(question: str, ctx):
    trace("relay")

ask = """


async def test_another_workflow_is_loaded_only_with_consent_and_broken_code_costs_no_answer(debuggers, tmp_path):
    owner = await debuggers.on(SEVERAL)
    unloaded, agreed, broken, gone = [(await waiting_run(owner))[0] for _ in range(4)]
    await owner.close()
    debugger = await debuggers.on("example:guess")

    await send(debugger, unloaded, "1")
    assert notice(debugger) == "The answer is stored. It is delivered when run 1 is resumed."
    assert debugger.workflow.target.kind == "example"
    debugger.load_consent.agree(debugger.load_consent.target_for(agreed.run))
    await send(debugger, agreed, "2")
    assert outputs_of(debugger, agreed) == [2]

    replace_in(tmp_path / "flow.py", "ask = ", "ask = no_such_name and ")
    assert (await send(debugger, broken, "3")).answer.value == 3
    assert "no_such_name" in notice(debugger)
    (tmp_path / "flow.py").unlink()
    viewer = debuggers.viewer()
    assert (await send(viewer, gone, "4")).answer.value == 4
    assert "is not on this machine, or has moved" in notice(viewer)


@pytest.mark.parametrize(
    ("source", "input"),
    [
        (SEVERAL, '["a", "a", "a", "b"]'),
        (SEVERAL_IN_A_GRAPH, '{"questions": ["a", "a", "a", "b"]}'),
        (SEVERAL_IN_AGENT_FRAMEWORK, '["a", "a", "a", "b"]'),
    ],
    ids=["native", "langgraph", "agent_framework"],
)
async def test_answering_differently_carries_the_other_answers_over(debuggers, source, input):
    debugger = await debuggers.on(source)
    catalog = debugger.history.catalog
    requests = await waiting_run(debugger, input)
    set_reviewer_name("Ada")
    changed = await send(debugger, requests[1], "1")
    for number in "23":
        await send(debugger, catalog.waiting_requests()[0], number)
    given = catalog.request_index.answered()
    await debugger.workflow.release()

    set_reviewer_name("Bo")
    again = await ask_again(debugger, changed)
    debugger.execution.continue_if_answered()
    await debugger.execution.wait_until_idle()
    assert (again.run, again.record.slot) == (changed.run, changed.record.slot)
    untouched, _ = catalog.waiting_requests()
    assert [plain(each.record.data) for each in catalog.waiting_requests()] == ["b", "a"]
    assert catalog.request_index.waiting_since(untouched) == requests[3].record.at < untouched.record.at
    assert "Carried over to the new branch: 2 other answers." in notice(debugger)
    copy = newest_copy(catalog, given[0])
    assert (copy.answer.by, copy.answer.at, copy.answer.copy_of) == ("Ada", given[0].answer.at, given[0].id)
    assert catalog.request_index.answered() == given
    assert not place_of_answer(catalog, copy).is_taken

    await send(debugger, again, "5")
    await send(debugger, catalog.waiting_requests()[0], "4")
    outputs = outputs_of(debugger, again)
    assert sorted(outputs[0]["answers"] if "graph" in source else outputs) == [2, 3, 4, 5]

    await debugger.workflow.release()
    last = await ask_again(debugger, newest_copy(catalog, given[0]))
    await send(debugger, last, "6")
    outputs = outputs_of(debugger, last)
    assert sorted(outputs[0]["answers"] if "graph" in source else outputs) == [2, 4, 5, 6]
    assert last.run != changed.run


async def test_an_answer_that_was_not_delivered_can_be_changed_until_its_checkpoint_is_pruned(debuggers):
    debugger = await debuggers.on(dialects.NATIVE.asker)
    (request,) = await waiting_run(debugger, "1")
    await debugger.workflow.release()
    stored = await send(debuggers.viewer(), request, "7")

    again = await ask_again(debugger, stored)
    await answer(debugger, "8")
    await answer(debugger, "42")
    assert (again.run, outputs_of(debugger, again)) == (request.run, ["found"])

    await debugger.workflow.release()
    prune_to(debugger, debugger.history.selection.checkpoint)
    with pytest.raises(StepscopeError, match="has been pruned"):
        await ask_again(debugger, stored)


async def test_a_call_in_doubt_is_asked_again_and_made_only_if_the_person_says_so(debuggers, tmp_path):
    debugger = await debuggers.on(PAYING)
    (doubt,) = await waiting_run(debugger)
    skipped = await send(debugger, doubt, '{"result": 1}')

    again = await ask_again(debugger, skipped)
    (tmp_path / "mended").touch()
    made = await send(debugger, again, '"retry"')
    assert (outputs_of(debugger, made), traced(tmp_path)) == ([5], ["pay", "pay"])

    last = await ask_again(debugger, made)
    assert "was already made at step 1" in last.record.data["doubt"]
    await send(debugger, last, '{"result": 2}')
    assert (outputs_of(debugger, last), traced(tmp_path)) == ([2], ["pay", "pay"])
