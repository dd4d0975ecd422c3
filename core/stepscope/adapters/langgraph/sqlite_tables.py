"""Reads a SqliteSaver's file, without writing to the file or beside it."""

import contextlib
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from stepscope.adapters.langgraph.saver_tables import CheckpointRow, SaverTables, WriteRow
from stepscope.adapters.langgraph.serialized import KnownObjects, read_serialized
from stepscope.errors import StoreError
from stepscope.values.tree import Tree


class SqliteTables(SaverTables):
    """The open tables of a SqliteSaver."""

    writes_table = "writes"
    parameter = "?"

    def __init__(self, database: sqlite3.Connection, file: Path) -> None:
        self._database = database
        self._file = file

    def __str__(self) -> str:
        return str(self._file)

    def select(self, query: str, *parameters: str) -> list[Any]:
        return self._database.execute(query, parameters).fetchall()

    def checkpoints(self, thread: str) -> Iterator[CheckpointRow]:
        query = "SELECT * FROM checkpoints WHERE thread_id = ? ORDER BY checkpoint_id"
        for row in self._database.execute(query, [thread]):
            read = partial(_read_checkpoint, row)
            yield CheckpointRow(row["checkpoint_ns"], row["checkpoint_id"], row["parent_checkpoint_id"], read)

    def writes(self, thread: str) -> Iterator[WriteRow]:
        for row in self._database.execute("SELECT * FROM writes WHERE thread_id = ? ORDER BY task_id, idx", [thread]):
            path = dict(row).get("task_path", "")
            yield WriteRow(row["checkpoint_id"], row["task_id"], path, row["channel"], row["type"], row["value"])


def _read_checkpoint(row: sqlite3.Row, known: KnownObjects) -> tuple[Tree, dict[str, Any]]:
    return read_serialized(row["type"], row["checkpoint"], known), json.loads(row["metadata"] or "{}")


@contextlib.contextmanager
def open_file(file: Path) -> Iterator[SqliteTables]:
    """Reading a write-ahead log writes beside it, so a file that has one is read from a copy."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            address = f"{file.as_uri()}?immutable=1"
            if Path(f"{file}-wal").exists():
                for suffix in ("", "-wal"):
                    shutil.copyfile(f"{file}{suffix}", Path(folder, f"copy{suffix}"))
                address = Path(folder, "copy").as_uri()
            with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
                database.row_factory = sqlite3.Row
                _check_tables(database, file)
                yield SqliteTables(database, file)
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{file} cannot be read: {error}.") from error


def _check_tables(database: sqlite3.Connection, file: Path) -> None:
    """A view or a computed column is a program, which may never end or may make gigabytes."""
    for table in ("checkpoints", "writes"):
        is_view = "SELECT 1 FROM sqlite_master WHERE name = :table COLLATE NOCASE AND type != 'table'"
        has_computed_column = "SELECT 1 FROM pragma_table_xinfo(:table) WHERE hidden"
        if any(database.execute(query, {"table": table}).fetchall() for query in (is_view, has_computed_column)):
            raise StoreError(f"{file} cannot be viewed: its table {table} is computed, and SqliteSaver's is not.")
