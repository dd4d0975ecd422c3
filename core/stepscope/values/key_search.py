"""Finds the keys and values within a value that have a text in them."""

from collections.abc import Iterator

from stepscope.values.display import preview
from stepscope.values.parts import parts_of, size_of
from stepscope.values.paths import Steps
from stepscope.values.summaries import number_text
from stepscope.values.tree import Tree, tag_of

_UNREADABLE = ("bytes", "bytearray")
_LONGEST_LEAF = 1000
_LEAD = 8


def find_text(tree: Tree, wanted: str, steps: Steps = ()) -> Iterator[Steps | None]:
    """The steps to each match of `wanted`, which is in lower case. What lies under a key that matches is passed over.

    It gives None for each part that it looks at, so that the caller can pause or give up.
    """
    if size_of(tree) is None:
        yield steps if _has(tree, wanted) else None
        return
    yield None
    for part in parts_of(tree):
        if isinstance(part.step, str) and wanted in part.step.lower():
            yield *steps, part.step
        else:
            yield from find_text(part.tree, wanted, (*steps, part.step))


def _has(leaf: Tree, wanted: str) -> bool:
    if type(leaf) is str:
        return wanted in leaf.lower()
    if type(leaf) is float:
        return wanted in repr(leaf) or wanted in number_text(leaf)
    return tag_of(leaf) not in _UNREADABLE and wanted in preview(leaf, _LONGEST_LEAF).lower()


def excerpt(text: str, wanted: str, limit: int) -> str:
    """The text from a little before the first match. It is empty if there is none."""
    place = text.lower().find(wanted)
    if place < 0:
        return ""
    start = max(place - _LEAD, 0)
    return ("…" if start else "") + " ".join(text[start : start + limit].split())
