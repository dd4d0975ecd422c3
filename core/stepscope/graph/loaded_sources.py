"""The text of users' files as it was when they were loaded, which is what runs even after they are edited."""

import contextlib
from pathlib import Path

loaded_sources: dict[str, bytes] = {}
"""By the file's path."""


def read_for_loading(file: Path) -> bytes:
    source = file.read_bytes()
    loaded_sources[str(file)] = source
    return source


def source_as_loaded(file: str) -> bytes:
    """For a file whose loading was not seen, its text now. Empty if it cannot be read."""
    if file in loaded_sources:
        return loaded_sources[file]
    with contextlib.suppress(OSError):
        return Path(file).read_bytes()
    return b""
