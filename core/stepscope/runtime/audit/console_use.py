"""Tells that a step may differ from its replay because of what a person typed at a live stop."""

from collections.abc import Iterable

from stepscope.history.records import CONSOLE_NOTE, Note


def console_use(notes: Iterable[Note]) -> str:
    """Sentences for the notes of a step. Empty if the console cannot have changed it."""
    first = next((note.text for note in notes if note.kind == CONSOLE_NOTE), "")
    return first and f"{first} That may have changed the run, and a replay does not repeat it."
