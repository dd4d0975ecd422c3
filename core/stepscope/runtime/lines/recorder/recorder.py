"""Records the user's code line by line, with its values."""

import gc
import inspect
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import decode_source
from types import FrameType
from typing import Any, Literal, TypeVar

from stepscope.diagnostics import log_error
from stepscope.graph.code_owners import is_library
from stepscope.graph.loaded_sources import source_as_loaded
from stepscope.runtime.lines.recorder.change_search import ChangeSearch
from stepscope.runtime.lines.recorder.code_maps import SourceMap, source_map
from stepscope.runtime.lines.recorder.exporting import export_lines
from stepscope.runtime.lines.recorder.frames import VARIABLES, FrameTrace, Variables
from stepscope.runtime.lines.recorder.logs import EntryLog, FrameLog, Journal, LineLog
from stepscope.runtime.lines.recorder.mirror import ObjectMirror, Watched, logged_forms
from stepscope.runtime.lines.recorder.prints import Prints
from stepscope.runtime.lines.recorder.statements import InnerScope
from stepscope.runtime.lines.recording import MAX_LINES, LibraryFrame, LineEnding, LinePrint, LineRecording
from stepscope.runtime.lines.tracing import run_traced, running_handler, trace_instructions
from stepscope.runtime.lines.variables.scopes import variables_of
from stepscope.runtime.notes import NoteCollector

_Result = TypeVar("_Result")

_MOST_LIBRARY_FRAMES = 50
_RETURNING = ("RETURN_VALUE", "RETURN_CONST")
_SUSPENDING = ("YIELD_VALUE", "RESUME")
_ITERATING = ("SEND", "END_SEND", "FOR_ITER", "END_FOR", "CLEANUP_THROW")
"""The instructions at which a StopIteration only ends a loop, an `await` or a `yield from`."""
_SWITCHED_OFF = "Some lines are missing, since tracing was switched off while they ran, as `sys.settrace` does."
_MAY_LACK_CHANGES = "The values are large, so a library's change to one that its line does not name may be missing."

_open_recorders: "weakref.WeakSet[LineRecorder]" = weakref.WeakSet()


class LineRecorder:
    """A recording in progress. Give its `trace_frame` to `tracing`, and take the result with `recording`."""

    def __init__(self, prints: Sequence[LinePrint] = (), most_lines: int = MAX_LINES) -> None:
        self.before_line: Callable[[FrameType], None] | None = None
        """Is called on the frame's thread when a line has been recorded and has not run. It may block."""
        self._prints = Prints(prints)
        self._journal = Journal(most_lines)
        self._mirror = ObjectMirror(self._journal)
        self._search = ChangeSearch(self._journal, self._mirror)
        self._sources: dict[str, SourceMap] = {}
        self._handler_calls: dict[NoteCollector | None, int] = {}
        self._abandoned: deque[Watched] = deque()
        self._remarks: dict[str, None] = {}
        self._lock = threading.RLock()
        self._waiting: set[FrameTrace] = set()
        """The frames whose line has run, and whose threads wait for the lock."""
        self._is_busy = False
        self._is_closed = False
        _open_recorders.add(self)
        _install_hooks()

    @property
    def line_count(self) -> int:
        """Of all lines so far, kept or not."""
        return self._journal.moment

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    def trace_frame(self, frame: FrameType) -> FrameTrace | None:
        if frame.f_code.co_name == "__annotate__":  # Python 3.14 evaluates annotations in a function of its own making
            return None
        return self._guarded(None, self._on_call, frame)

    def join_frame(self, frame: FrameType) -> None:
        """Follow a frame that is already running, from its present line on. Join its callers first."""
        frame.f_trace = trace = self.trace_frame(frame)
        if trace is not None:
            self._guarded(None, self._end_line, trace, frame, None)
            self._guarded(None, self._begin_line, trace, frame, None)

    def add_remark(self, remark: str) -> None:
        self._remarks[remark] = None

    def recording(self, stopped: Sequence[FrameType] = ()) -> LineRecording:
        """Of all that has run so far. The recorder can go on afterwards. The `stopped` frames are read anew."""
        self._guarded(None, self._catch_up, stopped)
        with self._lock:
            self._is_busy = True
            try:
                sources = {file: each.text for file, each in self._sources.items()}
                recording = export_lines(self._journal, sources, self._prints)
            finally:
                self._is_busy = False
            recording.remarks += self._remarks
        return recording

    def close(self) -> None:
        """Let go of the user's objects. What was recorded stays."""
        self._guarded(None, self._close)
        _open_recorders.discard(self)

    def release_cycles(self) -> None:
        """So that Python's collector can free the cycles that only the recorder still holds."""
        if self._lock.acquire(blocking=False):
            try:
                self._guarded(None, self._mirror.release_cycles, may_finalize=False)
            finally:
                self._lock.release()
            if not self._is_busy:
                self._mirror.dropped.clear()

    def _guarded(
        self, trace: FrameTrace | None, work: Callable[..., _Result], *arguments: Any, may_finalize: bool = True
    ) -> _Result | None:
        """Do something with the logs: one thread at a time, and so that no error reaches the user's code."""
        if not self._lock.acquire(False):
            self._wait_for_lock(trace)
        if self._is_closed or self._is_busy:  # busy if a finalizer of the user's has interrupted our own work
            self._lock.release()
            return None
        self._is_busy = True
        try:
            while self._abandoned:
                self._mirror.release([self._abandoned.pop()])
            return work(*arguments)
        except Exception as error:
            self._note_gap(error)
            return None
        finally:
            dropped = self._mirror.dropped if may_finalize else None
            if dropped:
                self._mirror.dropped = []
            self._is_busy = False
            self._lock.release()
            if dropped:
                run_traced(dropped.clear)  # it may run finalizers, which are the user's code like any other

    def _wait_for_lock(self, trace: FrameTrace | None) -> None:
        waiting = {trace} if trace is not None else set()
        self._waiting |= waiting
        self._lock.acquire()
        self._waiting -= waiting

    def _note_gap(self, error: Exception) -> None:
        if isinstance(error, RecursionError):
            self._remarks["The deepest calls are missing, since they came close to Python's recursion limit."] = None
        elif (
            remark := f"Some lines or values are missing, since recording them raised {error!r}."
        ) not in self._remarks:
            log_error("Recording a line", error)
            self._remarks[remark] = None

    def _catch_up(self, stopped: Sequence[FrameType]) -> None:
        self._journal.cause = -1
        for frame in stopped:
            if (trace := self._trace_of(frame)) is not None:
                self._search.read_variables(trace, frame)
        self._search.check_all(is_certain=False)

    def _close(self) -> None:
        stacks = sys._current_frames()
        for thread, trace in self._search.running.items():
            frame = stacks.get(thread)
            while frame is not None and frame.f_trace is not trace:
                frame = frame.f_back
            if frame is None:
                self._remarks[_SWITCHED_OFF] = None
        stacks.clear()  # it holds this very frame
        if self._search.may_have_missed_changes:
            self._remarks[_MAY_LACK_CHANGES] = None
        self._is_closed = True
        self._search.running.clear()
        self._mirror.release_all()

    def _trace_of(self, frame: FrameType) -> FrameTrace | None:
        trace = frame.f_trace
        return trace if type(trace) is FrameTrace and trace.on_event == self._on_event else None

    def _on_call(self, frame: FrameType) -> FrameTrace:
        caller_frame, caller, libraries = self._caller_of(frame)
        if caller is not None and caller_frame is not None:
            self._search.find_changes_before_call(caller, caller_frame)
        trace = self._trace_of(frame) or self._new_trace(frame)
        thread = threading.current_thread().name
        if caller is None or caller.last is None or caller_frame is None:
            trace.entry = EntryLog(trace.log, None, 0, -1, libraries, thread)
        else:
            line = caller.running_line(caller_frame)
            trace.entry = EntryLog(trace.log, caller.entry, line, caller.last.moment, libraries, thread)
        trace.raised_at = -1
        running = self._search.running
        if (interrupted := running.get(threading.get_ident())) is not trace:
            trace.interrupted = interrupted
            running[threading.get_ident()] = trace
        if trace.code.passes:
            trace_instructions(frame, trace)
        return trace

    def _caller_of(self, frame: FrameType) -> tuple[FrameType | None, FrameTrace | None, list[LibraryFrame]]:
        """The nearest of the user's frames below it that has run a line, and the libraries' frames in between."""
        libraries: list[LibraryFrame] = []
        outer = frame.f_back
        while outer is not None:
            if (caller := self._trace_of(outer)) is not None and caller.last is not None:
                return outer, caller, libraries
            if outer.f_globals.get("__name__") == "asyncio.events":  # below it is the loop, and not a caller
                break
            code = outer.f_code
            if len(libraries) < _MOST_LIBRARY_FRAMES and is_library(code.co_filename):
                libraries.append(LibraryFrame(code.co_name, code.co_filename, outer.f_lineno or 0))
            outer = outer.f_back
        return None, None, libraries

    def _new_trace(self, frame: FrameType) -> FrameTrace:
        file = frame.f_code.co_filename
        if file not in self._sources:
            self._sources[file] = source_map(decode_source(source_as_loaded(file)))
        code = self._sources[file].map_of(frame.f_code)
        module = self._search.module_of(frame, code)
        variables = self._mirror.watch(Variables(variables_of(frame)), VARIABLES)
        handler = running_handler()
        number = self._handler_calls.setdefault(handler, len(self._handler_calls))
        executor = handler.executor if handler else ""
        log = FrameLog(code.code.co_name, file, code.code.co_firstlineno, executor, number, variables.log, module.log)
        return FrameTrace(self._on_event, code, log, variables, module, self._abandoned)

    def _on_event(self, trace: FrameTrace, frame: FrameType, event: str, argument: Any) -> None:
        if event == "opcode" and frame.f_lasti in trace.code.passes:
            self._on_moment(trace, frame, trace.code.passes[frame.f_lasti])
        elif event in ("line", "opcode"):
            if not trace.position.is_going_on(frame.f_lineno, frame.f_lasti):
                self._on_moment(trace, frame, None)
        elif event == "return":
            self._guarded(trace, self._on_return, trace, frame, argument)
        elif event == "exception":
            self._guarded(trace, self._on_exception, trace, frame, argument[0])

    def _on_moment(self, trace: FrameTrace, frame: FrameType, next_pass: InnerScope | None) -> None:
        # In two parts, so that the objects which the last line let go of end in between.
        self._guarded(trace, self._end_line, trace, frame, next_pass)
        if next_pass is None and trace.position.leave_with(frame.f_lineno):
            return
        line = self._guarded(None, self._begin_line, trace, frame, next_pass)
        if line is None:
            return
        if self._prints.prints:
            self._prints.evaluate(frame, trace.position, line.moment)
        if self.before_line is not None:
            try:
                self.before_line(frame)
            except BaseException:  # to end the code, with which Python ends the thread's tracing too
                self._guarded(None, self._search.running.pop, threading.get_ident(), None)
                raise

    def _end_line(self, trace: FrameTrace, frame: FrameType, next_pass: InnerScope | None) -> None:
        self._search.find_changes(trace, frame, next_pass)
        self._keep_result(trace, [])
        trace.calls = 0

    def _begin_line(self, trace: FrameTrace, frame: FrameType, next_pass: InnerScope | None) -> LineLog:
        for other in self._waiting.copy() if self._waiting else ():  # or else this line would be taken for the cause
            self._search.check_statement(other)
        line = self._journal.add_line(trace.entry, frame.f_lineno, is_pass=next_pass is not None)
        if next_pass is None:
            trace.position.begin_line(line.line, line.moment)
        else:
            trace.position.begin_pass(next_pass, line.line, line.moment)
        trace.last = line
        trace.raised_at = -1
        return line

    def _on_exception(self, trace: FrameTrace, frame: FrameType, cls: type) -> None:
        trace.raised_at = frame.f_lasti
        statement = trace.position.statement
        if trace.last is None or cls is GeneratorExit:
            return
        if cls is StopIteration and trace.code.operations.get(frame.f_lasti) in _ITERATING:
            return
        if cls is StopAsyncIteration and statement is not None and statement.has_async_loop:
            return
        self._search.find_changes(trace, frame)
        trace.last.ending = LineEnding("raised", cls.__name__, self._journal.moment)

    def _on_return(self, trace: FrameTrace, frame: FrameType, value: Any) -> None:
        """Python also reports it for `yield` and `await`, and when an exception leaves the frame."""
        receiver = trace.interrupted
        trace.interrupted = None
        if receiver is None:
            self._search.running.pop(threading.get_ident(), None)
        else:
            self._search.running[threading.get_ident()] = receiver
        operation = trace.code.operations.get(frame.f_lasti)
        is_suspending = operation in _SUSPENDING and trace.raised_at != frame.f_lasti
        self._search.find_changes(trace, frame, is_last=trace.entry.caller is None and not is_suspending)
        if operation in _RETURNING:
            self._note_result(trace, receiver, "returned", value)
        elif is_suspending and frame.f_code.co_flags & inspect.CO_GENERATOR:
            self._note_result(trace, receiver, "yielded", value)
        elif is_suspending and type(value).__name__ == "async_generator_wrapped_value":
            self._note_result(trace, receiver, "yielded", gc.get_referents(value)[0])
        if not is_suspending:
            self._keep_result(trace, [])
            self._mirror.release([trace.variables])

    def _note_result(
        self, trace: FrameTrace, receiver: FrameTrace | None, how: Literal["returned", "yielded"], value: Any
    ) -> None:
        last = trace.last
        if last is None or (value is None and last.ending is not None):  # as when a generator ends after a yield
            return
        slots = self._mirror.hold([value])
        last.ending = LineEnding(how, logged_forms(slots)[0], self._journal.moment)
        if receiver is not None and trace.entry.caller is receiver.entry:
            self._keep_result(receiver, slots)
        else:
            self._mirror.release(slots)

    def _keep_result(self, trace: FrameTrace, slots: list[Any]) -> None:
        if trace.result:
            self._mirror.release(trace.result)
        trace.result = slots


@cache
def _install_hooks() -> None:
    gc.callbacks.append(_before_collection)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def _after_fork() -> None:
    """Nobody reads a fork's lines, and a thread that it lacks may hold a recorder's lock."""
    for recorder in list(_open_recorders):
        recorder._lock = threading.RLock()
        recorder._is_closed = True


def _before_collection(phase: str, details: dict[str, int]) -> None:
    if details["generation"] == 2 and phase == "start":
        for recorder in list(_open_recorders):
            recorder.release_cycles()
