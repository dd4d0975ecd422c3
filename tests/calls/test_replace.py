"""Forks on which a call gives what a person typed."""

import pytest

from stepscope.debug.calls.typed_results import result_as_text, tool_calls_as_text, typed_answer
from stepscope.debug.control.auditing import audit
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.effects import ReuseOptions
from stepscope.history.findings import AuditScope
from stepscope.runners.protocol import UserInput
from tests.agents.fake_model import Refusal
from tests.calls.editing_rig import AGENTS, ASK, calls_of, editor_of, go_on, outcome, run, server  # noqa: F401
from tests.debug.conftest import debuggers  # noqa: F401
from tests.workflow_files import one_handler, replace_in, traced

# ruff: noqa: F811

TWO_STEPS = """
@ss.executor
async def first(text, ctx):
    ctx.send(text)

def price(item) -> int:
    trace("price")
    return 5

@ss.executor
async def second(text, ctx):
    ctx.output(await ctx.read("price", price, "tea"))

workflow = ss.WorkflowBuilder(first).add_edge(first, second).build()
"""


def first_checkpoint(debugger):
    return debugger.history.current_selection().line[0]


@pytest.mark.parametrize("engine", AGENTS)
async def test_replacements_add_up_and_no_other_branch_sees_them(debuggers, server, tmp_path, engine):
    debugger = await run(debuggers, *AGENTS[engine])
    assert outcome(debugger) == "It is shipped."
    editor = editor_of(debugger, "lookup")
    assert result_as_text(editor.original) == "shipped"
    await editor.fork_with_typed("lost")
    assert debugger.notices.current.kind == "restored"
    assert await go_on(debugger) == "It is lost."
    await editor_of(debugger, "gpt-4.1").fork_with_typed(typed_answer("Sorry, it is lost."))
    assert await go_on(debugger) == "Sorry, it is lost."
    assert [call.outcome.source for _, call in calls_of(debugger)] == ["call", "typed", "typed"]
    fork = AuditScope([debugger.workflow.live.run])
    report = await audit(debugger.history.store, debugger.workflow.target, lambda _: fork, isolated=False)
    assert report.done and not report.findings
    await debugger.workflow.rehydrate(first_checkpoint(debugger))
    assert await go_on(debugger) == "It is shipped."
    assert len(server.requests) == 3
    assert traced(tmp_path).count("lookup") == 1


@pytest.mark.parametrize("engine", AGENTS)
async def test_typed_tool_calls_are_run(debuggers, server, engine):
    server.script = ["I cannot help."]
    debugger = await run(debuggers, *AGENTS[engine])
    editor = editor_of(debugger, "gpt-4.1")
    with pytest.raises(ValueRefused, match="needs a name"):
        await editor.fork_with_typed('{"tool_calls": [{}]}')
    await editor.fork_with_typed('{"tool_calls": [{"name": "lookup", "arguments": {"order": 8}}]}')
    assert await go_on(debugger) == "It is shipped."
    assert '"order": 8' in tool_calls_as_text(editor_of(debugger, "gpt-4.1", 0).original.answers[0])


async def test_a_failed_call_is_replaced(debuggers, server):
    server.script = [Refusal(400)]
    debugger = await run(debuggers, ASK + one_handler("ctx.output(ask('Hi'))", "def"))
    assert outcome(debugger).startswith("failed")
    await editor_of(debugger, "m").fork_with_typed("Hello")
    assert await go_on(debugger) == "Hello"


async def test_one_of_equal_parallel_calls_is_replaced(debuggers):
    body = 'ctx.output(await asyncio.gather(*(ctx.read("len", len, "ab") for _ in range(3))))'
    debugger = await run(debuggers, one_handler(body))
    number = next(n for n, (_, call) in enumerate(calls_of(debugger)) if call.attempt.call.endswith("-1"))
    await editor_of(debugger, "len", number).fork_with_typed("9")
    assert await go_on(debugger) == [2, 9, 2]


async def test_an_outer_effect_runs_again_with_its_other_calls_reused(debuggers, server, tmp_path):
    server.script = ["one", "two"]
    source = ASK + 'def both():\n    trace("both")\n    return [ask("a"), ask("b")]\n'
    debugger = await run(debuggers, source + one_handler('ctx.output(await ctx.effect("both", both))'))
    await editor_of(debugger, "m").fork_with_typed("typed")
    assert "both runs again, since the replaced call is made within it" in debugger.notices.current.details
    assert await go_on(debugger) == ["one", "typed"]
    await debugger.workflow.rehydrate(first_checkpoint(debugger))
    assert await go_on(debugger) == ["one", "two"]
    assert (len(server.requests), traced(tmp_path)) == (2, ["both", "both"])


NESTED = """
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from typing import TypedDict

class State(TypedDict):
    text: str

def line_of(*functions):
    return StateGraph(State).add_sequence(functions).add_edge(START, functions[0].__name__).compile()

def shout(state):
    return {"text": state["text"].upper()}

def stress(state):
    return {"text": state["text"] + "!"}

def consult(state):
    return {"text": ask("inner")}
"""


async def test_a_call_before_a_nested_graph_is_replaced_before_that_graph_began(debuggers, server):
    server.script = ["hello"]
    source = """
_inner = line_of(shout, stress)

def outer(state):
    return _inner.invoke({"text": ask("outer")})

graph = line_of(outer)
"""
    debugger = await run(debuggers, ASK + NESTED + source, {"text": ""})
    assert outcome(debugger) == {"text": "HELLO!"}
    await editor_of(debugger, "m").fork_with_typed("bye")
    assert await go_on(debugger) == {"text": "BYE!"}


@pytest.mark.parametrize("within", ['ask("inner").upper()', 'line_of(consult, shout).invoke({"text": ""})["text"]'])
async def test_a_tool_does_not_hide_a_replaced_call_within_it(debuggers, server, within):
    server.script = ["hello"]
    source = f'''
@tool
def expert() -> str:
    """Asks another model."""
    return {within}

def outer(state):
    return {{"text": expert.invoke({{}})}}

graph = line_of(outer)
'''
    debugger = await run(debuggers, ASK + NESTED + source, {"text": ""})
    await editor_of(debugger, "m").fork_with_typed("bye")
    assert await go_on(debugger) == {"text": "BYE"}
    await debugger.workflow.rehydrate(first_checkpoint(debugger))
    assert (await go_on(debugger), len(server.requests)) == ({"text": "HELLO"}, 1)


async def test_a_call_of_an_earlier_turn_is_replaced(debuggers, server):
    server.script = ["one", "two"]
    debugger = await run(debuggers, ASK + one_handler("ctx.output(ask(message))", "def"), "a")
    await debugger.workflow.next_turn(debugger.workflow.live.run, UserInput("b"))
    assert await go_on(debugger) == "two"
    await editor_of(debugger, "m", 0).fork_with_typed("typed")
    assert await go_on(debugger) == "typed"


async def test_resuming_and_going_on_from_a_fork_keep_its_replacement(debuggers, tmp_path):
    debugger = await run(debuggers, TWO_STEPS)
    call = editor_of(debugger, "price").original.attempt.call
    await debugger.workflow.rehydrate(first_checkpoint(debugger), effects=ReuseOptions(typed={call: "7"}))
    await debugger.execution.drive(1)
    before_call = debugger.workflow.live.head
    await debugger.workflow.resume(debugger.workflow.live.run)
    assert await go_on(debugger) == 7
    await debugger.workflow.rehydrate(before_call)
    assert await go_on(debugger) == 7
    assert (debugger.workflow.live.unused_replacements, traced(tmp_path)) == ([], ["price"])


async def test_a_replacement_that_is_never_used_is_reported(debuggers, tmp_path):
    debugger = await run(debuggers, TWO_STEPS)
    editor = editor_of(debugger, "price")
    replace_in(tmp_path / "flow.py", '"tea"', '"coffee"')
    await debugger.workflow.release()
    await editor.fork_with_typed("7")
    assert debugger.notices.current.kind == "rehydrated"
    assert await go_on(debugger) == 5
    assert debugger.notices.current.text.startswith("The replacement for price has not been used")


async def test_bad_input_is_refused_before_the_fork(debuggers):
    debugger = await run(debuggers, TWO_STEPS)
    editor = editor_of(debugger, "price")
    with pytest.raises(ValueRefused, match=r"Not valid JSON.*put any text in quotes"):
        await editor.fork_with_typed("seven")
    typed = ReuseOptions(typed={editor.original.attempt.call: "7"})
    with pytest.raises(StepscopeError, match=r"already made at step 2. To replace its result, go back to step 1"):
        await debugger.workflow.restore(debugger.workflow.live.head, effects=typed)
    assert len(debugger.history.current_selection().tree.segments) == 1


@pytest.mark.parametrize(
    ("tool_calls", "problem"),
    [
        ("", "needs some text"),
        ("[{", "The tool calls: Not valid JSON"),
        ("[1]", "must be a list such as"),
        ('[{"arguments": {}}]', "needs a name"),
        ('[{"name": "a", "arguments": 1}]', "arguments of tool call 1"),
    ],
)
def test_a_malformed_answer_is_refused(tool_calls, problem):
    with pytest.raises(ValueRefused, match=problem):
        typed_answer("", tool_calls)
