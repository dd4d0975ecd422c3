"""What the graph's edges show of agents' turns, and of nested graphs."""

import json

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.queries.broadcasts import Turn, calls_that_acted, turns_given
from stepscope_gui.canvas.mark_item import MarkItem
from tests.gui.realistic.scenes import QUESTION, has_status, open_flow, saying, scripted_model, send_answer


def marked(user):
    """The pill on each marked edge, by the way that it points."""
    edges = user.debug.graph_pane.graph.graph.edges
    return {
        link[::-1] if edge.appearance.is_reversed else link: edge.appearance.message
        for link, edge in edges.items()
        if edge.appearance.role
    }


async def sees_marks(user, step, expected):
    user.session.debugger.history.select(user.session.selection.line[step])
    await user.sees(lambda: marked(user), expected)


async def test_a_handoff_shows_its_turns_and_none_of_its_broadcasts(user, tmp_path):
    with scripted_model():
        await open_flow(user, tmp_path, "handoff", json.dumps("Where is my order 1234?"))
        await user.press("F5")
        await send_answer(user, "That is too late. I want my money back.")
        await send_answer(user, "Thanks!")
        await has_status(user, "Finished")
    graph = user.debug.graph_pane.graph.graph
    assert {link: edge.kind for link, edge in graph.edges.items() if link[0]} == {
        ("front_desk", "shipping"): "two-way",
        ("front_desk", "refunds"): "two-way",
        ("shipping", "refunds"): "direct",
    }
    assert not any(edge.appearance.carried for edge in graph.edges.values())
    await sees_marks(user, 1, {("front_desk", "shipping"): "shipping gets the turn"})
    await sees_marks(user, 3, {("front_desk", "shipping"): "shipping got the turn"})
    await sees_marks(user, 4, {("shipping", "refunds"): "refunds gets the turn"})

    selection = user.session.selection
    reader = selection.catalog.reader
    steps = [(id, reader.record(id)) for id in (selection.line[step] for step in (2, 3, 4))]
    assert [[call.executor for call in calls_that_acted(reader, *step)] for step in steps] == [
        ["shipping"],
        [],
        ["shipping"],
    ]
    assert turns_given(steps[2][1]) == [Turn("shipping", "refunds")]

    user.session.show_internals(True)
    await user.sees(lambda: set(marked(user)), {("shipping", "refunds"), ("shipping", "front_desk")})
    assert ("refunds", "shipping") in graph.edges


async def test_a_group_chat_shows_who_gets_the_turn_and_what_they_said(user, tmp_path):
    with scripted_model():
        await open_flow(user, tmp_path, "magentic", json.dumps(QUESTION))
        await user.press("F5")
        await has_status(user, "Finished")
    await sees_marks(user, 2, {("searcher", "magentic_orchestrator"): "Oslo has 19 hours of daylight in June."})
    await sees_marks(user, 3, {("magentic_orchestrator", "analyst"): "analyst gets the turn"})
    await sees_marks(user, 7, {})


async def test_what_concerns_a_groups_entry_or_exit_shows_on_its_edges(user, tmp_path):
    with scripted_model():
        await open_flow(user, tmp_path, "supervisor", saying(QUESTION))
        await user.press("F5")
        await has_status(user, "Finished")
    graph = user.debug.graph_pane.graph.graph
    assert {path for path in graph.nodes if "__" in path} == {"__start__", "__end__"}
    assert isinstance(user.node("__end__"), MarkItem)
    await user.sees(lambda: user.node("__end__").appearance.badge, "reached")

    lead, searcher = "research_team/research_lead", "research_team/searcher"
    await sees_marks(user, 1, {("supervisor", "research_team"): ""})
    await sees_marks(user, 2, {("supervisor", "research_team"): ""})
    await user.sees(lambda: user.node("research_team").appearance.badge, "entered")
    await sees_marks(user, 5, {(f"{searcher}/model", f"{searcher}/tools"): "search_web(…)"})
    await sees_marks(user, 7, {(searcher, lead): ""})
    assert user.node(searcher).appearance.badge == "finished"
    await sees_marks(user, 8, {(searcher, lead): "Oslo has 19 hours of daylight in June."})
    assert user.edge(f"{searcher}/model", f"{searcher}/tools").label == "tool call"
    assert "model_to_tools" in user.edge(f"{searcher}/model", f"{searcher}/tools").toolTip()

    user.session.debugger.breakpoints.set(Breakpoint("edge", "research_team/__start__", lead))
    user.session.debugger.breakpoints.set(Breakpoint("executor", "writing_team/__start__"))
    await user.sees(lambda: user.node("writing_team").appearance.has_breakpoint, True)
    assert user.edge("supervisor", "research_team").appearance.has_breakpoint
