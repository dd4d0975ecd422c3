"""A request's title, and what there is to read of it."""

import datetime as dt
import enum
from decimal import Decimal

import pandas as pd
import pytest

from stepscope.debug.review.answer_reading import read_answer
from stepscope.debug.review.conversation import ConversationSoFar
from stepscope.debug.review.reading import reading_of
from stepscope.debug.review.wording import request_title
from stepscope.errors import DamagedError
from stepscope.history.records import RequestRecord
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.codec import Codec

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8) + (3).to_bytes(4) + (2).to_bytes(4)
CHAT = [{"role": "user", "content": "Where is it?"}, {"role": "assistant", "name": "desk", "content": "In **Bergen**."}]
PLAN = "\nWe are working to address the following user request:\n\nPlan a picnic.\n\n\nHere is the plan:\n\n1. Go."
REFUND = {"name": "refund", "args": {"id": 1234, "amount": 89}, "description": ""}
MAIL = {"name": "mail", "args": {"to": "bo"}, "description": ""}


class Risk(enum.Enum):
    UNSET = 0
    NEEDS_REVIEW = 1


def asking(data, call=""):
    record = RequestRecord("review", "1.0", Codec().encode(data), {}, 0, call)
    return StoredRequest("run-b1-1.0", "run", record, None, [])


def read(data, in_form=(), call="", read_artifact=None):
    return reading_of(asking(data, call).record, read_artifact, frozenset(in_form))


def approving(*calls):
    configs = [{"action_name": each["name"], "allowed_decisions": ["approve"]} for each in calls]
    return {"action_requests": list(calls), "review_configs": configs}


def plan_review(is_stalled):
    progress = {"is_in_loop": {"reason": "It asks the same again.", "answer": True}} if is_stalled else None
    return {"plan": {"role": "assistant", "content": PLAN}, "current_progress": progress, "is_stalled": is_stalled}


@pytest.mark.parametrize(
    ("data", "title"),
    [
        ({"text": "Dear Bo", "subject": "Refund #300: charged twice"}, "Refund #300: charged twice"),
        ({"question": "Ship it?", "customer": "Bo", "orderId": 7}, "Ship it? · Order ID: 7"),
        ({"question": "Send it?", "draft": "Dear Bo,\n\nhello."}, "Send it? · Dear Bo, hello."),
        ({"to": "bo", "text": "# Reply to ticket 7\n\nHello"}, "Reply to ticket 7"),
        ({"order": "A-1", "total": Decimal("3.50"), "note": None}, "Order: A-1 · Total: 3.50"),
        ("Book **Oslo**?", "Book Oslo?"),
        ('{"question": "Is 7 right?"}', "Is 7 right?"),
        ("The graph stops before send, as its interrupt_before says.", "Continue with send?"),
        ("The graph stops after draft, as its interrupt_after says.", "Continue after draft?"),
        (approving(REFUND), "Call refund(id=1234, amount=89)"),
        (approving(REFUND, MAIL), "2 calls: refund(id=1234, amount=89), mail(to='bo')"),
        (approving(REFUND, MAIL, REFUND, MAIL), "4 calls: refund, mail, refund, mail"),
        ({"agent_response": {"messages": CHAT}}, "In Bergen."),
        (plan_review(False), "Plan: Plan a picnic."),
        (plan_review(True), "New plan: Plan a picnic."),
        (None, "Request from review"),
        ({}, "Request from review"),
        (0, "0"),
        (PNG, "PNG picture, 3 × 2"),
        ([{"id": number} for number in range(2000)], "2,000 rows, from ID: 0"),
        (pd.DataFrame({"a": [1, 2]}), "2 rows × 1 column"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_title_says_what_is_asked(data, title):
    assert request_title(asking(data)) == title


@pytest.mark.parametrize(
    ("doubt", "title"),
    [
        ({"doubt": "So it may or may not have taken effect."}, "Did mail('bo', copy=True) take effect?"),
        ({"earlier": {"args": ["al"], "kwargs": {}}}, "Also call mail('bo', copy=True)?"),
        ({"earlier": {"result": 1}}, "Call mail('bo', copy=True) again?"),
        ({"doubt": "But the tool's code has changed since."}, "Run the new code of mail('bo', copy=True)?"),
    ],
)
def test_a_call_in_doubt_is_a_question_with_its_arguments(doubt, title):
    data = {"doubt": "Why.", "call": "mail", "args": ["bo"], "kwargs": {"copy": True}, **doubt}
    assert request_title(asking(data, "call")) == title
    assert read(data, call="call").facts == [("Argument", "bo"), ("Copy", "Yes")]


def test_short_fields_are_facts_in_words_and_the_rest_are_sections():
    reading = read(
        {
            "risk": Risk.NEEDS_REVIEW,
            "earlier_risk": Risk.UNSET,
            "note": None,
            "is_paid": False,
            "share": 0.1 + 0.2,
            "due": dt.datetime(2030, 1, 2, 15, 30),
            "tags": ["gift", "fragile"],
            "coupons": [],
            "question": "Ship it?",
            "letter": "Dear Bo,\n2 * 3",
            "reply": "# Reply\n\nHello",
            "customer": {"name": "Bo", "address": {"city": "Oslo"}},
            "concerns": ["a new address", "over the limit"],
            "lines": [{"item": "tea", "unit_price": 3}],
            "sources": [{"text": "One\ntwo"}],
            "photo": PNG,
            "history": CHAT,
        }
    )
    assert reading.question.text == "Ship it?"
    assert dict(reading.facts) == {
        "Risk": "Needs review",
        "Is paid": "No",
        "Share": "0.3",
        "Due": "2030-01-02 15:30:00",
        "Tags": "gift, fragile",
        "Coupons": "none",
    }
    assert [
        (each.label, each.kind, each.text or each.facts or each.items or each.rows) for each in reading.sections
    ] == [
        ("Letter", "text", "Dear Bo,\n2 * 3"),
        ("Reply", "markdown", "# Reply\n\nHello"),
        ("Customer", "facts", [("Name", "Bo")]),
        ("Customer › Address", "facts", [("City", "Oslo")]),
        ("Concerns", "list", ["a new address", "over the limit"]),
        ("Lines", "table", [["Item", "Unit price"], ["tea", "3"]]),
        ("Sources 1 of 1 › Text", "text", "One\ntwo"),
        ("Photo", "picture", []),
    ]
    assert (reading.messages, reading.left_out) == (CHAT, 0)


def test_what_the_form_shows_is_left_out():
    assert read("A draft", in_form=[""]).question is None
    assert read({"to": "bo", "text": "A\ndraft"}, in_form=["text"]).sections == []
    reading = read(approving(REFUND) | {"customer": "Bo"})
    assert (reading.question, reading.facts, reading.sections) == (None, [("Customer", "Bo")], [])


def test_an_agents_last_words_and_a_plan_are_shown_open():
    question = read({"agent_response": {"messages": CHAT}}).question
    assert (question.label, question.kind, question.text) == ("desk says", "markdown", "In **Bergen**.")
    stalled = read(plan_review(True))
    assert "no progress" in stalled.question.text
    assert [each.text or each.facts for each in stalled.sections] == [
        PLAN.strip(),
        [("Is in loop", "Yes (It asks the same again.)")],
    ]


def test_an_answer_shows_a_text_that_was_left_empty_and_the_arguments_that_were_changed():
    def answer_to(data, answer):
        return read_answer(RequestRecord("review", "1.1", data, {}, 0), answer, read_artifact=None)

    assert answer_to({"text": "Dear Bo,\n\nhello."}, {"text": "", "comment": ""}).facts == [("Text", "(left empty)")]
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"id": 1234, "amount": 50, "why": "late"}}}
    asked = approving(REFUND)
    asked["review_configs"][0]["allowed_decisions"] = ["edit"]
    [verdict] = answer_to(asked, {"decisions": [edit]}).verdicts
    assert verdict.reason == "amount: 89 → 50\nwhy: added"


def test_a_text_file_is_shown_in_place_of_its_excerpt_or_says_why_it_is_not():
    def lost(artifact):
        raise DamagedError("It is gone.")

    data = {"opening": "# Bees\n", "report": {"name": "r.md", "media_type": "text/markdown", "size": 9, "sha256": ""}}
    shown = read(data, read_artifact=lambda artifact: b"# Bees\nHum")
    assert [(each.label, each.text) for each in shown.sections] == [("Report (r.md · 9 B)", "# Bees\nHum")]
    assert read(data, read_artifact=lost).sections[1].text == "r.md cannot be read. It is gone."


def test_a_huge_request_is_cut_and_says_so():
    wide = read({f"key{number}": number for number in range(5000)} | {"question": "Well?"})
    assert (wide.question.text, len(wide.facts), wide.left_out) == ("Well?", 40, 4960)
    texts = read({f"text{number}": "a\nb" for number in range(30)})
    assert (len(texts.sections), texts.left_out) == (12, 18)
    (table,) = read([{"id": number} for number in range(5000)]).sections
    assert (len(table.rows), table.link) == (11, "Open all 5,000 rows × 1 column")
    (frame,) = read(pd.DataFrame({"a": range(6000)})).sections
    assert (frame.kind, frame.link) == ("link", "Open 6,000 rows × 1 column")
    deep = "end"
    for _ in range(40):
        deep = {"inner": deep}
    assert [each.link for each in read(deep).sections] == ["Open 1 key"]


CHATTING = """
    @ss.executor
    async def agent(text: str, ctx: ss.Context[int]):
        turn = [{"role": "user", "content": text}, {"role": "assistant", "content": f"Noted: {text}"}]
        ctx.state["messages"] = ctx.state.get("messages", []) + turn
        ctx.send(len(ctx.state["messages"]))

    def build():
        ask = ss.RequestPort("ask", request=int, response=str)
        return ss.WorkflowBuilder(agent, default_input="one").add_edge(agent, ask).add_edge(ask, agent).build()
"""


async def test_the_conversation_ends_where_the_request_was_asked_and_selects_nothing(debuggers):
    debugger = await debuggers.finished(CHATTING)
    catalog = debugger.history.catalog
    (first,) = catalog.open_requests.values()
    await debugger.answers.send(first.id, UserInput("two"))
    await debugger.go()
    selected = debugger.history.selection.checkpoint

    conversation = ConversationSoFar(catalog, debugger.conversations, first, [])
    conversation.read()
    assert [str(each) for each in conversation.last(10)] == ["User: one", "agent: Noted: one"]
    assert (conversation.count, debugger.history.selection.checkpoint) == (2, selected)
    lost = ConversationSoFar(catalog, debugger.conversations, asking(1), [])
    lost.read()
    assert (lost.is_complete, lost.count, "run" in lost.problem) == (True, 0, True)


@pytest.mark.parametrize(
    ("example", "title"),
    [
        ("guess-human", "I am thinking of a number from 1 to 100. What is your guess?"),
        ("guess-designed", "I am thinking of a number from 1 to 100. What is your guess?"),
        ("order-review", "Ship this order? · Order: A-1042"),
    ],
)
async def test_an_example_asks_a_question(debuggers, example, title):
    debugger = await debuggers.finished(f"example:{example}")
    assert [request_title(each) for each in debugger.history.catalog.open_requests.values()] == [title]
