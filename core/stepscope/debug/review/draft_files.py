"""The files in the user's folder that hold one store's drafts."""

import os
import secrets
from pathlib import Path
from typing import Any

import msgspec

from stepscope.debug.saved_files import hashed_name, read_saved, saved_file, write_saved
from stepscope.errors import StepscopeError

FORMAT_VERSION = 1
_SUFFIX = ".json"


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    """What the form for one request held, even if that was no valid answer yet."""

    version: int = FORMAT_VERSION
    request: str
    form: Any
    """What the form needs to show it again."""
    text: str
    """The same for people to read, when there is no form for it any more."""
    revision: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    """Differs from save to save, so that a form can tell whether the saved draft is still the one that it knows."""


class _Version(msgspec.Struct):
    version: int


class DraftFiles:
    """A folder with a file for each draft, so that windows which answer different requests share no file."""

    def __init__(self, store: str) -> None:
        """`store` is the store's own name for itself: a resolved path, or an address without its password."""
        self.folder = saved_file("drafts", store, suffix="")

    def name_for(self, request: str) -> str:
        return hashed_name(request) + _SUFFIX

    def names(self) -> set[str]:
        try:
            return {name for name in os.listdir(self.folder) if name.endswith(_SUFFIX)}
        except OSError:  # most stores have no drafts; any other cause is reported when one is read or saved
            return set()

    def path(self, name: str) -> Path:
        return self.folder / name

    def read(self, name: str) -> Draft | None:
        file = self.path(name)
        header = read_saved(file, _Version, "draft")
        if header is not None and header.version > FORMAT_VERSION:
            raise StepscopeError(f"The draft in {file} was saved by a newer Stepscope. Upgrade to open it.")
        draft: Draft | None = read_saved(file, Draft, "draft")
        return draft

    def write(self, draft: Draft) -> None:
        write_saved(self.path(self.name_for(draft.request)), draft, "draft")

    def set_aside(self, name: str) -> None:
        """Give a file a name that is no request's, so that nothing replaces it."""
        file = self.path(name)
        try:
            file.rename(file.with_suffix(f".{secrets.token_hex(4)}{_SUFFIX}"))
        except FileNotFoundError:
            return
        except OSError as error:
            raise StepscopeError(f"The draft in {file} cannot be renamed: {error.strerror}.") from error

    def remove(self, name: str) -> None:
        try:
            self.path(name).unlink()
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            raise StepscopeError(f"The draft in {self.path(name)} cannot be removed: {error.strerror}.") from error
