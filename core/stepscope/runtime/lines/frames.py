"""What the recorder knows of a frame while it runs. No frame is held, so each ends when it would without us."""

import dis
import inspect
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

from stepscope.runtime.lines.inspecting import Shape, slots_of_pairs
from stepscope.runtime.lines.mirror import ObjectLog, Watched
from stepscope.runtime.lines.recording import LibraryFrame, LineEnding
from stepscope.runtime.lines.statements import Statement
from stepscope.runtime.object_fingerprints import is_variable

_SUSPENDED_AT = (dis.opmap["YIELD_VALUE"], dis.opmap["RESUME"])
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Variables:
    """Some variables, which the mirror reads like an object's attributes."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    def read(self, most: int) -> tuple[list[Any], int]:
        return slots_of_pairs(self.values.items(), most), len(self.values)


class ModuleVariables(Variables):
    """Those variables of a module that the recorded code names."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__()
        self.namespace = namespace
        self.codes: set[CodeType] = set()
        self._names: dict[str, None] = {}

    def add_names_of(self, code: CodeType) -> None:
        self.codes.add(code)
        for each in dis.get_instructions(code):
            if each.opname.endswith("_GLOBAL") and _is_data(each.argval, self.namespace.get(each.argval)):
                self._names[each.argval] = None

    def read(self, most: int) -> tuple[list[Any], int]:
        self.values = {name: self.namespace[name] for name in self._names if name in self.namespace}
        return super().read(most)


def _is_data(name: str, value: Any) -> bool:
    return is_variable(name, value) and type(value) is not ModuleType and not callable(value)


VARIABLES = Shape("dict", "", lambda variables, most: variables.read(most))


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Without those that Python makes for itself."""
    variables = dict(frame.f_locals)
    if frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        variables.pop(".0", None)
        variables.pop("__class__", None)
        return variables
    return {name: value for name, value in variables.items() if _is_data(name, value)}


def is_suspending(frame: FrameType) -> bool:
    """At a frame's `return` event, which Python also gives for `yield` and `await`."""
    code = frame.f_code
    return bool(code.co_flags & _RESUMABLE) and code.co_code[frame.f_lasti] in _SUSPENDED_AT


class FrameLog(NamedTuple):
    """What is kept of a frame. It becomes a RecordedFrame."""

    function: str
    file: str
    first_line: int
    executor: str
    handler_call: int
    variables: ObjectLog
    module: ObjectLog


class EntryLog(NamedTuple):
    """What is kept of a frame's place on a stack. It becomes a StackEntry."""

    frame: FrameLog
    caller: "EntryLog | None"
    caller_line: int
    caller_moment: int
    libraries: list[LibraryFrame]
    thread: str


class LineLog:
    """What is kept of one run of a line. It becomes a RecordedLine."""

    __slots__ = ("ending", "entry", "line", "logged_before", "moment")

    def __init__(self, entry: EntryLog, line: int, moment: int, logged_before: int) -> None:
        self.entry = entry
        self.line = line
        self.moment = moment
        self.logged_before = logged_before
        self.ending: LineEnding | None = None


class FrameTrace:
    """The trace function of one frame, with the state that lasts from one of its events to the next."""

    def __init__(
        self,
        on_event: Callable[["FrameTrace", FrameType, str, Any], Any],
        log: FrameLog,
        variables: Watched,
        module: Watched,
        statements: dict[int, Statement],
    ) -> None:
        self.on_event = on_event
        self.log = log
        self.variables = variables
        self.module = module
        self.statements = statements
        self.entry: EntryLog | None = None
        self.last: LineLog | None = None
        self.last_offset = -1
        self.last_line = -1
        self.lines_of_statement: set[int] = set()
        """Those that have run since the statement began."""
        self.is_unwinding = False

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self.on_event(self, frame, event, argument)

    @property
    def statement(self) -> Statement | None:
        """The one that is running."""
        return self.statements.get(self.last.line) if self.last else None

    def begins_line(self, frame: FrameType) -> bool:
        """False where Python only comes back to an earlier line of a long statement, to finish it."""
        line = frame.f_lineno
        is_same_run = self.statement is self.statements.get(line) and frame.f_lasti > self.last_offset
        self.last_offset = frame.f_lasti
        has_looped = line == self.last_line  # only a jump backwards gives one line twice in a row
        self.last_line = line
        if has_looped or not is_same_run:
            self.lines_of_statement.clear()
        elif line in self.lines_of_statement:
            return False
        self.lines_of_statement.add(line)
        return True
