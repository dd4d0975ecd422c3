"""The values that are shown after the lines of one frame."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stepscope.debug.lines.index import LineIndex, StackFrame, first_after, last_before
from stepscope.debug.lines.outline import SourceScope, SourceStatement
from stepscope.debug.lines.passes import LoopPass, start_of
from stepscope.debug.lines.slots import KEYED, SlotReader, object_in
from stepscope.debug.lines.values import RecordedValues
from stepscope.runtime.lines.recording import RecordedFrame, Slot
from stepscope.values.display import counted, preview, shorten
from stepscope.values.tree import MISSING, TYPE, tag_of

_TEXT_LIMIT = 48
_NAME_LIMIT = 40
_FIELD_LIMIT = 20
_MOST_FIELDS = 2
_MOST_ITEMS = 4
_SHORT_CONTAINER = 32
_CODE_TYPES = ("function", "method", "builtin_function_or_method", "type", "module")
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
            slot = self._follow(frame.frame, path, after)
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
        slot = self._follow(frame.frame, path, after)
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
        for path in statement.mentions.read if statement else ():
            slot = self._follow(frame.frame, path, moment)
            while slot is MISSING and isinstance(path, (ast.Attribute, ast.Subscript)):
                path = path.value
                slot = self._follow(frame.frame, path, moment)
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

    def _follow(self, frame: RecordedFrame, path: ast.expr, moment: int) -> Slot:
        """MISSING where only running code could tell."""
        if isinstance(path, ast.Name):
            return self._slots.variable(frame, path.id, moment)
        if isinstance(path, ast.Constant):
            return path.value if type(path.value) in (str, int, bool) else MISSING
        if isinstance(path, ast.UnaryOp) and isinstance(path.op, ast.USub):
            number = self._follow(frame, path.operand, moment)
            return -number if type(number) is int else MISSING
        if not isinstance(path, (ast.Attribute, ast.Subscript)):
            return MISSING
        holder = self._follow(frame, path.value, moment)
        if isinstance(path, ast.Attribute):
            return self._slots.part(holder, path.attr, moment)
        key = self._follow(frame, path.slice, moment)
        return MISSING if key is MISSING else self._slots.part(holder, self._slots.step_of(key, moment), moment)

    def _value(self, kind: ValueKind, name: str, slot: Slot, moment: int) -> Iterator[InlineValue]:
        if slot is not MISSING and (text := self._text(slot, moment)):
            yield InlineValue(kind, name, text)

    def _text(self, slot: Slot, moment: int) -> str:
        """Empty for a function, a class or a module."""
        number = object_in(slot)
        if number is None:
            return "" if tag_of(slot) == "opaque" and _is_code(slot[TYPE]) else preview(slot, _TEXT_LIMIT)
        key = number, self._slots.version(number, moment)
        if key not in self._texts:
            self._texts[key] = self._object_text(number, moment)
        return self._texts[key]

    def _object_text(self, number: int, moment: int) -> str:
        recorded = self._recording.objects[number]
        state = self._values.state(number, moment)
        size = state.size
        if recorded.kind == "leaf":
            return preview(state.slots[0], _TEXT_LIMIT)
        if recorded.kind == "object":
            return self._record_text(recorded.type, state.slots[: 2 * _TEXT_LIMIT], size, moment)
        if size <= _MOST_ITEMS and all(object_in(each) is None for each in state.slots):
            text = preview(self._values.tree([number], moment), _SHORT_CONTAINER + 1)
            if len(text) <= _SHORT_CONTAINER:
                return text
        return counted(size, "key" if recorded.kind in KEYED else "item")

    def _record_text(self, name: str, slots: list[Slot], size: int, moment: int) -> str:
        pairs = zip(slots[::2], slots[1::2], strict=True)
        simple = [(key, slot) for key, slot in pairs if self._is_simple(slot)][:_MOST_FIELDS]
        fields = [f"{key}={preview(self._values.tree(slot, moment), _FIELD_LIMIT)}" for key, slot in simple]
        if size > len(fields):
            fields.append("…")
        return f"{name}({', '.join(fields)})"

    def _is_simple(self, slot: Slot) -> bool:
        number = object_in(slot)
        return tag_of(slot) != "opaque" if number is None else self._recording.objects[number].kind == "leaf"


def _is_code(type_name: str) -> bool:
    return type_name in _CODE_TYPES or type_name.endswith(("Meta", "Metaclass", "_wrapped_value"))


def _says_something(value: InlineValue) -> bool:
    """False for an object without a simple field, such as a context."""
    return not value.value.endswith("(…)")


def _name_of(path: ast.expr) -> str:
    return shorten(ast.unparse(path), _NAME_LIMIT)


def _assigns(statement: SourceStatement, name: str) -> bool:
    return name in statement.mentions.bound or name in statement.mentions.maybe_assigned
