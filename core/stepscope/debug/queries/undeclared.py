"""The warnings about undeclared state that hold at a checkpoint, from the notes on the way to it."""

import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.errors import StepscopeError
from stepscope.history.findings import UNDECLARED
from stepscope.history.ids import checkpoint_id, number_key
from stepscope.history.reader import Reader
from stepscope.history.records import StepRecord

_AT_A_TIME = 1000
_MARK = f'"{UNDECLARED}"'.encode()


class UndeclaredWarning(NamedTuple):
    """A warning about an attribute, or on another framework any variable, that changes but is in no checkpoint."""

    executor: str
    attribute: str
    line: str
    """The line that declares it; empty if it takes more than one."""
    text: str
    hint: str = ""
    """On another framework, the fix in a few words."""


@dataclass
class _SegmentWarnings:
    done: int = 0
    found: list[tuple[int, dict[str, str], UndeclaredWarning]] = field(default_factory=list)
    """Each with its checkpoint's number, and the fingerprints of the executor's code there."""


class UndeclaredIndex:
    """An index of the warnings about undeclared state.

    It reads a little at a time: while `is_behind`, ask again.
    """

    def __init__(self) -> None:
        self.is_behind = False
        self._segments: WeakKeyDictionary[Segment, _SegmentWarnings] = WeakKeyDictionary()

    def at(self, selection: Selection) -> dict[str, list[UndeclaredWarning]]:
        """By executor, oldest first. A warning ends once the attribute is stored or the executor's code is changed."""
        self.is_behind = False
        if selection.checkpoint_data is None or selection.topology is None:
            return {}
        current: dict[tuple[str, str], UndeclaredWarning] = {}
        for segment, _, count in selection.line.spans(0, selection.position + 1):
            notes = self._segments.setdefault(segment, _SegmentWarnings())
            if notes.done < count and not self.is_behind:
                stop = min(count, notes.done + _AT_A_TIME)
                _read_on(selection.catalog.reader, segment, notes, stop)
                self.is_behind = stop < count
            for number, code, each in notes.found:
                node = selection.topology.node(each.executor)
                state = selection.checkpoint_data.document["state"].get(each.executor, ())
                is_stored = each.attribute in state and not each.hint  # a framework's hooks may save it in vain
                if number <= segment.numbers[count - 1] and node and node.code == code and not is_stored:
                    current.pop(each[:2], None)
                    current[each[:2]] = each
        by_executor: dict[str, list[UndeclaredWarning]] = {}
        for each in current.values():
            by_executor.setdefault(each.executor, []).append(each)
        return by_executor


def _read_on(reader: Reader, segment: Segment, notes: _SegmentWarnings, stop: int) -> None:
    first = number_key(segment.numbers[notes.done])
    last = number_key(segment.numbers[stop - 1])
    notes.done = stop
    with contextlib.suppress(StepscopeError):  # damage is told of where its checkpoint is shown
        for raw in reader.record_store.raw(StepRecord, segment.run, first=first, last=last):
            if _MARK not in raw.body:
                continue
            number = reader.record_store.number(raw)
            checkpoint = reader.checkpoint_data(checkpoint_id(segment.run, number))
            for call in checkpoint.record.calls:
                node = reader.topology(checkpoint).node(call.executor)
                for note in call.notes:
                    if note.kind == UNDECLARED and node is not None and type(note.data) is dict:
                        attribute = str(note.data.get("attribute", ""))
                        line = str(note.data.get("line", ""))
                        hint = str(note.data.get("hint", ""))
                        warning = UndeclaredWarning(call.executor, attribute, line, note.text, hint)
                        notes.found.append((number, node.code, warning))
