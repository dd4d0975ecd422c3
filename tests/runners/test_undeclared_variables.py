"""On another framework, a node that changes what no checkpoint holds is warned of, in that framework's terms."""

import textwrap

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.undeclared import UndeclaredIndex
from stepscope.graph.importing import importing_afresh
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.workflow_files import traced, write_workflow

EXECUTOR = """
import threading
import agent_framework as af
from agent_framework import Executor

class Ledger:
    def __init__(self):
        self.n = 0

{top}

class Count(Executor):
    def __init__(self):
        super().__init__("count")
        {setup}

    @af.handler
    async def add(self, left: int, ctx: af.WorkflowContext[int, str]) -> None:
        {body}
        if left > 1:
            await ctx.send_message(left - 1)
{hooks}
count = Count()
workflow = af.WorkflowBuilder(start_executor=count).add_edge(count, count).build()
"""

HOOKS = """
    async def on_checkpoint_save(self):
        return {}

    async def on_checkpoint_restore(self, state):
        {}
"""

GRAPH = """
import functools, threading
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

{}

graph = StateGraph(State).add_node("count", count).add_edge(START, "count").compile()
"""

TOUCHY = """
class Touchy:
    def fail(self, *args):
        trace("touched")
        raise RuntimeError("touched")
    __eq__ = __repr__ = __getattr__ = __getstate__ = __reduce_ex__ = __hash__ = __bool__ = __len__ = fail
    value = property(fail)
"""


def executor(setup, body, save="", restore="", top=""):
    hooks = HOOKS.format(save or "{}", restore or "pass") if save or restore else ""
    return EXECUTOR.format(setup=setup, body=body, hooks=hooks, top=top)


def graph(source):
    return GRAPH.format(textwrap.dedent(source))


def node(top, body):
    return graph(f"{top}\ndef count(state):\n    {body}\n    return {{}}")


async def run(folder, source):
    """The node's warnings, and the last checkpoint's document."""
    async with Debugger(str(folder / "runs.db")) as debugger:
        await debugger.workflow.load(parse_target(str(write_workflow(folder, source))))
        (folder / "trace").write_text("")  # LangGraph itself looks at a node's globals when it compiles
        await debugger.workflow.start(UserInput('{"n": 1}' if "langgraph" in source else "2"))
        await debugger.go()
        assert debugger.workflow.live.status == "finished", debugger.workflow.live.reason
        found = [each for some in UndeclaredIndex().at(debugger.history.selection).values() for each in some]
        document = plain(debugger.history.selection.checkpoint_data.document)
    with importing_afresh(set()):
        pass
    assert document["warnings"] == [each.text for each in found]
    return found, document


async def test_each_of_four_hidden_counters_is_named(tmp_path):
    source = executor(
        "self.plain, self.helper, self.half = 0, Ledger(), 0",
        'self.plain += 1; self.helper.n += 1; self.half += 1; TOTALS["n"] += 1',
        '{"half": self.half}',
        'self.half = state.get("halve", 0)',
        'TOTALS = {"n": 0}',
    )
    found, document = await run(tmp_path, source)
    texts = {each.attribute: each.text for each in found}
    assert texts.keys() == {"plain", "helper", "half", "TOTALS"}
    assert texts["TOTALS"] == (
        "count changes the global TOTALS, but Agent Framework will not restore it. Keep it with ctx.set_state."
    )
    assert "set it in on_checkpoint_restore, by the same key" in texts["half"]
    assert document["state"]["count"] == {"half": 2, "not_restored": {"plain": 2, "half": 2}}


CHANGING = {
    "a chat history": executor("self.x = []", 'self.x.append(af.Message("user", ["hi"]))'),
    "saved but never restored": executor("self.x = 0", "self.x += 1", '{"x": self.x}'),
    "restored but never saved": executor("self.x = 0", "self.x += 1", "", 'self.x = state.get("x", 0)'),
    "first set by the handler": executor("pass", "self.x = left"),
    "a function executor's global": """
        from agent_framework import WorkflowBuilder, WorkflowContext, executor
        x = []
        @executor(id="count")
        def count(n: int, ctx: WorkflowContext) -> None:
            x.append(n)
        workflow = WorkflowBuilder(start_executor=count).build()
    """,
    "a step's global": """
        from agent_framework import step, workflow
        x = []
        @step
        async def count(n: int) -> int:
            x.append(n)
            return n
        @workflow
        async def flow(n: int) -> int:
            return await count(n)
    """,
    "a global": node("x = 0", "global x; x += 1"),
    "a global of a helper": node("x = []\ndef remember():\n    x.append(1)", "remember()"),
    "a global of a helper's method": node("x = []\nclass A:\n    def go(self): x.append(1)", "A().go()"),
    "messages": node("from langchain_core.messages import AIMessage\nx = []", 'x.append(AIMessage("hi"))'),
    "an object that must not be touched": node(TOUCHY + "x = Touchy()", "x.n = 1"),
    "a closure": graph("""
        def make():
            x = 0
            async def count(state):
                nonlocal x
                x += 1
            return count
        count = make()
    """),
    "a default argument": graph("def count(state, x=[]):\n    x.append(1)"),
    "a partial": graph("count = functools.partial(lambda state, x: x.append(1), x=[])"),
    "a callable object": graph("class A:\n    x = 0\n    def __call__(self, state): self.x += 1\ncount = A()"),
    "a bound method": graph("class A:\n    x = []\n    def go(self, state): self.x.append(1)\ncount = A().go"),
}


@pytest.mark.parametrize("source", CHANGING.values(), ids=CHANGING)
async def test_a_change_is_seen(tmp_path, source):
    found, _ = await run(tmp_path, source)
    assert [(each.executor, each.attribute) for each in found] == [("count", "x")]
    assert ("Keep it in the graph's state." in found[0].text) == ("langgraph" in source)
    assert traced(tmp_path) == []


QUIET = {
    "both hooks": executor("self.x = 0", "self.x += 1", '{"other": self.x}', 'self.x = state["other"]'),
    "hooks that go by name": executor("self.x = 0", "self.x += 1", '{"x": self.x}', "vars(self).update(state)"),
    "an index that is rebuilt": executor("self.x = {}", "self.x[left] = 1", "", "self.x = {}"),
    "a global that the hooks keep": executor("pass", "X.append(1)", '{"x": X}', 'X[:] = state["x"]', "X = []"),
    "sessions": executor("self.x = {}", 'self.x[left] = af.AgentSession(); self.x[left].state["a"] = 1'),
    "a lock and a logger": executor("pass", "self.x = threading.Lock(); self.y = logging.getLogger(str(left))"),
    "a client that is made on first use": node("import httpx\nx = None", "global x; x = httpx.Client(); x.close()"),
    "a cache": node("CACHE = {}\n@functools.cache\ndef slow(n): return n", "CACHE[1] = slow(1)"),
    "a model that counts its calls": node(
        'from langchain_core.language_models import FakeListChatModel\nx = FakeListChatModel(responses=["a", "b"])',
        'x.invoke("hi")',
    ),
    "what is only read": node(TOUCHY + "x = Touchy()\ny = [1]", "z = [x, *y]"),
}


@pytest.mark.parametrize("source", QUIET.values(), ids=QUIET)
async def test_no_warning(tmp_path, source):
    found, _ = await run(tmp_path, source)
    assert (found, traced(tmp_path)) == ([], [])
