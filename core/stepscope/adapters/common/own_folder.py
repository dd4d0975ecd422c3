"""Protects the folder in which a script keeps its own checkpoints while the script is run again."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointDocument

OWN_FOLDER = "own_folder"
"""The key of a document's `resume` section that has the folder's path."""


@contextlib.contextmanager
def keeping_own_checkpoints(document: CheckpointDocument) -> Iterator[None]:
    """Put back those that the block deletes. A script may empty the folder, and be stopped before it saves."""
    section: Mapping[str, Any] = document.get("resume") or {}
    if OWN_FOLDER not in section:
        yield
        return
    folder = Path(section[OWN_FOLDER])
    with tempfile.TemporaryDirectory() as copies:
        _copy_missing(folder, Path(copies))
        try:
            yield
        finally:
            _copy_missing(Path(copies), folder)


def _copy_missing(source: Path, target: Path) -> None:
    try:
        for file in source.glob("*.json"):
            if not (target / file.name).exists():
                target.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target)
    except OSError as error:
        raise StepscopeError(f"The script's own checkpoints could not be copied to {target}: {error}") from error
