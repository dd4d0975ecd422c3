"""What the recorder knows of a frame while it runs. No frame is held, so each ends when it would without us."""

import ast
from collections import deque
from collections.abc import Callable, Iterable
from itertools import chain
from types import FrameType
from typing import Any

from stepscope.runtime.lines.recorder.code_maps import CodeMap
from stepscope.runtime.lines.recorder.logs import EntryLog, FrameLog, LineLog
from stepscope.runtime.lines.recorder.mirror import Watched
from stepscope.runtime.lines.recorder.statements import InnerScope, Statement
from stepscope.runtime.lines.variables.inspecting import Shape
from stepscope.runtime.lines.variables.scopes import is_data_variable


class Variables:
    """Some variables, which the mirror reads like an object's attributes."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    def read(self, most: int) -> tuple[list[Any], int]:
        return list(chain.from_iterable(self.values.items())), len(self.values)


class ModuleVariables:
    """Those variables of a module that the recorded code names."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.codes: set[CodeMap] = set()
        self._names: dict[str, None] = {}

    def add_names_of(self, code: CodeMap) -> None:
        self.codes.add(code)
        for name in code.global_names:
            if is_data_variable(name, self.namespace.get(name)):
                self._names[name] = None

    def read(self, most: int) -> tuple[list[Any], int]:
        slots: list[Any] = []
        for name in self._names:
            if name in self.namespace:
                slots += (name, self.namespace[name])
        return slots, len(slots) // 2


VARIABLES = Shape("dict", "", Variables.read)
MODULE_VARIABLES = Shape("dict", "", ModuleVariables.read)


class FramePosition:
    """How far a frame has come. It tells which of Python's reports of a line are moments."""

    def __init__(self, code: CodeMap) -> None:
        self._code = code
        self.statement: Statement | None = None
        self.scope: InnerScope | None = code.own_scope
        """The comprehension or lambda that the last moment lay in."""
        self.is_first = False
        """Whether the last moment began its statement, or a pass."""
        self.cause = -1
        """The moment of the line that is running."""
        self._seen: set[int] = set()
        """The statement's lines that have had their moment."""
        self._moments: dict[int, int] = {}
        self._line = 0
        self._offset = -1
        if code.is_comprehension and code.own_scope is not None:
            self._enter(code.statements[code.own_scope.span.start[0]])

    def is_going_on(self, line: int, offset: int) -> bool:
        """Whether Python only comes back to a line, to finish its statement or to go round a comprehension."""
        statement = self.statement
        is_repeated = line == self._line or offset <= self._offset
        self._line = line
        self._offset = offset
        if statement is None or line not in statement.lines:
            return False
        if offset in self._code.silent:
            return True
        if statement.is_whole_loop and is_repeated and not self._code.is_comprehension:
            self._seen.clear()
        if line not in self._seen:
            return False
        self.cause = self._moments.get(line, self.cause)
        return True

    def leave_with(self, line: int) -> bool:
        """True, having gone back to it, if this line is a `with` whose body is ending."""
        head = self._code.statements.get(line)
        if head is None or self.statement is None or self.statement.lines.start not in head.with_body:
            return False
        self._enter(head)
        self.cause = self._moments.get(line, self.cause)
        return True

    def begin_line(self, line: int, moment: int) -> None:
        statement = self._code.statements.get(line)
        if statement is not self.statement or statement is None:
            self.statement = statement
            self._seen.clear()
        self.is_first = not self._seen
        self.scope = self._code.own_scope
        if statement is not None and statement.scopes and not self.is_first:
            self.scope = statement.comprehension_at(line) or self.scope
        self._seen.add(line)
        self.cause = self._moments[line] = moment

    def begin_pass(self, scope: InnerScope, line: int, moment: int) -> None:
        self.statement = self._code.statements.get(line)
        self.scope = scope
        self.is_first = True
        self._seen.update(scope.span.lines)
        self._seen -= scope.body_lines
        self._seen.add(line)
        self.cause = self._moments[line] = moment

    def effects(self, next_pass: InnerScope | None) -> Iterable[ast.AST] | None:
        """What may have run since the last moment, given the pass that begins now. None if that is not known."""
        if self.statement is None:
            return None
        if next_pass is not None and next_pass is self.scope:
            return next_pass.effects
        own = self._code.own_scope
        return own.effects if own is not None and self._code.is_comprehension else self.statement.effects

    def _enter(self, statement: Statement) -> None:
        """As if all its lines had run."""
        self.statement = statement
        self._seen = set(statement.lines)


class FrameTrace:
    """The trace function of one frame, with the state that lasts from one of its events to the next."""

    def __init__(
        self,
        on_event: Callable[["FrameTrace", FrameType, str, Any], None],
        code: CodeMap,
        log: FrameLog,
        variables: Watched,
        module: Watched,
        abandoned: deque[Watched],
    ) -> None:
        self.on_event = on_event
        self.code = code
        self.log = log
        self.variables = variables
        self.module = module
        self.position = FramePosition(code)
        self.entry = EntryLog(log, None, 0, -1, [], "")
        self.last: LineLog | None = None
        self.interrupted: FrameTrace | None = None
        """The frame that was running on its thread when it began or resumed."""
        self.result: list[Any] = []
        """The slot of what a call has just given it, which it may go on to store or to change."""
        self.calls = 0
        """Of the user's functions, since the last moment."""
        self.raised_at = -1
        self._abandoned = abandoned

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "FrameTrace":
        if event != "opcode" or frame.f_lasti in self.code.marked:
            self.on_event(self, frame, event, argument)
        if self.code.has_cells:
            # Before Python 3.13 this copy is written back, which must not undo another thread's change to a closure.
            frame.f_locals  # noqa: B018
        return self

    def running_line(self, frame: FrameType) -> int:
        """Python may be at the next statement already, when the finalizers of the last one's objects run."""
        statement = self.position.statement
        if statement is None or frame.f_lineno in statement.lines or self.last is None:
            return frame.f_lineno or 0
        return self.last.line

    def __del__(self) -> None:
        """Python may discard a generator without resuming it."""
        if self.variables.holders:
            self._abandoned.append(self.variables)
