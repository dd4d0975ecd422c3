"""What the scripted model answers to the agents in `flows`. A reply depends only on its request, so forks work too."""

import json
import re

from tests.agents.fake_model import Reply

REFUNDED = "I am sorry about the teapot. **I have refunded €89.**\n\n- Order: 1234\n- It reaches you in *three days*."
DRAFT = "## Oslo in June\n\nThe sun is up for **19 hours** a day.\n\n| Month | Daylight |\n|---|---|\n| June | 19 h |"
FOUND = "Oslo has 19 hours of daylight in June."
CHECKED = "That is 13 hours more than in December."
EDITED = "The draft is good: publish it."
PLAN = "1. The searcher finds the facts.\n2. The analyst compares them.\n3. The editor checks the text."
FINAL = "**Go in June.** Oslo then has 19 hours of daylight, 13 more than in December."
WHERE = "Your parcel is in **Bergen**, and arrives tomorrow."
PAID = "Order 1234 is refunded."

_TOOLS = {
    "support": [("lookup_order", {"order": 1234}), ("refund", {"order": 1234, "euros": 89})],
    "searcher": [("search_web", {"query": "Oslo daylight June"})],
    "writer": [("count_words", {"text": FOUND})],
    "front_desk": [("handoff_to_shipping", {})],
    "shipping": [("track_parcel", {"order": 1234})],
    "refunds": [("pay_back", {"order": 1234})],
}
"""What each agent calls, in order, before it speaks."""
_LINES = {
    "support": REFUNDED,
    "searcher": FOUND,
    "writer": DRAFT,
    "analyst": CHECKED,
    "editor": EDITED,
    "shipping": WHERE,
    "refunds": PAID,
}
_WORK = {
    "supervisor": {"research_team": FOUND, "writing_team": EDITED},
    "research_lead": {"searcher": FOUND},
    "manager": {"searcher": FOUND, "analyst": CHECKED, "editor": EDITED},
}
"""Whom each leader calls on, in order, with the line that shows that their work is done."""


def reply_to(body):
    messages = body["messages"]
    role = re.search(r"You are the (\w+)", json.dumps(messages))[1]
    last = str(messages[-1].get("content"))
    if role in _WORK:
        said = [str(each.get("content")) for each in messages if each["role"] == "assistant"]
        worker = next((name for name, line in _WORK[role].items() if line not in said), "")
        return _manage(last, worker) if role == "manager" else worker or "FINISH"
    if role == "shipping" and "money back" in last:
        return Reply(calls=[("handoff_to_refunds", {})])
    called = [call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()]
    for name, arguments in _TOOLS.get(role, ()):
        if name not in called:
            return Reply(calls=[(name, arguments)])
    if role == "support" and REFUNDED in [each.get("content") for each in messages]:
        return f"You wrote: *{last}* I have noted it."
    return _LINES.get(role, "How else can I help?")


def _manage(prompt, worker):
    if "is_request_satisfied" in prompt:
        ledger = {"is_request_satisfied": not worker, "is_in_loop": False, "is_progress_being_made": True}
        ledger |= {"next_speaker": worker or "editor", "instruction_or_question": f"Do your part, {worker}."}
        return json.dumps({key: {"reason": "As planned.", "answer": answer} for key, answer in ledger.items()})
    if "final answer" in prompt:
        return FINAL
    return PLAN if "bullet-point plan" in prompt else "The question is about daylight in Oslo."
