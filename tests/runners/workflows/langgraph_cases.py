"""Graphs that know nothing of Stepscope. Run as a script, it prints what one of them gives without it."""

import asyncio
import inspect
import json
import operator
import os
import sys
import threading
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from langgraph import channels
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

HAS_TYPED_ANSWERS = "response_schema" in inspect.signature(interrupt).parameters


class Log(TypedDict, total=False):
    n: int
    log: Annotated[list, operator.add]


def says(text):
    return lambda state: {"log": [text]}


def graph_of(nodes, *edges, state=Log):
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for source, target in edges:
        builder.add_edge(source, target)
    return builder


def collatz():
    """A loop, and a router that does not say where it may lead."""

    def route(state):
        return END if state["n"] == 1 else "odd" if state["n"] % 2 else "even"

    builder = graph_of(
        {"even": lambda s: {"n": s["n"] // 2, "log": ["even"]}, "odd": lambda s: {"n": 3 * s["n"] + 1, "log": ["odd"]}}
    )
    for source in (START, "even", "odd"):
        builder.add_conditional_edges(source, route)
    return builder


def uneven_join():
    nodes = {name: says(name) for name in ("split", "short", "long", "longer", "join")}
    builder = graph_of(
        nodes,
        (START, "split"),
        ("split", "short"),
        ("split", "long"),
        ("long", "longer"),
        (["short", "longer"], "join"),
    )
    builder.add_node("last", says("last"), defer=True)
    return builder.add_edge("split", "last")


def map_reduce():
    async def square(item: int):
        await asyncio.sleep(0.002 * (3 - item))
        return {"log": [item * item]}

    builder = graph_of({"square": square, "total": lambda s: {"n": sum(s["log"])}}, ("square", "total"))
    return builder.add_conditional_edges(START, lambda s: [Send("square", n) for n in range(s["n"])], ["square"])


def commands():
    """A Command from a subgraph to its parent, and a node that is retried."""
    failures = iter([True])

    def choose(state) -> Command[Literal["inner", "flaky"]]:
        return Command(goto="inner" if state["n"] else "flaky", update={"log": ["chose"]})

    def flaky(state):
        if next(failures, False):
            raise ConnectionError("once")
        return {"log": ["flaky"]}

    leave = Command(graph=Command.PARENT, goto="flaky", update={"n": 7})
    inner = graph_of({"leave": lambda state: leave}, (START, "leave")).compile()
    builder = graph_of({"choose": choose, "inner": inner}, (START, "choose"))
    return builder.add_node("flaky", flaky, retry_policy=RetryPolicy(initial_interval=0.001, jitter=False))


class Draft(TypedDict, total=False):
    n: int
    verdicts: list


def nested_questions():
    """A child that asks twice, beside a node of the parent's that asks too and one that does not."""

    def critic(state):
        return {"verdicts": [interrupt("first?"), interrupt("second?")]}

    inner = graph_of(
        {"draft": lambda s: {"n": s["n"] + 1}, "critic": critic, "polish": lambda s: {"n": s["n"] * 10}},
        *((START, "draft"), ("draft", "critic"), ("critic", "polish")),
        state=Draft,
    ).compile()

    def review(state):
        return {"log": [inner.invoke({"n": state["n"]})]}

    nodes = {"review": review, "legal": lambda s: {"log": [interrupt("legal?")]}, "quiet": says("quiet")}
    return graph_of(nodes, *((START, name) for name in nodes))


def children_at_once():
    inner = graph_of(
        {"ask": lambda s: {"log": [[s["n"], interrupt(f"item {s['n']}?")]]}, "done": says("done")},
        *((START, "ask"), ("ask", "done")),
    ).compile()

    async def each(state):
        return {"log": (await inner.ainvoke(state))["log"]}

    builder = graph_of({"each": each})
    return builder.add_conditional_edges(START, lambda s: [Send("each", {"n": n}) for n in range(s["n"])], ["each"])


@dataclass
class Line:
    item: str
    count: int


class Approval(BaseModel):
    ok: bool


class Order(BaseModel):
    lines: list[Line] = []
    total: int = 0


def typed_order():
    """A model as state, a typed answer, and a stop of the graph's own."""

    def approve(order: Order):
        if HAS_TYPED_ANSWERS:
            approval = interrupt({"total": order.total}, response_schema=Approval)
        else:
            approval = Approval(**interrupt({"total": order.total}))
        return {"total": order.total if approval.ok else 0}

    nodes = {"add": lambda order: {"total": sum(line.count for line in order.lines)}, "approve": approve}
    nodes["ship"] = lambda order: {"lines": [*order.lines, Line("box", order.total)]}
    builder = graph_of(nodes, (START, "add"), ("add", "approve"), ("approve", "ship"), state=Order)
    return builder.compile(interrupt_before=["ship"])


class Tally:
    def __init__(self):
        self.seen = []


def extend(values, writes):
    return [*values, *(item for write in writes for item in write)]


def delta_channel():
    class Odd(TypedDict, total=False):
        n: int
        deltas: Annotated[list, channels.DeltaChannel(extend)]

    builder = graph_of({"grow": lambda s: {"deltas": [len(s["deltas"])], "n": s["n"] - 1}}, (START, "grow"), state=Odd)
    return builder.add_conditional_edges("grow", lambda s: s["n"] > 0, {True: "grow", False: END})


def remembering_child():
    inner = graph_of({"count": says("call")}, (START, "count")).compile(checkpointer=True)

    def call(state):
        return {"n": state["n"] - 1, "log": [len(inner.invoke({"n": 0})["log"])]}

    builder = graph_of({"call": call}, (START, "call"))
    return builder.add_conditional_edges("call", lambda s: "call" if s["n"] else END)


def functional():
    @task
    def double(n):
        return 2 * n

    @entrypoint()
    def flow(n):
        doubled = [each.result() for each in [double(n), double(n + 1)]]
        return [*doubled, interrupt("more?")]

    return flow


def asking_tasks():
    """Tasks that ask, one of them twice."""

    @task
    def ask(questions):
        return [interrupt(each) for each in questions]

    @entrypoint()
    def flow(n):
        return [n, ask(["first?", "second?"]).result(), ask(["third?"]).result()]

    return flow


def asks_thrice():
    """One node asks three times, while a subgraph beside it takes steps. The graph stops after them."""
    inner = graph_of({"one": says("one"), "two": says("two")}, (START, "one"), ("one", "two")).compile()
    nodes = {
        "ask": lambda s: {"log": [interrupt(f"{n}?") for n in range(3)]},
        "beside": lambda s: {"log": [interrupt("beside?"), *inner.invoke({"n": 0})["log"]]},
        "last": says("last"),
    }
    builder = graph_of(nodes, (START, "ask"), (START, "beside"), (["ask", "beside"], "last"))
    return builder.compile(interrupt_after=["ask"])


def awkward_names():
    names = ["C++ review", "a", "b", "a+b", "x → merge", "in/out", "v1.2, final #2", "__own", "7"]
    inner = graph_of({"c+": says("c+"), "+d": says("+d"), "e": says("e")}, (START, "c+"), (START, "+d"))
    inner.add_edge(["c+", "+d"], "e")
    nodes = {name: says(name) for name in (*names, "merge", "late+")} | {"sub+/graph": inner.compile()}
    return graph_of(
        nodes,
        *((START, name) for name in names),
        *(("a", "late+"), (["b", "late+"], "sub+/graph"), ([*names, "sub+/graph"], "merge")),
    )


def handler_asks():
    def charge(state):
        raise ConnectionError("down")

    def rescue(state):
        return Command(goto="close", update={"log": [interrupt("now what?")]})

    builder = graph_of({"close": says("close")}).add_node(charge, error_handler=rescue)
    return builder.add_edge(START, "charge")


def tool_agent():
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import ToolNode, tools_condition

    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    model = ChatOpenAI(model="any", base_url=os.environ["TEST_MODEL"], api_key="none").bind_tools([add])
    nodes = {"agent": lambda state: {"messages": [model.invoke(state["messages"])]}, "tools": ToolNode([add])}
    builder = graph_of(nodes, (START, "agent"), ("tools", "agent"), state=MessagesState)
    return builder.add_conditional_edges("agent", tools_condition)


class Anything(TypedDict, total=False):
    tally: Tally
    lock: object
    n: int


def unstorable():
    def use(state):
        with state["lock"]:
            state["tally"].seen.append(1)
            return {"n": len(state["tally"].seen)}

    nodes = {"make": lambda state: {"tally": Tally(), "lock": threading.Lock()}, "use": use}
    return graph_of(nodes, (START, "make"), ("make", "use"), state=Anything)


def as_json(value):
    if hasattr(value, "content"):
        return {"type": value.type, "content": value.content}
    return vars(value)


async def alone(name, input, answers):
    graph = globals()[name]()
    graph = (graph.compile() if isinstance(graph, StateGraph) else graph).copy({"checkpointer": InMemorySaver()})
    config = {"configurable": {"thread_id": "1"}}
    result = await graph.ainvoke(input, config)
    # The thread's state leaves out what an error handler asks, and older versions keep answered interrupts in it.
    while (asked := isinstance(result, dict) and result.get("__interrupt__")) or (await graph.aget_state(config)).next:
        given = {each.id: answers[json.dumps(each.value)] for each in asked or ()}
        result = await graph.ainvoke(Command(resume=given) if given else None, config)
    return [result]


def keeps_answers_by_id():
    """Older versions forget an answer that was given by its id when the node asks again, and so never end."""
    builder = graph_of({"ask": lambda s: {"log": [interrupt(1), interrupt(2)]}}, (START, "ask"))
    graph = builder.compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    result = graph.invoke({"n": 0}, config)
    for answer in "ab":
        result = graph.invoke(Command(resume={result["__interrupt__"][0].id: answer}), config)
    return "__interrupt__" not in result


def impossible_cases():
    """Those that this version of LangGraph cannot run by itself."""
    names = []
    if not hasattr(channels, "DeltaChannel"):
        names.append("delta_channel")
    if "error_handler" not in inspect.signature(StateGraph.add_node).parameters:
        names.append("handler_asks")
    if not keeps_answers_by_id():
        names += ["nested_questions", "asking_tasks", "asks_thrice"]
    return names


if __name__ == "__main__":
    cases = json.loads(sys.argv[1])
    if "--only-possible" in sys.argv:
        for name in impossible_cases():
            del cases[name]
    print(json.dumps({name: asyncio.run(alone(name, *case)) for name, case in cases.items()}, default=as_json))
