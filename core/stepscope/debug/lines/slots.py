"""The parts of recorded objects by key or index, and when each was set."""

import ast
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from stepscope.debug.lines.values import RecordedValues
from stepscope.runtime.lines.recording import LineRecording, ObjectChange, RecordedFrame, RecordedObject, Slot
from stepscope.values.parts import follow, key_step
from stepscope.values.paths import Step
from stepscope.values.tree import MISSING, Tree, same

KEYED = ("dict", "object")


class Setting(NamedTuple):
    """A change that gave one part of an object a new value."""

    change: ObjectChange
    slot: Slot
    """MISSING if it was removed."""


class Link(NamedTuple):
    """One place in one recorded object."""

    holder: int
    step: Step


class _WholeTree(NamedTuple):
    """In place of a slot, a part of a value that was kept as one tree, as the variables of a failure are."""

    tree: Tree


def object_in(slot: Slot) -> int | None:
    """The number of the object that a slot holds."""
    return slot[0] if type(slot) is list else None


class SlotReader:
    """Reads single parts of objects, at a cost that does not grow with how far apart the moments are."""

    def __init__(self, recording: LineRecording, values: RecordedValues) -> None:
        self._objects = recording.objects
        self._values = values
        self._settings: dict[int, dict[Step, list[Setting]]] = {}
        self._items: dict[tuple[int, int, int], Slot] = {}

    def version(self, number: int, moment: int) -> int:
        """The index of the object's last change that shows at this moment."""
        return max(bisect_right(self._objects[number].changes, moment, key=lambda change: change.moment) - 1, 0)

    def variable(self, frame: RecordedFrame, name: str, moment: int) -> Slot:
        slot = self.part([frame.variables], name, moment)
        return self.part([frame.module], name, moment) if slot is MISSING else slot

    def part(self, holder: Slot, step: Step, moment: int) -> Slot:
        """MISSING if it has no such part."""
        number = object_in(holder)
        if number is None or self._objects[number].kind == "leaf":
            tree = follow(self.tree(holder, moment), (step,))
            return MISSING if tree is MISSING else _WholeTree(tree)
        if self._objects[number].kind in KEYED:
            setting = self.last_setting(number, step, moment)
            return MISSING if setting is None else setting.slot
        if not isinstance(step, int):
            return MISSING
        key = number, self.version(number, moment), step
        if key not in self._items:
            state = self._values.state(number, moment)
            index = step + state.size if step < 0 else step
            self._items[key] = state.slots[index] if 0 <= index < len(state.slots) else MISSING
        return self._items[key]

    def last_setting(self, number: int, step: Step, moment: int) -> Setting | None:
        """The one that holds at this moment. An item of a list that only moved up or down was not set."""
        recorded = self._objects[number]
        if recorded.kind not in KEYED:
            return self._setting_of_item(number, step, moment) if isinstance(step, int) else None
        if number not in self._settings:
            self._settings[number] = self._settings_by_key(recorded)
        settings = self._settings[number].get(step, [])
        moment = max(moment, recorded.changes[0].moment)
        index = bisect_right(settings, moment, key=lambda each: each.change.moment)
        return settings[index - 1] if index else None

    def step_of(self, key: Slot, moment: int) -> Step:
        return key_step(self.tree(key, moment))

    def tree(self, slot: Slot, moment: int) -> Tree:
        return slot.tree if type(slot) is _WholeTree else self._values.tree(slot, moment)

    def follow(self, frame: RecordedFrame, path: ast.expr, moment: int) -> Slot:
        """The value of a path in the source. MISSING where only running code could tell."""
        if isinstance(path, ast.Name):
            return self.variable(frame, path.id, moment)
        if isinstance(path, ast.Constant):
            return path.value if type(path.value) in (str, int, bool) else MISSING
        if isinstance(path, ast.UnaryOp) and isinstance(path.op, ast.USub):
            number = self.tree(self.follow(frame, path.operand, moment), moment)
            return -number if type(number) is int else MISSING
        if isinstance(path, (ast.Attribute, ast.Subscript)):
            step = self._last_step(frame, path, moment)
            return MISSING if step is None else self.part(self.follow(frame, path.value, moment), step, moment)
        return MISSING

    def place_of(self, frame: RecordedFrame, path: ast.expr, moment: int) -> Link | None:
        """Where an assignment to a path in the source puts its value."""
        if isinstance(path, ast.Name):
            is_local = self.part([frame.variables], path.id, moment) is not MISSING
            return Link(frame.variables if is_local else frame.module, path.id)
        if not isinstance(path, (ast.Attribute, ast.Subscript)):
            return None
        holder = object_in(self.follow(frame, path.value, moment))
        step = self._last_step(frame, path, moment)
        return None if holder is None or step is None else Link(holder, step)

    def _last_step(self, frame: RecordedFrame, path: ast.Attribute | ast.Subscript, moment: int) -> Step | None:
        if isinstance(path, ast.Attribute):
            return path.attr
        key = self.follow(frame, path.slice, moment)
        return None if key is MISSING else self.step_of(key, moment)

    def _settings_by_key(self, recorded: RecordedObject) -> dict[Step, list[Setting]]:
        settings: dict[Step, list[Setting]] = defaultdict(list)
        slots: list[Slot] = []
        for change in recorded.changes:
            old = self._pairs(slots[change.start : change.stop], change.moment)
            new = self._pairs(change.slots, change.moment)
            slots[change.start : change.stop] = change.slots
            for step in old.keys() - new.keys():
                settings[step].append(Setting(change, MISSING))
            for step, slot in new.items():
                if not same(old.get(step, MISSING), slot):
                    settings[step].append(Setting(change, slot))
        return settings

    def _pairs(self, slots: list[Slot], moment: int) -> dict[Step, Slot]:
        pairs = zip(slots[::2], slots[1::2], strict=True)
        return {key if type(key) is str else self.step_of(key, moment): slot for key, slot in pairs}

    def _setting_of_item(self, number: int, index: int, moment: int) -> Setting | None:
        """Follows the item back through the changes that moved it. For one that is absent, finds what removed it."""
        changes = self._objects[number].changes[: self.version(number, moment) + 1]
        slots: list[Slot] = []
        replaced = []
        for change in changes:
            replaced.append(slots[change.start : change.stop])
            slots[change.start : change.stop] = change.slots
        if index >= len(slots):
            shrinking = zip(changes[:0:-1], changes[-2::-1], strict=True)
            return next(
                (Setting(each, MISSING) for each, before in shrinking if before.size > index >= each.size), None
            )
        slot = slots[index]
        for change, old in zip(reversed(changes), reversed(replaced), strict=True):
            offset = index - change.start
            if offset >= len(change.slots):
                index += len(old) - len(change.slots)
            elif offset >= 0 and not (offset < len(old) and same(old[offset], slot)):
                if object_in(slot) is None or slot not in old:
                    return Setting(change, slot)
                index = change.start + old.index(slot)
        return None
