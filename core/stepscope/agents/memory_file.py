"""A memory's SQLite file. Each operation has a connection of its own, so threads and processes can share the file."""

import contextlib
import json
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import stepscope as ss
from stepscope.agents.embeddings import embed
from stepscope.agents.tokenizer import keywords_of, words_of
from stepscope_resources.home import make_private_file

VERSION = 1
MAX_KEYWORDS = 1000

_APPLICATION = int.from_bytes(b"ssMe")
_BATCH = 256
_SCHEMA = (
    """CREATE TABLE entries (id INTEGER PRIMARY KEY, history TEXT NOT NULL, key TEXT NOT NULL, part INTEGER NOT NULL,
    length INTEGER NOT NULL, at REAL NOT NULL, body TEXT NOT NULL, UNIQUE (key, part))""",
    "CREATE INDEX entries_by_history ON entries (history, key)",
    """CREATE VIRTUAL TABLE words USING fts5
    (text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'")""",
    "CREATE TABLE vectors (model TEXT, entry INTEGER, vector BLOB NOT NULL, PRIMARY KEY (model, entry))",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)


class MemoryFile:
    """The file of a Memory, with its full-text index and its vectors."""

    def __init__(self, path: Path, embeddings: str | None) -> None:
        self.path = path
        self._model = embeddings

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            make_private_file(self.path)
            with contextlib.closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
                self._prepare(db)
                yield db
        except (sqlite3.Error, OSError) as error:
            raise ss.StepscopeError(f"The memory {self.path} cannot be used: {error}.") from None

    def _prepare(self, db: sqlite3.Connection) -> None:
        if not _scalar(db, "SELECT count(*) FROM sqlite_master"):
            with _transaction(db):
                # Asked again under the write lock, as another process may have been first.
                if not _scalar(db, "SELECT count(*) FROM sqlite_master"):
                    for statement in _SCHEMA:
                        db.execute(statement)
        if _scalar(db, "PRAGMA application_id") != _APPLICATION:
            raise ss.StepscopeError(f"{self.path} is a database, but not a memory. A memory needs a file of its own.")
        if _scalar(db, "PRAGMA user_version") > VERSION:
            raise ss.StepscopeError(f"The memory {self.path} was written by a newer Stepscope.")

    def add(self, history: str, key: str, texts: list[str], source: str) -> None:
        """A second time with the same key, it adds nothing."""
        with self._open() as db, _transaction(db):
            for part, text in enumerate(texts):
                words = words_of(text)
                row = history, key, part, len(words), time.time(), json.dumps({"text": text, "source": source})
                added = db.execute("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
                if added.rowcount:
                    db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (added.lastrowid, " ".join(words)))

    def search(self, query: str, limit: int, history: str, own_keys: Collection[str]) -> list[dict[str, Any]]:
        """The best entries, each text once. Of those that `history` wrote, only `own_keys` take part."""
        with self._open() as db:
            if self._model:
                self._embed_new(db, self._model)
            db.execute("BEGIN")  # so that what is hidden and what is found are consistent
            written = db.execute("SELECT id, key FROM entries WHERE history = ?", (history,))
            hidden = {id for id, key in written if key not in own_keys}
            found: dict[str, dict[str, Any]] = {}
            ranked = _by_meaning(db, query, self._model) if self._model else _by_words(db, query, hidden)
            for id, score in ranked:
                if len(found) >= limit:
                    break
                if id not in hidden:
                    author, at, body = db.execute(
                        "SELECT history, at, body FROM entries WHERE id = ?", (id,)
                    ).fetchone()
                    entry = json.loads(body) | {"score": round(score, 4), "history": author, "at": at}
                    found.setdefault(entry["text"], entry)
            return list(found.values())

    def _embed_new(self, db: sqlite3.Connection, model: str) -> None:
        """Entries get their vectors when first searched, so embeddings can be turned on for a memory in use."""
        last = "SELECT coalesce(max(entry), 0) FROM vectors WHERE model = ?"
        newer = f"SELECT id, body FROM entries WHERE id > ({last}) ORDER BY id LIMIT {_BATCH}"
        while rows := db.execute(newer, (model,)).fetchall():
            vectors = embed(model, [json.loads(body)["text"] for _, body in rows])
            with _transaction(db):
                made = ((model, id, vector.tobytes()) for (id, _), vector in zip(rows, vectors, strict=True))
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", made)


def _scalar(db: sqlite3.Connection, query: str) -> Any:
    return db.execute(query).fetchone()[0]


@contextlib.contextmanager
def _transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _by_words(db: sqlite3.Connection, query: str, hidden: set[int]) -> list[tuple[int, float]]:
    """The score is the share of the query that an entry holds, where rarer words weigh more.

    FTS5's own rank would count hidden entries, and is near zero for every entry of a small memory.
    """
    keywords = keywords_of(query)
    if len(keywords) > MAX_KEYWORDS:
        raise ss.StepscopeError(f"A query may have {MAX_KEYWORDS:,} different words, and this has {len(keywords):,}.")
    entries = _scalar(db, "SELECT count(*) FROM entries") - len(hidden)
    matching = "SELECT id, length FROM entries WHERE id IN (SELECT rowid FROM words WHERE words MATCH ?)"
    weights: Counter[Any] = Counter()
    total_weight = 0.0
    for word in keywords:
        matches = [row for row in db.execute(matching, (f'"{word}"',)) if row[0] not in hidden]
        weight = math.log(1 + entries / max(len(matches), 1))
        weights.update(dict.fromkeys(matches, weight))
        total_weight += weight
    # Among equals, the shortest and then the newest.
    ranked = sorted(weights.items(), key=lambda each: (-round(each[1], 9), each[0][1], -each[0][0]))
    return [(id, weight / total_weight) for (id, _), weight in ranked]


def _by_meaning(db: sqlite3.Connection, query: str, model: str) -> list[tuple[int, float]]:
    """The score is the cosine."""
    import numpy as np

    rows = db.execute("SELECT entry, vector FROM vectors WHERE model = ? ORDER BY entry DESC", (model,)).fetchall()
    if not rows or not query.strip():
        return []
    vectors = np.frombuffer(b"".join(vector for _, vector in rows), "<f4").reshape(len(rows), -1)
    scores = vectors @ embed(model, [query], is_query=True)[0]
    return [(rows[index][0], float(scores[index])) for index in np.argsort(-scores, kind="stable")]
