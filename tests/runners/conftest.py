import pytest

from stepscope.graph.importing import importing_afresh
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.runners.choice import make_runner
from stepscope.values.display import plain


class Rig:
    """A runner, with its live output and an independent look at its store."""

    def __init__(self, folder, isolated):
        self.store, self.chunks = str(folder / "runs.db"), []
        self.runner = make_runner(self.store, self.chunks.append, isolated=isolated)
        self.record_store = RecordStore(open_or_defer_store(self.store))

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


@pytest.fixture(params=["embedded", "process"])
def rig(request, tmp_path):
    """Each runner in turn."""
    return Rig(tmp_path, isolated=request.param == "process")


@pytest.fixture
def embedded(tmp_path):
    return Rig(tmp_path, isolated=False)


@pytest.fixture
def isolated(tmp_path):
    return Rig(tmp_path, isolated=True)
