"""The changes between two texts, and how they are prepared for showing."""

import random

import pytest

from stepscope.debug.review.marked_text import PLACEHOLDER, count_changes, marked_markdown, shortened
from stepscope.debug.text_changes import compare_texts, with_line_breaks_of

FAMILY = "👨\u200d👩\u200d👧"


def changes(old, new):
    return [("-" if kind == "removed" else "+") + text for kind, text in compare_texts(old, new) if kind != "same"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("within ten days.", "within five days.", ["-ten", "+five"]),
        ("in ten long days", "in two short days", ["-ten long", "+two short"]),
        ("€89.00, don't", "€98.00, won't", ["-89.00", "+98.00", "-don't", "+won't"]),
        ("将在十天内退还", "将在五天内退还", ["-十", "+五"]),
        (f"👍🏽, {FAMILY}", "👍🏿, 👨", ["-👍🏽", "+👍🏿", f"-{FAMILY}", "+👨"]),
        ("a word", "a **word**", ["+**", "+**"]),
        ("same", "same", []),
    ],
)
def test_texts_are_compared_by_word(old, new, expected):
    assert changes(old, new) == expected


def test_edits_far_apart_in_a_text_that_repeats_itself_are_found_alone():
    parts = [f"## Part {number}\n\nIt will be returned within ten days.\n\n" for number in range(5000)]
    edited = [parts[0].replace("ten", "two"), *parts[1:-1], parts[-1].replace("days", "weeks")]
    old, new = "".join(parts), "".join(edited)
    assert changes(old, new) == ["-ten", "+two", "-days", "+weeks"]
    shown = list(shortened(compare_texts(old, new)))
    assert sum(each if isinstance(each, int) else len(each.text) for each in shown) == len(old) + len("twoweeks")
    assert sum(len(each.text) for each in shown if not isinstance(each, int)) < 1000


@pytest.mark.parametrize(("length", "rounds"), [(12, 300), (6000, 1)])
def test_however_two_texts_differ_the_parts_make_up_both(length, rounds):
    chance = random.Random(length)
    pieces = ["a", "b ", "c. ", " ", "\n", "\r\n", "\r", "中", FAMILY]
    for _ in range(rounds):
        old, new = ("".join(chance.choices(pieces, k=chance.randint(length // 2, length))) for _ in range(2))
        parts = compare_texts(old, new)
        assert "".join(text for kind, text in parts if kind != "added") == old
        assert "".join(text for kind, text in parts if kind != "removed") == new


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a b", "a\u00a0b", "a[·][[U+00A0]]b"),
        ("a", "a\n", "a[¶]\n"),
        ("- a\n- c", "- a\n- b\n- c", "- a\n- [b¶]\n- c"),
        ("# a", "## a", "#[#] a"),
    ],
)
def test_a_change_to_white_space_or_markup_is_spelled_out(old, new, shown):
    parts = compare_texts(old, new)
    source, marks = marked_markdown(parts)
    assert PLACEHOLDER.sub(lambda found: f"[{marks[int(found[1])].text}]", source) == shown
    assert count_changes(parts) == 1


@pytest.mark.parametrize(
    ("original", "edited", "expected"),
    [
        ("a\r\nb\r\n", "a\nnew\nb\n", "a\r\nnew\r\nb\r\n"),
        ("a\r\nb\nc\rd\u2029e\n", "a\nB\nc\nd\ne\nf", "a\r\nB\nc\rd\u2029e\nf"),
        ("a\u2029b", "a\nb\nc", "a\u2029b\nc"),
        ("a", "a\nb", "a\nb"),
    ],
)
def test_an_edit_keeps_the_line_breaks_of_the_rest(original, edited, expected):
    assert with_line_breaks_of(original, edited) == expected
