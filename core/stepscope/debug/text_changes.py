"""What differs between two texts, word by word."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stepscope.debug.sequence_changes import Matcher

_SENTENCE = re.compile(r".*?(?:\n(?:\r?\n)*|(?<=\D[.!?]) |\u3002(?![\r\n]))|.+")
"""Or a line, with the empty lines after it, which would match anywhere by themselves."""
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
"""The scripts that put no spaces between words, such as Chinese. They are compared by character."""
_ATTACHED = (
    r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
    r"\u20d0-\u20ff\u3099\u309a\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f"
)
"""What must not be parted from the character before: accents, Indic letters and signs, and an emoji's modifiers."""
_WORD = re.compile(
    rf"""
    \d+(?:[.,:]\d+)+
    | (?:[^\W{_UNSPACED}][{_ATTACHED}]*(?:['\u2019](?=\w))?)+
    | [\U0001f1e6-\U0001f1ff]{{2}}  # a flag
    | \r\n | \n | [ ]+
    | .(?:[{_ATTACHED}]|\u200d\S)*
    """,
    re.VERBOSE,
)
_USUAL_BREAKS = ("\n", "\r\n", "\r")
_LINE_BREAK = re.compile("(\r\n|[\r\n\u2029\ufdd0\ufdd1])")
"""All that a text box takes for one."""
_MOST_SPLIT_INTO_WORDS = 400_000
"""Characters, of all the sentences that differ. Further ones are marked whole."""


class TextPart(NamedTuple):
    """A piece of one text in which another's differences are marked."""

    kind: Literal["same", "removed", "added"]
    text: str


def compare_texts(old: str, new: str) -> list[TextPart]:
    """The parts that are not added make up `old`, and those that are not removed make up `new`."""
    parts: list[TextPart] = []
    pairs = list(_word_pairs(old, new))
    removed = added = ""
    for index, (before, after) in enumerate(pairs):
        # A space between two changed words belongs to the change, which then reads as a phrase.
        is_gap = before == " " and bool(removed or added) and index + 1 < len(pairs) and _differs(pairs[index + 1])
        if before != after or is_gap:
            removed += before
            added += after
        else:
            parts += [TextPart("removed", removed), TextPart("added", added), TextPart("same", after)]
            removed = added = ""
    parts += [TextPart("removed", removed), TextPart("added", added)]
    return _joined([part for part in parts if part.text])


def with_line_breaks_of(original: str, edited: str) -> str:
    """`edited` has only \\n. Its lines get the breaks that they had in `original`, and new ones the usual break."""
    pieces = _LINE_BREAK.split(original)
    breaks = pieces[1::2]
    if len(set(breaks)) <= 1 and set(breaks) <= set(_USUAL_BREAKS):
        return edited.replace("\n", breaks[0]) if breaks else edited
    usual = max(_USUAL_BREAKS, key=breaks.count)
    breaks.append(usual)
    lines = edited.split("\n")
    ends = [usual] * len(lines)
    for _, before, after in Matcher().stretches(pieces[::2], lines):
        for old, new in zip(reversed(before), reversed(after), strict=False):
            ends[new] = breaks[old]
    ends[-1] = ""
    return "".join(line + end for line, end in zip(lines, ends, strict=True))


def _differs(pair: tuple[str, str]) -> bool:
    return pair[0] != pair[1]


def _joined(parts: list[TextPart]) -> list[TextPart]:
    joined: list[TextPart] = []
    for part in parts:
        if joined and joined[-1].kind == part.kind:
            joined[-1] = TextPart(part.kind, joined[-1].text + part.text)
        else:
            joined.append(part)
    return joined


def _word_pairs(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Sentences are matched first, so that edits far apart cost no more than those side by side."""
    matcher = Matcher()
    room = _MOST_SPLIT_INTO_WORDS
    for before, after in _pairs(matcher, _SENTENCE.findall(old), _SENTENCE.findall(new)):
        size = len(before) + len(after)
        if before == after or not (before and after) or size > room:
            yield before, after
        else:
            room -= size
            yield from _pairs(matcher, _WORD.findall(before), _WORD.findall(after))


def _pairs(matcher: Matcher, old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for _, before, after in matcher.stretches(old, new):
        yield "".join(old[before.start : before.stop]), "".join(new[after.start : after.stop])


def kept_length(old: str, new: str) -> int:
    """How many characters of `old` are still in `new`."""
    return sum(len(part.text) for part in compare_texts(old, new) if part.kind == "same")
