"""The prints that the user has added, which stay with their statements when a file is saved."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from stepscope.runtime.lines.live.places import LineChecksums, line_checksums, moved_line
from stepscope.runtime.lines.recording import LinePrint


class AddedPrints:
    """The prints, each with the text that it was put on. `sources` are older texts of files, as a replay has them."""

    def __init__(self) -> None:
        self._added: list[tuple[LinePrint, LineChecksums]] = []

    def placed_in(self, sources: Mapping[str, str]) -> list[LinePrint]:
        """With the line numbers of `sources`, and for other files with those of today."""
        return list(dict.fromkeys(_moved(*each, sources) for each in self._added))

    def add(self, line_print: LinePrint, sources: Mapping[str, str]) -> None:
        if line_print not in self.placed_in(sources):
            self._added.append((line_print, line_checksums(text_in(sources, line_print.file))))

    def remove(self, line_print: LinePrint, sources: Mapping[str, str]) -> None:
        self._added = [each for each in self._added if _moved(*each, sources) != line_print]


def text_in(sources: Mapping[str, str], file: str) -> str | bytes:
    """The file's text in `sources`, or else today's. Empty if it cannot be read."""
    if file in sources:
        return sources[file]
    with suppress(OSError):
        return Path(file).read_bytes()
    return b""


def _moved(line_print: LinePrint, checksums: LineChecksums, sources: Mapping[str, str]) -> LinePrint:
    shown = line_checksums(text_in(sources, line_print.file))
    return replace(line_print, line=moved_line(line_print.line, checksums, shown))
