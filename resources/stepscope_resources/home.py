"""Where the user's own files are. The window needs this before it has imported the core."""

import os
from pathlib import Path

import platformdirs


def user_folder() -> Path:
    """Holds the examples' store and the user's settings."""
    return Path(os.environ.get("STEPSCOPE_HOME") or platformdirs.user_data_path("stepscope", appauthor=False))
