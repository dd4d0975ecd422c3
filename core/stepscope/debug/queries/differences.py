"""What differs between any two checkpoints, old beside new."""

import difflib
from collections.abc import Iterator
from itertools import chain, count, zip_longest
from typing import NamedTuple

from stepscope.debug.queries.provenance import sender_of
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope.values.changes import common_start
from stepscope.values.data_frames import unequal_cells
from stepscope.values.display import full_text, number_in, preview
from stepscope.values.parts import is_sequence, parts_of, size_of, type_name, unwrap
from stepscope.values.paths import Steps, format_steps
from stepscope.values.summaries import change_texts
from stepscope.values.tree import MISSING, Tree, same

MOST_LINES_MATCHED = 2000

_LONG_TEXT = 80
_LOOK_AHEAD = 100


class Difference(NamedTuple):
    """One value that differs between two checkpoints.

    `section` is `state`, `shared`, `messages`, `joins`, `requests` or `outputs`. A side may be MISSING.
    """

    section: str
    path: str
    old: Tree
    new: Tree

    @property
    def is_long_text(self) -> bool:
        return all(type(each) is str for each in (self.old, self.new)) and any(
            "\n" in each or len(each) > _LONG_TEXT for each in (self.old, self.new)
        )

    def texts(self, limit: int) -> tuple[str, str]:
        """Its two sides, for people. Short texts and numbers are exact, and other values are summed up."""
        sides = self.old, self.new
        is_exact = [number_in(each) is not None or (type(each) is str and len(each) <= _LONG_TEXT) for each in sides]
        old, new = change_texts(*sides, limit)
        return preview(self.old, limit) if is_exact[0] else old, preview(self.new, limit) if is_exact[1] else new


class LinePair(NamedTuple):
    """A line of an old text beside the matching line of the new one. A side is None where only the other has a line."""

    old: str | None
    new: str | None


def _with_number(name: str, number: int) -> str:
    return name if number == 1 else f"{name} #{number}"


def _numbered(pairs: list[tuple[str, Tree]]) -> dict[str, Tree]:
    seen: dict[str, int] = {}
    found = {}
    for name, value in pairs:
        seen[name] = seen.get(name, 0) + 1
        found[_with_number(name, seen[name])] = value
    return found


def messages_of(checkpoint: CheckpointData) -> dict[str, Tree]:
    """The messages in flight by name, in the order of `checkpoint.in_flight`."""
    named = [(f"{sender_of(message)} → {route.receiver}", message.value) for _, message, route in checkpoint.in_flight]
    return _numbered(named)


def joins_of(checkpoint: CheckpointData) -> dict[str, Tree]:
    joins = checkpoint.document["joins"].values()
    return _numbered(
        [
            (f"{name} → {join['target']}", part["value"])
            for join in joins
            for name, parts in join["held"].items()
            for part in parts
        ]
    )


def requests_of(checkpoint: CheckpointData) -> dict[str, Tree]:
    return _numbered([(asked["port"], asked["data"]) for asked in checkpoint.document["requests"].values()])


def paired_requests(old: CheckpointData, new: CheckpointData) -> tuple[dict[str, Tree], dict[str, Tree]]:
    """A request that is open in both has one name in both, whichever others were answered in between."""
    was = old.document["requests"]
    now = new.document["requests"]
    before = requests_of(old)
    names = dict(zip(was, before, strict=True))
    kept = {slot for slot, asked in now.items() if slot in was and was[slot]["port"] == asked["port"]}
    taken = {names[slot] for slot in kept}
    free = {asked["port"]: _names_besides(asked["port"], taken) for asked in now.values()}
    after = {}
    for slot, asked in now.items():
        name = names[slot] if slot in kept else next(free[asked["port"]])
        after[name] = asked["data"]
    return before, after


def _names_besides(name: str, taken: set[str]) -> Iterator[str]:
    return (each for number in count(1) if (each := _with_number(name, number)) not in taken)


def differences(old: CheckpointData, new: CheckpointData) -> Iterator[Difference]:
    for section in ("state", "shared"):
        before = old.document[section]
        after = new.document[section]
        for owner in before | after:
            for steps, was, now in _within(before.get(owner, {}), after.get(owner, {}), ()):
                yield Difference(section, str(ValuePath(section, owner, steps)), was, now)
    for section, before, after in (
        ("messages", messages_of(old), messages_of(new)),
        ("joins", joins_of(old), joins_of(new)),
        ("requests", *paired_requests(old, new)),
    ):
        for name in before | after:
            for steps, was, now in _within(before.get(name, MISSING), after.get(name, MISSING), ()):
                path = f"{name}: {format_steps(steps)}" if steps else name
                yield Difference(section, path, was, now)
    for steps, was, now in _within(old.document["outputs"], new.document["outputs"], ()):
        yield Difference("outputs", format_steps(("outputs", *steps)), was, now)


def _within(old: Tree, new: Tree, steps: Steps) -> Iterator[tuple[Steps, Tree, Tree]]:
    if same(old, new):
        return
    found = False
    if cells := unequal_cells(old, new):
        for each in _within(cells[0], cells[1], steps):
            found = True
            yield each
    elif MISSING not in (old, new) and None not in (size_of(old), size_of(new)) and type_name(old) == type_name(new):
        before, after = _unequal_parts(old, new)
        for step in before | after:
            for each in _within(before.get(step, MISSING), after.get(step, MISSING), (*steps, step)):
                found = True
                yield each
    # With no part to blame it is the order of keys, which does not matter among an executor's own.
    if not found and (steps or type(old) is not dict or old != new):
        yield steps, old, new


def _unequal_parts(old: Tree, new: Tree) -> list[dict[str | int, Tree]]:
    """Of lists, not the equal items at either end, so that one put in does not make all after it look changed."""
    if not (is_sequence(old) and is_sequence(new)):
        return [{part.step: part.tree for part in parts_of(tree)} for tree in (old, new)]
    lists = unwrap(old)[0], unwrap(new)[0]
    start, end = _common_ends(*lists)
    return [dict(enumerate(items[start : len(items) - end], start)) for items in lists]


def _common_ends(a: list[Tree], b: list[Tree]) -> tuple[int, int]:
    start = common_start(a, b)
    return start, common_start(a[start:][::-1], b[start:][::-1])


def _lines_of(tree: Tree) -> list[str]:
    return [] if tree is MISSING else full_text(tree).split("\n")


def line_pairs(old: Tree, new: Tree) -> list[LinePair]:
    """Two values line by line."""
    a = _lines_of(old)
    b = _lines_of(new)
    start, end = _common_ends(a, b)
    left = a[start : len(a) - end]
    right = b[start : len(b) - end]
    if max(len(left), len(right)) <= MOST_LINES_MATCHED:
        blocks = [opcode[1:] for opcode in difflib.SequenceMatcher(None, left, right).get_opcodes()]
    else:
        blocks = list(_greedy_blocks(left, right))
    middle = (zip_longest(left[i:j], right[k:m]) for i, j, k, m in blocks)
    ends = ((zip(lines, lines, strict=True)) for lines in (a[:start], a[len(a) - end :]))
    return list(map(LinePair._make, chain(next(ends), *middle, next(ends))))


def _greedy_blocks(a: list[str], b: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """For texts on which difflib would take minutes: after a difference, go on at the nearest equal lines."""
    i = 0
    k = 0
    while i < len(a) and k < len(b):
        left = a[i : i + _LOOK_AHEAD]
        right = b[k : k + _LOOK_AHEAD]
        if equal := common_start(left, right):
            skips = equal, equal
        else:
            nearest = {line: at for at, line in reversed(list(enumerate(right)))}
            found = ((at, nearest[line]) for at, line in enumerate(left) if line in nearest)
            skips = min(found, key=sum, default=(len(left), len(right)))
        yield i, i + skips[0], k, k + skips[1]
        i = i + skips[0]
        k = k + skips[1]
    yield i, len(a), k, len(b)


def in_context(pairs: list[LinePair], lines: int) -> Iterator[tuple[int, LinePair]]:
    """The pairs that differ and so many lines around them, numbered by the new side."""
    shown = 0
    gone = 0
    for changed in (index for index, (old, new) in enumerate(pairs) if old != new):
        for index in range(max(shown, changed - lines), min(changed + lines + 1, len(pairs))):
            gone += pairs[index].new is None
            shown = index + 1
            yield shown - gone, pairs[index]
