"""Collects what a handler prints, logs and streams, so that it is kept with its step."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TextIO

from msgspec import Struct

from stepscope.diagnostics import log
from stepscope.history.records import STREAMED_NOTE_KINDS, Note
from stepscope.values.secrets import masked, masked_pieces, unfinished_length
from stepscope.values.tree import Tree, storable_text

MAX_NOTE_CHARACTERS = 1_000_000

_EVENTS = ("stream", "event")
_NOTE_OVERHEAD = 50


output_listener: ContextVar[Callable[[str, Note], None] | None] = ContextVar("output_listener", default=None)
"""Is told at once what an executor prints and logs, since a handler that hangs or crashes stores nothing."""


class NoteCollector(Struct, eq=False):
    """The output of one call of a handler, up to a limit. Consecutive pieces of the same kind of text are joined."""

    executor: str
    lines: object = None
    """The call's line recorder, while a line breakpoint is set."""
    has_ended: bool = False
    _notes: list[tuple[str, list[str], Tree]] = []
    _characters_left: int = MAX_NOTE_CHARACTERS

    def end(self) -> None:
        self.has_ended = True
        self.lines = None

    def add(self, kind: str, text: str, data: Tree = None) -> None:
        if self._characters_left <= 0 or not text:
            return
        piece = storable_text(text[: self._characters_left])
        if kind in STREAMED_NOTE_KINDS and self._notes and self._notes[-1][0] == kind:
            self._notes[-1][1].append(piece)
        else:
            self._notes.append((kind, [piece], data))
            self._characters_left -= _NOTE_OVERHEAD
        if kind not in _EVENTS and (listener := output_listener.get()) is not None:
            listener(self.executor, Note(kind, piece, data))
        self._characters_left -= len(text)
        if self._characters_left <= 0:
            self._drop_unfinished_secret()
            self._notes.append(("log", [f"Only the first {MAX_NOTE_CHARACTERS:,} characters are kept."], "WARNING"))

    def _drop_unfinished_secret(self) -> None:
        """The limit may have cut a secret in two, and its first part would not be recognised."""
        pieces = self._notes[-1][1]
        text = "".join(pieces)
        pieces[:] = [text[: len(text) - unfinished_length(text)]]

    def repeats_log_record(self, text: str) -> bool:
        """Whether `text` is a logging handler printing the record that was just noted."""
        return bool(self._notes) and self._notes[-1][0] == "log" and self._notes[-1][1][0].partition("\n")[0] in text

    def notes(self) -> list[Note]:
        if not self._notes:
            return []
        return masked_notes([Note(kind, "".join(pieces), data) for kind, pieces, data in self._notes])


def masked_notes(notes: Sequence[Note]) -> list[Note]:
    """The notes without secrets. Each kind is masked as one text, since another kind may come between two pieces."""
    kinds = {note.kind for note in notes}
    texts = {kind: iter(masked_pieces([note.text for note in notes if note.kind == kind])) for kind in kinds}
    data = [note.data for note in notes]
    if "event" in kinds:
        data = masked(data)
    return [Note(note.kind, next(texts[note.kind]), each) for note, each in zip(notes, data, strict=True)]


current_collector: ContextVar[NoteCollector | None] = ContextVar("current_collector", default=None)


class _Tee:
    def __init__(self, stream: TextIO, kind: str) -> None:
        self._stream = stream
        self._kind = kind

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        collector = current_collector.get()
        if collector is not None and not (self._kind == "stderr" and collector.repeats_log_record(text)):
            collector.add(self._kind, text)
        return written

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_capture_users: list[object] = []
_capture = contextlib.ExitStack()


@contextlib.contextmanager
def capturing() -> Iterator[None]:
    """While this lasts, handlers' prints and log records are noted as well as going where they always go.

    Runs may overlap, so the first to come begins it and the last to leave ends it.
    """
    if not _capture_users:
        _capture.enter_context(_redirected())
    user = object()
    _capture_users.append(user)
    try:
        yield
    finally:
        _capture_users.remove(user)
        if not _capture_users:
            _capture.close()


@contextlib.contextmanager
def _redirected() -> Iterator[None]:
    # A record factory, unlike a handler, leaves the user's own logging set-up as it is.
    make_record = logging.getLogRecordFactory()

    def make_and_note(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if (collector := current_collector.get()) is not None and record.name != log.name:
            # logging itself reports a message that cannot be formatted.
            with contextlib.suppress(TypeError, ValueError, KeyError):
                collector.add("log", logging.Formatter().format(record), record.levelname)
        return record

    logging.setLogRecordFactory(make_and_note)
    out: Any = sys.stdout and _Tee(sys.stdout, "stdout")
    err: Any = sys.stderr and _Tee(sys.stderr, "stderr")
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            yield
    finally:
        if logging.getLogRecordFactory() is make_and_note:
            logging.setLogRecordFactory(make_record)
