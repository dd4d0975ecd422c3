"""Holds a live run's code at line breakpoints and at `breakpoint()`, and steps it from there."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import FrameType
from typing import Literal, NamedTuple, Protocol

import msgspec

from stepscope.errors import StepscopeError
from stepscope.history.records import CONSOLE_NOTE, Note
from stepscope.runtime.debugpy_link import is_debugpy_on
from stepscope.runtime.lines.live.breakpoint_calls import set_receiver
from stepscope.runtime.lines.live.breakpoints import Hit, LineBreakpoint, LineMatcher, hit_of
from stepscope.runtime.lines.live.evaluation import Evaluation, completions, evaluate, may_change_values
from stepscope.runtime.lines.live.recorder import LiveRecorder, recorder_of, users_frames
from stepscope.runtime.lines.live.stopped_thread import NOT_STOPPED, StoppedThread, let_thread_end_quietly
from stepscope.runtime.lines.live.tracing import LineStep, LiveTracing, Step, open_handler
from stepscope.runtime.lines.recording import LineRecording
from stepscope.runtime.lines.tracing import running_handler, trace_this_thread
from stepscope.runtime.live_output import (
    LINE_RELEASED,
    LINE_STEP_ENDED,
    LINE_STOPPED,
    NEEDS_OWN_PROCESS,
    Listener,
    OutputChunk,
)
from stepscope.runtime.stops import Stops
from stepscope.values.tree import Tree, storable_text

Reason = Literal["breakpoint", "breakpoint()", "step"]

_BEFORE_CALL = "The lines before breakpoint() were not recorded, since no line breakpoint was set."
_EDITOR = "An editor may attach to this run, so Stepscope's line breakpoints do not stop it. Set them in the editor."
_OUT_OF_REACH = (
    "On Python 3.11, a call that is already running in a thread does not stop at a new line breakpoint. "
    "The next call does."
)


class StoppedLine(msgspec.Struct):
    """A line that has not run yet, and whose thread waits."""

    id: str
    reason: Reason
    file: str
    line: int
    function: str
    executor: str
    """Empty outside a handler."""
    recording: LineRecording
    """Of its handler call so far. It ends with this line."""
    condition: str = ""
    problem: str = ""
    """What the condition raised."""
    blocks_loop: bool = False
    """Whether it is in async code, so that the other tasks of its event loop wait too."""


class StoppableRun(Protocol):
    """What a stop needs of the run that it is in. Both are called on the stopped thread."""

    def pause_after_step(self) -> None: ...

    def end_stopped_code(self) -> None: ...


class _Stop(NamedTuple):
    thread: StoppedThread
    recorder: LiveRecorder
    stack: list[FrameType]


class LineStops:
    """The line breakpoints of one runner, and the threads that wait at them.

    Code is traced only while there is a breakpoint or a step. Since a stop may hold the runner's event loop, all but
    `begin` works from any thread.
    """

    def __init__(self, stops: Stops, listener: Listener, run: Callable[[], StoppableRun | None]) -> None:
        self._stops = stops
        self._listener = listener
        self._run = run
        self._tracing = LiveTracing(self._before_line)
        self._lock = threading.RLock()
        self._matcher: LineMatcher | None = None
        """None as long as nobody is there to let a stop go on."""
        self._waiting: dict[str, _Stop] = {}
        self._this_thread = threading.local()
        self._has_begun = False
        self._takes_steps = False

    def begin(self, *, takes_steps: bool) -> None:
        """On the runner's event loop, before it runs the user's code."""
        self._takes_steps = takes_steps
        if self._matcher is not None:
            self._has_begun = True
            set_receiver(self._on_breakpoint_call)
            self._update_tracing()
            if self._tracing.is_on:
                trace_this_thread()  # again, as Python ends a thread's tracing when a stop is cancelled

    def end(self) -> None:
        """When the runner's command returns. Tells of the steps that have left the user's code."""
        self._takes_steps = False
        if self._tracing.steps and all(each.has_left for each in self._tracing.steps):
            self._tracing.steps = []
            self._update_tracing()
            self._send(LINE_STEP_ENDED)

    def close(self) -> None:
        if self._has_begun:
            set_receiver(None)

    def set_breakpoints(self, breakpoints: list[LineBreakpoint]) -> str:
        """Returns what a person should know about where they do not stop."""
        self._matcher = LineMatcher(breakpoints)
        if breakpoints and is_debugpy_on():
            return _EDITOR
        return "" if self._update_tracing() else _OUT_OF_REACH

    def _update_tracing(self) -> bool:
        """False if some of the code that is running could not be reached."""
        with self._lock:
            has_breakpoints = self._matcher is not None and bool(self._matcher.breakpoints)
            may_trace = self._has_begun and self._stops.may_block_loop and not is_debugpy_on()
            is_wanted = may_trace and (has_breakpoints or bool(self._tracing.steps))
            if is_wanted and not self._tracing.is_on:
                self._stops.call_soon(trace_this_thread)
            has_reached_all = self._tracing.turn(on=is_wanted)
            if not is_wanted and not self._waiting:
                self._tracing.drop_recordings()
            return has_reached_all

    # Stopping

    def _before_line(self, frame: FrameType) -> None:
        self._this_thread.last_stop = None
        if self._matcher is None or self._stops.is_cancelled or self._tracing.is_suspended:
            return
        hit = None
        if (condition := self._matcher.condition_at(frame)) is not None:
            with self._tracing.suspended():  # it may call breakpoint()
                hit = hit_of(condition, frame)
        if hit is not None:
            self._stop(frame, "breakpoint", hit)
        elif any(step.ends_at(frame) for step in self._tracing.steps):
            self._stop(frame, "step")
        else:
            return
        self._this_thread.last_stop = frame.f_trace

    def _on_breakpoint_call(self, caller: FrameType) -> bool:
        frame = next(users_frames(caller), None)
        if frame is None:
            return False
        if self._stops.is_cancelled or self._tracing.is_suspended:
            return True
        if not self._stops.may_block_loop:
            return self._cancel_for_own_process(frame)
        if recorder_of(frame) is None or sys.gettrace() is None:
            self._tracing.recorder_for(frame).join(frame, _BEFORE_CALL)
        if getattr(self._this_thread, "last_stop", None) is not frame.f_trace:  # or it has just stopped at this line
            self._stop(frame, "breakpoint()")
        self._this_thread.last_stop = None
        return True

    def _cancel_for_own_process(self, frame: FrameType) -> bool:
        if not self._takes_steps:
            return False
        thread = StoppedThread(self._stops)
        self._stops.call_soon(partial(self._send, NEEDS_OWN_PROCESS, _place_of(frame)))
        if not self._stops.is_on_loop:
            self._stops.call_soon(self._stops.cancel)
        thread.interrupt()
        thread.wait()
        self._end_code()
        return True

    def _stop(self, frame: FrameType, reason: Reason, hit: Hit | None = None) -> None:
        recorder = recorder_of(frame)
        if recorder is None:  # the last breakpoint has just been removed
            return
        stop = _Stop(StoppedThread(self._stops), recorder, recorder.stack_of(frame))
        id = stop.thread.id
        traces = [each.f_trace for each in stop.stack]
        with self._lock:
            self._waiting[id] = stop
            self._tracing.steps = [
                step for step in self._tracing.steps if not any(each in step.traces for each in traces)
            ]
        try:
            self._send(LINE_STOPPED, id, msgspec.to_builtins(_described(stop, reason, hit or Hit(""))))
            with self._tracing.suspended():
                may_go_on = stop.thread.wait()
        finally:
            self._stops.end(id, may_go_on=True)
            del self._waiting[id]
            self._update_tracing()
            self._send(LINE_RELEASED, id)
        if not may_go_on:
            self._end_code()
        elif self._tracing.is_on:
            trace_this_thread()

    def _end_code(self) -> None:
        if (run := self._run()) is not None:
            let_thread_end_quietly()
            run.end_stopped_code()

    def _send(self, kind: str, text: str = "", data: Tree = None) -> None:
        self._listener(OutputChunk(0, "", Note(kind, text, data)))

    # What a person asks

    def _waiting_stop(self, id: str, level: int) -> _Stop:
        stop = self._waiting.get(id)
        if stop is None:
            raise StepscopeError(NOT_STOPPED)
        if not 0 <= level < len(stop.stack):
            raise StepscopeError(f"The stack has no frame {level}.")
        return stop

    def release(self, id: str, how: LineStep | None, level: int) -> Future[None]:
        """Let a stop go on: for a step from the frame at `level`, or else with no step left in progress."""
        stop = self._waiting_stop(id, level)

        def go_on() -> None:
            if how is None:
                self._tracing.steps = []
            else:
                frames = stop.stack[level + 1 if how == "out" else level :]
                with self._lock:
                    self._tracing.steps = [
                        *self._tracing.steps,
                        Step(how, open_handler(), [each.f_trace for each in frames]),
                    ]
            if self._takes_steps and (run := self._run()) is not None:
                run.pause_after_step()  # so that the debugger decides anew how far to go
            self._stops.end(id, may_go_on=True)

        return stop.thread.submit(go_on)

    def evaluate(self, id: str, text: str, level: int) -> Future[Evaluation]:
        stop = self._waiting_stop(id, level)

        def run() -> Evaluation:
            if may_change_values(text):
                _note_console(stop.stack[0])
            evaluation = evaluate(stop.stack[level], text)
            evaluation.recording = stop.recorder.recording_until(stop.stack[0])
            return evaluation

        return stop.thread.submit(run)

    def complete(self, id: str, text: str, level: int) -> Future[list[str]]:
        stop = self._waiting_stop(id, level)
        return stop.thread.submit(partial(completions, stop.stack[level], text))

    def interrupt(self) -> None:
        """Before a command that ends the step, which may need the event loop that a stop holds."""
        self._tracing.steps = []
        self._update_tracing()
        for stop in self._waiting.copy().values():
            stop.thread.interrupt()


def _place_of(frame: FrameType) -> str:
    return storable_text(f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}")


def _note_console(frame: FrameType) -> None:
    """So that a replay which differs can say why. What was typed is left out, since it may hold a secret."""
    note = Note(CONSOLE_NOTE, f"Python was run in the console at {_place_of(frame)}.")
    handler = open_handler()
    if handler is not None and note not in handler.notes():
        handler.add(note.kind, note.text)


def _described(stop: _Stop, reason: Reason, hit: Hit) -> StoppedLine:
    frame = stop.stack[0]
    handler = running_handler()
    return StoppedLine(
        stop.thread.id,
        reason,
        storable_text(frame.f_code.co_filename),
        frame.f_lineno,
        frame.f_code.co_name,
        handler.executor if handler else "",
        stop.recorder.recording_until(frame),
        hit.condition,
        hit.problem,
        blocks_loop=stop.thread.blocks_loop,
    )
