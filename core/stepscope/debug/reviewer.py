"""The name under which a person's answers are stored. The window and the command line share it."""

import getpass
from pathlib import Path

import msgspec

from stepscope.debug.saved_files import read_saved, write_saved
from stepscope.history.requests import checked_name
from stepscope_resources.home import user_folder

_WHAT = "reviewer's name"


class _Setting(msgspec.Struct):
    """What the file holds. An empty name stands for the login."""

    name: str = ""


def reviewer_name() -> str:
    """The name that was set, or else the login. Raises StepscopeError if the setting cannot be read."""
    setting = read_saved(_file(), _Setting, _WHAT) or _Setting()
    return checked_name(setting.name) or login_name()


def set_reviewer_name(name: str) -> None:
    """An empty one goes back to the login."""
    write_saved(_file(), _Setting(checked_name(name)), _WHAT)


def login_name() -> str:
    """Empty if the system knows none, as in a container that runs under a bare user id."""
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # before Python 3.13: KeyError on Unix, and ImportError on Windows
        return ""


def _file() -> Path:
    return user_folder() / "reviewer.json"
