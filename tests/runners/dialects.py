"""The same three workflows for each engine, so that one contract can be held against every runner."""

import json
from typing import NamedTuple

from stepscope.runners.protocol import UserInput
from tests.workflow_files import COUNTER, one_handler


class Dialect(NamedTuple):
    """The counter adds up its input and the numbers below it. The asker asks until it is given 42."""

    counter: str
    total: str
    """The path of the counter's sum."""
    failing: str
    asker: str
    wraps: bool = False
    """Whether inputs and outputs are objects with one key."""

    def input(self, value):
        return UserInput(json.dumps({"left": value} if self.wraps else value))

    def unwrapped(self, outputs):
        return [each["result"] for each in outputs] if self.wraps else outputs


NATIVE = Dialect(
    COUNTER,
    "count.total",
    one_handler("print('before')\nreturn 1 / 0"),
    """
@ss.executor
async def judge(guess: int, ctx):
    ctx.output("found") if guess == 42 else ctx.send(guess)

ask = ss.RequestPort("ask", request=int, response=int)
workflow = ss.WorkflowBuilder(ask).add_edge(ask, judge).add_edge(judge, ask).build()
""",
)

AGENT_FRAMEWORK_IMPORTS = """
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, executor, handler, response_handler
"""
AGENT_FRAMEWORK = Dialect(
    AGENT_FRAMEWORK_IMPORTS
    + """
class Counter(Executor):
    def __init__(self):
        super().__init__("count")
        self.total, self.calls = 0, 0

    @handler
    async def add(self, left: int, ctx: WorkflowContext[int, list]) -> None:
        self.total += left
        self.calls += 1
        trace(f"count {left}")
        if (HERE / f"hold {left}").exists():
            print("holding", end="")
            await gate("go")
        await (ctx.send_message(left - 1) if left > 1 else ctx.yield_output([self.total, self.calls]))

    async def on_checkpoint_save(self):
        return {"total": self.total}

    async def on_checkpoint_restore(self, state):
        self.total = state["total"]


def build():
    counter = Counter()
    return WorkflowBuilder(start_executor=counter, name="counter").add_edge(counter, counter).build()
""",
    "count.total",
    AGENT_FRAMEWORK_IMPORTS
    + """
@executor
async def work(message: int, ctx: WorkflowContext) -> None:
    print("before")
    return 1 / 0

workflow = WorkflowBuilder(start_executor=work).build()
""",
    AGENT_FRAMEWORK_IMPORTS
    + """
class Judge(Executor):
    @handler
    async def begin(self, guess: int, ctx: WorkflowContext) -> None:
        await ctx.request_info(guess, int)

    @response_handler
    async def judge(self, last: int, guess: int, ctx: WorkflowContext[int, str]) -> None:
        await (ctx.yield_output("found") if guess == 42 else ctx.request_info(guess, int))

workflow = WorkflowBuilder(start_executor=Judge("ask"))
""",
)

LANGGRAPH_IMPORTS = """
from typing import Any, TypedDict

from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

class Result(TypedDict):
    result: Any

class State(TypedDict):
    left: int
    total: int
    result: Any
"""
LANGGRAPH = Dialect(
    LANGGRAPH_IMPORTS
    + """
class Counter(object):
    calls = 0

    async def add(self, state):
        left, self.total = state["left"], state.get("total", 0)
        self.total += left
        self.calls += 1
        trace(f"count {left}")
        if (HERE / f"hold {left}").exists():
            get_stream_writer()("holding")
            await gate("go")
        return {"left": left - 1, "total": self.total, "result": [self.total, self.calls]}


def build():
    builder = StateGraph(State, output_schema=Result).add_node("count", Counter().add).add_edge(START, "count")
    builder.add_conditional_edges("count", lambda state: "count" if state["left"] else END)
    return builder.compile(name="counter")
""",
    "shared.total",
    LANGGRAPH_IMPORTS
    + """
def work(state):
    print("before")
    return 1 / 0

graph = StateGraph(State).add_node(work).add_edge(START, "work").compile()
""",
    LANGGRAPH_IMPORTS
    + """
import inspect

TYPED = {"response_schema": int} if "response_schema" in inspect.signature(interrupt).parameters else {}

def ask(state):
    guess = interrupt(state["left"], **TYPED)
    return Command(update={"result": "found"}) if guess == 42 else Command(update={"left": guess}, goto="ask")

graph = StateGraph(State, output_schema=Result).add_node(ask).add_edge(START, "ask")
""",
    wraps=True,
)
