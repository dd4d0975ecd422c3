"""The artifacts that state refers to, read from the store and written to a file."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from stepscope.errors import DamagedError, StepscopeError
from stepscope.history.contents import read_content
from stepscope.history.record_store import RecordStore
from stepscope.history.stores.files import write_atomically
from stepscope.values.display import size_text
from stepscope.values.parts import fields_of
from stepscope.values.text import decoded_text
from stepscope.values.tree import Tree

_LONGEST_FILE_NAME = 60


class ArtifactRef(NamedTuple):
    """A reference to an artifact: content that is stored apart from the state, under its hash."""

    name: str
    media_type: str
    size: int
    sha256: str

    def __str__(self) -> str:
        return f"{self.name} · {size_text(self.size)}"

    @property
    def file_name(self) -> str:
        """Only a name: an artifact cannot choose the folder that it is saved in."""
        name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", self.name)[-1]).strip(". ")
        return name[-_LONGEST_FILE_NAME:] or "artifact"

    def read(self, record_store: RecordStore, root: str) -> bytes:
        data = read_content(record_store, root, self.sha256)
        if isinstance(data, str) or hashlib.sha256(data).hexdigest() != self.sha256:
            raise DamagedError(f"The content of the artifact {self.name} does not match its hash.")
        return data


def artifact_in(tree: Tree) -> ArtifactRef | None:
    fields = fields_of(tree)
    if [type(fields.get(name)) for name in ArtifactRef._fields] != [str, str, int, str]:
        return None
    return ArtifactRef(*(fields[name] for name in ArtifactRef._fields))


def _encodings_allowed_by(media_type: str) -> list[str]:
    declared = re.findall(r"charset=\"?([\w-]+)", media_type)
    if media_type.startswith("text/"):
        return [*declared, "utf-8", "cp1252"]
    return [*declared, "utf-8"]


def text_of(data: bytes, media_type: str) -> str | None:
    """An artifact's text, with plain line ends. None if it is not text."""
    text = decoded_text(data, _encodings_allowed_by(media_type))
    if text is None or "\0" in text:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def save(data: bytes, path: Path) -> None:
    try:
        write_atomically(path, data)
    except OSError as error:
        raise StepscopeError(f"{path} cannot be written: {error.strerror}.") from None
