"""Keeps tracing alive at Python's recursion limit.

A trace function runs on top of the user's frames, so it would meet the limit before they do, and Python would then
end the thread's tracing. So the limit is raised by what it needs, and the user's code is held to the old one.
"""

import sys
from types import FrameType
from typing import Any, NamedTuple

_FRAMES_NEEDED = 30
_FRAMES_OF_CHECK = 4


class _Limits(NamedTuple):
    users: int
    raised: int


_limits: _Limits | None = None


def keep_headroom(frame: FrameType) -> None:
    """As a frame begins. Raises the RecursionError that it would get without tracing."""
    global _limits
    if _has_room():
        return
    limit = sys.getrecursionlimit()
    if _limits is None or _limits.raised != limit:
        _limits = _Limits(limit, limit + _FRAMES_NEEDED + _FRAMES_OF_CHECK)
        sys.setrecursionlimit(_limits.raised)
        return
    frame.f_trace = _TraceRestorer()
    raise RecursionError("maximum recursion depth exceeded")


def restore_limit() -> None:
    global _limits
    if _limits is not None and _limits.raised == sys.getrecursionlimit():
        sys.setrecursionlimit(_limits.users)
    _limits = None


def _has_room() -> bool:
    try:
        _descend(_FRAMES_NEEDED)
    except RecursionError:
        return False
    return True


def _descend(frames: int) -> None:
    if frames:
        _descend(frames - 1)


class _TraceRestorer:
    """When a trace function raises, Python ends the thread's tracing and then drops the frame's, which is this."""

    def __init__(self) -> None:
        self._trace = sys.gettrace()

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        pass

    def __del__(self) -> None:
        sys.settrace(self._trace)
