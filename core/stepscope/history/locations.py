"""From what a user calls a store to the store itself."""

import os
from pathlib import Path

from stepscope.errors import StoreError
from stepscope.history.store import Store
from stepscope.history.stores.deferred import DeferredStore
from stepscope.history.stores.files import absolute_path
from stepscope.history.stores.json_directory import MARKER, JsonDirectoryStore
from stepscope.history.stores.postgres_address import is_address, split
from stepscope.history.stores.sqlite import SqliteStore
from stepscope_resources.home import make_private_folder, user_folder

DEFAULT_STORE = Path(".stepscope", "runs.db")


def examples_store() -> Path:
    return user_folder() / "runs.db"


def nearest_store(folder: Path) -> Path:
    """The default store in `folder` or above it, else the examples'."""
    candidates = (each / DEFAULT_STORE for each in (folder, *folder.parents))
    return next((path for path in candidates if path.is_file()), examples_store())


def open_store(location: str, *, create: bool = True) -> Store:
    """A folder, or a new path that has no suffix or ends with a slash, is a JSON directory; a file is SQLite."""
    if is_address(location):
        split(location)  # refuses other schemes, whether or not psycopg is installed
        from stepscope.history.stores.postgres import PostgresStore

        return PostgresStore(location, create=create)
    path = absolute_path(location)
    if path.name == MARKER:
        path = path.parent
    if path.name == DEFAULT_STORE.parent.name and os.path.isfile(path / DEFAULT_STORE.name):
        path /= DEFAULT_STORE.name
    # Unlike Path's, these tests never raise, which leaves it to the store to say what is wrong with the path.
    if os.path.isdir(path) or (not os.path.exists(path) and (location.endswith(("/", os.sep)) or not path.suffix)):
        return JsonDirectoryStore(path, create=create)
    if create and path.parent.name == DEFAULT_STORE.parent.name and not os.path.exists(path.parent):
        _make_ignored_folder(path.parent)
    return SqliteStore(path, create=create)


def open_or_defer_store(location: str) -> Store:
    """A store that is not there yet is made only when something is written to it."""
    if is_address(location):
        return open_store(location)
    path = absolute_path(location)
    if os.path.exists(path):
        return open_store(location)
    return DeferredStore(path, lambda: open_store(location))


def _make_ignored_folder(folder: Path) -> None:
    try:
        make_private_folder(folder)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise StoreError(
            f"The folder {folder} cannot be made: {error.strerror}. Choose another with --store."
        ) from error
