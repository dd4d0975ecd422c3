"""Follows a live run's code line by line, while a line breakpoint is set or a step by line is in progress."""

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Literal, NamedTuple

from stepscope.runtime.lines.live.breakpoints import is_repeated_by_comprehension
from stepscope.runtime.lines.live.recorder import LiveRecorder, has_ended, recorder_of, users_frames
from stepscope.runtime.lines.tracing import running_handler, set_tracer, trace_all_threads
from stepscope.runtime.notes import NoteCollector

LineStep = Literal["over", "into", "out"]

_BEFORE_SETTING = "The first lines were not recorded, since no line breakpoint was set when they ran."


class Step(NamedTuple):
    """A step in progress. It knows frames by their trace functions, since it must not keep a frame alive."""

    how: LineStep
    handler: NoteCollector | None
    traces: list[object]
    """Of the frames at whose next line it ends."""

    def ends_at(self, frame: FrameType) -> bool:
        if self.has_left or is_repeated_by_comprehension(frame):
            return False
        return any(each.f_trace in self.traces for each in (users_frames(frame) if self.how == "into" else [frame]))

    @property
    def has_left(self) -> bool:
        """Whether no line is left that it could end at."""
        return (self.handler is not None and self.handler.has_ended) or all(map(has_ended, self.traces))


def open_handler() -> NoteCollector | None:
    """A thread or a task may outlive the handler call that started it."""
    handler = running_handler()
    return None if handler is None or handler.has_ended else handler


class LiveTracing:
    """The tracer of a live run. It gives each handler call a recorder, and calls `before_line` for all of them."""

    def __init__(self, before_line: Callable[[FrameType], None]) -> None:
        self.is_on = False
        self.steps: list[Step] = []
        """It is replaced and never changed, since all threads read it."""
        self._before_line = before_line
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._recorders: weakref.WeakSet[LiveRecorder] = weakref.WeakSet()
        self._this_thread = threading.local()

    def turn(self, *, on: bool) -> bool:
        """False if some of the code that is running could not be reached."""
        if on == self.is_on:
            return True
        self.is_on = on
        set_tracer(self._trace_frame if on else None)
        return not on or self._trace_running_frames()

    def drop_recordings(self) -> None:
        with self._lock:
            recorders = list(self._recorders)
            self._recorders.clear()
        for each in recorders:
            each.close()

    def _trace_running_frames(self) -> bool:
        unreached = trace_all_threads()
        has_reached_all = True
        for thread, innermost in sys._current_frames().items():
            frames = [each for each in users_frames(innermost) if recorder_of(each) is None]
            has_reached_all &= not (frames and thread in unreached)
            for frame in frames:
                frame.f_trace = self._join_at_next_line
        return has_reached_all

    def _join_at_next_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line" and self.is_on and not self.is_suspended:
            recorder = self.recorder_for(frame)
            recorder.join(frame, _BEFORE_SETTING)
            self._before_line(frame)
        return frame.f_trace

    @property
    def is_suspended(self) -> bool:
        """Whether the code on this thread is the console's or a condition's, or runs in a fork, out of our reach."""
        return getattr(self._this_thread, "is_suspended", False) or os.getpid() != self._process

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        self._this_thread.is_suspended = True
        try:
            yield
        finally:
            self._this_thread.is_suspended = False

    def _trace_frame(self, frame: FrameType) -> Any:
        if self.is_suspended:
            return None
        is_new = frame.f_trace is None
        trace = self.recorder_for(frame).trace_frame(frame)
        for step in self.steps:
            is_in_handler = step.handler is not None and step.handler is running_handler()
            if step.how == "into" and is_new and is_in_handler and not any(users_frames(frame.f_back)):
                step.traces.append(trace)  # a task or a thread that the line has started
        return trace

    def recorder_for(self, frame: FrameType) -> LiveRecorder:
        """A handler call has one, and so has each outermost call of other code."""
        handler = open_handler()
        if handler is None:
            return next(filter(None, map(recorder_of, users_frames(frame))), None) or self._new_recorder()
        with self._lock:
            if not isinstance(handler.lines, LiveRecorder) or handler.lines.is_closed:
                handler.lines = self._new_recorder()
            return handler.lines

    def _new_recorder(self) -> LiveRecorder:
        recorder = LiveRecorder()
        recorder.before_line = self._before_line
        with self._lock:
            self._recorders.add(recorder)
        return recorder
