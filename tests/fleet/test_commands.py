"""The command line on a PostgreSQL store. Nothing that it prints or starts shows the password."""

import subprocess
import threading

import pytest

import stepscope as ss
from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.history.manager import record_store_of
from stepscope_resources.examples import guess_human
from tests.cli.conftest import stepscope, windows  # noqa: F401
from tests.history.helpers import manager_at
from tests.workflow_files import until


@pytest.fixture
def command(stepscope):  # noqa: F811
    def call(*arguments):
        result = stepscope(*arguments)
        assert "s3cret" not in result.out + result.err
        return result

    return call


def test_the_commands_work_on_it(command, postgres, tmp_path):
    url = postgres.new_store()
    assert "There is no store at postgresql://tester@" in command("runs", "--store", url).err
    waiting = command("run", "example:guess-human", f"--store={url}")
    assert (waiting.status, "--store 'postgresql://tester@127.0.0.1" in waiting.err) == (3, True)
    run = command("resume", "example:guess-human", "--store", url, "--answer", 42, "--json").json["run"]
    assert command("audit", "example:guess-human", "--store", url).status == 0
    assert "new records" in command("copy", run, tmp_path / "runs.db", "--store", url).out
    assert command("copy", run, url, "--store", tmp_path / "runs.db").out.endswith(" already.\n")
    stores = (url, tmp_path / "runs.db")
    there, here = (command("history", "--store", store, "--json").json for store in stores)
    assert (there, len(here)) == (here, 3)
    assert "Deleted 2 checkpoints" in command("prune", "--keep-last", 1, "--store", url).out


def test_a_url_in_the_wrong_place_is_not_repeated_with_its_password(command, postgres, windows):  # noqa: F811
    url = postgres.url()
    for arguments in (["run", url], ["runs", url], ["runs", "--stor", url], ["show", url], ["export", url, url]):
        assert command(*arguments).status == 2
    assert "That is no store's URL" in command("runs", "--store", url.replace("//", "/")).err
    command(url)
    assert windows == [(postgres.url(password=""), None, None)]


def test_the_password_may_come_as_libpq_takes_it(command, postgres, monkeypatch, tmp_path):
    from tests.services.postgres import PASSWORD

    url = postgres.new_store().replace(postgres.url(), postgres.url(password=""))
    assert "needs a password: put it in the URL, PGPASSWORD or" in command("run", "example:guess", "--store", url).err
    (tmp_path / "pgpass").touch(0o600)
    (tmp_path / "pgpass").write_text(f"*:*:*:tester:{PASSWORD}\n")
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    assert command("run", "example:guess", "--store", url).status == 0


async def test_a_follower_learns_that_an_owner_is_back_after_a_restart(postgres, monkeypatch):
    async with manager_at(url := postgres.new_store()) as manager, Debugger(url) as follower:
        run = await ss.start(guess_human.build(), checkpoints=manager)
        connection, is_back = record_store_of(manager).store.connection, threading.Event()
        monkeypatch.setattr(connection, "connect", lambda connect=connection.connect: is_back.wait() and connect())
        follower.history.refresh()
        postgres.restart()
        follower.history.refresh()
        is_back.set()
        assert not follower.history.catalog.run(run.id).owned
        await until(lambda: follower.history.refresh() or follower.history.catalog.run(run.id).owned)


async def test_a_separate_process_gets_the_password_but_not_on_its_command_line(postgres):
    async with Debugger(postgres.new_store(), isolated=True) as debugger:
        await debugger.workflow.load(parse_target("example:guess"))
        await debugger.workflow.start()
        listing = ["ps", "-ww", "-o", "args=", "-p", str(debugger.workflow.live.process)]
        line = subprocess.run(listing, capture_output=True, text=True).stdout
        assert ("postgresql://tester@" in line, "s3cret" in line) == (True, False)
        await debugger.execution.drive(None)
        assert debugger.workflow.live.status == "finished"
