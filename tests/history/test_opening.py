import contextlib
import json
import shutil
import sqlite3
import tempfile
from pathlib import Path

import pytest

import stepscope as ss
from stepscope.history.locations import nearest_store, open_store
from tests.history import jobs
from tests.history.helpers import files, history, manager_at, received, start_and_close
from tests.history.workflows import chat


def refused_untouched(location, message):
    before = files(location.parent)
    with pytest.raises(ss.StepscopeError, match=message) as raised:
        manager_at(location)
    assert str(location) in str(raised.value)
    assert files(location.parent) == before


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


async def test_a_store_from_a_newer_version_is_refused_untouched(location):
    async with manager_at(location) as manager:
        await start_and_close(manager, chat(2))
    if location.suffix:
        execute(location, "PRAGMA user_version = 2")
    else:
        (location / "stepscope-store.json").write_text(json.dumps({"format": 2, "new": []}))
    refused_untouched(location, "format version 2, from a newer Stepscope.*Upgrade")


@pytest.mark.parametrize("content", [b"x", b"name,total\n" * 100, bytes(4096), b"SQLite format 3\0" + b"\xff" * 200])
def test_a_file_that_is_no_database_is_refused_untouched(content, tmp_path):
    (tmp_path / "runs.db").write_bytes(content)
    refused_untouched(tmp_path / "runs.db", "not a Stepscope store: it is not a SQLite database")


@pytest.mark.parametrize(
    "script",
    ["CREATE TABLE records (a)", "PRAGMA journal_mode = WAL; CREATE TABLE t (a)", "PRAGMA user_version = 1"],
)
def test_another_programs_database_is_refused_untouched(script, tmp_path):
    execute(tmp_path / "runs.db", script)
    refused_untouched(tmp_path / "runs.db", "another program's SQLite database")


def test_the_log_that_another_program_left_is_not_folded_into_its_database(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "live.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
        left = {tmp_path / f"left.db{end}": (tmp_path / f"live.db{end}").read_bytes() for end in ("", "-wal")}
    for path, content in left.items():
        path.write_bytes(content)
    with pytest.raises(ss.StepscopeError, match="another program's SQLite database"):
        manager_at(tmp_path / "left.db")
    assert {path: path.read_bytes() for path in left} == left


def test_a_folder_of_other_files_is_refused_untouched(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "cat.png").write_bytes(b"cat")
    refused_untouched(tmp_path / "photos", "not a Stepscope store: the folder has other files")


@pytest.mark.parametrize("marker", [b"", b"[1]", b'{"format": "1"}', b'{"format": true}', b'{"\xff": 1}'])
def test_a_damaged_marker_is_refused_untouched(marker, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "stepscope-store.json").write_bytes(marker)
    refused_untouched(tmp_path / "runs", "is damaged")


def test_a_file_and_a_folder_are_not_taken_for_each_other(tmp_path):
    (tmp_path / "file").write_text("text")
    with pytest.raises(ss.StepscopeError, match="it is a folder"):
        ss.CheckpointManager.sqlite(tmp_path)
    with pytest.raises(ss.StepscopeError, match="it is a file"):
        ss.CheckpointManager.json_directory(tmp_path / "file")
    for name in ("runs", "runs.db"):
        refusal = pytest.raises(ss.StepscopeError, match="cannot be opened")
        with refusal:
            manager_at(tmp_path / "file" / name)


@pytest.mark.parametrize("opener", [ss.CheckpointManager.sqlite, ss.CheckpointManager.json_directory, manager_at])
@pytest.mark.parametrize(
    ("path", "message"),
    [("", "cannot be empty"), (":memory:", "in_memory"), ("a\0b", "cannot be the path"), ("x" * 300, "too long")],
)
def test_a_path_that_cannot_be_a_store_is_refused(opener, path, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ss.StepscopeError, match=message):
        opener(path)
    assert not files(tmp_path)


async def test_a_path_may_hold_what_is_special_in_an_address(location):
    location = location.parent / "50% café #1?mode=ro" / location.name
    async with manager_at(location) as manager:
        assert (await start_and_close(manager, chat(1))).outputs == [1]
    assert location.exists()


def test_looking_for_a_store_makes_none(location):
    with pytest.raises(ss.StepscopeError, match="There is no store at"):
        open_store(str(location), create=False)
    assert not files(location.parent)


def test_an_address_is_refused_without_showing_its_password():
    with pytest.raises(ss.StepscopeError, match="no store for mysql://") as raised:
        open_store("mysql://me:secret@localhost/runs")
    assert "secret" not in str(raised.value)


def test_the_default_store_is_found_from_below_and_ignored_by_git(tmp_path):
    default = tmp_path / ".stepscope" / "runs.db"
    open_store(str(default)).close()
    assert nearest_store(tmp_path / "deep" / "down") == default
    assert (default.parent / ".gitignore").read_text() == "*\n"
    with contextlib.closing(open_store(str(default.parent))) as store:
        assert str(store) == str(default)


@pytest.fixture
def public_folder():
    """Unlike tmp_path, it is within reach of any user."""
    folder = Path(tempfile.mkdtemp())
    yield folder
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700)
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["runs.db", "runs", "run.stepscope"])
async def test_a_store_that_may_only_be_read_can_be_viewed(name, public_folder, spawn):
    location = public_folder / name
    async with manager_at(location.with_suffix(".db") if location.suffix else location) as manager:
        run = await start_and_close(manager, chat(3))
        expected = await history(manager, run.id)
        await manager.export(run.id, public_folder / "run.stepscope")
    for path in (public_folder, *public_folder.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = files(public_folder)
    seen, refusal = received(spawn(jobs.view_without_rights, location, run.id)[1])
    assert seen == expected
    assert refusal.startswith(f"Cannot write to {location}: ")
    assert files(public_folder) == before
