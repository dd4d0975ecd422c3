"""Values in a few words."""

import base64
import struct
from dataclasses import dataclass

import numpy
import pytest

from stepscope.values.codec import Codec
from stepscope.values.summaries import change_texts, summary, text_summary

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 320, 200) + bytes(50)
JPEG = b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", 20, 30) + bytes(50)
LETTER = "# Reply to **ticket** 300\n\n" + "We have reviewed your order. " * 50
REFUND = {"name": "refund", "args": {"order": 1234, "euros": 89}}


@dataclass
class Draft:
    ticket: int
    subject: str
    text: str


@dataclass
class Review:
    text: str
    approved: bool
    comment: str = ""


@dataclass
class Batch:
    rows: list[dict[str, int]]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (50, "50"),
        ("above", "'above'"),
        ((1, 100), "(1, 100)"),
        (Review("Fine", True), "Review: text Fine, approved True"),
        (Batch([]), "Batch(rows=[])"),
        ({"verdict": Review("Fine", True)}, "verdict: text Fine, approved True"),
        ({"error": None, "tries": 0}, "error: None, tries: 0"),
        ({"region": "EMEA"}, "region: EMEA"),
        ({"name": "Ada", "age": 36}, "name: Ada, age: 36"),
        ({"report": LETTER, "tries": 1, "log": [LETTER] * 6}, "report: Reply to ticket 300, tries: 1, log: 6 items"),
        ({"n": 1, "draft": Draft(300, "Refund #300", LETTER)}, "n: 1, draft: Refund #300"),
        ({"question": "How long?", "context": LETTER, "answer": "**Five** days."}, "Five days."),
        ({"metadata": {"source": "policy.md"}, "page_content": LETTER}, "Reply to ticket 300"),
        ((300, LETTER), "(300, Reply to ticket 300)"),
        (Draft(300, "Refund #300", LETTER), "Refund #300"),
        (Review(LETTER, False), "Review: text Reply to ticket 300, approved False"),
        (Batch([{"id": 1}] * 200), "Batch, 200 rows"),
        ({"title": "December", "rows": [{"id": 1}] * 200}, "December, 200 rows"),
        ([{"id": 1}] * 2000, "2,000 rows"),
        (list(range(99)), "99 items"),
        (dict.fromkeys(map(str, range(50)), LETTER), "50 keys"),
        ({"report": LETTER}, "report: Reply to ticket 300"),
        ([{"role": "user", "content": "Hi"}] * 6, "6 messages"),
        (72324.60820000002, "72,324.61"),
        (0.1 + 0.2, "0.3"),
        (1e-9, "1e-09"),
        ({"sum": 72324.60820000002, "id": "1.23456789"}, "sum: 72,324.61, id: 1.23456789"),
        ([72324.60820000002, "1.23456789"], "[72324.61, '1.23456789']"),
        (PNG, "PNG picture, 320 × 200"),
        (JPEG, "JPEG picture, 30 × 20"),
        ("data:image/png;base64," + base64.b64encode(PNG).decode(), "PNG picture, 320 × 200"),
        (PNG[:10], r"b'\x89PNG\r\n\x1a\n\x00\x00'"),
        (bytes(1500), "1.5 kB of bytes"),
        (numpy.zeros((200, 3)), "Array, 200 × 3"),
        ('{"$": "tuple", "rest": "' + "x" * 80 + '"}', "JSON, 2 keys"),
        ('{"a": 1, "b": "' + "x" * 80 + '"}', f"JSON, a: 1, b: {'x' * 31}…"),
        ('Here it is:\n```json\n{"days": [1, 2, 3, 4]}\n```', "Here it is: (JSON)"),
        (REFUND, "refund(order=1234, euros=89)"),
        ({"action_requests": [REFUND], "review_configs": []}, "approve refund(order=1234, euros=89)"),
        ({"decisions": [{"type": "approve"}, {"type": "reject", "message": "No"}]}, "Approved, Rejected: No"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_is_summed_up_for_people(value, words):
    tree = Codec().encode(value)
    assert summary(tree, 80) == words
    assert len(summary(tree, 10)) <= 10


def test_a_text_loses_its_marks_but_not_its_arithmetic():
    assert text_summary("See **the** [list](http://x):\n\n- `a_b`\n- 2 * 3 * 4") == "See the list: a_b 2 * 3 * 4"


@pytest.mark.parametrize(
    ("old", "new", "texts"),
    [
        (1, 2, ("1", "2")),
        (0.3, 0.1 + 0.2, ("0.3", "0.30000000000000004")),
        (LETTER + "Yes", LETTER + "No", ("…er. Yes", "…er. No")),
        (f"{LETTER}Try 1. {LETTER}", f"{LETTER}Try 2. {LETTER}", ("…Try 1. # …", "…Try 2. # …")),
        ([0] * 50, [0] * 49 + [1], ("… 0, 0]", "… 0, 1]")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_two_different_values_never_look_the_same_in_a_change(old, new, texts):
    assert change_texts(old, new) == texts
