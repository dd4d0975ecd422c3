"""Takes the calls of `breakpoint()` where pdb cannot have them, since no terminal is there for it."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

Receiver = Callable[[FrameType], bool]
"""Is given the caller's frame. False if it cannot stop there."""

_receiver: Receiver | None = None
_users: list[object] = []
_replaced = sys.breakpointhook


def is_turned_off() -> bool:
    return os.environ.get("PYTHONBREAKPOINT") == "0"


def set_receiver(receiver: Receiver | None) -> None:
    global _receiver
    _receiver = receiver


@contextlib.contextmanager
def taking_breakpoint_calls() -> Iterator[None]:
    """Uses may overlap. A call that the receiver does not take is skipped, with a line on standard error."""
    global _replaced
    if not _users:
        _replaced = sys.breakpointhook
        sys.breakpointhook = _on_call
    user = object()
    _users.append(user)
    try:
        yield
    finally:
        _users.remove(user)
        if not _users and sys.breakpointhook is _on_call:
            sys.breakpointhook = _replaced


def _on_call(*args: Any, **kwargs: Any) -> None:
    frame = sys._getframe(1)
    if is_turned_off() or (_receiver is not None and _receiver(frame)):
        return
    print(
        f"breakpoint() at {frame.f_code.co_filename}:{frame.f_lineno} was skipped, since pdb has no terminal here. "
        "It stops a live run in the window, once the code is loaded.",
        file=sys.stderr,
    )
