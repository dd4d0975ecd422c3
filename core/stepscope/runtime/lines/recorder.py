"""Records the user's code line by line, with its values."""

import inspect
import threading
from collections import deque
from collections.abc import Callable, Sequence
from importlib.util import decode_source
from types import FrameType
from typing import Any

from stepscope.diagnostics import log_error
from stepscope.graph.loaded_sources import source_as_loaded
from stepscope.runtime.failures import is_library
from stepscope.runtime.lines.change_search import ChangeSearch
from stepscope.runtime.lines.exporting import export_lines
from stepscope.runtime.lines.frames import (
    VARIABLES,
    EntryLog,
    FrameLog,
    FrameTrace,
    LineLog,
    ModuleVariables,
    Variables,
    is_suspending,
    variables_of,
)
from stepscope.runtime.lines.mirror import ObjectMirror, Watched, logged_form
from stepscope.runtime.lines.prints import Prints
from stepscope.runtime.lines.recording import MAX_LINES, LibraryFrame, LineEnding, LinePrint, LineRecording
from stepscope.runtime.lines.statements import UNKNOWN, Namespace, Statement, Suspect, statements_of
from stepscope.runtime.lines.tracing import running_handler
from stepscope.runtime.notes import NoteCollector

MAX_LOGGED_PARTS = 3_000_000

_FEWEST_LINES = 100
_MERGE_EVERY = 20_000
_MOST_LIBRARY_FRAMES = 50
_NO_VALUE = "async_generator_wrapped_value"
"""The type of what an async generator yields. Python gives no way to see the value within."""


class LineRecorder:
    """A recording in progress. Give its `trace_frame` to `tracing`, and take the result with `recording`."""

    def __init__(self, prints: Sequence[LinePrint] = (), most_lines: int = MAX_LINES) -> None:
        self.before_line: Callable[[FrameType], None] | None = None
        """Is called on the frame's thread when a line has been recorded and has not run. It may block."""
        self._prints = Prints(prints, most_lines)
        self._lock = threading.RLock()
        self._mirror = ObjectMirror()
        self._search = ChangeSearch(self._mirror)
        self._lines: deque[LineLog] = deque(maxlen=most_lines)
        self._sources: dict[str, str] = {}
        self._statements: dict[str, dict[int, Statement]] = {}
        self._modules: dict[int, Watched] = {}
        self._handler_calls: dict[NoteCollector | None, int] = {}
        self._running: dict[int, FrameTrace] = {}
        """By thread, the frame whose line is in progress."""
        self._results: dict[int, Watched] = {}
        """By thread, what a frame has just returned, until the next line."""
        self._remarks: dict[str, None] = {}
        self._is_closed = False

    @property
    def line_count(self) -> int:
        """Of all lines so far, kept or not."""
        return self._mirror.moment

    def trace_frame(self, frame: FrameType) -> FrameTrace | None:
        with self._lock:
            if self._is_closed:
                return None
            try:
                trace = self._trace_of(frame) or self._new_trace(frame)
            except Exception as error:
                self._note_gap(error)
                return None
            trace.entry = None
            return trace

    def recording(self) -> LineRecording:
        """Of all that has run so far. The recorder can go on afterwards."""
        with self._lock:
            if not self._is_closed:
                self._search.check_all()
            recording = export_lines(self._lines, self._sources, self._prints)
        recording.remarks += self._remarks
        return recording

    def close(self) -> None:
        """Let go of the user's objects. What was recorded stays."""
        with self._lock:
            if not self._is_closed:
                self._search.check_all()
                self._is_closed = True
                self._mirror.release_all()

    def _note_gap(self, error: Exception) -> None:
        """An error in a trace function would be raised in the user's code."""
        if isinstance(error, RecursionError):
            self._remarks["The deepest calls are missing, since they came close to Python's recursion limit."] = None
        else:
            log_error("Recording a line", error)
            self._remarks[f"Some lines or values are missing, since recording them raised {error!r}."] = None

    def _trace_of(self, frame: FrameType) -> FrameTrace | None:
        trace = frame.f_trace
        return trace if type(trace) is FrameTrace and trace.on_event == self._on_event else None

    def _new_trace(self, frame: FrameType) -> FrameTrace:
        code = frame.f_code
        file = code.co_filename
        if file not in self._sources:
            self._sources[file] = decode_source(source_as_loaded(file))
            self._statements[file] = statements_of(self._sources[file])
        self._mirror.cause = -1
        module = self._module_of(frame)
        variables = Variables()
        variables.values = variables_of(frame)
        watched = self._mirror.watch(variables, VARIABLES)
        handler = running_handler()
        number = self._handler_calls.setdefault(handler, len(self._handler_calls))
        executor = handler.executor if handler else ""
        log = FrameLog(code.co_name, file, code.co_firstlineno, executor, number, watched.log, module.log)
        return FrameTrace(self._on_event, log, watched, module, self._statements[file])

    def _module_of(self, frame: FrameType) -> Watched:
        key = id(frame.f_globals)
        if key not in self._modules:
            self._modules[key] = self._mirror.watch(ModuleVariables(frame.f_globals), VARIABLES)
        module = self._modules[key]
        if frame.f_code not in module.value.codes:
            module.value.add_names_of(frame.f_code)
            self._mirror.check(module)
        return module

    def _on_event(self, trace: FrameTrace, frame: FrameType, event: str, argument: Any) -> FrameTrace | None:
        moment = -1
        with self._lock:
            if self._is_closed:
                return None
            try:
                if event == "line" and trace.begins_line(frame):
                    moment = self._on_line(trace, frame)
                elif event == "return":
                    self._on_return(trace, frame, argument)
                elif event == "exception":
                    self._on_exception(trace, frame, argument[0])
            except Exception as error:
                self._note_gap(error)
        if moment >= 0:
            self._prints.evaluate(frame, moment)
            if self.before_line is not None:
                self.before_line(frame)
        # Before Python 3.13 this copy is written back, which must not undo another thread's change to a closure.
        frame.f_locals  # noqa: B018
        return trace

    def _on_line(self, trace: FrameTrace, frame: FrameType) -> int:
        mirror = self._mirror
        thread = threading.get_ident()
        entry = self._entry_of(trace, frame)
        self._find_changes(trace, frame)
        if (result := self._results.pop(thread, None)) is not None:
            mirror.release([result])
        trace.is_unwinding = False
        trace.last = LineLog(entry, frame.f_lineno, mirror.moment, mirror.logged)
        self._running[thread] = trace
        self._lines.append(trace.last)
        mirror.moment += 1
        self._drop_oldest()
        return trace.last.moment

    def _on_exception(self, trace: FrameTrace, frame: FrameType, cls: type) -> None:
        if cls in (StopIteration, StopAsyncIteration) or trace.last is None:  # as at the end of every await
            return
        trace.is_unwinding = True
        self._find_changes(trace, frame)
        trace.last.ending = LineEnding("raised", cls.__name__, self._mirror.moment)

    def _on_return(self, trace: FrameTrace, frame: FrameType, value: Any) -> None:
        self._find_changes(trace, frame)
        self._running.pop(threading.get_ident(), None)
        if trace.is_unwinding:
            self._mirror.release([trace.variables])
        elif not is_suspending(frame):
            self._note_result(trace, LineEnding("returned", value, self._mirror.moment))
            self._mirror.release([trace.variables])
        elif frame.f_code.co_flags & inspect.CO_GENERATOR or type(value).__name__ == _NO_VALUE:
            self._note_result(trace, LineEnding("yielded", value, self._mirror.moment))

    def _note_result(self, trace: FrameTrace, ending: LineEnding) -> None:
        holder = Variables()
        holder.values["result"] = ending.value
        watched = self._mirror.watch(holder, VARIABLES)
        ending.value = logged_form(watched.slots[1])
        if trace.last is not None:
            trace.last.ending = ending
        thread = threading.get_ident()
        self._mirror.release([self._results.get(thread)])
        self._results[thread] = watched

    def _find_changes(self, trace: FrameTrace, frame: FrameType) -> None:
        """Log what has changed since the frame's last event."""
        mirror = self._mirror
        is_certain = self._check_statement(trace)
        if trace.last is None:
            mirror.cause = trace.entry.caller_moment if trace.entry else -1
        if self._read_variables(trace, frame) and frame.f_code.co_freevars:
            self._read_enclosing_variables(frame)
        mirror.check(trace.module)
        if self._search.may_check_all(is_certain=is_certain):
            cause = mirror.cause
            for thread, other in self._running.items():
                if thread != threading.get_ident():  # so that their changes are not taken for this line's
                    self._check_statement(other)
            mirror.cause = cause
            self._search.check_all()

    def _check_statement(self, trace: FrameTrace) -> bool:
        """Read the objects that a frame's line names. True if nothing else is likely to have changed."""
        if trace.last is None or not trace.variables.holders:
            return True
        self._mirror.cause = trace.last.moment
        statement = trace.statement
        if statement is None:
            return self._search.check_suspects([UNKNOWN])
        if not statement.effects:
            return True
        namespace = Namespace(trace.variables.value.values, trace.module.value.namespace)
        suspects = list(namespace.suspects(statement))
        if not all(each.is_exact for each in suspects):
            result = self._results.get(threading.get_ident())
            suspects += [Suspect(each, is_exact=False) for each in (result.held[1:] if result else ())]
        return self._search.check_suspects(suspects)

    def _read_variables(self, trace: FrameTrace, frame: FrameType) -> bool:
        trace.variables.value.values = variables_of(frame)
        return self._mirror.check(trace.variables)

    def _read_enclosing_variables(self, frame: FrameType) -> None:
        """An inner function may have assigned to a variable of one that is still running."""
        names = frame.f_code.co_freevars
        outer = frame.f_back
        while outer is not None:
            if any(name in names for name in outer.f_code.co_cellvars) and (trace := self._trace_of(outer)):
                self._read_variables(trace, outer)
                return
            outer = outer.f_back

    def _entry_of(self, trace: FrameTrace, frame: FrameType) -> EntryLog:
        if trace.entry is not None:
            return trace.entry
        libraries: list[LibraryFrame] = []
        outer = frame.f_back
        while outer is not None and (caller := self._trace_of(outer)) is None:
            code = outer.f_code
            if outer.f_globals.get("__name__") == "asyncio.events":  # below it is the loop, and not a caller
                outer = None
                break
            if is_library(code.co_filename) and len(libraries) < _MOST_LIBRARY_FRAMES:
                libraries.append(LibraryFrame(code.co_name, code.co_filename, outer.f_lineno))
            outer = outer.f_back
        thread = threading.current_thread().name
        if outer is None or caller is None or caller.last is None:
            trace.entry = EntryLog(trace.log, None, 0, -1, libraries, thread)
        else:
            below = self._entry_of(caller, outer)
            trace.entry = EntryLog(trace.log, below, outer.f_lineno, caller.last.moment, libraries, thread)
        return trace.entry

    def _drop_oldest(self) -> None:
        lines = self._lines
        mirror = self._mirror
        has_dropped = False
        if mirror.logged - lines[0].logged_before > MAX_LOGGED_PARTS:
            while len(lines) > _FEWEST_LINES and mirror.logged - lines[0].logged_before > MAX_LOGGED_PARTS * 0.8:
                lines.popleft()
                has_dropped = True
        if has_dropped or (lines[0].moment and mirror.moment % _MERGE_EVERY == 0):
            for watched in mirror:
                watched.log.merge_changes(lines[0].moment)
