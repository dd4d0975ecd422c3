"""What a command prints: its result on standard output, as text or JSON, and all else on standard error."""

import contextlib
import json
import os
import sys
from typing import Any, TextIO

_CONTROL_CHARACTERS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


def _write(stream: TextIO | None, text: str) -> None:
    """A reader that has left, as `head` does, changes neither the work nor the exit status."""
    if stream is None:
        return
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _print(stream: TextIO | None, text: str, style: str) -> None:
    text = text.replace("\r\n", "\n").translate(_CONTROL_CHARACTERS)  # users' text must not steer the terminal
    if style and _is_terminal(stream) and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb":
        text = f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    _write(stream, text + "\n")


class CommandOutput:
    """The output of one command: its result as text or JSON, and notes on standard error.

    With `as_json` it takes standard output for itself, until the process ends. That is done with descriptors, so that
    it holds for C code, child processes and exit handlers too.
    """

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.document: Any = None
        self._out = sys.stdout
        self._err = sys.stderr
        self._document_descriptor: int | None = None
        if as_json and sys.stdout is not None:
            self._document_descriptor = os.dup(1)
            os.dup2(2, 1)

    @property
    def has_terminal(self) -> bool:
        return _is_terminal(self._err)

    def line(self, text: str = "", style: str = "") -> None:
        """Part of the result, for people."""
        if not self.as_json:
            _print(self._out, text, style)

    def note(self, text: str, style: str = "") -> None:
        """A message beside the result, on standard error."""
        _write(self._out, "")  # what handlers printed comes first
        _print(self._err, text, style)

    def prompt(self, text: str) -> None:
        _write(self._err, text)

    def table(self, rows: list[tuple[str, ...]]) -> None:
        """The first row is the heading."""
        widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
        for index, row in enumerate(rows):
            self.line("  ".join(map(str.ljust, row, widths)).rstrip(), "" if index else "bold")

    def finish(self) -> None:
        _write(self._out, "")
        descriptor = self._document_descriptor
        self._document_descriptor = None
        if descriptor is not None:
            with contextlib.suppress(BrokenPipeError), open(descriptor, "w", encoding="ascii") as original:
                original.write(json.dumps(self.document, indent=2) + "\n")
