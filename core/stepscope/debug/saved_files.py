"""The files in the user's folder that belong to one workflow or store, such as its breakpoints and watches."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec

from stepscope.errors import StepscopeError
from stepscope.history.stores.files import write_atomically
from stepscope.values.text import encoding_of
from stepscope_resources.home import PRIVATE_FOLDER, user_folder


def hashed_name(key: str) -> str:
    """A file name for any text."""
    return hashlib.sha256(os.fsencode(key)).hexdigest()[:24]


def saved_file(folder: str, key: str, suffix: str = ".json") -> Path:
    return user_folder() / folder / (hashed_name(key) + suffix)


def read_saved(file: Path, type: Any, what: str) -> Any:
    """None if there is no such file. `what` names its content in an error."""
    try:
        data = file.read_bytes()
        return msgspec.json.decode(data.decode(encoding_of(data)), type=type)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
        raise StepscopeError(f"The saved {what} in {file} cannot be read: {error}") from error


def write_saved(file: Path, content: Any, what: str) -> None:
    try:
        write_atomically(file, msgspec.json.encode(content), PRIVATE_FOLDER)
    except OSError as error:
        raise StepscopeError(f"The {what} cannot be saved in {file}: {error.strerror}.") from error
