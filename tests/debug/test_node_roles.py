"""What nodes are to their user, what they show, and where their source is, on each engine."""

import json
import runpy

import pytest
from agent_framework import FileCheckpointStorage
from langgraph.checkpoint.sqlite import SqliteSaver
from msgspec.structs import replace

from stepscope.adapters.targets import parse_target
from stepscope.debug.calls.recorded_roles import RecordedRoles
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.node_sources import source_of, source_of_failure
from stepscope.graph.drawing import drawing_of
from stepscope.graph.helpers import helpers_of
from stepscope.graph.node_roles import internal_shared_keys, role_of, title_of
from stepscope.graph.topology import differences
from stepscope.runners.protocol import UserInput
from stepscope_gui.panes.breakpoints.examples import example_of
from stepscope_gui.panes.graph_pane.node_looks import NodeLooks
from tests.gui.realistic.model import FOUND
from tests.gui.realistic.scenes import FLOWS, QUESTION, saying, scripted_model

OURS = """
import os

import httpx
import stepscope as ss
from stepscope.agents import Model

def search_web(query: str) -> str:
    return "found"

class Asker(ss.Executor):
    def __init__(self, id):
        super().__init__(id)
        self.model = Model("small", base_url=os.environ["TEST_MODEL"])

    @property
    def trap(self):
        raise SystemExit("describing ran the user's code")

    @ss.handler
    async def ask(self, text: str, ctx: ss.Context[str]):
        ctx.send(text or self.trap)

@ss.executor
async def late(text: str, ctx: ss.Context[str]):
    model = Model("chosen-late", base_url=os.environ["TEST_MODEL"])
    ctx.send((await model.complete(ctx, "You are the analyst.")).text)

@ss.executor
async def look(text: str, ctx: ss.Context[str]):
    ctx.send(await ctx.read("search_web", search_web, query=text))

@ss.executor
async def fetch(text: str, ctx: ss.Context[str]):
    ctx.output(text or httpx.URL("/"))

asker = Asker("asker")
workflow = ss.WorkflowBuilder(asker).add_edge(asker, late).add_edge(late, look).add_edge(look, fetch).build()
"""
GRAPH = """
from typing import Literal

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt

model = ChatOpenAI(model="gpt-4.1", api_key="sk-not-to-be-stored")

def refund(order: int) -> str:
    "Pay back."

class Desk:
    def __init__(self):
        self.model = model.bind_tools([refund])

    def answer(self, state: MessagesState):
        return {"messages": [self.model.invoke(state["messages"])]}

    def tidy(self, state: MessagesState):
        return {"messages": state["messages"][-9:]}

def confirm(state: MessagesState):
    return {"messages": [interrupt("Sure?")]}

def choose(state: MessagesState) -> Command[Literal["answer", "tidy"]]:
    return Command(goto="answer" if state["messages"] else "tidy")

def build():
    desk = Desk()
    builder = StateGraph(MessagesState).add_node(choose).add_node(desk.answer).add_node(desk.tidy).add_node(confirm)
    builder.add_node("chain", RunnableLambda(dict) | model)
    builder.add_node("helper", create_agent(model, middleware=[ModelCallLimitMiddleware(run_limit=2)]))
    return builder.add_edge("__start__", "choose").compile()
"""
UNKEPT_HANDOFF = """
import os

from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command

model = ChatOpenAI(model="gpt-4.1", base_url=os.environ["TEST_MODEL"], api_key="none")

def front_desk(state: MessagesState):
    reply = model.invoke([("system", "You are the front_desk."), *state["messages"]])
    return Command(goto=reply.tool_calls[0]["name"].removeprefix("handoff_to_"))

builder = StateGraph(MessagesState).add_node(front_desk, destinations=("shipping",))
graph = builder.add_node("shipping", lambda state: {}).set_entry_point("front_desk").compile()
"""


@pytest.fixture(autouse=True)
def model():
    with scripted_model() as server:
        yield server


async def run_flow(debuggers, name, given):
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(str(FLOWS / f"{name}.py")))
    await debugger.workflow.start(UserInput(given))
    await debugger.go()
    return debugger


def traits(topology):
    return {node.path: (role_of(node), node.model, node.tools) for node in topology.nodes}


def as_stored_before(topology):
    bare = {"role": "", "title": "", "model": "", "tools": [], "internal_keys": [], "made_at": None}
    return replace(topology, nodes=[replace(node, **bare) for node in topology.nodes])


def looks(debugger, position, topology=None, *, internals=False):
    selection = debugger.history.selection.moved_to(position)
    drawing = drawing_of(RecordedRoles().added_to(topology or debugger.topology, selection), shows_internals=internals)
    found = NodeLooks(drawing).at(debugger, selection, str, running=False)
    return {path: (look.badge, *(row.name or row.value for row in look.rows)) for path, look in found.items()}


def text_at(source):
    with open(source.file, encoding="utf-8") as file:
        return file.readlines()[source.line - 1].strip()


async def test_our_executors_are_known_by_their_code_and_else_by_their_calls_at_every_checkpoint(debuggers):
    debugger = await debuggers.on(OURS)
    await debugger.workflow.start(UserInput('"hi"'))
    await debugger.go()
    for position in (0, 4):
        known = RecordedRoles().added_to(debugger.topology, debugger.history.selection.moved_to(position))
        assert traits(known) == {
            "asker": ("model", "small", []),
            "late": ("model", "chosen-late", []),
            "look": ("tool", "", ["search_web"]),
            "fetch": ("http", "", []),
        }
    assert differences(as_stored_before(debugger.topology), debugger.topology) == []


async def test_the_nodes_of_a_graph_are_known_without_running_it(debuggers):
    topology = (await debuggers.on(GRAPH)).topology
    found = traits(topology)
    assert {path: found[path] for path in ("choose", "answer", "tidy", "confirm", "chain", "helper")} == {
        "choose": ("router", "", []),
        "answer": ("agent", "gpt-4.1", ["refund"]),
        "tidy": ("function", "", []),
        "confirm": ("person", "", []),
        "chain": ("model", "gpt-4.1", []),
        "helper": ("agent", "gpt-4.1", []),
    }
    assert title_of(topology.node("helper/ModelCallLimitMiddleware.after_model")) == "model call limit after model"
    assert internal_shared_keys(topology, "helper") == {"jump_to", "run_model_call_count", "thread_model_call_count"}
    assert "not-to-be-stored" not in repr(topology)


async def test_a_ready_made_agent_shows_and_opens_what_its_user_wrote(debuggers):
    debugger = await run_flow(debuggers, "approvals", saying("Order 1234 is broken."))
    selection = debugger.history.selection
    tools = ["lookup_order", "refund", "replace_item"]
    approve = "HumanInTheLoopMiddleware.after_model"
    old = as_stored_before(debugger.topology)
    for topology in (debugger.topology, RecordedRoles().added_to(old, selection)):
        assert traits(topology)["model"] == ("agent", "gpt-4.1", tools)
        assert (role_of(topology.node(approve)), title_of(topology.node(approve))) == ("person", "approve")
    assert looks(debugger, 1)["model"] == ("just ran", "asks for lookup_order")
    for path in ("model", approve):
        assert text_at(source_of(debugger.topology.node(path), selection)) == "agent = create_agent("
    assert source_of(old.node(approve), selection) is None
    assert source_of(old.node(approve), selection, shows_internals=True).file.endswith("human_in_the_loop.py")

    (request,) = debugger.history.catalog.open_requests
    await debugger.answers.send(request, UserInput(json.dumps({"decisions": [{"type": "approve"}]})))
    await debugger.go()
    head = debugger.history.selection
    ran = [head.moved_to(position) for position in range(len(head.line))]
    ran = [each for each in ran if [call.executor for call in each.checkpoint_data.record.calls] == ["tools"]]
    opened = [text_at(source_of(debugger.topology.node("tools"), each)).partition("(")[0] for each in ran]
    assert opened == ["def lookup_order", "def refund"]
    assert looks(debugger, head.position)["model"][1].startswith("I am sorry about the teapot. I have refunded €89.")


async def test_an_error_within_a_library_leads_to_the_line_that_made_the_agent(debuggers):
    source = (FLOWS / "approvals.py").read_text().replace('api_key="none"', 'api_key="none", model_kwargs={"odd": 1}')
    debugger = await debuggers.on(source)
    await debugger.workflow.start(UserInput(saying("Hello")))
    await debugger.go()
    selection = debugger.history.selection
    (failure,) = selection.failures
    assert text_at(source_of_failure(failure, selection, shows_internals=False)) == "agent = create_agent("
    assert source_of_failure(failure, selection, shows_internals=True).file == failure.file
    assert "site-packages" in failure.file


async def test_a_handoff_shows_who_spoke_and_who_has_the_turn_but_no_plumbing(debuggers):
    debugger = await run_flow(debuggers, "handoff", json.dumps("Where is my order 1234?"))
    assert traits(debugger.topology)["shipping"] == ("agent", "gpt-4.1", ["track_parcel"])
    for topology in (debugger.topology, as_stored_before(debugger.topology)):
        assert looks(debugger, 1, topology) == {
            "front_desk": ("just ran", "hands over to shipping"),
            "shipping": ("its turn", ""),
            "refunds": ("", ""),
        }
        assert looks(debugger, 3, topology) == {
            "front_desk": ("", "hands over to shipping"),
            "shipping": ("waiting", "Your parcel is in Bergen, and arrives tomorrow."),
            "refunds": ("", ""),
        }
    assert "cache" in looks(debugger, 3, internals=True)["refunds"]
    assert text_at(source_of(debugger.topology.node("shipping"), None)).startswith("return Agent(")


async def test_after_a_step_of_only_broadcasts_the_last_speaker_is_marked(debuggers):
    debugger = await run_flow(debuggers, "magentic", json.dumps(QUESTION))
    head = debugger.history.selection
    badges = {path: look[0] for path, look in looks(debugger, head.position).items() if look[0]}
    assert badges == {"magentic_orchestrator": "spoke last"}
    assert example_of("condition", head.topology, head.checkpoint_data) == "step > 3"


async def test_a_model_that_only_chose_the_way_shows_its_choice(debuggers):
    debugger = await run_flow(debuggers, "supervisor", saying(QUESTION))
    assert looks(debugger, 1)["supervisor"] == ("just ran", "research_team")
    assert looks(debugger, debugger.history.selection.position)["research_team/searcher"][1] == FOUND


async def test_a_handoff_that_no_message_keeps_shows_on_its_node(debuggers):
    debugger = await debuggers.on(UNKEPT_HANDOFF)
    await debugger.workflow.start(UserInput(saying("Where is my order 1234?")))
    await debugger.go()
    assert looks(debugger, 1)["front_desk"] == ("just ran", "hands over to shipping")


async def test_nodes_are_known_in_the_frameworks_own_stores(tmp_path):
    await runpy.run_path(FLOWS / "magentic.py")["build"]().run(
        QUESTION, checkpoint_storage=FileCheckpointStorage(tmp_path / "chat")
    )
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.db")) as saver:
        agent = runpy.run_path(FLOWS / "approvals.py")["agent"].copy({"checkpointer": saver})
        agent.invoke({"messages": "Order 1234 is broken."}, {"configurable": {"thread_id": "1"}})
    expected = {
        "chat": {"magentic_orchestrator": "router", "searcher": "agent"},
        "agent.db": {"model": "agent", "tools": "tool"},
    }
    for name, roles in expected.items():
        debugger = Debugger(str(tmp_path / name))
        try:
            debugger.history.refresh()
            debugger.history.select_run(next(iter(debugger.history.catalog.runs)))
            for position in (0, debugger.history.selection.position):
                known = RecordedRoles().added_to(debugger.topology, debugger.history.selection.moved_to(position))
                assert {path: role_of(known.node(path)) for path in roles} == roles
        finally:
            await debugger.close()


def test_a_lazy_proxy_that_a_node_names_is_not_woken():
    class Lazy:
        @property
        def __class__(self):
            raise SystemExit("describing ran the user's code")

    module = {"__name__": __name__, "__file__": __file__, "settings": Lazy(), "LIMIT": 3}
    assert helpers_of([eval("lambda: settings.limit or LIMIT", module)]) == {"LIMIT": "0x3"}
