"""Writes what a user of this release would have on disk: python -m tests.history.make_user_files"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from stepscope.adapters.targets import parse_target
from stepscope.debug.breakpoints.model import Breakpoint, Breakpoints
from stepscope.debug.control.saved_tests import save_as_test
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.design.editing.document import DesignDocument
from stepscope.design.export.python import to_python
from stepscope.history.stores.sqlite import SqliteStore

ROOT = Path(__file__).parents[2]
SAMPLES = Path(__file__).with_name("samples")
NEUTRAL_FOLDER = Path("/tmp/stepscope-samples")
"""History holds the paths of source files, and the samples must not hold those of whoever made them."""
BREAKPOINTS = {
    Breakpoint("executor", "judge"): True,
    Breakpoint("edge", "guess", "judge"): False,
    Breakpoint("condition", "judge.tries == 3"): True,
    Breakpoint("change", "guess.lower"): True,
    Breakpoint("failure"): True,
}


def command(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "stepscope_gui", *arguments], stdin=subprocess.DEVNULL)
    assert done.returncode == status, arguments


def write_stores():
    for name in ("shop.yaml", "agent.py", "expenses.py"):
        command("run", name, "--store", "runs.db", status=3)
    command("run", "trip.py", "--store", "runs.db", "--input", '{"budget": 300}', status=3)
    command("run", "shop.yaml", "--store", "finished.db", "--answer", '{"approved": true}')
    navigator = HistoryNavigator("finished.db", create=False)
    with contextlib.closing(navigator.catalog.record_store.store):
        navigator.select_run(next(iter(navigator.catalog.runs)))
        save_as_test(navigator.view, parse_target("shop.yaml"), "replay.py", one_step=False)
    command("run", "crash.py", "--store", "crashed.db", status=9)


def write_postgres():
    from tests.services.postgres import PostgresServer

    server = PostgresServer()
    try:
        command("run", "shop.yaml", "--store", server.url(), status=3)
        arguments = [server._programs / "pg_dump", "--inserts", "--no-owner", server.url()]
        dump = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    finally:
        server.remove()
    Path("postgres.sql").write_text(re.sub(r"(?m)^(--|\\|SET ).*\n|^\n", "", dump), encoding="utf-8")


def write_the_rest():
    from stepscope_gui.shell.settings import Settings

    Path("shop_exported.py").write_text(to_python(Path("shop.yaml"), Path()), encoding="utf-8")
    DesignDocument.open(Path("wording.yaml")).set_name("unsaved")
    breakpoints = Breakpoints("example:guess")
    settings = Settings()
    for each, enabled in BREAKPOINTS.items():
        breakpoints.set(each, enabled)
    settings.set("theme", "light")
    for opened in ("example:guess", "/project/größe, 1.py"):
        settings.add_recent(opened)


def check_for_own_paths(file):
    with contextlib.closing(SqliteStore(file)) as store:
        stored = b"".join([*(each.body for each in store.since(0, 10**6)), *store.blobs(store.blob_ids()).values()])
    assert not [path for path in (ROOT, Path.home(), sys.prefix) if os.fsencode(path) in stored], file


def make(folder):
    shutil.copytree(SAMPLES / "sources", NEUTRAL_FOLDER / "project")
    try:
        for package in ("core", "gui", "resources"):
            shutil.copytree(ROOT / package, NEUTRAL_FOLDER / "lib", dirs_exist_ok=True)
        os.environ.update(
            PYTHONPATH=str(NEUTRAL_FOLDER / "lib"), STEPSCOPE_HOME=str(NEUTRAL_FOLDER / "project" / "home")
        )
        with contextlib.chdir(NEUTRAL_FOLDER / "project"):
            write_stores()
            write_postgres()
            write_the_rest()
            check_for_own_paths("runs.db")
            check_for_own_paths("finished.db")
        temporary_files = ("finished.db*", "runs.db.locks", "*-shm", "has-crashed", "__pycache__")
        unwanted = shutil.ignore_patterns(*os.listdir(SAMPLES / "sources"), *temporary_files)
        shutil.copytree(NEUTRAL_FOLDER / "project", folder, ignore=unwanted)
    finally:
        shutil.rmtree(NEUTRAL_FOLDER)


if __name__ == "__main__":
    make(SAMPLES / f"release-{metadata.version('stepscope')}")
