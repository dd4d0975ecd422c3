"""Where the user's own files are. The window needs this before it has imported the core."""

import contextlib
import os
from pathlib import Path

import platformdirs

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600


def user_folder() -> Path:
    """Holds the examples' store and the user's settings."""
    return Path(os.environ.get("STEPSCOPE_HOME") or platformdirs.user_data_path("stepscope", appauthor=False))


def cache_folder() -> Path:
    """Holds what can be downloaded or made again."""
    return platformdirs.user_cache_path("stepscope", appauthor=False)


def make_private_folder(folder: Path) -> None:
    """Make a folder, and those above it that are missing, for this user alone. One that exists keeps its mode."""
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(PRIVATE_FOLDER, exist_ok=True)


def make_private_file(file: Path) -> None:
    """Make an empty file for this user alone. One that exists is not even opened, as that drops SQLite's locks."""
    make_private_folder(file.parent)
    with contextlib.suppress(FileExistsError):
        file.touch(PRIVATE_FILE, exist_ok=False)
