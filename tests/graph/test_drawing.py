"""What is drawn of a topology: marks for entries and exits, outcomes on edges, and one line for two."""

from typing import Literal, TypedDict

import pytest
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from msgspec.structs import replace

import stepscope as ss
from stepscope.adapters.langgraph.workflow import LangGraphWorkflow
from stepscope.graph.drawing import DrawnLink, drawing_of
from stepscope.graph.node_roles import is_entry_or_exit
from stepscope.graph.program import Program
from stepscope.graph.topology import differences


class State(TypedDict):
    text: str


def idle(state):
    return {}


def graph_of(*names):
    builder = StateGraph(State)
    for name in names:
        builder.add_node(name, idle)
    return builder


def topology_of(builder):
    return LangGraphWorkflow(builder.compile(), "flow").topology


def as_stored_before(topology):
    """Earlier releases stored no router and no roles."""
    nodes = [replace(node, role="") for node in topology.nodes]
    return replace(topology, nodes=nodes, edges=[replace(edge, router="") for edge in topology.edges])


def labels(topology):
    return {(edge.source, edge.target): edge.label for edge in drawing_of(topology).topology.edges if edge.label}


def paths(drawing):
    return [node.path for node in drawing.topology.nodes]


def route_review(state) -> Literal["write", "publish"]:
    return "publish"


@pytest.mark.parametrize("stored", [lambda topology: topology, as_stored_before], ids=["now", "before"])
@pytest.mark.parametrize(
    ("path_map", "expected"),
    [
        (None, {}),
        ({"too long": "write", "fine": "publish"}, {"write": "too long", "publish": "fine"}),
        ({"write": "write", "fine": "publish", END: END}, {"publish": "fine", END: "done"}),
        ({"WRITE": "write", "FINISH": END}, {END: "FINISH"}),
    ],
)
def test_an_edge_has_its_outcome_and_not_its_routers_name(stored, path_map, expected):
    builder = graph_of("review", "write", "publish").add_edge(START, "review")
    topology = topology_of(builder.add_conditional_edges("review", route_review, path_map))
    assert labels(stored(topology)) == {("review", target): label for target, label in expected.items()}
    for old in (stored(topology), replace(stored(topology), python="cpython-39")):
        assert [each for each in differences(old, topology) if "Python changed" not in each] == []


def test_a_router_of_any_name_is_kept_for_the_tooltip():
    def triage(state):
        return True

    builder = graph_of("a", "b", "c", "d").add_edge(START, "a")
    topology = topology_of(builder.add_conditional_edges("a", triage, {True: "b", False: "c", "d": "d"}))
    assert labels(topology) == {("a", "b"): "yes", ("a", "c"): "no"}
    assert {edge.router for edge in drawing_of(topology).topology.edges if edge.source == "a"} == {"triage"}


@pytest.mark.parametrize("stored", [lambda topology: topology, as_stored_before], ids=["now", "before"])
def test_an_agents_loop_says_tool_call_and_done(stored):
    @tool
    def add(a: int) -> int:
        """Add."""
        return a

    builder = StateGraph(MessagesState).add_node("agent", idle).add_node("tools", ToolNode([add]))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    topology = stored(topology_of(builder))
    assert labels(topology) == {("agent", "tools"): "tool call", ("agent", END): "done"}
    assert ("tools", "agent") in [(edge.source, edge.target) for edge in drawing_of(topology).topology.edges]


def test_a_condition_is_an_outcome_and_a_selector_is_not():
    def make(name):
        async def handle(number: int, ctx):
            ctx.send(number)

        return ss.executor(id=name)(handle)

    def pick(number):
        return ["b"]

    a, b, c, d, e = map(make, "abcde")
    builder = ss.WorkflowBuilder(a).add_fan_out(a, [b, c], select=pick)
    builder.add_switch(b, [(lambda number: number > 3, d)], default=e)
    assert labels(Program(builder.build()).topology) == {("b", "d"): "number > 3", ("b", "e"): "otherwise"}


def lead(state: State) -> Command[Literal["left", "right", "__end__"]]:
    return Command(goto=END)


def teams():
    plain = graph_of("last", "first").add_edge(START, "first").add_edge("first", "last")
    choosing = graph_of("x", "y").add_edge(START, "x").add_edge(START, "y")
    choosing.add_conditional_edges("x", idle, {"approved": END, "again": "y"})
    top = StateGraph(State).add_node(lead).add_node("left", plain.compile()).add_node("right", choosing.compile())
    return topology_of(top.add_edge(START, "lead").add_edge("left", "lead").add_edge("right", "lead"))


def test_a_groups_entry_and_exit_give_way_to_its_edges_unless_they_tell_something():
    drawing = drawing_of(teams())
    assert [path for path in paths(drawing) if path.startswith("left/")] == ["left/first", "left/last"]
    marks = {node.path for node in drawing.topology.nodes if is_entry_or_exit(node)}
    assert marks == {START, END, "right/__start__", "right/__end__"}
    assert drawing.links_for(("left/__start__", "left/first")) == [DrawnLink(("lead", "left"))]
    assert drawing.links_for(("left/last", "left/__end__")) == [DrawnLink(("lead", "left"), is_reversed=True)]


def test_opposite_edges_are_one_line_and_goto_is_not_written():
    edges = drawing_of(teams()).topology.edges
    around = [
        (edge.source, edge.target, edge.kind, edge.label) for edge in edges if "lead" in (edge.source, edge.target)
    ]
    assert around == [
        (START, "lead", "direct", ""),
        ("lead", "left", "two-way", ""),
        ("lead", "right", "two-way", ""),
        ("lead", END, "switch", "done"),
    ]


def test_with_internals_all_is_drawn_as_it_is_stored():
    topology = teams()
    drawing = drawing_of(topology, shows_internals=True)
    assert drawing.topology.edges == topology.edges
    assert paths(drawing) == [node.path for node in topology.nodes]
    assert not any(map(is_entry_or_exit, drawing.topology.nodes))


def test_a_lone_loop_is_one_line_only_at_a_crowded_node():
    builder = graph_of("model", "approve", "tools").add_edge(START, "model").add_edge("model", "approve")
    builder.add_conditional_edges("approve", idle, ["model", "tools"])
    kinds = []
    for each in (topology_of(builder), topology_of(builder.add_edge("tools", "model"))):
        kinds += [edge.kind for edge in drawing_of(each).topology.edges if edge.target == "approve"]
    assert kinds == ["direct", "two-way"]
