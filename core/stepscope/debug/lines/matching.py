"""Recognises a stored value among the recorded objects, although history and the recorder write it differently."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.slots import KEYED, Link, object_in
from stepscope.runtime.lines.recording import Slot
from stepscope.runtime.lines.variables.secret_texts import MASKED
from stepscope.values.display import plain
from stepscope.values.parts import is_sequence, part_at, parts_of, size_of
from stepscope.values.paths import Step
from stepscope.values.tree import MISSING, PAYLOAD, Tree, tag_of

_MOST_COMPARED = 300
"""Of one container's parts."""
_RANDOM_ID = re.compile(r"[\w-]{0,12}[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-\d+)?")
_UNORDERED = ("set", "frozenset")


class Match(NamedTuple):
    """How far a path could be followed among the recorded objects."""

    links: list[Link]
    slot: Slot
    """Where the last link leads."""
    is_found: bool
    """Whether that is the end of the path, and has the value."""


class ValueMatcher:
    """Follows a path through recorded objects, where a list's items may have other indexes than they got later."""

    def __init__(self, cursor: LineCursor) -> None:
        self._objects = cursor.recording.objects
        self._values = cursor.values
        self._slots = cursor.slots

    def resembles(self, slot: Slot, tree: Tree, moment: int) -> bool:
        return _resembles(self._values.tree(slot, moment), tree)

    def parts(self, slot: Slot, moment: int) -> list[tuple[Step, Slot]]:
        number = object_in(slot)
        if number is None or self._objects[number].kind == "leaf":
            return []
        slots = list(self._values.state(number, moment).slots)
        if self._objects[number].kind not in KEYED:
            return list(enumerate(slots))
        return [(self._slots.step_of(key, moment), item) for key, item in zip(slots[::2], slots[1::2], strict=True)]

    def follow(
        self, slot: Slot, steps: Sequence[Step], trees: Sequence[Tree], moment: int, *, exact: bool = False
    ) -> Match:
        """`trees` has what each step should lead to. Unless `exact`, a step is taken loosely."""
        links: list[Link] = []
        for at, (step, tree) in enumerate(zip(steps, trees, strict=True)):
            holder = object_in(slot)
            if holder is None or self._objects[holder].kind == "leaf":
                return Match(links, slot, is_found=slot is MISSING and trees[-1] is MISSING)
            if not exact and isinstance(step, int) and self._is_lone_item(slot, tree, moment):
                continue
            if not exact:
                rest = steps[at + 1 :], trees[at + 1 :]
                step = next(self._steps_like(slot, step, tree, rest, moment), step)
            part = self._slots.part(slot, step, moment)
            if part is MISSING and trees[-1] is not MISSING:
                return Match(links, slot, is_found=False)
            links.append(Link(holder, step))
            slot = part
        return Match(links, slot, is_found=not trees or self.resembles(slot, trees[-1], moment))

    def _is_lone_item(self, slot: Slot, tree: Tree, moment: int) -> bool:
        """A reducer may take one item in place of a list of them."""
        is_keyed = self._objects[slot[0]].kind in KEYED
        return is_keyed and size_of(tree) is not None and self.resembles(slot, tree, moment)

    def _steps_like(
        self, slot: Slot, step: Step, tree: Tree, rest: tuple[Sequence[Step], Sequence[Tree]], moment: int
    ) -> Iterator[Step]:
        """The best first. An item that a reducer has changed may still have the value at the rest of the path."""
        if tree is MISSING:
            return
        parts = dict(self.parts(slot, moment))
        if isinstance(step, str) or self._objects[slot[0]].kind in KEYED:
            yield from (name for name in (step, f"_{step}") if name in parts)
            return
        indexes = [index for index in [step, *reversed(parts)] if index in parts]
        yield from (index for index in indexes if self.resembles(parts[index], tree, moment))
        yield from (index for index in indexes if rest[0] and self.follow(parts[index], *rest, moment).is_found)


def _is_random_id(tree: Tree) -> bool:
    """A framework gives a message another in each replay."""
    return type(tree) is str and _RANDOM_ID.fullmatch(tree) is not None


def _resembles(recorded: Tree, stored: Tree) -> bool:
    """Parts that only one of them has, and those that were masked, cut or not kept, do not count."""
    if recorded is MISSING or stored is MISSING:
        return recorded is stored
    if recorded == MASKED or tag_of(recorded) == "opaque" or (_is_random_id(recorded) and _is_random_id(stored)):
        return True
    is_cut = tag_of(recorded) == "partial"
    if size_of(recorded) is None or size_of(stored) is None:
        if is_cut and type(recorded[PAYLOAD]) is type(stored) is str:
            return bool(stored.startswith(recorded[PAYLOAD][:100]))
        return is_cut or (size_of(recorded) == size_of(stored) and plain(recorded) == plain(stored))
    if is_sequence(recorded) != is_sequence(stored):
        return False
    is_plain = is_sequence(recorded) or (tag_of(recorded) is None and tag_of(stored) is None)
    if is_plain and (recorded["size"] if is_cut else size_of(recorded)) != size_of(stored):
        return False
    if tag_of(recorded) in _UNORDERED:
        return True
    pairs = [(part.tree, part_at(stored, part.step)) for part in islice(parts_of(recorded), _MOST_COMPARED)]
    # A framework fills in what was left empty, such as a message's id.
    common = [(tree, other.tree) for tree, other in pairs if other is not None and (is_plain or tree is not None)]
    if is_plain and len(common) < len(pairs):
        return False
    return (bool(common) or not pairs) and all(_resembles(*pair) for pair in common)
