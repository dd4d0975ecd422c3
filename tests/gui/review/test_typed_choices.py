"""What typing chooses on an answer's buttons and lists. A sentence never approves."""

import json

import pytest

from stepscope.errors import ValueRefused
from stepscope.history.records import RequestRecord
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.answering.choice import form_for
from stepscope_gui.widgets.basics import boxed, column
from tests.debug.test_approvals import human_interrupt

NOTHING = "nothing is chosen"
ACCEPTED = [{"type": "accept", "args": human_interrupt("accept")["action_request"]}]
STRAY = ("do not approve", "disapprove", "no, reject it", "1st of May", "approve only half")


async def answer_after(user, data, schema, typed):
    form = form_for(StoredRequest("request", "run", RequestRecord("ask", "1.1", data, schema, 0), None, []))
    window = boxed(column(form))
    window.show()
    await user.focus(form.active)
    await user.type(typed)
    try:
        return json.loads(form.user_input().text)
    except ValueRefused:
        return NOTHING
    finally:
        window.close()


@pytest.mark.parametrize(
    ("data", "schema", "expected"),
    [
        (
            "Delete it?",
            {"type": "boolean"},
            {"y": True, "Yes ": True, " ": True, "yn": False, "no": False}
            | dict.fromkeys(("deny", "no way", "not today", "yes but"), NOTHING),
        ),
        (
            "Publish it?",
            {"enum": ["approve", "reject"]},
            {"a": "approve", "Reject": "reject", "abort": NOTHING, "do not approve": NOTHING},
        ),
        ("How many?", {"enum": [1, 2, 12]}, {"12": 12, "21": 1}),
        (human_interrupt("accept", "ignore"), {}, {"1": ACCEPTED, "approve": ACCEPTED} | dict.fromkeys(STRAY, NOTHING)),
        (
            human_interrupt("respond", "ignore"),
            {},
            {"": NOTHING, "Monday 3rd at 1": [{"type": "response", "args": "Monday 3rd at 1"}]},
        ),
    ],
)
async def test_only_a_choices_own_key_or_word_chooses_it(user, data, schema, expected):
    assert {typed: await answer_after(user, data, schema, typed) for typed in expected} == expected
