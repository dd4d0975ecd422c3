import json
import os

import pytest

import stepscope as ss
from tests.history.helpers import history, manager_at, start_and_close
from tests.history.workflows import chat, play_relay, relay, relay_outputs


async def filled(folder):
    async with manager_at(folder) as manager:
        run = await start_and_close(manager, relay(2), [0])
        return run, await history(manager, run.id)


async def test_every_file_is_plain_json(tmp_path):
    run, _ = await filled(tmp_path)
    documents = {
        path.relative_to(tmp_path).as_posix(): json.loads(path.read_bytes()) for path in tmp_path.rglob("*.json")
    }
    assert documents[f"runs/{run.id}/checkpoint/000000001.json"]["calls"][0]["executor"] == "deal"
    assert documents["stepscope-store.json"] == {"format": 1}
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data + b"\n\n",
        lambda data: data.replace(b"\n  ", b"\n\t"),
    ],
    ids=["CRLF", "byte order mark", "no last newline", "blank lines", "tabs"],
)
async def test_files_that_an_editor_or_git_saved_again_are_read_and_added_to(resave, tmp_path):
    run, expected = await filled(tmp_path)
    for path in tmp_path.rglob("*.json*"):
        path.write_bytes(resave(path.read_bytes()))
    async with manager_at(tmp_path) as manager:
        await start_and_close(manager, chat(1))
    async with manager_at(tmp_path) as manager:
        assert await history(manager, run.id) == expected
        assert len(await manager.runs()) == 2


async def test_a_last_line_that_a_crash_cut_short_is_written_over(tmp_path):
    run, expected = await filled(tmp_path)
    with (tmp_path / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"after":57,"added":[["checkp')
    async with manager_at(tmp_path) as manager:
        await start_and_close(manager, chat(1))
    async with manager_at(tmp_path) as manager:
        assert await history(manager, run.id) == expected
    assert all(json.loads(line) for line in (tmp_path / "journal.jsonl").read_bytes().splitlines())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:4] + lines[5:], "a line is lost or repeated at line 5"),
        (lambda lines: lines[:5] + lines[4:], "a line is lost or repeated at line 6"),
        (lambda lines: [*lines[:2], lines[2].replace(b"0", b"1"), *lines[3:]], "Line 3 of .* is damaged"),
        (lambda lines: [*lines[:6], lines[6][:-1] + b"*"], "Line 7 of .* is damaged"),
        (lambda lines: lines[:-1], "was cut short"),
        (lambda lines: [], "names 0 of .* records"),
        (lambda lines: [line.replace(b"\n", b"\r") for line in lines], "its line ends were changed"),
    ],
    ids=["lost line", "repeated line", "changed line", "flipped last newline", "lost end", "emptied", "CR"],
)
async def test_a_damaged_journal_is_named_and_not_written_to(change, message, tmp_path):
    await filled(tmp_path)
    journal = tmp_path / "journal.jsonl"
    damaged = b"".join(change(journal.read_bytes().splitlines(keepends=True)))
    journal.write_bytes(damaged)
    async with manager_at(tmp_path) as manager:
        with pytest.raises(ss.StepscopeError, match=message):
            await ss.start(chat(1), checkpoints=manager)
    assert journal.read_bytes() == damaged


async def test_going_on_from_a_journal_that_lost_its_end_is_a_choice(tmp_path):
    run, _ = await filled(tmp_path)
    os.truncate(tmp_path / "journal.jsonl", (tmp_path / "journal.jsonl").stat().st_size // 2)
    (tmp_path / "journal.end").unlink()
    async with manager_at(tmp_path) as manager:
        resumed = await play_relay(manager, 2)
        assert (resumed.id, resumed.outputs) == (run.id, relay_outputs(2))


async def test_a_store_without_its_journal_is_not_taken_for_an_empty_one(tmp_path):
    await filled(tmp_path)
    (tmp_path / "journal.jsonl").unlink()
    async with manager_at(tmp_path) as manager:
        with pytest.raises(ss.StepscopeError, match=r"journal\.jsonl is missing"):
            await manager.runs()


async def test_a_journal_that_shrinks_under_an_open_store_is_not_written_to(tmp_path):
    async with manager_at(tmp_path) as manager:
        await start_and_close(manager, chat(3))
        os.truncate(tmp_path / "journal.jsonl", 10)
        with pytest.raises(ss.StepscopeError, match="cut short or replaced while the store was open"):
            await ss.start(chat(1), checkpoints=manager)
    assert (tmp_path / "journal.jsonl").stat().st_size == 10


async def test_every_file_is_synced_before_the_journal_last_is(tmp_path, monkeypatch):
    synced = []
    fsync = os.fsync

    def note(descriptor):
        synced.append(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    await filled(tmp_path)
    assert synced[-1] == (tmp_path / "journal.jsonl").stat().st_ino
    assert {path.stat().st_ino for path in tmp_path.rglob("*.json")} <= set(synced)
