"""Remembers which line of the user's code made a framework's object, such as an agent that has no code of theirs."""

import contextlib
import os
import weakref
from typing import Any

from stepscope.runtime.calls.intercepted import SourceLine
from stepscope.runtime.calls.scope import users_line

_lines: dict[int, SourceLine] = {}
"""By the id of the object, which may have no hash."""


def note_making(made: Any, line: SourceLine | None = None) -> None:
    """`line` replaces what is known. Without it, the line that is running counts, unless an earlier one did."""
    if id(made) in _lines:
        _lines[id(made)] = line or _lines[id(made)]
        return
    with contextlib.suppress(TypeError):  # it takes no weak reference, so its id might go to another object
        weakref.finalize(made, _lines.pop, id(made), None)
        _lines[id(made)] = line or users_line()


def making_line(made: Any) -> SourceLine | None:
    return _lines.get(id(made))


def place_of_making(*candidates: Any) -> tuple[str, int] | None:
    """The file and line of the first for which they are known, as a topology holds them."""
    line = next((each for each in map(making_line, candidates) if each and each.file), None)
    return (os.path.abspath(line.file), line.line) if line else None
