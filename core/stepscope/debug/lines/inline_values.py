"""The values that are shown after the lines of one frame."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stepscope.debug.lines.index import LineIndex, StackFrame, first_after, last_before
from stepscope.debug.lines.outline import SourceScope, SourceStatement
from stepscope.debug.lines.passes import LoopPass, start_of
from stepscope.debug.lines.short_texts import short_text
from stepscope.debug.lines.slots import SlotReader, object_in
from stepscope.debug.lines.values import RecordedValues
from stepscope.runtime.lines.recording import Slot
from stepscope.runtime.lines.variables.snapshots import assemble
from stepscope.values.display import shorten
from stepscope.values.tree import MISSING, Tree

_NAME_LIMIT = 40
_MOST_SLOTS = 60
_PRESENT = {"returned": "returns", "yielded": "yields", "raised": "raises"}

ValueKind = Literal["parameter", "assigned", "changed", "read", "returned", "yielded", "raised"]


class InlineValue(NamedTuple):
    """One value after a line."""

    kind: ValueKind
    name: str
    """A variable or a path. For how a line ended, a verb."""
    value: str

    @property
    def text(self) -> str:
        return f"{self.name} {self.value}" if self.kind in _PRESENT else f"{self.name} = {self.value}"


class InlineValues:
    """Finds and words the inline values of a recording's frames."""

    def __init__(self, index: LineIndex, values: RecordedValues, slots: SlotReader) -> None:
        self._index = index
        self._recording = index.recording
        self._values = values
        self._slots = slots
        self._texts: dict[tuple[int, int], str] = {}

    def of_frame(self, frame: StackFrame, passes: list[LoopPass], now: int) -> dict[int, list[InlineValue]]:
        """By line. `now` is the cursor's moment, which is later than a caller's own."""
        scope = self._index.scope(frame.number)
        if scope is None:
            return {}
        found = {scope.head_line: list(self._parameters(frame, scope, now))}
        current = scope.statements.get(frame.line)
        for statement in scope.each_statement():
            moment = None if statement is current else self._run_in_this_pass(frame, scope, statement, passes)
            if moment is not None:
                found.setdefault(statement.lines.start, []).extend(self._effects(frame, statement, moment, now))
        shown = {each.text for values in found.values() for each in values}
        reads = [each for each in self._reads(frame, current, now) if each.text not in shown]
        found.setdefault(frame.line, []).extend(reads)
        if frame.moment == now:
            found[frame.line] += self._ending(now, is_past=False)
        return {line: list(dict.fromkeys(values)) for line, values in found.items() if values}

    def _parameters(self, frame: StackFrame, scope: SourceScope, now: int) -> Iterator[InlineValue]:
        """As they were passed. If the call's beginning is not kept, only those that it never assigns to are known."""
        has_beginning = self._index.has_beginning(frame.number)
        moment = self._index.moments_by_frame[frame.number][0] if has_beginning else now
        for name in scope.parameters:
            if has_beginning or not any(_assigns(each, name) for each in scope.each_statement()):
                slot = self._slots.variable(frame.frame, name, moment)
                yield from filter(_says_something, self._value("parameter", name, slot, now))

    def _run_in_this_pass(
        self, frame: StackFrame, scope: SourceScope, statement: SourceStatement, passes: list[LoopPass]
    ) -> int | None:
        """The moment of the statement's last line, in its latest run."""
        start = self._recording.first
        stop = frame.moment
        for loop in scope.loops:
            if statement.lines.start in loop.lines:
                current = next((each for each in passes if each.run.loop == loop), None)
                if current is None or not current.number:
                    return None
                start = max(start, start_of(current))
                stop = min(stop, current.run.moments_of(current.number).stop)
                if frame.moment == current.run.closing and frame.moment + 1 == self._recording.end:
                    return None  # a live run is about to begin a pass, or to end the loop
        runs = self._index.lines_of(frame.number)
        latest = [last_before(runs[line], stop) for line in statement.lines if line in runs]
        return max((each for each in latest if each is not None and each >= start), default=None)

    def _effects(self, frame: StackFrame, statement: SourceStatement, moment: int, now: int) -> Iterator[InlineValue]:
        ending = self._recording.line_at(moment).ending
        yield from self._ending(moment, is_past=True)
        after = first_after(self._index.moments_by_frame[frame.number], moment)
        if after is None or (ending is not None and ending.how == "raised"):
            return
        mentions = statement.mentions
        for path in mentions.assigned:
            slot = self._slots.follow(frame.frame, path, after)
            if slot is not MISSING:
                yield from self._value("assigned", _name_of(path), slot, now)
            elif isinstance(path, (ast.Attribute, ast.Subscript)):
                yield from self._changed(frame, path.value, moment, after)
        for name in mentions.maybe_assigned:
            setting = self._slots.last_setting(frame.frame.variables, name, after)
            if setting is not None and self._is_caused_by(setting.change.cause, frame, moment):
                yield from self._value("assigned", name, setting.slot, now)
        for path in mentions.maybe_changed:
            yield from self._changed(frame, path, moment, after)

    def _changed(self, frame: StackFrame, path: ast.expr, moment: int, after: int) -> Iterator[InlineValue]:
        slot = self._slots.follow(frame.frame, path, after)
        number = object_in(slot)
        if number is not None:
            change = self._recording.objects[number].changes[self._slots.version(number, after)]
            if self._is_caused_by(change.cause, frame, moment):
                yield from self._value("changed", _name_of(path), slot, after)

    def _is_caused_by(self, cause: int, frame: StackFrame, moment: int) -> bool:
        """Whether the line that ran at `cause` is this frame's at `moment`, or was called by it."""
        if cause < moment or not self._index.is_kept(cause):
            return False
        return any(each.number == frame.number and each.moment == moment for each in self._index.stack(cause))

    def _reads(self, frame: StackFrame, statement: SourceStatement | None, now: int) -> Iterator[InlineValue]:
        moment = frame.moment if self._index.is_kept(frame.moment) else now
        if statement is None:
            return
        is_in_pass = self._index.is_kept(frame.moment) and self._recording.line_at(frame.moment).is_pass
        for path in statement.mentions.read_in_pass if is_in_pass else ():
            # As of now, since a caller may have gone on to the rest of its statement.
            yield from self._value("read", _name_of(path), self._slots.follow(frame.frame, path, now), now)
        for path in statement.mentions.read:
            slot = self._slots.follow(frame.frame, path, moment)
            while slot is MISSING and isinstance(path, (ast.Attribute, ast.Subscript)):
                path = path.value
                slot = self._slots.follow(frame.frame, path, moment)
            yield from filter(_says_something, self._value("read", _name_of(path), slot, now))

    def _ending(self, moment: int, *, is_past: bool) -> Iterator[InlineValue]:
        line = self._recording.line_at(moment)
        if (ending := line.ending) is None:
            return
        verb = ending.how if is_past else _PRESENT[ending.how]
        if ending.how == "raised":
            if ending.value != "GeneratorExit":
                yield InlineValue("raised", verb, str(ending.value))
        elif ending.value is not None or self._says_return(moment):
            yield from self._value(ending.how, verb, ending.value, ending.moment)

    def _says_return(self, moment: int) -> bool:
        """A function that only comes to its end returns None too."""
        statement = self._index.statement_at(moment)
        return statement is not None and statement.returns_a_value

    def _value(self, kind: ValueKind, name: str, slot: Slot, moment: int) -> Iterator[InlineValue]:
        if slot is not MISSING and (text := self._text(slot, moment)):
            yield InlineValue(kind, name, text)

    def _text(self, slot: Slot, moment: int) -> str:
        number = object_in(slot)
        if number is None:
            return short_text(self._slots.tree(slot, moment))
        key = number, self._slots.version(number, moment)
        if key not in self._texts:
            self._texts[key] = short_text(self._first_level(number, moment))
        return self._texts[key]

    def _first_level(self, number: int, moment: int) -> Tree:
        """The first parts of an object, without the objects within it, since a whole tree may take long to build."""
        objects = self._recording.objects
        state = self._values.state(number, moment)
        size = state.size
        slots = state.slots[:_MOST_SLOTS]
        if objects[number].kind == "leaf":
            return slots[0]
        is_nested = [(part := object_in(each)) is not None and objects[part].kind != "leaf" for each in slots]
        trees = [
            [None] if nested else self._values.tree(each, moment) for each, nested in zip(slots, is_nested, strict=True)
        ]
        return assemble(objects[number].kind, objects[number].type, trees, size)


def _says_something(value: InlineValue) -> bool:
    """False for an object without a simple field, such as a context."""
    return not value.value.endswith("(…)")


def _name_of(path: ast.expr) -> str:
    return shorten(ast.unparse(path), _NAME_LIMIT)


def _assigns(statement: SourceStatement, name: str) -> bool:
    return name in statement.mentions.bound or name in statement.mentions.maybe_assigned
