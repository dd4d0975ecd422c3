"""Answers to LangChain's and the Agent Inbox's requests for approval, given to agents that run for real."""

import json
from pathlib import Path

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.conversation.people import answer_in
from stepscope.debug.message_sender import decide_send, send_message
from stepscope.debug.queries.phrases import answer_text
from stepscope.errors import ValueRefused
from stepscope.history.records import Status
from stepscope.runners.protocol import UserInput
from stepscope.values.approvals.answers import checked_answer, checked_approval, how_to_answer
from stepscope.values.approvals.model import Decision
from stepscope.values.approvals.registry import approval_in
from stepscope.values.display import plain
from stepscope.values.summaries import summary

FLOWS = Path(__file__).parents[1] / "runners" / "workflows" / "approvals.py"
REFUND = ["refund", {"order": 1234, "euros": 89}]
MAIL = ["send_mail", {"to": ["bo@example.com"], "body": "Sorry."}]
EVERY_DECISION = [
    Decision("approve"),
    Decision("edit", {"order": 1234, "euros": 89.5, "note": "half"}),
    Decision("reject", text="too much"),
    Decision("respond", text="Paid by hand"),
]
TOLD = [
    "Paid 89.0 for 1234 by card, noting None",
    "Paid 89.5 for 1234 by card, noting half",
    "with reason: too much",
    "Paid by hand",
]


async def waiting(debuggers, name, input):
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(f"{FLOWS}:{name}"))
    await debugger.workflow.start(UserInput(json.dumps(input), is_json=True))
    await debugger.execution.drive(None)
    debugger.history.refresh()
    return debugger


def calling(*calls):
    return {"messages": [{"role": "user", "content": json.dumps(calls)}]}


def open_requests(debugger):
    return list(debugger.history.catalog.open_requests.values())


def approval_of(request):
    return approval_in(request.record.data, request.record.schema)


async def decide(debugger, request, decisions):
    answer = approval_of(request).answer_of(decisions)
    await debugger.answers.store(request.id, UserInput(json.dumps(answer), is_json=True))
    return debugger.history.catalog.requests[request.id].answer.value


async def final_state(debugger):
    await debugger.execution.drive(None)
    debugger.history.refresh()
    selection = debugger.history.current_selection()
    assert selection.run.status is Status.FINISHED
    return plain(selection.checkpoint_data.document["shared"][""])


async def model_was_told(debugger):
    return [each["content"] for each in (await final_state(debugger))["messages"] if each["type"] == "tool"]


async def test_each_decision_in_a_batch_reaches_its_own_call_of_the_same_tool(debuggers):
    debugger = await waiting(debuggers, "batched", calling(*[REFUND] * 4))
    [request] = open_requests(debugger)
    assert approval_of(request).actions[0].description == ""
    stored = await decide(debugger, request, EVERY_DECISION)
    assert approval_of(request).decisions_in(stored) == EVERY_DECISION
    assert answer_text(stored, 200) == "Approved, Approved with changes, Rejected: too much, Answered: Paid by hand"
    reply = (await final_state(debugger))["messages"][-1]["content"]
    assert sorted(TOLD, key=reply.index) == TOLD


async def test_a_request_for_each_call_takes_its_decisions_and_arguments_from_its_schema(debuggers):
    debugger = await waiting(debuggers, "per_call", calling(*[REFUND] * 4, MAIL))
    *refunds, mail = sorted(open_requests(debugger), key=lambda each: each.record.data["tool_call_id"])
    assert approval_of(mail).actions[0][:4] == (*MAIL, ["approve", "reject"], "It goes to a customer.")
    assert approval_of(refunds[0]).actions[0].schema["properties"]["method"]["enum"] == ["card", "voucher"]
    with pytest.raises(ValueRefused, match=r"edited_action\.args\.euros: 'all' is not of type 'number'"):
        await decide(debugger, refunds[0], [Decision("edit", {"order": 1234, "euros": "all"})])
    stored = [await decide(debugger, each, [one]) for each, one in zip(refunds, EVERY_DECISION, strict=True)]
    assert [answer_in(each)[0].text for each in stored[:3]] == [
        "Approved",
        "Approved with changes",
        "Rejected: too much",
    ]
    await debugger.answers.store(mail.id, UserInput("Yes"))
    reply = (await final_state(debugger))["messages"][-1]["content"]
    assert sorted(TOLD, key=reply.index) == TOLD
    assert reply.endswith("Sent to ['bo@example.com']: Sorry.")


WRONG = {
    "aprove": "'aprove' is no decision. Type approve, reject or reject: REASON.",
    "approve: if under 50": "is no decision",
    "respond: done": "send_mail takes approve or reject, not respond.",
    '{"decisions": [{"type": "approve"}]}': "It has 1 decision for 2 calls.",
    '{"decisions": [{"type": "approve"}, {"type": "edit"}]}': "decisions[1]: send_mail takes approve or reject, not ed",
    '{"decisions": [{"type": "edit"}, {"type": "approve"}]}': 'decisions[0]: An edit needs "edited_action"',
    '{"decisions": [{"type": "respond"}, {"type": "approve"}]}': 'A response needs a "message"',
    '{"decisions": ["approve", "approve"]}': 'a decision is like {"type": "approve"}',
    '[{"type": "approve"}]': 'it takes {"decisions": [...]}',
    '{"decisions": [': "Not valid JSON",
}


async def test_a_wrong_answer_is_refused_with_and_without_the_code_and_a_word_decides_all_calls(debuggers):
    debugger = await waiting(debuggers, "batched", calling(REFUND, MAIL))
    [request] = open_requests(debugger)
    viewer = debuggers.viewer()
    for each in (debugger, viewer):
        for typed, problem in WRONG.items():
            with pytest.raises(ValueRefused) as refusal:
                await each.answers.store(request.id, UserInput(typed))
            assert problem in str(refusal.value)
    assert how_to_answer(approval_of(request)).startswith("For all 2 calls, type approve, reject or reject: REASON.")
    await viewer.answers.store(request.id, UserInput("reject: too much"))
    assert [text.endswith("with reason: too much") for text in await model_was_told(debugger)] == [True, True]


async def test_the_box_of_the_conversation_takes_a_decision(debuggers):
    debugger = await waiting(debuggers, "batched", calling(REFUND))
    assert decide_send(debugger).hint.startswith("Type approve, reject, reject: REASON or respond: TEXT")
    await send_message(debugger, "approve")
    assert await model_was_told(debugger) == TOLD[:1]


BOOKED = "'args': {'action': 'book', 'args': {'day': datetime.date(2030, 1, 31), 'guests': %d}}}"


@pytest.mark.parametrize(
    ("decision", "got", "words"),
    [
        (Decision("approve"), "{'type': 'accept', " + BOOKED % 2, "Approved"),
        (
            Decision("edit", {"day": "2030-01-31", "guests": 3}),
            "{'type': 'edit', " + BOOKED % 3,
            "Approved with changes",
        ),
        (Decision("reject"), "{'type': 'ignore', 'args': None}", "Rejected"),
        (
            Decision("reject", text="too dear"),
            "{'type': 'response', 'args': 'Rejected: too dear'}",
            "Rejected: too dear",
        ),
        (Decision("respond", text="Ask Bo"), "{'type': 'response', 'args': 'Ask Bo'}", "Answered: Ask Bo"),
    ],
)
async def test_the_agent_inbox_format_gets_its_responses_with_untouched_values_as_they_came(
    debuggers, decision, got, words
):
    debugger = await waiting(debuggers, "inbox", {})
    [request] = open_requests(debugger)
    assert summary(request.record.data).startswith("approve book(day=")
    stored = await decide(debugger, request, [decision])
    assert answer_in(stored)[0].text == words
    assert approval_of(request).decisions_in(stored) == [decision]
    assert (await final_state(debugger))["got"] == got


def human_interrupt(*allowed):
    return {"action_request": {"action": "book", "args": {}}, "config": {f"allow_{each}": True for each in allowed}}


def test_a_rejection_in_the_agent_inbox_format_uses_what_its_config_allows():
    def answer(allowed, given):
        return checked_answer(checked_approval(human_interrupt(*allowed.split()), {}), given)

    assert answer("accept respond", "no") == [{"type": "response", "args": "Rejected."}]
    assert answer("accept ignore", "no") == [{"type": "ignore", "args": None}]
    for allowed, given, problem in [
        ("accept ignore", "reject: too dear", "book takes no reason"),
        ("accept edit", "reject", "book takes approve or edit, not reject"),
        ("respond", "reject", "book takes respond, not reject"),
        ("accept", [{"type": "ignore"}], "book takes accept, not ignore"),
        ("accept", [{"type": "accept"}] * 2, "2 decisions for 1 call"),
        ("edit", [{"type": "edit"}], 'An edit needs "args"'),
    ]:
        with pytest.raises(ValueRefused, match=problem):
            answer(allowed, given)
    for raw in ({"type": "accept"}, [{"type": "accept"}], [{"type": "edit", "args": {"args": {"guests": 3}}}]):
        assert answer("accept edit", raw) is raw


ASKED = [{"name": "refund", "args": {}}]
CONFIGS = [{"action_name": "refund", "allowed_decisions": ["approve"]}]


@pytest.mark.parametrize(
    "asked",
    [
        {"action_requests": ASKED},
        {"action_requests": ASKED, "review_configs": CONFIGS, "ticket": 7},
        {"type": "tool_approval", "name": "refund", "args": {}},
        human_interrupt("accept") | {"options": ["yes", "no"]},
    ],
)
async def test_code_that_only_has_a_similar_shape_gets_what_was_typed(debuggers, asked):
    debugger = await waiting(debuggers, "anything", {"request": asked})
    await debugger.answers.store(open_requests(debugger)[0].id, UserInput("yes"))
    assert (await final_state(debugger))["got"] == "'yes'"


@pytest.mark.parametrize(
    "odd",
    [
        {"action_requests": [], "review_configs": []},
        {"action_requests": [1], "review_configs": CONFIGS},
        {"action_requests": ASKED, "review_configs": [{"action_name": "refund", "allowed_decisions": [{}]}]},
        {"action_request": "book", "config": {"allow_accept": True}},
        [human_interrupt("accept"), 7],
        human_interrupt(),
    ],
)
def test_an_odd_shape_is_no_approval(odd):
    assert approval_in(odd, {}) is None
