"""What a SQLite store is made of, and the checks that its tables and its index are sound.

A checksum shows that a record has changed, but not that one is hidden. These checks do.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any

from stepscope.errors import DamagedError
from stepscope.history.store import FORMAT_VERSION

APPLICATION_ID = 0x53_74_53_63

# Part of format version 1: a store's tables must have been made with these exact words.
_TABLES = (
    "CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, run TEXT NOT NULL,"
    " key TEXT NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (kind, run, key))",
    "CREATE TABLE blobs (id BLOB NOT NULL UNIQUE, body BLOB NOT NULL)",
    "CREATE TABLE leases (run TEXT PRIMARY KEY, token INTEGER NOT NULL) WITHOUT ROWID",
)
CREATE = (*_TABLES, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}")
NEWEST = "SELECT coalesce(max(position), 0) FROM records"

_DEFINITIONS = "SELECT sql FROM sqlite_master WHERE name IN ('records', 'blobs', 'leases')"

# SQLite skips such an entry when it looks for those around a place. Numbers sort before all text.
_ENTRY_WITHOUT_TEXT = """
SELECT 1 FROM records INDEXED BY sqlite_autoindex_records_1 WHERE (+kind >= '' AND +run >= '' AND +key >= '') IS NOT 1
"""

# `entry` is read from the index, and `stored` from the table. An entry that differs from its row finds none.
_ROW_OF_ENTRY = """
LEFT JOIN records AS stored NOT INDEXED ON stored.position = entry.position
AND +stored.kind = +entry.kind AND +stored.run = +entry.run AND +stored.key = +entry.key
"""
_RANGE = f"""
SELECT entry.kind, entry.run, entry.key, stored.body, stored.checksum, stored.position
FROM records AS entry {_ROW_OF_ENTRY} WHERE {{}} ORDER BY {{}} LIMIT ?
"""
_ENTRIES_AROUND = """
SELECT * FROM (
    SELECT kind, run, key, position FROM records WHERE (kind, run, key) < (?, ?, ?)
    ORDER BY kind DESC, run DESC, key DESC LIMIT 1
) UNION ALL SELECT * FROM (
    SELECT kind, run, key, position FROM records WHERE (kind, run, key) >= (?, ?, ?) ORDER BY kind, run, key LIMIT 1
)
"""
_WRONG_ENTRIES_AROUND = f"SELECT 1 FROM ({_ENTRIES_AROUND}) AS entry {_ROW_OF_ENTRY} WHERE stored.position IS NULL"


def check_tables(db: sqlite3.Connection, store: object, *, all_pages: bool = False) -> None:
    """Refuse tables that are not defined as ours are, and pages of records that are not linked as they should be."""
    if {sql for (sql,) in db.execute(_DEFINITIONS)} != set(_TABLES):
        raise DamagedError(f"The store {store} is damaged: the definition of its tables has changed.")
    report = db.execute("PRAGMA quick_check" if all_pages else "PRAGMA quick_check(records)").fetchall()[0][0]
    if report != "ok":
        problem = report.removeprefix("*** in database main ***\n").partition("\n")[0]
        raise DamagedError(f"The store {store} is damaged, so that records may be hidden. SQLite reports: {problem}.")
    if db.execute(_ENTRY_WITHOUT_TEXT).fetchall():
        raise DamagedError(f"The store {store} is damaged, so that records may be hidden: its index has a broken name.")


def read_range(
    db: sqlite3.Connection,
    kind: str,
    run: str | None,
    first: str | None,
    last: str | None,
    limit: int | None,
    reverse: bool,
) -> list[Any] | None:
    """The rows for `Store.read`, or None if a damaged entry of the index may hide one.

    Such an entry can mislead the search for the start, or end the scan early. Either way it lies next to that place.
    """
    conditions = {"entry.kind = ?": kind, "entry.run = ?": run, "entry.key >= ?": first, "entry.key <= ?": last}
    given = {condition: value for condition, value in conditions.items() if value is not None}
    order = "entry.run DESC, entry.key DESC" if reverse else "entry.run, entry.key"
    query = _RANGE.format(" AND ".join(given), order)
    rows = db.execute(query, [*given.values(), -1 if limit is None else limit]).fetchall()
    if None in [row[-1] for row in rows]:
        return None
    if rows and run is not None and first is not None and first == last:  # the one record that was asked for
        return rows
    start = [kind]
    if run is not None:
        key = last if reverse else first
        start += [run] if key is None else [run, key]
    places = [_place(start, after=reverse)]
    if rows:
        places.append(_place(rows[-1][:3], after=not reverse))
    if any(db.execute(_WRONG_ENTRIES_AROUND, place * 2).fetchall() for place in places):
        return None
    return rows


def _place(name: Sequence[str], *, after: bool) -> list[str]:
    """The place in the index just before, or just after, all names that begin with these parts."""
    parts = list(name)
    if after:
        parts[-1] += "\0"
    return parts + [""] * (3 - len(parts))
