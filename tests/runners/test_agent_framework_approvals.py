"""What a person decides about Agent Framework's calls, plans and answers reaches the tool and the model."""

import json

import pytest

from stepscope.debug.conversation.chat_input import chat_answer
from stepscope.debug.queries.earlier_answers import as_entered
from stepscope.debug.queries.phrases import answer_text
from stepscope.errors import ValueRefused
from stepscope.history.requests import answer_without_code, read_request
from stepscope.runners.protocol import UserInput
from stepscope.runtime.options import GivenOptions
from stepscope.values.approvals.registry import approval_in
from tests.agents.fake_model import FakeModel, Reply
from tests.runners.frameworks import as_given, open_requests
from tests.runners.refund_model import FILE, reply_to

pytestmark = pytest.mark.filterwarnings("ignore:.*is experimental")

EDIT = {"approved": True, "arguments": {"order": 1, "euros": 50}}
REJECTION = {"approved": False, "reason": "Too late"}
EDITED = 'Refunded 50 for 1.\nThe user changed the arguments of this call to {"order": 1, "euros": 50}.'
REJECTED = "Error: Tool call invocation was rejected by user. Reason: Too late"


@pytest.fixture(scope="module")
def server():
    with FakeModel(otherwise=reply_to) as server:
        yield server


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("TEST_MODEL", server.url)
    server.requests.clear()
    return server


async def asked(rig):
    live = await rig.runner.advance(None)
    assert live.status in ("waiting", "finished"), live.reason
    return open_requests(rig, live)


async def first_asked(rig, name, task, **config):
    await rig.runner.load(f"{FILE}:{name}")
    await rig.runner.start(as_given(task), 100, options=GivenOptions({"config": config} if config else {}))
    return await asked(rig)


def action_of(request):
    (action,) = approval_in(request.record.data, request.record.schema).actions
    return action


def stored_answer(rig, request):
    return read_request(rig.record_store, request.id).answer.value


def results_told(model):
    """In the last request, in which they must follow their calls at once."""
    messages = model.requests[-1]["messages"]
    (place,) = [index for index, each in enumerate(messages) if each.get("tool_calls")]
    calls = messages[place]["tool_calls"]
    results = {each["tool_call_id"]: each["content"] for each in messages[place + 1 :][: len(calls)]}
    return [results[call["id"]] for call in calls]


@pytest.mark.parametrize(("name", "config"), [("alone", {}), ("reviewed", {"stream": True}), ("handoff", {})])
async def test_calls_are_edited_rejected_and_approved_at_once(embedded, model, name, config):
    requests = await first_asked(embedded, name, "Refund #1, #2 and #3", **config)
    action = action_of(requests[0])
    assert (action.allowed, action.arguments) == (("approve", "edit", "reject"), {"order": 1, "euros": 89})
    assert set(action.schema["properties"]) == {"order", "euros", "note"}
    await embedded.runner.respond(requests[0].id, as_given(EDIT))
    answer_without_code(embedded.record_store, requests[1].id, "reject: Too late")
    await embedded.runner.respond(requests[2].id, UserInput("Yes"))
    following = await asked(embedded)
    assert results_told(model) == [EDITED, REJECTED, "Refunded 89 for 3."]
    answers = [stored_answer(embedded, each) for each in requests]
    assert [as_entered(answer, requests[0].record) for answer in answers] == [EDIT, REJECTION, True]
    assert [answer_text(each, 80) for each in answers] == [
        "Approved with changes",
        "Rejected: Too late",
        "Approved",
    ]
    for request in following:  # the agent's history keeps what it was told
        await embedded.runner.respond(request.id, UserInput("And then?"))
        await asked(embedded)
        assert model.requests[-1]["messages"][-1]["content"] == "And then?"
        assert results_told(model) == [EDITED, REJECTED, "Refunded 89 for 3."]


async def test_a_bad_edit_is_refused_and_a_fork_does_not_reuse_the_old_result(embedded, model):
    (request,) = await first_asked(embedded, "alone", "Refund #1")
    waiting = await embedded.runner.advance(0)
    for answer, problem in [
        (EDIT | {"arguments": {"order": 1, "euros": "all"}}, "arguments.euros"),
        (EDIT | {"arguments": {"order": 1, "euro": 5}}, "no field 'euro'"),
        (EDIT | {"approved": False}, "A rejected call takes no arguments"),
        ({"approved": True, "reason": "Only half"}, "Only a rejection takes a reason"),
        ({}, "approved"),
        ("", "Expected approve or reject"),
    ]:
        with pytest.raises(ValueRefused, match=problem):
            await embedded.runner.respond(request.id, as_given(answer))
    await embedded.runner.respond(request.id, UserInput("approve"))
    assert (await asked(embedded), results_told(model)) == ([], ["Refunded 89 for 1."])
    await embedded.runner.load(f"{FILE}:alone")
    await embedded.runner.rehydrate(waiting.head, {}, None)
    (request,) = await asked(embedded)
    await embedded.runner.respond(request.id, as_given(EDIT))
    (doubt,) = await asked(embedded)  # the other branch has refunded this order already
    assert doubt.record.call
    await embedded.runner.respond(doubt.id, as_given("retry"))
    assert (await asked(embedded), results_told(model)) == ([], [EDITED])


async def test_a_provider_that_keeps_the_history_gets_the_result_of_every_call(embedded, monkeypatch):
    calls = [("refund", {"order": order, "euros": 89}) for order in (1, 2)]
    with FakeModel(Reply(calls=calls), "Done") as model:
        monkeypatch.setenv("TEST_MODEL", model.url)
        first, second = await first_asked(embedded, "with_history_at_the_provider", "Go")
        await embedded.runner.respond(first.id, as_given(EDIT))
        await embedded.runner.respond(second.id, as_given(REJECTION))
        assert await asked(embedded) == []
    assert sorted(each["output"] for each in model.requests[-1]["input"]) == [REJECTED, EDITED]


async def test_the_agents_own_middleware_has_the_last_word(embedded, model):
    first, second = await first_asked(embedded, "capped", "Refund #1 and #2")
    await embedded.runner.respond(first.id, as_given(EDIT | {"arguments": {"order": 1, "euros": 500}}))
    await embedded.runner.respond(second.id, as_given(REJECTION))
    for request in await asked(embedded):  # newer versions ask about what the middleware made of it
        assert action_of(request).arguments == {"order": 1, "euros": 100}
        await embedded.runner.respond(request.id, as_given(True))
        assert await asked(embedded) == []
    refunded, rejected = results_told(model)
    assert (refunded.splitlines()[0], rejected) == ("Refunded 100 for 1.", REJECTED)


async def test_a_function_that_passes_a_request_on_takes_a_reason_but_no_edit(embedded, model):
    (request,) = await first_asked(embedded, "function", "Refund #1")
    assert action_of(request).allowed == ("approve", "reject")
    with pytest.raises(ValueRefused, match="cannot be changed"):
        await embedded.runner.respond(request.id, as_given(EDIT))
    await embedded.runner.respond(request.id, as_given(REJECTION))
    assert (await asked(embedded), results_told(model)) == ([], [REJECTED])


async def test_a_plan_is_changed_and_then_approved_in_words(embedded, model):
    (first,) = await first_asked(embedded, "magentic", "Refund #1")
    with pytest.raises(ValueRefused, match="Approve it, or say what should change"):
        await embedded.runner.respond(first.id, UserInput(" "))
    await embedded.runner.respond(first.id, UserInput("Ask the bank first"))
    (second,) = await asked(embedded)
    assert "Ask the bank first" in json.dumps(model.requests[-1])
    await embedded.runner.respond(second.id, as_given(chat_answer(second.record, "Approve.")))
    (call,) = await asked(embedded)
    assert action_of(call).name == "refund"
    answers = [stored_answer(embedded, each) for each in (first, second)]
    assert [as_entered(each, first.record) for each in answers] == [
        {"review": ["Ask the bank first"]},
        {"review": []},
    ]
    assert [answer_text(each, 80) for each in answers] == ["Asked for changes: Ask the bank first", "Plan approved"]
