"""Keeps a shallow copy of each object that the user's variables reach, and logs how the objects change."""

import weakref
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable
from typing import Any

from stepscope.runtime.lines.recorder.differences import Edit, differences, edits_between, is_plain_key
from stepscope.runtime.lines.recorder.logs import Journal, ObjectLog
from stepscope.runtime.lines.variables.inspecting import Reader, Shape, is_scalar, leaf_of, shape_of
from stepscope.runtime.lines.variables.snapshots import MAX_LIBRARY_DEPTH, Limits, left_out
from stepscope.runtime.lines.variables.summaries import Derived
from stepscope.values.tree import same

LIMITS = Limits(items=5_000, characters=20_000, parts=300_000)
"""`parts` is for the objects that one change brings into view."""

_SHORT_TEXT = 200
_CHARACTERS_PER_PART = 20
_WHOLE_VERSIONS = 100
"""Of a text that keeps growing. Of the later ones, but for the last, only the beginning is kept."""
_SLOTS_PER_CHECK = 60
"""Comparing so many slots takes about as long as reading one more object."""
_CHECKS_PER_SUMMARY = 200
"""A table or an array is summed up anew each time that it is read."""
_LARGE_VALUE = 300
_SPARE_VALUES = 8

_LONG_TEXT = Shape("leaf", "str", lambda value, most: ([value], 1), can_change=False)
_BYTE_ARRAY = Shape("leaf", "bytearray", lambda value, most: ([value], 1))


class Watched:
    """A live object, with what it held when it was last read."""

    def __init__(self, value: Any, shape: Shape, library_depth: int) -> None:
        self.value = value
        self.read: Reader = shape.read
        self.can_change = shape.can_change
        self.library_depth = library_depth
        self.log = ObjectLog(shape.kind, shape.name, [])
        self.held, self.size = shape.read(value, LIMITS.items)
        self.slots: list[Any] = []
        """For each of `held`, its tree or its Watched."""
        self.holders = 0
        self.least_cost = 1
        self.is_large = False
        """Whether it brought many objects into view."""
        self.version = 0
        """For a long text, how often it has grown."""
        self._places: dict[Any, int] | None = None

    @property
    def cost(self) -> int:
        return self.least_cost + len(self.held) // _SLOTS_PER_CHECK

    @property
    def parts(self) -> list["Watched"]:
        return [slot for slot in self.slots if type(slot) is Watched]

    def place_of(self, key: Any) -> int | None:
        """Of the slot of a list's or a dict's item. None if that is not held."""
        held = self.held
        if self.log.kind == "list":
            place = key + self.size if key < 0 else key
            return place if 0 <= place < len(held) else None
        places = self._places = self._places or {}
        if key not in places:
            places.update({held[n]: n + 1 for n in range(2 * len(places), len(held), 2) if is_plain_key(held[n])})
        place = places.get(key)
        if place is None or (place < len(held) and is_plain_key(held[place - 1]) and held[place - 1] == key):
            return place
        self._places = None  # items were removed
        return None


class ObjectMirror:
    """The objects that are watched.

    It counts who holds each, and lets go of it with the last holder. So an object ends when it would without us,
    which closes a file that the user's code left open.
    """

    def __init__(self, journal: Journal) -> None:
        self.dropped: list[Any] = []
        """What it has let go of. Clearing this may run the user's finalizers, so it is left to the recorder."""
        self._journal = journal
        self._by_id: dict[int, Watched] = {}
        self._unread: deque[Watched] = deque()
        self._parts_read = 0
        self._spares: deque[Watched] = deque()

    def __len__(self) -> int:
        return len(self._by_id)

    def everything(self) -> list[Watched]:
        return list(self._by_id.values())

    def find(self, value: Any) -> Watched | None:
        return self._by_id.get(id(value))

    def watch(self, variables: Any, shape: Shape) -> Watched:
        """For a holder of variables, which no slot holds. End it with `release`."""
        root = self._by_id[id(variables)] = Watched(variables, shape, 0)
        root.holders = 1
        root.slots = self.hold(root.held)
        self._journal.log_first_sight(root.log, logged_forms(root.slots), root.size)
        return root

    def hold(self, values: list[Any], library_depth: int = 0) -> list[Any]:
        """A slot for each, which holds it until `release`."""
        slots = [self._slot_of(each, library_depth) for each in values]
        if self._unread:
            self._read_new_objects()
        return slots

    def check(self, watched: Watched) -> bool:
        """Log how it has changed, without looking into the objects that it held before. True if it has."""
        if not (watched.holders and watched.can_change):
            return False
        kind = watched.log.kind
        if kind == "leaf":
            return self._check_leaf(watched)
        held, size = watched.read(watched.value, LIMITS.items)
        flags = differences(watched.held, held)
        place = flags.find(1)
        if place < 0 and size == watched.size and len(held) == len(watched.held):
            return False
        if kind == "object" and any(type(each) is Derived for each in held):
            watched.least_cost = _CHECKS_PER_SUMMARY
        width = 2 if kind in ("dict", "object") else 1
        if size == watched.size and place % width == width - 1 and flags.count(1) == 1:  # the most usual change
            return self._replace(watched, place, held[place])
        return self._apply(watched, edits_between(watched.held, held, flags, width), size)

    def check_end(self, watched: Watched) -> None:
        """A short cut for a list or a dict that can only have gained one item."""
        value = watched.value
        growth = len(value) - watched.size
        end = len(watched.held)
        if not watched.can_change or growth == 0:
            return
        if growth != 1 or type(value) is OrderedDict:
            self.check(watched)
        elif watched.size >= LIMITS.items:
            self._apply(watched, [(end, end, [])], watched.size + 1)
        else:
            last = value[-1:] if type(value) is list else list(next(reversed(dict.items(value))))
            self._apply(watched, [(end, end, last)], watched.size + 1)

    def check_item(self, watched: Watched, key: Any) -> None:
        """A short cut for a list or a dict in which one item was set. `key` is None if it is not known."""
        value = watched.value
        if len(value) != watched.size:
            self.check_end(watched)
            return
        place = None if key is None or len(watched.held) < _SLOTS_PER_CHECK else watched.place_of(key)
        if place is not None and watched.can_change:
            item = value[key] if type(value) is list else dict.get(value, key, watched.held[place])
            if item is not watched.held[place]:
                self._replace(watched, place, item)
                return
        self.check(watched)  # the key may have been another when the line used it

    def release(self, slots: Iterable[Any]) -> None:
        """Each has one holder less."""
        pending = [slot for slot in slots if type(slot) is Watched]
        while pending:
            watched = pending.pop()
            watched.holders -= 1
            if watched.holders:
                continue
            if watched.is_large and _can_end_unseen(watched):
                pending += self._keep_as_spare(watched)
            else:
                pending += watched.parts
                self._let_go(watched)

    def release_cycles(self) -> None:
        """Let go of the objects that only hold each other."""
        everything = self.everything()
        holders = Counter(part for watched in everything for part in watched.parts)
        reached = _reach([watched for watched in everything if watched.holders > holders[watched]])
        garbage = [watched for watched in everything if watched not in reached]
        outside = [part for watched in garbage for part in watched.parts if part in reached]
        for watched in garbage:
            self._let_go(watched)
        self.release(outside)

    def release_all(self) -> None:
        self._spares.clear()
        for watched in self.everything():
            self._let_go(watched)

    def _let_go(self, watched: Watched) -> None:
        del self._by_id[id(watched.value)]
        self.dropped += (watched.value, watched.held)
        watched.holders = 0
        watched.value = None
        watched.held = []
        watched.slots = []

    def _keep_as_spare(self, watched: Watched) -> list[Watched]:
        """A large value that only a library holds may be fetched again at every pass. Gives the spare that must go."""
        watched.is_large = False
        watched.holders = 1
        self._spares.append(watched)
        return [self._spares.popleft()] if len(self._spares) > _SPARE_VALUES else []

    def _apply(self, watched: Watched, edits: list[Edit], size: int) -> bool:
        """False if the new items look the same as the old."""
        logged = self._journal.logged
        replaced: list[Any] = []
        for start, stop, values in edits:
            old = watched.slots[start:stop]
            new = self.hold(values, watched.library_depth)
            if size != watched.size or len(old) != len(new) or not all(map(_is_same_slot, old, new)):
                self._journal.log_change(watched.log, start, stop, logged_forms(new), size)
            if dict in map(type, old):  # the tree of an object that is not watched, such as a generator
                self.dropped.append(watched.held[start:stop])
            watched.held[start:stop] = values
            watched.slots[start:stop] = new
            replaced += old
        watched.size = size
        self.release(replaced)
        return self._journal.logged > logged

    def _replace(self, watched: Watched, place: int, value: Any) -> bool:
        """A quicker `_apply` for one item's value."""
        old = watched.slots[place]
        new = self._slot_of(value, watched.library_depth)
        if self._unread:
            self._read_new_objects()
        if type(old) is dict:
            self.dropped.append(watched.held[place])
        watched.held[place] = value
        watched.slots[place] = new
        if _is_same_slot(old, new):
            return False
        start = place - 1 if watched.log.kind in ("dict", "object") else place
        slots = logged_forms(watched.slots[start : place + 1])
        self._journal.log_change(watched.log, start, place + 1, slots, watched.size)
        if type(old) is Watched:
            if type(value) is str and type(old.value) is str and type(new) is Watched and value.startswith(old.value):
                self._note_growth(old, new)
            self.release([old])
        return True

    def _note_growth(self, old: Watched, new: Watched) -> None:
        """Or else a text that a loop adds to would fill the recording with its versions."""
        new.version = old.version + 1
        if old.version > _WHOLE_VERSIONS and old.holders == 1:
            old.log.changes[0].slots = [leaf_of(old.value, _SHORT_TEXT)]
            self._journal.logged -= _parts_of_text(old.value) - _SHORT_TEXT // _CHARACTERS_PER_PART

    def _check_leaf(self, watched: Watched) -> bool:
        slots = [leaf_of(watched.value, LIMITS.characters)]
        if slots == watched.slots:
            return False
        watched.slots = slots
        self._journal.log_change(watched.log, 0, 1, slots.copy(), 1)
        self._journal.logged += _parts_of_text(watched.value)
        return True

    def _slot_of(self, value: Any, library_depth: int) -> Any:
        cls = type(value)
        if cls is str and len(value) <= _SHORT_TEXT:
            return value if value.isascii() else leaf_of(value, _SHORT_TEXT)
        if is_scalar(value):
            return value
        watched = self._by_id.get(id(value))
        if watched is None:
            shape = _LONG_TEXT if cls is str or cls is bytes else _BYTE_ARRAY if cls is bytearray else shape_of(cls)
            if shape is None or library_depth + shape.is_library > MAX_LIBRARY_DEPTH:
                return leaf_of(value, LIMITS.characters)
            if self._parts_read > LIMITS.parts:
                return left_out(shape.name)
            watched = self._by_id[id(value)] = Watched(value, shape, library_depth + shape.is_library)
            self._parts_read += len(watched.held)
            self._unread.append(watched)
        watched.holders += 1
        return watched

    def _read_new_objects(self) -> None:
        """Breadth first, so that the limit cuts off what lies deepest."""
        outermost = list(self._unread)
        while self._unread:
            watched = self._unread.popleft()
            if watched.log.kind == "leaf":
                watched.slots = [leaf_of(watched.value, LIMITS.characters)]
                self._journal.logged += _parts_of_text(watched.value)
            else:
                watched.slots = [self._slot_of(each, watched.library_depth) for each in watched.held]
            self._journal.log_first_sight(watched.log, logged_forms(watched.slots), watched.size)
        if self._parts_read > _LARGE_VALUE * len(outermost):
            for watched in outermost:
                watched.is_large = True
        self._parts_read = 0


def logged_forms(slots: list[Any]) -> list[Any]:
    return [slot.log if type(slot) is Watched else slot for slot in slots]


def _is_same_slot(old: Any, new: Any) -> bool:
    return old is new or (type(old) is not Watched and old == new and same(old, new))


def _parts_of_text(text: Any) -> int:
    return min(len(text), LIMITS.characters) // _CHARACTERS_PER_PART


def _reach(roots: list[Watched]) -> set[Watched]:
    reached = set(roots)
    pending = roots.copy()
    while pending:
        for part in pending.pop().parts:
            if part not in reached:
                reached.add(part)
                pending.append(part)
    return reached


def _can_end_unseen(root: Watched) -> bool:
    """Whether it is plain data, of which no code can tell when it ends."""
    classes: dict[int, type] = {}
    for watched in _reach([root]):
        if watched.library_depth or any(map(weakref.getweakrefcount, (watched.value, *watched.held))):
            return False
        classes |= {id(cls): cls for cls in map(type, (watched.value, *watched.held))}
    return not any("__del__" in vars(base) for cls in classes.values() for base in cls.__mro__)
