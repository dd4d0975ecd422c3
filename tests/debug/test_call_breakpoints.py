"""A run stops before a model call or a tool, shows its arguments, and goes on or is cancelled from there."""

import asyncio
import time

import pytest

from stepscope.debug.breakpoints.model import Breakpoint, Breakpoints
from stepscope.debug.breakpoints.parsing import parse_breakpoint
from stepscope.debug.breakpoints.stopped_calls import NOT_WITHOUT_RECORDING, arguments_of, notes_on, title_of
from stepscope.debug.calls.view import CallView
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from tests.agents.fake_model import FakeModel, Reply
from tests.debug.helpers import at, break_on, outputs, step
from tests.workflow_files import one_handler, traced, until

REFUNDS = """
async def refund(order, amount):
    trace(f"refund {amount}")
    return amount

@ss.executor
async def intake(amount: int, ctx):
    ctx.send(amount)

@ss.executor(timeout=TIMEOUT)
async def pay(amount: int, ctx):
    paid = await asyncio.gather(*(ctx.effect("refund", refund, "A-1", amount=each) for each in AMOUNTS))
    ctx.send(sum(paid))

@ss.executor
async def report(total: int, ctx):
    ctx.output(total)

workflow = ss.WorkflowBuilder(intake, default_input=1).add_edge(intake, pay).add_edge(pay, report).build()
"""

ASKING = """
import httpx

def body(text):
    return {"model": "gpt-4.1", "messages": [{"role": "user", "content": text}]}

def ask(text):
    return httpx.post("URL/chat/completions", json=body(text)).json()["choices"][0]["message"]["content"]

async def ask_async(text):
    async with httpx.AsyncClient() as client:
        response = await client.post("URL/chat/completions", json=body(text))
    return response.json()["choices"][0]["message"]["content"]
"""

GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

DEF work(state):
    return {"text": CALL}

graph = StateGraph(State).add_node(work).add_edge(START, "work").compile()
"""

AGENT_FRAMEWORK = """
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor(id="work")
async def work(state: dict, ctx: WorkflowContext[str, str]) -> None:
    await ctx.yield_output(CALL)

workflow = WorkflowBuilder(start_executor=work).build()
"""

AWAITED = 'await ask_async("Hello")'
BLOCKING = 'ask("Hello")'


def graph(kind, call):
    return GRAPH.replace("DEF", kind).replace("CALL", call)


WAITING = {
    "own engine": one_handler(f"ctx.output({AWAITED})"),
    "own engine, in a thread": one_handler(f"ctx.output({BLOCKING})", "def"),
    "LangGraph": graph("async def", AWAITED),
    "LangGraph, in a thread": graph("def", BLOCKING),
    "Agent Framework": AGENT_FRAMEWORK.replace("CALL", AWAITED),
}
BLOCKING_THE_LOOP = {
    "own engine": one_handler(f"ctx.output({BLOCKING})"),
    "LangGraph": graph("async def", BLOCKING),
    "Agent Framework": AGENT_FRAMEWORK.replace("CALL", BLOCKING),
}


@pytest.fixture
def server():
    with FakeModel(otherwise=lambda body: "Hi there") as model:
        yield model


def refunds(*amounts, timeout=None):
    return REFUNDS.replace("AMOUNTS", repr(amounts)).replace("TIMEOUT", repr(timeout))


async def started(debuggers, source, server=None):
    """A breakpoint that is set after this finds the run in this process."""
    if server is not None:
        source = ASKING.replace("URL", server.url) + source
    debugger = await debuggers.on(source)
    await debugger.workflow.start(UserInput('{"text": ""}') if server else None)
    return debugger


async def run_to_a_call(debugger, steps=None, count=1):
    """Returns the command, which is still in progress."""
    going = asyncio.ensure_future(debugger.go(steps))
    await until(lambda: len(debugger.console.stopped_calls) == count or going.done())
    assert not going.done(), (going.result(), debugger.workflow.live)
    return going


def card(debugger):
    stopped = debugger.console.stopped_call
    return [title_of(stopped), *notes_on(stopped), *arguments_of(stopped)]


def attempts(debugger):
    debugger.history.refresh()
    calls = debugger.history.catalog.calls(debugger.history.selection.run.record.root)
    return [calls.attempt(key) for key in calls.begun]


@pytest.mark.parametrize("engine", WAITING)
async def test_a_model_call_waits_can_be_stopped_and_is_made_after_going_back(debuggers, server, engine):
    debugger = await started(debuggers, WAITING[engine], server)
    break_on(debugger, "model", "gpt-4.1")
    going = await run_to_a_call(debugger)
    assert card(debugger) == [
        "Stopped before the model gpt-4.1, in work",
        "The call has not been made yet.",
        "user: Hello",
    ]
    await debugger.execution.stop()
    await going
    assert (debugger.workflow.live.status, debugger.console.stopped_calls) == ("cancelled", {})

    await debugger.workflow.restore(at(debugger, 0))
    going = await run_to_a_call(debugger)
    await debugger.workflow.restore(at(debugger, 0))
    await going
    going = await run_to_a_call(debugger)
    assert (server.requests, attempts(debugger)) == ([], [])
    released_at = time.time()
    await debugger.go()
    await going
    assert (debugger.workflow.live.status, len(server.requests)) == ("finished", 1)
    assert attempts(debugger)[0].record.at >= released_at

    await debugger.workflow.restore(at(debugger, 0))
    going = await run_to_a_call(debugger)
    assert "its recorded result is reused" in card(debugger)[1]
    await debugger.go()
    await going
    assert (debugger.workflow.live.status, len(server.requests)) == ("finished", 1)


@pytest.mark.parametrize("engine", BLOCKING_THE_LOOP)
async def test_a_call_that_would_block_the_window_waits_in_a_separate_process(debuggers, server, engine):
    debugger = await started(debuggers, BLOCKING_THE_LOOP[engine], server)
    break_on(debugger, "model")
    await debugger.go()
    assert debugger.workflow.live.status == "cancelled"
    assert "in a separate process" in " ".join(debugger.notices.current.details)

    going = await run_to_a_call(debugger)
    assert debugger.workflow.controller.runner.name == "separate process"
    assert "blocking call" in card(debugger)[2]
    await debugger.workflow.restore(at(debugger, 0))
    await going
    going = await run_to_a_call(debugger)
    assert server.requests == []
    await debugger.go()
    await going
    assert (debugger.workflow.live.status, len(server.requests)) == ("finished", 1)


async def test_a_script_stops_in_each_of_its_runs_and_is_not_told_of_a_stop(debuggers, server):
    turns = 'try:\n    for turn in range(2):\n        trace(graph.invoke({"text": ""}))\nfinally:\n    trace("left")\n'
    debugger = await debuggers.on(ASKING.replace("URL", server.url) + graph("def", BLOCKING) + turns)
    break_on(debugger, "model")
    going = await run_to_a_call(debugger)
    await debugger.go()
    await until(lambda: debugger.console.stopped_calls)
    await debugger.execution.stop()
    await going
    assert (len(server.requests), traced(debuggers.folder)) == (1, ["{'text': 'Hi there'}"])
    await debugger.workflow.restore(debugger.history.selection.checkpoint)
    going = await run_to_a_call(debugger)
    await debugger.go()
    await going
    assert (debugger.workflow.live.status, len(server.requests)) == ("finished", 2)


async def test_a_script_whose_own_loop_is_blocked_can_go_back(debuggers, server):
    main = 'async def main():\n    await workflow.run({})\n    trace("went on")\nasyncio.run(main())\n'
    debugger = await debuggers.on(ASKING.replace("URL", server.url) + BLOCKING_THE_LOOP["Agent Framework"] + main)
    break_on(debugger, "model")
    going = await run_to_a_call(debugger)
    await debugger.workflow.restore(debugger.history.selection.checkpoint)
    await going
    going = await run_to_a_call(debugger)
    await debugger.go()
    await going
    assert (outputs(debugger), len(server.requests), traced(debuggers.folder)) == (["Hi there"], 1, [])


async def test_our_own_model_stops_once_and_its_secrets_are_masked(debuggers, server, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "a-secret-of-the-shop-123")
    body = f"""
    from stepscope.agents import Model
    message = {{"role": "user", "content": "Refund with " + os.environ["SHOP_API_KEY"]}}
    reply = await Model("small", base_url="{server.url}").chat(ctx, [message])
    ctx.output(reply.text)
    """
    debugger = await started(debuggers, one_handler(body), server)
    break_on(debugger, "model", 'sm* if "Refund" in text')
    going = await run_to_a_call(debugger)
    assert card(debugger)[::2] == ["Stopped before the model small, in work", "user: Refund with ${SHOP_API_KEY}"]
    await debugger.go()
    await going
    assert outputs(debugger) == ["Hi there"]


AGENT = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import StateGraph

def refund(amount: int) -> str:
    "Pays it back."
    trace("refunded")
    return "done"

graph = create_agent(ChatOpenAI(model="gpt-4.1", base_url="URL", api_key="any"), [refund])
"""

FRAMEWORK_AGENT = """
from agent_framework import Agent, WorkflowBuilder
from agent_framework.openai import OpenAIChatCompletionClient

def refund(amount: int) -> str:
    trace("refunded")
    return "done"

client = OpenAIChatCompletionClient(model="gpt-4.1", base_url="URL", api_key="any")
workflow = WorkflowBuilder(start_executor=Agent(client=client, name="clerk", tools=[refund])).build()
"""

AGENTS = {
    "LangGraph": (AGENT, '{"messages": [{"role": "user", "content": "Pay me"}]}'),
    "Agent Framework": (FRAMEWORK_AGENT, '"Pay me"'),
}


@pytest.mark.parametrize(("source", "input"), AGENTS.values(), ids=AGENTS)
async def test_an_agent_stops_once_for_each_model_call_and_before_its_tool(debuggers, server, source, input):
    server.script.append(Reply(calls=[("refund", {"amount": 250})]))
    debugger = await debuggers.on(source.replace("URL", server.url))
    await debugger.workflow.start(UserInput(input))
    break_on(debugger, "model", "gpt-4.1")
    break_on(debugger, "tool", "refund")
    going = await run_to_a_call(debugger)
    seen = []
    while not going.done():
        first_argument = arguments_of(debugger.console.stopped_call)[0]
        seen.append((first_argument, len(server.requests), traced(debuggers.folder)))
        await debugger.go()
        await until(lambda: debugger.console.stopped_calls or going.done())
    assert seen == [("user: Pay me", 0, []), ("amount = 250", 1, []), ("tool: done", 1, ["refunded"])]


async def test_a_run_that_records_no_calls_says_that_it_cannot_stop_before_one(debuggers, server):
    debugger = await debuggers.on(ASKING.replace("URL", server.url) + WAITING["own engine"])
    debugger.workflow.reuse.records_calls = False
    await debugger.workflow.start(UserInput('{"text": ""}'))
    break_on(debugger, "model", "gpt-4.1")
    await debugger.go()
    assert debugger.notices.current.text == NOT_WITHOUT_RECORDING


async def test_stop_before_a_tool_leaves_nothing_in_doubt(debuggers):
    debugger = await started(debuggers, refunds(250))
    breakpoint = break_on(debugger, "tool", "refund")
    going = await run_to_a_call(debugger)
    assert card(debugger)[2:] == ['args[0] = "A-1"', "amount = 250"]
    await debugger.execution.stop()
    await going
    assert (attempts(debugger), traced(debuggers.folder)) == ([], [])
    debugger.breakpoints.remove(breakpoint)
    await debugger.go()
    assert outputs(debugger) == [250]


async def test_parallel_calls_each_stop_and_step_ends_with_their_step(debuggers):
    debugger = await started(debuggers, refunds(5, 200, 300))
    break_on(debugger, "tool", "refund if amount > 100")
    going = await run_to_a_call(debugger, count=2)
    await debugger.go()
    await until(lambda: traced(debuggers.folder) == ["refund 5", "refund 200"])
    assert card(debugger)[-1] == "amount = 300"
    await debugger.go(1)
    await going
    assert (debugger.workflow.live.status, step(debugger)) == ("paused", 2)


async def test_continue_after_step_runs_on_and_a_removed_breakpoint_holds_no_more_calls(debuggers):
    debugger = await started(debuggers, refunds(1, 2, 3))
    breakpoint = break_on(debugger, "tool")
    await debugger.go(1)
    going = await run_to_a_call(debugger, steps=1, count=3)
    debugger.breakpoints.remove(breakpoint)
    await debugger.go()
    await going
    assert outputs(debugger) == [6]


async def test_a_breakpoint_that_is_set_during_a_step_holds_in_that_step(debuggers, isolated):
    source = refunds(7).replace("    paid =", '    trace("began")\n    await gate("open")\n    paid =')
    debugger = await debuggers.on(source, isolated=isolated)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: traced(debuggers.folder))
    break_on(debugger, "tool", "refund")
    await debugger.execution.wait_until_idle()
    (debuggers.folder / "open").touch()
    await until(lambda: debugger.console.stopped_calls)
    await debugger.go()
    await going
    assert outputs(debugger) == [7]


async def test_a_time_out_does_not_count_the_stop_but_still_counts_the_rest(debuggers):
    source = refunds(7, timeout=0.3).replace("ctx.send(sum(paid))", 'await gate("never")')
    debugger = await started(debuggers, source)
    break_on(debugger, "tool")
    going = await run_to_a_call(debugger)
    await asyncio.sleep(0.4)
    await debugger.go()
    await going
    assert traced(debuggers.folder) == ["refund 7"]
    assert "timed out after 0.3 s" in debugger.workflow.live.reason


async def test_a_call_that_its_own_code_gives_up_waits_no_longer(debuggers):
    body = """
    call = asyncio.ensure_future(ctx.read("look", trace, "looked"))
    await gate("open")
    call.cancel()
    await asyncio.wait([call])
    """
    debugger = await debuggers.on(one_handler(body))
    await debugger.workflow.start(UserInput("1"))
    break_on(debugger, "tool", "look")
    going = await run_to_a_call(debugger)
    (debuggers.folder / "open").touch()
    await going
    assert (debugger.workflow.live.status, debugger.console.stopped_calls) == ("finished", {})


async def test_a_condition_without_a_value_stops_and_says_why(debuggers):
    debugger = await started(debuggers, refunds(250))
    break_on(debugger, "tool", "refund if amuont > 100")
    going = await run_to_a_call(debugger)
    assert "The condition amuont > 100 has no value" in card(debugger)[2]
    await debugger.close()
    await going
    assert traced(debuggers.folder) == []


async def test_in_history_it_stops_at_the_checkpoint_before_the_call(debuggers):
    debugger = await debuggers.finished(refunds(5, 200))
    breakpoint = break_on(debugger, "tool", "refund if amount > 100")
    await debugger.go_backward()
    assert step(debugger) == 1
    assert debugger.notices.current.text == "Stopped before tool refund if amount > 100, by pay in the next step"
    await debugger.go_backward()
    await debugger.go()
    assert step(debugger) == 1
    debugger.breakpoints.remove(breakpoint)
    break_on(debugger, "tool", "refund if amount > 200")
    break_on(debugger, "model")
    debugger.history.move(-1)
    await debugger.go()
    assert step(debugger) == 3
    assert [CallView(each).name for each in attempts(debugger)] == ["refund", "refund"]


def test_it_is_saved_and_can_be_edited_as_it_was_typed():
    breakpoint = parse_breakpoint("tool", "refund if amount > 100", None)
    Breakpoints("a workflow").set(breakpoint)
    assert list(Breakpoints("a workflow")) == [Breakpoint("tool", "refund", condition="amount > 100")]
    assert breakpoint.as_typed == "refund if amount > 100"


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("tool", "refund if", "Write a condition after"),
        ("tool", "amount > 100", "after the word if"),
        ("model", "if txet == 'a'", "Did you mean text"),
    ],
)
def test_a_mistake_is_explained(kind, text, message):
    with pytest.raises(StepscopeError, match=message):
        parse_breakpoint(kind, text, None)
