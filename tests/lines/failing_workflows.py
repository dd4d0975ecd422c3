"""Workflows that all fail in `ratio`, each by another way."""

RATIO = """
def ratio(row):
    cost = 3
    return cost / row["amount"]

ROW = {"id": 137, "amount": 0}
"""

_NATIVE = """
import asyncio, json, time
import stepscope as ss
{ratio}
@ss.executor
{handler}

@ss.executor
async def last(n: int, ctx: ss.Context): ctx.output(n)

def build():
    return ss.WorkflowBuilder(work, default_input=1).{edge}.build()
"""


def native(body, *, kind="async def", edge="add_edge(work, last)"):
    lines = "".join(f"\n    {line}" for line in body.strip("\n").split("\n"))
    return _NATIVE.format(ratio=RATIO, handler=f"{kind} work(n: int, ctx: ss.Context[int]):{lines}", edge=edge)


_GRAPH = f"""
from typing import TypedDict
from langgraph.graph import START, END, MessagesState, StateGraph
{RATIO}
class State(TypedDict):
    n: int

def work(state: State):
    return {{"n": ratio(ROW)}}

def graph_of(node, state=State):
    return StateGraph(state).add_node("work", node).add_edge(START, "work")
"""

_AGENT_FRAMEWORK = f"""
import asyncio
from typing import Never
from agent_framework import WorkflowBuilder, WorkflowContext, WorkflowExecutor, executor, step, workflow
{RATIO}
@executor(id="work")
async def work(n: int, ctx: WorkflowContext[int, int]) -> None:
    await ctx.send_message(ratio(ROW))

@executor(id="first")
async def first(n: int, ctx: WorkflowContext[int]) -> None:
    await ctx.send_message(n)
"""

_TASK_GROUP = """
async def part(): ratio(ROW)
async with asyncio.TaskGroup() as group:
    group.create_task(part())
"""

_TOOL = '''
from langchain_core.messages import AIMessage
from langgraph.prebuilt import ToolNode

def look_up(n: int) -> float:
    """Look it up."""
    return ratio(ROW)

def ask(state):
    return {"messages": [AIMessage("", tool_calls=[{"name": "look_up", "args": {"n": 1}, "id": "1"}])]}

tools = ToolNode([look_up], handle_tool_errors=False)
graph = graph_of(ask, MessagesState).add_node("tools", tools).add_edge("work", "tools").compile()
'''

_FUNCTION = f"""
from agent_framework import step, workflow
{RATIO}
@step
async def work(n: int) -> float:
    return ratio(ROW)

@workflow
async def flow(n: int) -> float:
    return await work(n)
"""

_ONE = '{"n": 1}'

WAYS = {
    "handler": (native("ratio(ROW)"), "1", ["work"]),
    "thread": (native("ratio(ROW)", kind="def"), "1", ["work"]),
    "task group": (native(_TASK_GROUP), "1", ["work", "part"]),
    "cause": (native("try: ratio(ROW)\nexcept Exception as error: raise OSError('no') from error"), "1", ["work"]),
    "raised anew": (native("try: ratio(ROW)\nexcept Exception: raise OSError('no')"), "1", ["work"]),
    "while handling": (native("try: json.loads('')\nexcept Exception: ratio(ROW)"), "1", ["work"]),
    "called back": (native("json.dumps(object(), default=lambda _: ratio(ROW))"), "1", ["work", "<lambda>"]),
    "condition": (native("ctx.send(1)", edge="add_edge(work, last, lambda n: ratio(ROW))"), "1", ["<lambda>"]),
    "sub-workflow": (
        native("ratio(ROW)").replace("def build", "def inner")
        + "def build():\n    return ss.WorkflowBuilder(ss.SubWorkflow('inner', inner())).build()",
        "1",
        ["work"],
    ),
    "graph": (_GRAPH + "graph = graph_of(work).compile()", _ONE, ["work"]),
    "subgraph": (_GRAPH + "graph = graph_of(graph_of(work).compile()).compile()", _ONE, ["work"]),
    "router": (
        _GRAPH + "graph = graph_of(lambda state: {}).add_conditional_edges('work', work, [END]).compile()",
        _ONE,
        ["work"],
    ),
    "tool": (_GRAPH + _TOOL, '{"messages": []}', ["look_up"]),
    "graph's script": (
        _GRAPH + f"if __name__ == '__main__':\n    graph_of(work).compile().invoke({_ONE})",
        "",
        ["work"],
    ),
    "executor": (_AGENT_FRAMEWORK + "flow = WorkflowBuilder(start_executor=work).build()", "1", ["work"]),
    "executor's edge": (
        _AGENT_FRAMEWORK
        + "flow = WorkflowBuilder(start_executor=first).add_edge(first, work, lambda n: ratio(ROW)).build()",
        "1",
        ["<lambda>"],
    ),
    "workflow executor": (
        _AGENT_FRAMEWORK + "def build():\n"
        "    inner = WorkflowExecutor(WorkflowBuilder(start_executor=work).build(), id='inner')\n"
        "    return WorkflowBuilder(start_executor=first).add_edge(first, inner).build()",
        "1",
        ["work"],
    ),
    "function": (_FUNCTION, "1", ["flow", "work"]),
}
"""By name: the source, the input, and the user's functions that lead to `ratio`."""
