"""Keeps a shallow copy of each object that the user's variables reach, and logs how the objects change."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import compress, count
from operator import is_, is_not
from typing import Any

from stepscope.runtime.lines.inspecting import Kind, Reader, Shape, is_scalar, leaf_of, shape_of
from stepscope.runtime.lines.recording import ObjectChange
from stepscope.runtime.lines.snapshots import MAX_LIBRARY_DEPTH, Limits, left_out
from stepscope.values.tree import same

LIMITS = Limits(items=5_000, characters=20_000, parts=300_000)
"""`parts` is for the objects that one line brings into view."""

_SHORT_TEXT = 200
_CHARACTERS_PER_PART = 20
_SLOTS_PER_CHECK = 30
"""Comparing so many slots takes about as long as reading one more object."""
_MOST_SINGLE_CHANGES = 8
_LARGE_VALUE = 300
_LINGERING_VALUES = 8


class ObjectLog:
    """The changes of one object. Where a slot holds another object, it has that one's log."""

    __slots__ = ("changes", "kind", "type")

    def __init__(self, kind: Kind, type: str) -> None:
        self.kind = kind
        self.type = type
        self.changes: list[ObjectChange] = []

    def merge_changes(self, until: int) -> None:
        """Make one change of all that show by this moment."""
        early = [change for change in self.changes if change.moment <= until]
        if len(early) > 1:
            slots: list[Any] = []
            for change in early:
                slots[change.start : change.stop] = change.slots
            self.changes[: len(early)] = [ObjectChange(early[-1].moment, 0, 0, slots, early[-1].size)]


class Watched:
    """A live object, with what it held when it was last read."""

    __slots__ = ("can_change", "held", "holders", "library_depth", "log", "read", "size", "slots", "value")

    def __init__(self, value: Any, shape: Shape, library_depth: int) -> None:
        self.value = value
        self.read: Reader = shape.read
        self.can_change = shape.can_change
        self.library_depth = library_depth
        self.log = ObjectLog(shape.kind, shape.name)
        self.held: list[Any] = []
        self.slots: list[Any] = []
        """For each of `held`, its tree or its Watched."""
        self.size = 0
        self.holders = 0

    @property
    def cost(self) -> int:
        return 1 + len(self.held) // _SLOTS_PER_CHECK

    def let_go(self) -> None:
        self.value = None
        self.held = []
        self.slots = []


def _read_text(value: Any, most: int) -> tuple[list[Any], int]:
    return [value], 1


_LONG_TEXT = Shape("leaf", "str", _read_text, can_change=False)


class ObjectMirror:
    """The objects that are watched.

    It counts who holds each, and lets go of it with the last holder. So an object ends when it would without us,
    which closes a file that the user's code left open.
    """

    def __init__(self) -> None:
        self.moment = 0
        """From which the changes that are found now show."""
        self.cause = -1
        self.is_late = False
        self.logged = 0
        """A measure of the size of all changes so far."""
        self._by_id: dict[int, Watched] = {}
        self._unread: deque[Watched] = deque()
        self._parts_left = LIMITS.parts
        self._has_met_finalizer = False
        self._lingering: deque[Watched] = deque()

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[Watched]:
        return iter(list(self._by_id.values()))

    def find(self, value: Any) -> Watched | None:
        return self._by_id.get(id(value))

    def watch(self, value: Any, shape: Shape) -> Watched:
        """For a holder of variables, which no slot holds. End it with `release`."""
        root = self._add(value, shape, 0)
        root.holders = 1
        self._read_new_objects()
        return root

    def check(self, watched: Watched) -> bool:
        """Log how it has changed, without looking into the objects that it held before. True if it has."""
        held, size = watched.read(watched.value, LIMITS.items)
        if size == watched.size and len(held) == len(watched.held) and all(map(is_, held, watched.held)):
            return False
        dropped: list[Any] = []
        for start, stop, new in _differences(watched.held, held, is_paired=watched.log.kind in ("dict", "object")):
            slots = [self._slot_of(each, watched.library_depth) for each in new]
            old = watched.slots[start:stop]
            if size != watched.size or len(old) != len(slots) or not all(map(_is_same_slot, old, slots)):
                self._log(watched, ObjectChange(self.moment, start, stop, slots, size, self.cause, self.is_late))
            watched.slots[start:stop] = slots
            dropped += old
        watched.held = held
        watched.size = size
        self._read_new_objects()
        self.release(dropped)
        return True

    def check_within(self, root: Watched, budget: int) -> None:
        """It, and the objects nearest to it, until the budget is spent."""
        queue = deque([root])
        seen = {root}
        while queue and budget > 0:
            watched = queue.popleft()
            if watched.holders and watched.can_change:
                self.check(watched)
            budget -= watched.cost
            for slot in watched.slots[: max(2 * budget, 0)]:
                if type(slot) is Watched and slot not in seen:
                    seen.add(slot)
                    queue.append(slot)

    def check_all(self) -> int:
        """Returns what that cost."""
        cost = 0
        for watched in self:
            if watched.holders and watched.can_change:
                self.check(watched)
                cost += watched.cost
        return cost

    def release(self, slots: Iterable[Any]) -> None:
        """Each has one holder less."""
        pending = [slot for slot in slots if type(slot) is Watched]
        while pending:
            watched = pending.pop()
            watched.holders -= 1
            if not watched.holders:
                del self._by_id[id(watched.value)]
                pending += [slot for slot in watched.slots if type(slot) is Watched]
                watched.let_go()

    def release_all(self) -> None:
        """Cycles too."""
        self._lingering.clear()
        for watched in self:
            watched.holders = 0
            watched.let_go()
        self._by_id.clear()

    def _slot_of(self, value: Any, library_depth: int) -> Any:
        cls = type(value)
        if cls is str and len(value) <= _SHORT_TEXT:
            return value if value.isascii() else leaf_of(value, _SHORT_TEXT)
        if is_scalar(value):
            return value
        watched = self._by_id.get(id(value))
        if watched is None:
            shape = _LONG_TEXT if cls is str or cls is bytes else shape_of(cls)
            self._has_met_finalizer |= _has_finalizer(cls)
            if shape is None or library_depth + shape.is_library > MAX_LIBRARY_DEPTH:
                return leaf_of(value, LIMITS.characters)
            if self._parts_left < 0:
                return left_out(shape.name)
            watched = self._add(value, shape, library_depth + shape.is_library)
        watched.holders += 1
        return watched

    def _add(self, value: Any, shape: Shape, library_depth: int) -> Watched:
        watched = Watched(value, shape, library_depth)
        watched.held, watched.size = shape.read(value, LIMITS.items)
        self._parts_left -= len(watched.held)
        self._by_id[id(value)] = watched
        self._unread.append(watched)
        return watched

    def _read_new_objects(self) -> None:
        """Breadth first, so that the limit cuts off what lies deepest."""
        if not self._unread:
            self._has_met_finalizer = False
            return
        first = self._unread[0]
        while self._unread:
            watched = self._unread.popleft()
            if watched.log.kind == "leaf":
                watched.slots = [leaf_of(watched.value, LIMITS.characters)]
                self.logged += min(len(watched.value), LIMITS.characters) // _CHARACTERS_PER_PART
            else:
                watched.slots = [self._slot_of(each, watched.library_depth) for each in watched.held]
            self._log(watched, ObjectChange(self.moment, 0, 0, watched.slots, watched.size))
        if LIMITS.parts - self._parts_left > _LARGE_VALUE and not self._has_met_finalizer:
            self._linger(first)
        self._has_met_finalizer = False
        self._parts_left = LIMITS.parts

    def _linger(self, watched: Watched) -> None:
        """A large value that only a library holds may be fetched again at every pass of a loop."""
        for each in watched.slots if watched.log.type == "" else [watched]:
            if type(each) is Watched:
                each.holders += 1
                self._lingering.append(each)
        while len(self._lingering) > _LINGERING_VALUES:
            self.release([self._lingering.popleft()])

    def _log(self, watched: Watched, change: ObjectChange) -> None:
        change.slots = [logged_form(slot) for slot in change.slots]
        watched.log.changes.append(change)
        self.logged += 1 + len(change.slots)


def logged_form(slot: Any) -> Any:
    return slot.log if type(slot) is Watched else slot


def _is_same_slot(old: Any, new: Any) -> bool:
    return old is new or (type(old) is not Watched and same(old, new))


def _has_finalizer(cls: type) -> bool:
    return any("__del__" in vars(base) for base in cls.__mro__)


def _first_difference(old: Iterable[Any], new: Iterable[Any], default: int) -> int:
    return next(compress(count(), map(is_not, old, new)), default)


def _differences(old: list[Any], new: list[Any], *, is_paired: bool) -> list[tuple[int, int, list[Any]]]:
    """The ranges of `old` to replace, each with its new slots. Keys and values that are paired stay together."""
    width = 2 if is_paired else 1
    if len(old) == len(new):
        changed = list(compress(count(), map(is_not, old, new)))
        if 0 < len(changed) <= _MOST_SINGLE_CHANGES:
            starts = dict.fromkeys(index - index % width for index in changed)
            return [(start, start + width, new[start : start + width]) for start in starts]
    shorter = min(len(old), len(new))
    start = _first_difference(old, new, shorter)
    start -= start % width
    kept_at_end = 0
    if start < shorter:
        kept_at_end = min(_first_difference(reversed(old), reversed(new), shorter), shorter - start)
        kept_at_end -= kept_at_end % width
    return [(start, len(old) - kept_at_end, new[start : len(new) - kept_at_end])]
