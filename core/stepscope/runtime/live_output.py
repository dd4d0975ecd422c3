"""What handlers print and stream, passed on while their step is still running."""

from collections.abc import Callable
from typing import Any

import msgspec

from stepscope.history.records import Note

PROMPT = "prompt"
"""The kind of note by which a script says that it waits for a line of input. Its text is what it last printed."""


class OutputChunk(msgspec.Struct, frozen=True):
    """Streamed text, a custom event, a print or a log record, from a step that is not stored yet."""

    step: int
    executor: str
    note: Note


Listener = Callable[[OutputChunk], Any]
