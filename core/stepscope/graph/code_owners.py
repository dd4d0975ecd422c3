"""Whose a file of code is: the user's, a library's or ours."""

import os
import sysconfig
from functools import cache
from pathlib import Path

_PACKAGE_FOLDER = str(Path(__file__).parent.parent)
_EXAMPLES_FOLDER = f"{_PACKAGE_FOLDER}_resources{os.sep}"
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or file.startswith("<") or "site-packages" in file


def is_ours(file: str) -> bool:
    return Path(file).is_relative_to(_PACKAGE_FOLDER) or file.startswith("<frozen")


@cache
def is_users_file(file: str) -> bool:
    """The examples and lessons count too, wherever they are installed."""
    return not (is_library(file) or is_ours(file)) or file.startswith(_EXAMPLES_FOLDER)
