"""Text files as editors save them. The text always has plain line ends; the file keeps its own."""

import codecs
import difflib
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from stepscope.design.model.design import error_at
from stepscope.values.schemas import did_you_mean
from stepscope.values.text import encoding_of

MAX_FILE_BYTES = 2**20

_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class TextFile:
    """A file's text, with the encoding, byte order mark and line ends that it was saved with."""

    text: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""
    line_ends: tuple[str, ...] = ()

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding. Lines that were there keep their ends, and new ones get the commonest."""
        *lines, last = text.split("\n")
        counts = Counter(self.line_ends or ["\n"])
        ends = [counts.most_common(1)[0][0]] * len(lines)
        if len(counts) > 1:
            matcher = difflib.SequenceMatcher(None, self.text.split("\n")[:-1], lines)
            for old, new, size in matcher.get_matching_blocks():
                ends[new : new + size] = self.line_ends[old : old + size]
        return self.bom + ("".join(map(str.__add__, lines, ends)) + last).encode(self.encoding)


def plain_line_ends(text: str) -> str:
    return _LINE_END.sub("\n", text)


def missing_file(path: Path, shown: str) -> str:
    """The message for a file that is not there, with a hint at what may have been meant."""
    try:
        siblings = os.listdir(path.parent)
    except (OSError, ValueError):
        siblings = []
    if "\\" in shown and os.sep != "\\":
        hint = " Write / between folders."
    else:
        hint = did_you_mean(path.name, siblings)
    return f"There is no file {shown}.{hint}"


def read_bytes(path: Path) -> bytes:
    if not os.path.isfile(path):
        raise error_at(path, 1, missing_file(path, path.name))
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise error_at(path, 1, f"The file cannot be read: {error.strerror}.") from None


def check_size(data: bytes, path: Path) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise error_at(path, 1, "The file may be at most 1 MB. Move parts of it into other files.")


def decode(data: bytes, path: Path) -> TextFile:
    check_size(data, path)
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        line = len(_LINE_END.findall(before)) + 1
        message = f"This line is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise error_at(path, line, message) from None
    bom = data[: len("".encode(encoding))]
    return TextFile(plain_line_ends(text), _encoding_to_save(encoding, bom), bom, tuple(_LINE_END.findall(text)))


def _encoding_to_save(encoding: str, bom: bytes) -> str:
    """The form of `encoding` that adds no mark of its own, and keeps the file's byte order and not this machine's."""
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if bom.startswith(codecs.BOM_LE) else "-be")
    return encoding.removesuffix("-sig")
