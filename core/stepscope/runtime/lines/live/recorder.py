"""The recording of one handler call of a live run, which can be read while one of its frames is stopped."""

import sys
from collections.abc import Iterator
from types import FrameType

from msgspec.structs import replace

from stepscope.graph.code_owners import is_users_file
from stepscope.runtime.lines.recorder.frames import FrameTrace
from stepscope.runtime.lines.recorder.recorder import LineRecorder
from stepscope.runtime.lines.recording import LineRecording


def users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From this one outwards. Below an event loop, nothing is a caller."""
    while frame is not None and frame.f_globals.get("__name__") != "asyncio.events":
        if is_users_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def recorder_of(frame: FrameType) -> "LiveRecorder | None":
    """The one that follows a frame."""
    trace = frame.f_trace
    recorder = getattr(trace.on_event, "__self__", None) if isinstance(trace, FrameTrace) else None
    return recorder if isinstance(recorder, LiveRecorder) and not recorder.is_closed else None


def has_ended(trace: object) -> bool:
    """Whether the frame that had this trace function has returned or raised."""
    return not isinstance(trace, FrameTrace) or not trace.variables.holders


class LiveRecorder(LineRecorder):
    """A LineRecorder that can begin in the middle of a call, and be read as of a line that has not run yet."""

    def join(self, frame: FrameType, remark: str) -> None:
        """Follow a running frame from its present line on, and those of its callers that nothing follows."""
        self.add_remark(remark)
        stale = (None,) if sys.gettrace() else (None, self)  # an untraced thread has gone on unseen
        for each in reversed([each for each in users_frames(frame) if recorder_of(each) in stale]):
            self.join_frame(each)

    def stack_of(self, frame: FrameType) -> list[FrameType]:
        """The frames that the recording has on its stack, innermost first."""
        return [each for each in users_frames(frame) if recorder_of(each) is self]

    def recording_until(self, frame: FrameType) -> LineRecording:
        """It ends with the frame's line, and shows there all values as they are now."""
        recording = self.recording(self.stack_of(frame))
        trace = self._trace_of(frame)
        if trace is not None and trace.last is not None:
            _end_at(recording, max(trace.last.moment, recording.first))
        return recording


def _end_at(recording: LineRecording, last: int) -> None:
    """The handler's other threads may have gone on, and the console may have changed values."""
    del recording.lines[last + 1 - recording.first :]
    recording.lines[-1].ending = None
    for line in recording.lines:
        if line.ending is not None and line.ending.moment > last:
            line.ending = replace(line.ending, moment=last)
    for each in recording.objects:
        for change in reversed(each.changes):
            if change.moment <= last:
                break
            change.moment = last
            change.cause = -1
