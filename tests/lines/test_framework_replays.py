"""A past step of LangGraph or Agent Framework, opened line by line."""

import threading

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.lines.past_steps import step_after
from stepscope.debug.navigation.selection import Selection
from stepscope.runners.protocol import UserInput
from stepscope.runtime.options import GivenOptions
from tests.calls.editing_rig import ASK, server  # noqa: F401
from tests.lines.replay_rig import ReplayRig
from tests.versions.environments import environment  # noqa: F401
from tests.workflow_files import traced

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("ignore:.*FUNCTIONAL_WORKFLOWS")


@pytest.fixture
def rig(tmp_path, environment, server):
    server.otherwise = lambda _: f"Answer {len(server.requests)}."
    made = ReplayRig(tmp_path)
    made.python = "" if environment.is_ours else environment.python
    return made


GRAPH = f"""
import operator
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
{ASK}
class Log(TypedDict):
    log: Annotated[list, operator.add]

@tool
def pay(cents: int) -> int:
    "Pays."
    trace("paid")
    return cents
"""
NESTED = """
def first(state):
    return {"log": [ask("first")]}

def second(state, config):
    amount = interrupt("How much?")
    key = len(config["configurable"]["api_key"])
    raise ValueError(pay.invoke({"cents": amount}), ask("second"), key)

child = StateGraph(Log).add_sequence([first, second]).add_edge(START, "first").compile()
graph = StateGraph(Log).add_node("child", child).add_edge(START, "child").compile()
"""


async def test_a_nested_graph_that_asks_and_then_fails(rig, server, environment):
    environment.skip_unless_installed("langgraph")
    await rig.run(GRAPH + NESTED, {"log": []}, config={"configurable": {"api_key": "only-in-memory"}})
    await rig.answer(5)
    assert (await rig.open()).is_faithful
    assert (rig.locals["amount"], rig.locals["key"]) == (5, 14)
    assert "did not run: pay" in rig.remarks and 'trace("paid")' not in rig.code_that_ran
    assert (await rig.open(-2, "child")).is_faithful
    assert rig.code_that_ran == ['amount = interrupt("How much?")']
    assert (traced(rig.folder), len(server.requests)) == (["paid"], 2)


STORING = """
def remember(state, *, store):
    count = len(store.search(("notes",)))
    store.put(("notes",), str(count), {"text": "hello"})
    return {"log": [count]}

def speak(state):
    return {"log": [ask("unrecorded")]}

graph = StateGraph(Log).add_sequence([remember, speak]).add_edge(START, "remember").compile(store=InMemoryStore())
"""


async def test_the_long_term_store_is_left_alone_and_so_is_a_model_that_was_not_recorded(rig, server, environment):
    environment.skip_unless_installed("langgraph")
    await rig.on(f"{GRAPH}from langgraph.store.memory import InMemoryStore\n{STORING}")
    rig.debugger.workflow.reuse.records_calls = False
    await rig.debugger.workflow.start(UserInput('{"log": []}', is_json=True))
    await rig.go_on()
    assert (await rig.open(0)).is_faithful
    assert "stops where speak calls m, since that call is not on record" in (await rig.open(1)).difference
    assert len(server.requests) == 1


EXECUTORS = f"""
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, handler, response_handler
{ASK}
class Clerk(Executor):
    @handler
    async def begin(self, n: int, ctx: WorkflowContext) -> None:
        await ctx.request_info(ask("first"), int)

    @response_handler
    async def answered(self, request: str, answer: int, ctx: WorkflowContext) -> None:
        said = ask(request)
        raise ValueError(said, answer)

def build():
    return WorkflowBuilder(start_executor=Clerk(id="clerk")).build()
"""


async def test_an_executor_that_asks_and_then_fails(rig, server, environment):
    environment.skip_unless_installed("agent_framework")
    await rig.run(EXECUTORS)
    await rig.answer(5)
    assert (await rig.open()).is_faithful
    assert (rig.locals["said"], rig.locals["answer"]) == ("Answer 2.", 5)
    assert (await rig.open(0)).is_faithful
    assert len(server.requests) == 2


FUNCTION = """
from agent_framework import step, workflow

@step
async def invert(n: int) -> float:
    trace(n)
    return 1 / n

@workflow
async def flow(n: int) -> float:
    first = await invert(n)
    return first + await invert(n - 1)
"""


async def test_a_workflow_function_whose_second_call_fails(rig, environment):
    environment.skip_unless_installed("agent_framework")
    await rig.run(FUNCTION)
    assert (await rig.open()).is_faithful
    assert (rig.selected_code, rig.locals) == ("return 1 / n", {"n": 0})
    assert "running from its top" in rig.remarks
    assert (await rig.open(0)).is_faithful
    assert rig.code_that_ran == ["first = await invert(n)"]
    assert traced(rig.folder) == ["1", "0", "0"]


BESIDE = """
async def slow(state):
    async with httpx.AsyncClient() as client:
        await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={"model": "m", "messages": []})

async def failing(state):
    await gate("asked")
    await asyncio.sleep(0.05)
    raise KeyError("absent")

graph = StateGraph(Log).add_node(slow).add_node(failing).add_edge(START, "slow").add_edge(START, "failing").compile()
"""


async def test_a_call_that_the_failure_cut_off_does_not_stop_the_replay(rig, server, environment):
    environment.skip_unless_installed("langgraph")
    has_failed = threading.Event()
    server.otherwise = lambda _: str([(rig.folder / "asked").touch(), has_failed.wait(60)])
    await rig.run(GRAPH + BESIDE, {"log": []})
    has_failed.set()
    assert (await rig.open()).is_faithful
    assert (rig.selected_code, len(server.requests)) == ('raise KeyError("absent")', 1)


TIMED = """
async def work(state):
    for _ in range(20_000):
        pass
    await asyncio.sleep(0.01)
    await asyncio.sleep(60)

graph = StateGraph(Log).add_node(work, timeout=0.3).add_edge(START, "work").compile()
"""


async def test_recording_does_not_use_up_a_nodes_time_out(rig, environment):
    if not environment.can_run("from langgraph.types import TimeoutPolicy"):
        pytest.skip("its nodes have no time-outs")
    await rig.run(GRAPH + TIMED, {"log": []})
    verdict = await rig.open()
    assert rig.code_that_ran[-1] == rig.selected_code == "await asyncio.sleep(60)"
    assert verdict.is_faithful, verdict


FAILING_TOOL = """
@tool
def ratio(parts: int) -> float:
    "Divides."
    trace("divided")
    api_key = "k3y-" + "of-the-tool"
    return 1 / parts

def work(state):
    try:
        ratio.invoke({"parts": 0})
    except CAUGHT:
        return {"log": ["sorry"]}

graph = StateGraph(Log).add_node(work).add_edge(START, "work").compile()
"""


@pytest.mark.parametrize("caught", ["ZeroDivisionError", "KeyError"])
async def test_a_tool_that_raised_keeps_its_frame_whether_or_not_that_fails_the_step(rig, environment, caught):
    environment.skip_unless_installed("langgraph")
    await rig.run(GRAPH + FAILING_TOOL.replace("CAUGHT", caught), {"log": []})
    assert (await rig.open(0)).is_faithful
    line = rig.print_at("return 1 / parts", "").line
    assert f"ZeroDivisionError at flow.py:{line} in ratio, where parts = 0, api_key = '(masked)'." in rig.remarks
    assert traced(rig.folder) == ["divided"]


SIDE_BY_SIDE = """
from langgraph.types import Send

def invert(state):
    return {"log": [1 / state["log"][0]]}

def spread(state):
    return [Send("child", {"log": [n]}) for n in (3, 2, 0)]

child = StateGraph(Log).add_node(invert).add_edge(START, "invert").compile()
graph = StateGraph(Log).add_node("child", child).add_conditional_edges(START, spread, ["child"]).compile()
"""


async def test_nested_graphs_that_ran_side_by_side_match_in_whatever_order(rig, environment):
    environment.skip_unless_installed("langgraph")
    await rig.run(GRAPH + SIDE_BY_SIDE, {"log": []})
    first = step_after(Selection.at(rig.debugger.history.catalog, rig.checkpoints[0], []))
    replay = await rig.replays.replay(parse_target(str(rig.file)), first, "", lambda files: [], GivenOptions())
    assert replay.traced.verdict.difference == ""
    assert (await rig.open()).difference == ""
    assert "side by side" in rig.remarks


STEPPING_BESIDE = """
import time

def wait_for(name):
    while not (HERE / name).exists():
        time.sleep(0.005)

def chain(*nodes):
    return StateGraph(Log).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()

def outlast(state):
    wait_for("raised")

def tell(state):
    (HERE / "stored").touch()

def invert(state):
    return {"log": [1 / 0]}

child = chain(invert)

def failing(state):
    try:
        return child.invoke(state)
    finally:
        (HERE / "raised").touch()
        wait_for("stored")

builder = StateGraph(Log).add_node(failing).add_node("other", chain(outlast, tell))
graph = builder.add_edge(START, "failing").add_edge(START, "other").compile()
"""


async def test_a_failure_names_its_node_though_another_nested_graph_made_a_checkpoint_since(rig, environment):
    environment.skip_unless_installed("langgraph")
    await rig.run(GRAPH + STEPPING_BESIDE, {"log": []})
    (failure,) = rig.debugger.history.selection.failures
    assert (failure.executor, failure.frames[-1].function) == ("failing/invert", "invert")
