"""What differs between a model call's prompt and that of the call before."""

import re
from collections.abc import Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeVar

from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.values.tree import MISSING

T = TypeVar("T")

_MOST_COMPARED = 4000
"""Of the items between an equal beginning and an equal end. Comparing more would hold up the window."""


class Stretch(NamedTuple):
    """Some neighbouring items of an old and a new sequence, which are either equal or not."""

    is_same: bool
    old: range
    new: range


class TextPart(NamedTuple):
    """A piece of one text in which another's differences are marked."""

    kind: Literal["same", "removed", "added"]
    text: str


def _equal_at_start(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _stretches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Stretch]:
    start = _equal_at_start(old, new)
    tail = _equal_at_start(old[start:][::-1], new[start:][::-1])
    old_end = len(old) - tail
    new_end = len(new) - tail
    middle = [Stretch(False, range(start, old_end), range(start, new_end))]
    if max(old_end, new_end) - start <= _MOST_COMPARED:
        opcodes = SequenceMatcher(None, old[start:old_end], new[start:new_end]).get_opcodes()
        middle = [
            Stretch(tag == "equal", range(start + a, start + b), range(start + c, start + d))
            for tag, a, b, c, d in opcodes
        ]
    first = Stretch(True, range(start), range(start))
    last = Stretch(True, range(old_end, len(old)), range(new_end, len(new)))
    return [each for each in (first, *middle, last) if each.old or each.new]


def compare_messages(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> list[Stretch]:
    def content(message: PromptMessage) -> Hashable:
        requests = repr([(each.name, each.arguments) for each in message.tool_requests])
        return message.role, message.speaker, message.text, requests

    return _stretches([content(each) for each in old], [content(each) for each in new])


def compare_texts(old: str, new: str) -> list[TextPart]:
    """Word by word."""
    old_words = re.findall(r"\S+\s*|\s+", old)
    new_words = re.findall(r"\S+\s*|\s+", new)
    parts = []
    for stretch in _stretches(old_words, new_words):
        before = "".join(old_words[stretch.old.start : stretch.old.stop])
        after = "".join(new_words[stretch.new.start : stretch.new.stop])
        if stretch.is_same:
            parts.append(TextPart("same", after))
        else:
            parts += [TextPart("removed", before), TextPart("added", after)]
    return [part for part in parts if part.text]


def changed_names(old: Mapping[str, T], new: Mapping[str, T]) -> list[str]:
    """Those that were added, changed or removed."""
    return [name for name in {**new, **old} if old.get(name, MISSING) != new.get(name, MISSING)]
