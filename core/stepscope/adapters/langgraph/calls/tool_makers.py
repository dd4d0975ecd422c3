"""Remembers which expression of the user's code made each tool.

A library's tool, such as a retriever's, has no code of the user's. What the user edits is the expression that makes it.
"""

import functools
import inspect
import itertools
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from stepscope.graph.code_owners import is_users_file
from stepscope.runtime.calls.definitions import Definition, source_file

_OUTER_MODULES = ("stepscope", "langgraph.pregel", "asyncio", "importlib")
"""The user's code beyond these only runs or imports what makes the tool."""
_AGENT_WORDS = ("agent", "supervisor")

_call_ends: dict[int, tuple[str, int | None, int | None]] = {}
"""By the id of a tool, which cannot be hashed: the file, line and column where the call that made it ends."""


def makers_of(tool: Any) -> list[Definition]:
    """The call that made a tool, if that is known."""
    if id(tool) not in _call_ends:
        return []
    file, line, column = _call_ends[id(tool)]
    return source_file(file).calls_ending_at(line, column)


def noting_maker(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def noted(tool: Any, /, *args: Any, **kwargs: Any) -> None:
        init(tool, *args, **kwargs)
        own = inspect.currentframe()
        frame = _making_frame(own.f_back if own else None)
        if frame is not None:
            positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
            _, line, _, column = next(positions)
            _call_ends[id(tool)] = frame.f_code.co_filename, line, column
            weakref.finalize(tool, _call_ends.pop, id(tool), None)

    return noted


def _making_frame(frame: FrameType | None) -> FrameType | None:
    """None for a tool that comes with an agent, since an edit of that agent's prompt is not one of the tool."""
    called = ""
    while frame is not None:
        if is_users_file(frame.f_code.co_filename):
            return None if any(word in called for word in _AGENT_WORDS) else frame
        if str(frame.f_globals.get("__name__")).startswith(_OUTER_MODULES):
            return None
        called = frame.f_code.co_name
        frame = frame.f_back
    return None
