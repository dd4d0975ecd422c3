"""Keeps what JSON cannot spell, such as a date or bytes, when a person edits the value around it as JSON."""

from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.changes import Change, applied
from stepscope.values.display import plain
from stepscope.values.parts import is_sequence, parts_of, size_of
from stepscope.values.schemas import parse_json
from stepscope.values.tree import MISSING, Tree, same, tag_of


def with_untouched_parts(new: Tree, old: Tree, typed: str) -> Tree:
    """`new` was made of the text `typed`. Each part that was left as `plain` wrote it is as in `old` again."""
    if not size_of(old):
        return new
    try:
        data = parse_json(typed)
    except ValueRefused:  # it stood for itself
        return new
    return _restored(new, old, data)


def _restored(new: Tree, old: Tree, data: Any) -> Tree:
    if old is MISSING or data is MISSING or same(new, old):
        return new
    # What a declared type or a validator has made of the JSON stands, but they take Base64 for the bytes themselves.
    is_misread = same(new, data) or tag_of(old) in ("bytes", "bytearray")
    if is_misread and same(plain(old), data):
        return old
    if not size_of(new) or not size_of(old) or tag_of(new) in ("set", "frozenset"):
        return new
    if type(data) is list and is_sequence(old):
        sources = _items_with_origins(old, data)
    elif type(data) is dict:
        sources = {str(part.step): (part.tree, data.get(str(part.step), MISSING)) for part in parts_of(old)}
    else:
        return new
    changes = [
        Change("set", part.raw, _restored(part.tree, *sources[str(part.step)]))
        for part in parts_of(new)
        if str(part.step) in sources
    ]
    return applied(new, changes)


def _items_with_origins(old: Tree, data: list[Any]) -> dict[str, tuple[Tree, Any]]:
    """By its number, each typed item with the old one that it stands for, which may have been elsewhere."""
    items = [part.tree for part in parts_of(old)]
    spellings = [repr(plain(item)) for item in items]
    places = {spelling: place for place, spelling in enumerate(spellings)}
    found = {}
    place = 0
    for number, item in enumerate(data):
        spelling = repr(item)
        if spellings[place : place + 1] != [spelling] and spelling in places:
            place = places[spelling]
        found[str(number)] = items[min(place, len(items) - 1)], item
        place += 1
    return found
