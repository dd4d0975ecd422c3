"""What handlers print and stream, passed on while their step is still running."""

from collections.abc import Callable
from typing import Any

import msgspec

from stepscope.history.records import Note
from stepscope.runtime.events import CustomEvent, Event, TextStreamed
from stepscope.values.codec import Codec
from stepscope.values.tree import storable_text

PROMPT = "prompt"
"""The kind of note by which a script says that it waits for a line of input. Its text is what it last printed."""
NEXT_RUN = "next run"
"""The kind of note by which a script says that it has gone on to another run. Its text is the run's id."""
CALL_STOPPED = "call stopped"
"""The kind of note by which a call says that it waits at a breakpoint. Its data is a StoppedCall."""
CALL_RELEASED = "call released"
"""The kind of note by which such a call says that it waits no longer. Its text is the StoppedCall's id."""
LINE_STOPPED = "line stopped"
"""The kind of note by which a thread says that it waits before a line. Its data is a StoppedLine."""
LINE_RELEASED = "line released"
"""The kind of note by which such a thread says that it waits no longer. Its text is the StoppedLine's id."""
LINE_STEP_ENDED = "line step ended"
"""The kind of note which says that a step by line has left the user's code, and so will stop at no line."""
NEEDS_OWN_PROCESS = "needs own process"
"""The kind of note which says that an embedded run was cancelled at a `breakpoint()`. Its text is the place."""


class OutputChunk(msgspec.Struct, frozen=True):
    """A piece of streamed text, a custom event, a print or a log record, from a step that is not stored yet."""

    step: int
    executor: str
    note: Note


Listener = Callable[[OutputChunk], Any]


def chunk_of(event: Event, step: int, codec: Codec) -> OutputChunk | None:
    """None for the events that history shows."""
    if isinstance(event, TextStreamed):
        return OutputChunk(step, event.executor, Note("stream", storable_text(event.text)))
    if isinstance(event, CustomEvent):
        return OutputChunk(step, event.executor, Note("event", storable_text(event.name), codec.encode(event.data)))
    return None
