"""The values of a line recording at any moment, as trees."""

import sys
from typing import Any, NamedTuple

from stepscope.runtime.lines.recording import LineRecording, RecordedObject, Slot
from stepscope.runtime.lines.variables.snapshots import assemble, left_out, repeated
from stepscope.values.tree import Tree

_MAX_DEPTH = 40
_FOREVER = sys.maxsize


class ObjectState:
    """The slots of one recorded object at one moment. Moving costs only the changes in between."""

    def __init__(self, recorded: RecordedObject) -> None:
        self.slots: list[Slot] = []
        self._changes = recorded.changes
        self._replaced: list[list[Slot]] = []
        """For each change that is applied, the slots that it took the place of."""

    def move_to(self, moment: int) -> None:
        changes = self._changes
        replaced = self._replaced
        # Before an object was first seen, it shows as it was then.
        while len(replaced) < len(changes) and (not replaced or changes[len(replaced)].moment <= moment):
            change = changes[len(replaced)]
            replaced.append(self.slots[change.start : change.stop])
            self.slots[change.start : change.stop] = change.slots
        while len(replaced) > 1 and (change := changes[len(replaced) - 1]).moment > moment:
            self.slots[change.start : change.start + len(change.slots)] = replaced.pop()

    @property
    def size(self) -> int:
        return self._changes[len(self._replaced) - 1].size

    @property
    def since(self) -> int:
        applied = len(self._replaced)
        return self._changes[applied - 1].moment if applied > 1 else 0

    @property
    def until(self) -> int:
        applied = len(self._replaced)
        return self._changes[applied].moment if applied < len(self._changes) else _FOREVER


class _Built(NamedTuple):
    """An object's tree, which holds from the moment `since` to before `until`."""

    tree: Tree
    since: int
    until: int
    is_whole: bool = True
    """False if it was cut short because of where it lay, as within a cycle."""
    height: int = 1


class RecordedValues:
    """The reader of a recording's values.

    An object that has not changed gives the very same tree again, so moving by a line rebuilds only what it changed.
    """

    def __init__(self, recording: LineRecording, most_slots: int | None = None) -> None:
        """`most_slots` is an even number, after which each container is cut."""
        self._objects = recording.objects
        self._most_slots = most_slots
        self._states: dict[int, ObjectState] = {}
        self._built: dict[int, _Built] = {}
        self._built_now: dict[int, _Built] = {}
        """Those that are not whole, which serve only for the tree that is being made."""
        self._outermost: dict[int, _Built] = {}
        self._enclosing: set[int] = set()

    def state(self, number: int, moment: int) -> ObjectState:
        """It is good until the next call."""
        if number not in self._states:
            self._states[number] = ObjectState(self._objects[number])
        self._states[number].move_to(moment)
        return self._states[number]

    def variables(self, number: int, moment: int) -> dict[str, Tree]:
        """`number` is a RecordedFrame's `variables` or `module`."""
        slots = self.state(number, moment).slots
        return {name: self.tree(slot, moment) for name, slot in zip(slots[::2], slots[1::2], strict=True)}

    def tree(self, slot: Slot, moment: int) -> Tree:
        if type(slot) is not list:
            return slot
        built = self._outermost.get(slot[0])
        if built is None or not built.since <= moment < built.until:
            self._built_now = {}
            built = self._outermost[slot[0]] = self._build(slot[0], moment)
        return built.tree

    def _build(self, number: int, moment: int) -> _Built:
        room = _MAX_DEPTH - len(self._enclosing)
        for built in (self._built.get(number), self._built_now.get(number)):
            if built is not None and built.since <= moment < built.until and built.height <= room:
                return built
        recorded = self._objects[number]
        if number in self._enclosing:
            return _Built(repeated(recorded.type), 0, _FOREVER, is_whole=False, height=0)
        if not room or number in self._built_now:
            return _Built(left_out(recorded.type), 0, _FOREVER, is_whole=False, height=0)
        self._enclosing.add(number)
        built = self._build_anew(recorded, self.state(number, moment), moment)
        self._enclosing.discard(number)
        (self._built if built.is_whole else self._built_now)[number] = built
        return built

    def _build_anew(self, recorded: RecordedObject, state: ObjectState, moment: int) -> _Built:
        if recorded.kind == "leaf":  # its tree may be a list
            return _Built(state.slots[0], state.since, state.until)
        trees: list[Any] = state.slots[: self._most_slots]
        parts = [_Built(None, state.since, state.until, height=0)]
        for index, slot in enumerate(trees):
            if type(slot) is list:
                parts.append(self._build(slot[0], moment))
                trees[index] = parts[-1].tree
        _, sinces, untils, wholes, heights = zip(*parts, strict=True)
        tree = assemble(recorded.kind, recorded.type, trees, state.size)
        return _Built(tree, max(sinces), min(untils), all(wholes), max(heights) + 1)
