import pytest

from stepscope.graph.importing import importing_afresh
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.runners.choice import make_runner
from stepscope.values.display import plain
from tests.versions import environments
from tests.versions.environments import CHOSEN, OURS

environment = environments.environment

RUNNERS = ["process"] if CHOSEN else ["embedded", "process"]
"""Another interpreter always runs in a process of its own."""


def _skipping_other_frameworks(load, environment):
    async def load_or_skip(target, *arguments):
        environment.skip_unless_it_can_load(target)
        return await load(target, *arguments)

    return load_or_skip


class Rig:
    """A runner, with its live output and an independent look at its store."""

    environment = OURS

    def __init__(self, folder, isolated, environment=OURS):
        self.environment = environment
        self.store, self.chunks = str(folder / "runs.db"), []
        isolated = isolated or not environment.is_ours
        self.runner = make_runner(self.store, self._take_chunk, isolated=isolated, launch=environment.launch)
        if not environment.is_ours:
            self.runner.load = _skipping_other_frameworks(self.runner.load, environment)
        self.record_store = RecordStore(open_or_defer_store(self.store))

    def _take_chunk(self, chunk):
        """Tests wait for what a handler streams, which a warning about undeclared state must not pass for."""
        if chunk.note.kind != "undeclared":
            self.chunks.append(chunk)

    def checkpoint_data(self, checkpoint):
        return Reader(self.record_store).checkpoint_data(checkpoint)

    def outputs(self, live):
        return plain(self.checkpoint_data(live.head).document["outputs"])

    def calls(self, of_its_object):
        """What the counter counts. On a fleet, which refuses undeclared state, that is all calls of its branch."""
        return of_its_object

    async def started(self, target, input=None, limit=100):
        await self.runner.load(str(target))
        return await self.runner.start(input, limit)

    async def result_of(self, target):
        await self.started(target)
        live = await self.runner.advance(None)
        assert live.status == "finished", live.reason
        return self.outputs(live)

    async def __aexit__(self, *exception):
        await self.runner.close()
        self.record_store.store.close()
        with importing_afresh(set()):
            pass


def pytest_collection_modifyitems(items):
    """The versions' lane leaves out the tests that would not use its environments."""
    if CHOSEN:
        items[:] = [each for each in items if "environment" in each.fixturenames and "in_process" not in each.keywords]


@pytest.fixture(params=RUNNERS)
def rig(request, tmp_path, environment):
    """Each runner in turn."""
    return Rig(tmp_path, request.param == "process", environment)


@pytest.fixture
def embedded(tmp_path, environment):
    return Rig(tmp_path, False, environment)


@pytest.fixture
def isolated(tmp_path, environment):
    return Rig(tmp_path, True, environment)
