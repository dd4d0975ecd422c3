"""The search of State's rows, for keys and values at any depth."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import chain, islice

from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.values.key_search import find_text
from stepscope.values.paths import Steps
from stepscope.values.tree import MISSING
from stepscope_gui.widgets.value_entry import ValueEntry
from stepscope_gui.widgets.value_tree import Matches

MOST_MATCHES = 200
MOST_SEARCHED = 2_000_000

_GAVE_UP: Steps = ()


async def search(roots: list[ValueEntry], wanted: str, pause: Callable[[], Awaitable[None]]) -> tuple[Matches, str]:
    """The rows that have `wanted` in them, and what to say about them."""
    matches: Matches = {}
    count = 0
    found = _ways(roots, wanted, ())
    bounded = chain(islice(found, MOST_SEARCHED), (_GAVE_UP for _ in found))
    async for way in iterate_cooperatively(bounded, pause):
        if way is _GAVE_UP:
            return matches, f"{count:,} found in the first {MOST_SEARCHED:,} values."
        if count == MOST_MATCHES:
            return matches, f"The first {MOST_MATCHES} matches."
        count += 1
        within = matches
        for step in way:
            within = within.setdefault(step, {})
    return matches, "" if count else "Nothing here has that text."


def _ways(entries: Iterable[ValueEntry], wanted: str, above: Steps) -> Iterator[Steps | None]:
    for entry in entries:
        way = (*above, entry.name)
        if _is_named(entry, wanted):
            yield way
        elif entry.parts:
            yield from _ways(entry.children(), wanted, way)
        elif entry.new is not MISSING:
            yield from find_text(entry.new, wanted, way)


def _is_named(entry: ValueEntry, wanted: str) -> bool:
    """A heading counts only by the name of its executor or group, so that "state" does not find all shared state."""
    names = entry.nested_names if entry.is_heading else (entry.name, entry.title)
    return any(wanted in name.lower() for name in names)
