"""After an edit of its state, a graph goes where LangGraph's `update_state` would send it."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from stepscope.errors import ValueRefused
from stepscope.runners.protocol import UserInput
from tests.runners.frameworks import as_given, history, open_requests, to_the_end
from tests.runners.workflows import langgraph_states as graphs

YES = {"*": "yes"}


async def ran(rig, name, input):
    await rig.started(f"{graphs.__file__}:{name}", as_given(input))
    return history(rig, await to_the_end(rig, YES))


async def edited(rig, checkpoint, **edits):
    return await rig.runner.restore(checkpoint.id, {f"shared.{key}": as_given(value) for key, value in edits.items()})


async def log_at_the_end(rig, answers=YES):
    (output,) = rig.outputs(await to_the_end(rig, answers))
    return output["log"]


def after_update_state(name, input, update):
    """The graph's result if it is updated after its first node."""
    graph = getattr(graphs, name)().compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke(input, config)
    after_first = next(each for each in graph.get_state_history(config) if each.metadata["step"] == 1)
    return graph.invoke(None, graph.update_state(after_first.config, update))


@pytest.mark.parametrize(
    ("name", "input", "update"),
    [
        ("switch", {"n": 1}, {"n": 50}),
        ("switch", {"n": 1}, {"n": 0}),
        ("switch", {"n": 0}, {"n": 50}),
        ("switch", {"n": 0}, {"other": 7}),
        ("deferred", {"n": 1}, {"n": 50}),
        ("deferred", {"n": 50}, {"n": 1}),
        ("sends", {"items": ["a", "b"]}, {"items": ["a", "c"]}),
        ("sends", {"items": ["a", "b"]}, {"items": ["c"]}),
        ("sends", {"items": ["a"]}, {"items": ["c", "b", "a"]}),
        ("sends", {"items": ["a"]}, {"items": []}),
    ],
)
async def test_the_result_is_that_of_update_state(embedded, name, input, update):
    expected = [after_update_state(name, input, update)]
    fork = await edited(embedded, (await ran(embedded, name, input))[1], **update)
    assert embedded.outputs(await to_the_end(embedded, {})) == expected
    await embedded.runner.load(f"{graphs.__file__}:{name}")
    await embedded.runner.rehydrate(fork.head, {}, None)
    assert embedded.outputs(await to_the_end(embedded, {})) == expected


@pytest.mark.parametrize(
    ("name", "input", "update", "log"),
    [
        ("parallel", {"n": 1}, {"n": 50}, ["beside", "look", "big", "small"]),
        ("parallel", {"n": 50}, {"n": 0}, ["beside", "look", "small"]),
        ("with_context", {"n": 1}, {"n": 50}, ["look", "big"]),
        ("goto", {"items": ["a"]}, {"n": 50}, ["a"]),
        ("goto_and_router", {"items": ["a"], "n": 1}, {"n": 50}, ["big", "a"]),
        ("switch_that_stops", {"n": 1}, {"n": 50}, ["look", "big"]),
        ("nested_switch", {"n": 1}, {"n": 50}, ["look", "big"]),
    ],
)
async def test_what_the_edit_does_not_affect_still_runs(embedded, name, input, update, log):
    await edited(embedded, (await ran(embedded, name, input))[2 if name == "nested_switch" else 1], **update)
    assert await log_at_the_end(embedded) == log


@pytest.mark.parametrize(("n", "log"), [(50, ["look", "big"]), (0, ["look"])])
async def test_a_subgraph_is_routed_again(embedded, n, log):
    checkpoints = await ran(embedded, "nested_switch", {"n": 1})
    await embedded.runner.restore(checkpoints[2].id, {"inner.shared.n": as_given(n)})
    assert await log_at_the_end(embedded) == log


async def test_the_edit_shows_the_new_message_and_can_be_edited_again(embedded):
    ended = await edited(embedded, (await ran(embedded, "switch", {"n": 1}))[1], n=0)
    assert embedded.checkpoint_data(ended.head).in_flight == []
    again = embedded.checkpoint_data((await edited(embedded, history(embedded, ended)[-1], n=50)).head)
    assert [(each.message.source, each.route.target) for each in again.in_flight] == [("look", "big")]
    assert again.record.label.endswith("so the next step is now big")
    assert await log_at_the_end(embedded) == ["look", "big"]


async def test_only_the_request_of_a_changed_send_is_asked_again(embedded):
    waiting = (await ran(embedded, "sends_that_ask", {"items": ["a", "b"]}))[2]
    fork = await edited(embedded, waiting, items=["a", "c"])
    assert [each.record.data for each in open_requests(embedded, fork)] == ["a"]
    assert await log_at_the_end(embedded, {'"a"': 1, '"c"': 3}) == ["plan", "a: 1", "c: 3"]


async def test_a_send_that_no_router_made_is_said_to_have_the_old_value(embedded):
    checkpoint = (await ran(embedded, "goto", {"items": ["a"]}))[1]
    fork = await embedded.runner.restore(checkpoint.id, {"shared.items[0]": UserInput("b")})
    assert "Edit that message too" in embedded.checkpoint_data(fork.head).document["warnings"][0]


async def test_what_cannot_be_acted_on_is_refused_and_the_run_stays(embedded):
    checkpoints = await ran(embedded, "switch", {"n": 1})
    with pytest.raises(ValueRefused, match="The router after look fails on the edited state: ZeroDivisionError"):
        await edited(embedded, checkpoints[1], n=-1)
    assert (await embedded.runner.advance(0)).head == checkpoints[-1].id

    checkpoint = (await ran(embedded, "sends", {"items": ["a"]}))[1]
    with pytest.raises(ValueRefused, match="Edit the state first"):
        await embedded.runner.restore(checkpoint.id, {"shared.items": as_given(["b"]), "message": UserInput("c")})


async def test_all_messages_to_one_node_stay_in_flight(embedded):
    await embedded.started("example:langgraph-trip", as_given({"messages": ["A weekend away"]}))
    before = embedded.checkpoint_data((await embedded.runner.advance(2)).head)
    after = embedded.checkpoint_data((await edited(embedded, before, budget=500)).head)
    assert len(before.in_flight) == 3
    assert [(each.message.value, each.message.causes) for each in after.in_flight] == [
        (each.message.value, [each.ref]) for each in before.in_flight
    ]
