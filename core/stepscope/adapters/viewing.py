"""Other frameworks' stores, for viewing. They are only read; what they hold is copied into a store of our own."""

import contextlib
import hashlib
import os
import sqlite3
from pathlib import Path

from stepscope.history.stores.json_directory import MARKER
from stepscope_resources.home import user_folder

_FIRST_BYTES = 2**18
_FILES_TRIED = 20


def copy_for_viewing(location: str) -> str:
    """The copy's location, brought up to date; empty if `location` is no other framework's store."""
    path = Path(location)
    if path.suffix == ".json" and path.name != MARKER and _is_checkpoint_file(path):
        path = path.parent
    if os.path.isdir(path) and _is_checkpoint_folder(path):
        from stepscope.adapters.agent_framework.store_reader import read_runs as read_folder

        runs = read_folder(path)
    elif os.path.isfile(path) and _is_graph_database(path):
        from stepscope.adapters.langgraph.store_reader import read_runs as read_database

        runs = read_database(path)
    else:
        return ""
    from stepscope.adapters.common.stored_runs import copy_runs

    copy = user_folder() / "viewed" / f"{path.stem[:40]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}.db"
    copy_runs(runs, path, copy)
    return str(copy)


def _beginning(file: Path) -> bytes:
    with contextlib.suppress(OSError), open(file, "rb") as opened:
        return opened.read(_FIRST_BYTES)
    return b""


def _is_checkpoint_file(file: Path) -> bool:
    return os.path.isfile(file) and b"graph_signature_hash" in _beginning(file).replace(b"\0", b"")


def _is_checkpoint_folder(folder: Path) -> bool:
    if os.path.exists(folder / MARKER):
        return False
    return any(map(_is_checkpoint_file, sorted(folder.glob("*.json"))[:_FILES_TRIED]))


def _is_graph_database(file: Path) -> bool:
    """Through SQLite, since closing the file in any other way would drop the locks that this process has on it."""
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        tables = set()
    if tables:
        return {"checkpoints", "writes"} <= tables
    return b"CREATE TABLE checkpoints" in _beginning(Path(f"{file}-wal"))
