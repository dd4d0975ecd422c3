import itertools
import multiprocessing

import pytest


@pytest.fixture(params=["runs.db", "runs"], ids=["sqlite", "json"])
def location(request, tmp_path):
    """The path of a new store of each kind on disk."""
    return tmp_path / request.param


@pytest.fixture(params=["sqlite", "json", "postgres"])
def new_location(request, tmp_path):
    """Names a new store, of each kind that several processes can share."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_store
    numbers = itertools.count()
    suffix = ".db" if request.param == "sqlite" else ""
    return lambda: tmp_path / f"runs{next(numbers)}{suffix}"


@pytest.fixture
def spawn():
    """Starts `job(pipe, *args)` in a real process that has its imports done. Returns it and the pipe's other end."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs a system that can fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "jsonschema", "psycopg", "stepscope", "tests.history.jobs"])
    started = []

    def spawn(job, *args):
        ours, theirs = context.Pipe()
        process = context.Process(target=job, args=(theirs, *args))
        process.start()
        theirs.close()
        started[:] = [*(each for each in started if each.is_alive()), process]
        return process, ours

    yield spawn
    for process in started:
        process.kill()
        process.join()
