"""Prepares the changes to a text for showing: within its Markdown, or within the text as it was written.

What changed is never rendered. It is shown character by character, so that a change to markup shows too.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.text_changes import TextPart

PLACEHOLDER = re.compile("\ue000([0-9]{1,9})\ue001")
"""Stands in Markdown for the change with that number. It is made of characters for private use."""

_SIGNS = {" ": "·", "\t": "→", "\n": "¶\n"}
_BLOCK_MARKUP = re.compile(r" {0,8}(?:[-*+]|\d{1,9}[.)]|#{1,6}) (?=\S)")
_CONTEXT = 300
"""How many unchanged characters a shortened text keeps on each side of a change."""


class MarkedMarkdown(NamedTuple):
    """Markdown with placeholders, and the changes that are to take their places once it is rendered."""

    source: str
    changes: list[TextPart]


def count_changes(parts: list[TextPart]) -> int:
    """Words that replace others count as one change."""
    kinds = ["same", *(part.kind for part in parts)]
    return sum(before == "same" and part.kind != "same" for before, part in zip(kinds, parts, strict=False))


def made_visible(change: str) -> str:
    """A change with a sign for each line break. If it is only white space, with a sign for all of it."""
    if any(map(_is_visible, change)):
        return re.sub(r"(?:\r?\n)+", lambda breaks: "¶" + "\n" * breaks[0].count("\n"), change)
    return "".join(_SIGNS.get(character) or f"[U+{ord(character):04X}]" for character in change)


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] not in "ZC"


def marked_markdown(parts: list[TextPart]) -> MarkedMarkdown:
    source = ["\n"]
    changes: list[TextPart] = []
    for index, (kind, text) in enumerate(parts):
        if kind == "same":
            source.append(text)
            continue
        for line in re.findall(r"[^\n]+|\n", made_visible(text)):
            if line == "\n":
                source.append(line)
                continue
            # A whole new item or heading is rendered as one, since all of it is marked.
            is_whole = source[-1].endswith("\n") and (line.endswith("¶") or index == len(parts) - 1)
            markup = found[0] if is_whole and (found := _BLOCK_MARKUP.match(line)) else ""
            source.append(f"{markup}\ue000{len(changes)}\ue001")
            changes.append(TextPart(kind, line.removeprefix(markup)))
    return MarkedMarkdown("".join(source[1:]), changes)


def shortened(parts: list[TextPart]) -> Iterator[TextPart | int]:
    """The parts, with a count in place of the unchanged characters that are far from any change."""
    for index, part in enumerate(parts):
        before = _CONTEXT if index else 0
        after = _CONTEXT if index < len(parts) - 1 else 0
        left_out = len(part.text) - before - after
        if part.kind != "same" or left_out < _CONTEXT:
            yield part
        else:
            yield TextPart("same", part.text[:before])
            yield left_out
            yield TextPart("same", part.text[before + left_out :])
