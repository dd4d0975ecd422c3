"""Who may read what Stepscope stores."""

import os
import stat
import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.agents import Memory
from stepscope_resources.examples import _research_site
from tests.history.helpers import manager_at, start_and_close
from tests.history.workflows import chat

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs the modes of POSIX")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def folder(tmp_path):
    """A folder that the user made."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(folder):
    """What other users can read in a folder. They cannot look into one that is private."""
    return [path.name for path in folder.iterdir() if mode(path) & 0o077]


@pytest.mark.parametrize("name", [".stepscope/runs.db", "runs.db", "runs", "new/runs.db", "new/runs", "."])
async def test_a_new_store_is_private_and_the_users_folder_keeps_its_mode(name, folder):
    async with manager_at(folder / name) as manager:
        await start_and_close(manager, chat(2))
        assert open_to_others(folder) == []
    assert mode(folder) == 0o755


async def test_exports_are_private(folder):
    async with ss.CheckpointManager.in_memory() as manager:
        run = await start_and_close(manager, chat(2))
        await manager.export(run.id, folder / "run.stepscope")
        await manager.export_log(run.id, folder / "run.jsonl")
    assert [mode(path) for path in folder.iterdir()] == [0o600, 0o600]


async def test_a_store_that_its_user_has_shared_stays_shared(folder, location):
    location = folder / location.name
    await manager_at(location).close()
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    async with manager_at(location) as manager:
        await start_and_close(manager, chat(2))
        assert [path for path in folder.rglob("*") if not mode(path) & 0o004] == []


async def test_a_memory_is_private(folder):
    @ss.executor
    async def note(text: str, ctx: ss.Context):
        await Memory(folder / "notes" / "memory.db").remember(ctx, text)

    async with ss.CheckpointManager.in_memory() as manager:
        run = await start_and_close(manager, ss.WorkflowBuilder(note, default_input="bees").build())
    assert run.status == "finished"
    assert (mode(folder / "notes"), mode(folder / "notes" / "memory.db")) == (0o700, 0o600)


def test_the_windows_settings_and_the_diagnostic_log_are_private(folder, monkeypatch):
    monkeypatch.setenv("STEPSCOPE_HOME", str(folder / "home"))
    monkeypatch.setenv("STEPSCOPE_LOG_DIR", str(folder / "logs"))
    script = "import stepscope.diagnostics; from stepscope_gui.shell.settings import Settings; Settings().set('a', 'b')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert {path.name: mode(path) for path in folder.iterdir()} == {"home": 0o700, "logs": 0o700}


def test_the_users_folder_is_private_even_if_an_example_makes_it(folder, monkeypatch):
    monkeypatch.setenv("STEPSCOPE_HOME", str(folder / "home"))
    with _research_site.records():
        assert mode(folder / "home") == 0o700
