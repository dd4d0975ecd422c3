"""A small store of another framework that would take huge time or memory to view."""

import base64
import contextlib
import json
import pickle
import sqlite3

import msgspec
import pytest

import stepscope as ss
from stepscope.adapters.viewing import open_for_viewing

TABLES = """
CREATE TABLE checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata);
CREATE TABLE writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, value);
"""


def doubled(container):
    value = container([0])
    for _ in range(60):
        value = container([value, value])
    return pickle.dumps(value, protocol=4)


PICKLES = {
    "lists that double": (doubled(list), "limit of 100 parts a byte"),
    "tuples that double, hashed": (
        doubled(tuple)[11:-1].join([pickle.MARK, pickle.FROZENSET + pickle.STOP]),
        "limit of 100 parts a byte",
    ),
    "a huge memo": (b"\x80\x04]r\x00\x00\x00\x04.", "it numbers a part 67,108,864"),
}


def graph_store(file, kind, data, script=""):
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.executescript(TABLES)
        db.execute("INSERT INTO checkpoints VALUES ('t', '', '1', NULL, ?, ?, '{}')", [kind, data])
        db.executescript(script)
    return str(file)


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_that_would_unfold_hugely_is_refused(name, tmp_path):
    data, message = PICKLES[name]
    with pytest.raises(ss.StepscopeError, match=message):
        open_for_viewing(graph_store(tmp_path / "graph.db", "pickle", data))
    state = {"__pickled__": base64.b64encode(data).decode(), "__type__": "builtins:list"}
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "1.json").write_text(json.dumps({"graph_signature_hash": "", "state": state}))
    with pytest.raises(ss.StepscopeError, match=message):
        open_for_viewing(str(tmp_path / "saved"))


def test_objects_that_are_nested_too_deeply_are_refused(tmp_path):
    value = "x"
    for _ in range(150):
        value = msgspec.msgpack.Ext(0, msgspec.msgpack.encode(["module", "Class", value]))
    with pytest.raises(ss.StepscopeError, match="nested more than 100 deep"):
        open_for_viewing(graph_store(tmp_path / "graph.db", "msgpack", msgspec.msgpack.encode(value)))


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE writes RENAME TO hidden; CREATE VIEW writes AS SELECT * FROM hidden",
        "ALTER TABLE checkpoints ADD COLUMN ballast AS (zeroblob(1000))",
    ],
    ids=["a view", "a computed column"],
)
def test_a_table_that_is_computed_is_refused(script, tmp_path):
    with pytest.raises(ss.StepscopeError, match="is computed"):
        open_for_viewing(graph_store(tmp_path / "graph.db", "null", b"", script))
