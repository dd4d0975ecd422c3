"""Opens the database of a SQLite store. A file that is no store, or that may hide records, is refused untouched."""

import contextlib
import os
import sqlite3
from pathlib import Path

from stepscope.errors import StoreError
from stepscope.history.store import check_version
from stepscope.history.stores import sqlite_schema as schema
from stepscope.history.stores.sqlite_files import SyncedPosition, has_log
from stepscope_resources.home import make_private_file

BUSY_SECONDS = 30

_HEADER = b"SQLite format 3\0"
# One statement, so that all three are consistent while another process is making the store.
_IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"


def error_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def open_database(path: Path, synced_position: SyncedPosition, *, create: bool) -> sqlite3.Connection:
    """With `create`, the database may be empty."""
    _check_file(path, create)
    options = "mode=rwc"
    is_checked = False
    if has_log(path):
        # Closing a connection that may write would fold the log into a file that may not be ours.
        with contextlib.closing(_connect(path, "mode=ro")) as probe:
            is_checked = _check_contents(probe, path, synced_position)
    elif not os.access(path.parent, os.W_OK):
        options = "immutable=1"  # otherwise SQLite must make its log beside the file, even to read
    with contextlib.ExitStack() as on_failure:
        db = _connect(path, options)
        on_failure.callback(db.close)
        if not (is_checked or _check_contents(db, path, synced_position) or create):
            raise _not_found(path)
        on_failure.pop_all()
    return db


def is_empty(db: sqlite3.Connection, path: Path) -> bool:
    """Refuses a database that is neither empty nor a store that this version can read."""
    try:
        ((application, version, tables),) = db.execute(_IDENTITY).fetchall()
    except sqlite3.DatabaseError as error:
        if error_code(error) == sqlite3.SQLITE_NOTADB:
            raise _not_a_store(path, "it is not a SQLite database") from None
        raise
    if not (application or version or tables):
        return True
    if application != schema.APPLICATION_ID:
        raise _not_a_store(path, "it is another program's SQLite database")
    check_version(path, version)
    return False


def _check_file(path: Path, create: bool) -> None:
    if path.is_dir():
        raise _not_a_store(path, "it is a folder")
    if not path.exists() or path.stat().st_size == 0:
        if not create:
            raise _not_found(path)
        make_private_file(path)
    elif path.stat().st_size < len(_HEADER):  # SQLite would take a one-byte file for an empty one
        raise _not_a_store(path, "it is not a SQLite database")


def _check_contents(db: sqlite3.Connection, path: Path, synced_position: SyncedPosition) -> bool:
    """Refuses a store that may hide records. False if the database is empty."""
    synced = synced_position.read()  # first, as another process may be adding records
    if is_empty(db, path):
        return False
    schema.check_tables(db, path)
    ((newest,),) = db.execute(schema.NEWEST).fetchall()
    if newest < synced:
        raise synced_position.lost_records_error(newest, synced)
    return True


def _connect(path: Path, options: str) -> sqlite3.Connection:
    address = f"{path.as_uri()}?{options}"
    return sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _not_a_store(path: Path, why: str) -> StoreError:
    return StoreError(f"{path} is not a Stepscope store: {why}. It was left untouched.")


def _not_found(path: Path) -> StoreError:
    return StoreError(f"There is no store at {path}.")
