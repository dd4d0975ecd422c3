"""One computation on every engine, and short ways to stop it at a line."""

import asyncio
from pathlib import Path

from stepscope.debug.breakpoints.parsing import parse_breakpoint
from stepscope.errors import StepscopeError
from tests.workflow_files import until

SUMS = """
def double(n):
    doubled = n * 2
    trace(n)
    return doubled

def total_of(count):
    total = 0
    for n in range(count):
        total += double(n)
    trace(f"total {total}")
    return total
"""

NATIVE = f"""{SUMS}
@ss.executor
DEF work(state, ctx):
    count = state["n"]
    PAUSE
    result = total_of(count)
    ctx.send(result)

@ss.executor
async def report(total, ctx):
    ctx.output([total, repr(sys.gettrace())])

workflow = ss.WorkflowBuilder(work).add_edge(work, report).build()
"""

GRAPH = f"""{SUMS}
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    n: int

DEF work(state):
    return {{"n": total_of(state["n"])}}

def route(state):
    return 'end'

builder = StateGraph(State).add_node(work).add_edge(START, "work")
graph = builder.add_conditional_edges("work", route, {{"end": END}}).compile()
"""

AGENT_FRAMEWORK = f"""{SUMS}
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor(id="work")
async def work(state: dict, ctx: WorkflowContext[str, int]) -> None:
    await ctx.yield_output(total_of(state["n"]))

workflow = WorkflowBuilder(start_executor=work).build()
"""

FUNCTIONAL = f"""{SUMS}
from agent_framework import step, workflow

@step
async def work(count: int) -> int:
    return total_of(count)

@workflow
async def flow(state: dict) -> int:
    return await work(state["n"])
"""

SCRIPT = f"""{GRAPH.replace("DEF", "def")}
wanted = 2
try:
    first = graph.invoke({{"n": wanted}})
    graph.invoke(first)
finally:
    trace("told")
"""

ENGINES = {
    "own engine": NATIVE.replace("DEF", "async def").replace("PAUSE", ""),
    "own engine, in a thread": NATIVE.replace("DEF", "def").replace("PAUSE", ""),
    "LangGraph": GRAPH.replace("DEF", "async def"),
    "LangGraph, in a thread": GRAPH.replace("DEF", "def"),
    "Agent Framework": AGENT_FRAMEWORK,
    "Agent Framework, functional": FUNCTIONAL,
}


def status(debugger):
    return debugger.history.selection.run.status


def line_of(debugger, text):
    lines = Path(debugger.workflow.target.location).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def break_at(debugger, text, condition=""):
    """Before the first line of the workflow's file that has this text."""
    name = Path(debugger.workflow.target.location).name
    typed = f"{name}:{line_of(debugger, text)}" + (condition and f" if {condition}")
    breakpoint = parse_breakpoint("line", typed, None, debugger.workflow.loaded.files)
    debugger.breakpoints.set(breakpoint)
    return breakpoint


def place(debugger):
    """The text of the line that is stopped."""
    stopped = debugger.line_stops.stopped
    return stopped.recording.sources[stopped.file].splitlines()[stopped.line - 1].strip()


async def evaluate(debugger, text, level=0):
    """Runs Python at the stop. Gives its value, and raises its error."""
    evaluation = await debugger.line_stops.execute(text, level)
    if evaluation.error:
        raise StepscopeError(evaluation.error)
    return evaluation.value


async def next_stop(debugger, going):
    await until(lambda: debugger.line_stops.stopped or going.done())
    assert not going.done(), (going.result(), debugger.workflow.live)


async def run_to_a_line(debugger):
    """Returns the command, which is still in progress."""
    going = asyncio.ensure_future(debugger.go())
    await next_stop(debugger, going)
    return going


async def stepped(debugger, *steps):
    """The line at which each step ends."""
    places = []
    for how in steps:
        before = debugger.line_stops.stopped
        await debugger.line_stops.step(how)
        await until(lambda: debugger.line_stops.stopped not in (None, before))  # noqa: B023
        places.append(place(debugger))
    return places
