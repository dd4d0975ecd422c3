"""Evaluates the expressions that a person has put on lines."""

import ast
import threading
from collections import deque
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.runtime.lines.recorder.code_maps import COMPREHENSION_NAMES
from stepscope.runtime.lines.recorder.frames import FramePosition
from stepscope.runtime.lines.recorder.statements import InnerScope, Statement
from stepscope.runtime.lines.recording import LinePrint, PrintedValue
from stepscope.runtime.lines.variables.scopes import locals_of
from stepscope.runtime.lines.variables.snapshots import Limits, snapshot
from stepscope.values.tree import dumps, storable_text

LIMITS = Limits(items=200, characters=2_000, parts=1_000)
MAX_PRINTED_BYTES = 20_000_000

_BYTES_PER_VALUE = 50


def compile_expression(text: str) -> CodeType:
    """Raises StepscopeError, with the reason."""
    try:
        return compile(ast.parse(text.strip(), mode="eval"), "<expression>", "eval", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise StepscopeError(f"{text} is not a Python expression: {getattr(error, 'msg', error)}.") from None


def evaluate_in(frame: FrameType, code: CodeType) -> Any:
    """With one namespace, so that a comprehension within the expression sees the frame's variables too."""
    namespace = dict(frame.f_globals)
    for each in reversed(_frames_in_sight(frame)):
        namespace.update(locals_of(each))
    return eval(code, namespace)


def _frames_in_sight(frame: FrameType) -> list[FrameType]:
    """A frame, and if it is a comprehension's or a lambda's, those on the stack whose code it is written in."""
    frames = [frame]
    outer = frame.f_back
    while outer is not None and frames[-1].f_code.co_name in (*COMPREHENSION_NAMES, "<lambda>"):
        if any(each is frames[-1].f_code for each in outer.f_code.co_consts):
            frames.append(outer)
        outer = outer.f_back
    return frames


class LineExpression:
    """An expression on a line, and the rule for when it is due.

    That is once each time the line runs. If it uses a variable of a comprehension or a lambda on that line, it is at
    each pass or call of that instead.
    """

    def __init__(self, line: int, text: str) -> None:
        self.line = line
        names = [each for each in ast.walk(ast.parse(text.strip())) if isinstance(each, ast.Name)]
        self._names = {each.id for each in names} - {each.id for each in names if isinstance(each.ctx, ast.Store)}

    def is_due(self, position: FramePosition, line: int) -> bool:
        """At the moment that has just begun, on `line`."""
        statement = position.statement
        if statement is None or not statement.scopes:
            return line == self.line
        if not (wanted := self.scopes_used(statement)):
            is_within = any(self.line in scope.span.lines for scope in statement.scopes)
            return position.scope is None and (position.is_first if is_within else line == self.line)
        if position.scope not in wanted:
            return False
        return line == self.line if self.line in position.scope.body_lines else position.is_first

    def scopes_used(self, statement: Statement) -> list[InnerScope]:
        """The innermost on its line whose variables it uses."""
        used = [scope for scope in statement.scopes if self.line in scope.span.lines and scope.variables & self._names]
        return [scope for scope in used if not any(each is not scope and scope.span.holds(each.span) for each in used)]


class Prints:
    """Some LinePrints, and their latest values."""

    def __init__(self, prints: Sequence[LinePrint]) -> None:
        self.prints = list(prints)
        self._codes = [compile_expression(each.expression) for each in prints]
        self._expressions = [LineExpression(each.line, each.expression) for each in prints]
        self._lock = threading.Lock()
        self._values: deque[tuple[PrintedValue, int]] = deque()
        """Each with its size."""
        self._size = 0
        self._last_dropped = -1

    def evaluate(self, frame: FrameType, position: FramePosition, moment: int) -> None:
        """Those that are due. Nothing that they raise gets further, not even SystemExit."""
        for index, each in enumerate(self.prints):
            if each.file == frame.f_code.co_filename and self._expressions[index].is_due(position, frame.f_lineno):
                try:
                    value = snapshot(evaluate_in(frame, self._codes[index]), LIMITS)
                    self._add(PrintedValue(index, moment, value), len(dumps(value)))
                except BaseException as error:
                    text = _text_of(error)
                    self._add(PrintedValue(index, moment, error=text), len(text))

    def values_since(self, first: int) -> list[PrintedValue]:
        with self._lock:
            return sorted((each for each, _ in self._values if each.moment >= first), key=lambda each: each.moment)

    def remark(self, first: int) -> str:
        """Empty unless values of the lines that are kept were dropped."""
        if self._last_dropped < first:
            return ""
        return f"Only the last {MAX_PRINTED_BYTES // 1_000_000} MB of the prints' values are kept."

    def _add(self, printed: PrintedValue, size: int) -> None:
        with self._lock:
            self._values.append((printed, size + _BYTES_PER_VALUE))
            self._size += size + _BYTES_PER_VALUE
            while self._size > MAX_PRINTED_BYTES:
                dropped, dropped_size = self._values.popleft()
                self._size -= dropped_size
                self._last_dropped = dropped.moment


def _text_of(error: BaseException) -> str:
    try:
        message = str(error)[: LIMITS.characters]
    except BaseException:
        message = "(its text cannot be made)"
    return storable_text(f"{type(error).__name__}: {message}" if message else type(error).__name__)
