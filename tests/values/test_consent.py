"""Which values of an answer mean approval."""

import pytest

from stepscope.values.consent import approvals_left_out, means_approval


@pytest.mark.parametrize(
    ("key", "choices", "approving"),
    [
        ("", ["approve", "reject", "escalate"], ["approve"]),
        ("", ["APPROVED", "not_approved", "approveWithChanges"], ["APPROVED", "approveWithChanges"]),
        ("", ["ship it", "hold"], ["ship it"]),
        ("", ["fine", "reject"], ["fine"]),
        ("", ["no objection", "veto"], ["no objection"]),
        ("", ["同意", "不同意"], ["同意"]),
        ("decision", ["refund", "replace"], ["refund", "replace"]),
        ("priority", ["low", "high"], []),
        ("kind", ["note"], []),
    ],
)
def test_the_choices_that_approve(key, choices, approving):
    assert [each for each in choices if means_approval(each, [{"enum": choices}], key)] == approving


def test_a_members_name_a_plain_word_and_no_to_a_refusal_approve_too():
    assert means_approval(1, [{"enum": [1, 2], "x-names": ["ACCEPT", "DENY"]}], "")
    assert means_approval("Yes!", [{"type": "string"}], "answer")
    assert not means_approval("Yes, we have your order.", [{"type": "string"}], "text")
    assert means_approval(False, [{"type": "boolean"}], "is_rejected")
    assert not means_approval(False, [{"type": "boolean"}], "approved")


def test_a_key_that_would_approve_by_default_is_found_at_any_depth():
    item = {"type": "object", "properties": {"ok": {"type": "boolean", "default": True}, "n": {"default": 1}}}
    properties = {"items": {"type": "array", "items": {"$ref": "#/$defs/Item"}}, "made": {"$ref": "#/$defs/Item"}}
    schema = {"type": "object", "properties": properties, "$defs": {"Item": item}}
    assert approvals_left_out({"items": [{"ok": True}, {}]}, schema) == [("made",), ("items", 1, "ok")]
    assert approvals_left_out({"made": {"ok": False}}, schema) == []
