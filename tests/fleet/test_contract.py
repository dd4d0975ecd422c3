"""The contract of all backends, on a fleet."""

from pathlib import Path

import pytest

from stepscope.backends.choice import make_backend
from tests.backends import dialects, test_contract
from tests.backends.bench import replace_in, write_workflow
from tests.backends.conftest import Rig

globals().update({name: test for name, test in vars(test_contract).items() if name.startswith("test_")})


class FleetRig(Rig):
    """When the fleet is to take a step of code that has changed, a new worker takes the place of the old."""

    def __init__(self, fleet):
        self.store, self.said, self.ledger = fleet.url, [], fleet.ledger
        self.backend = backend = make_backend(self.store, self.said.append, isolated=False, fleet=fleet.address)
        load, advance = backend.load, backend.advance
        self._loaded = self._served = None

        async def load_and_note(target):
            loaded = await load(target)
            self._loaded = Path(target), Path(target).read_text()
            return loaded

        async def serve_and_advance(steps):
            if self._loaded != self._served and fleet.ledger.store.cursor():
                for worker in fleet.processes:
                    worker.kill()
                file, text = self._served = self._loaded
                saved = file.read_text()
                file.write_text(text)
                fleet.workers(file)
                file.write_text(saved)
            return await advance(steps)

        backend.load, backend.advance = load_and_note, serve_and_advance

    async def started(self, target, input=4, limit=100):
        return await super().started(target, dialects.NATIVE.input(input), limit)

    def calls(self, of_its_object):
        return 4


@pytest.fixture
def dialect():
    return dialects.NATIVE


@pytest.fixture
def rig(fleet, dialect):
    return FleetRig(fleet)


@pytest.fixture
def counter(tmp_path, dialect):
    file = write_workflow(tmp_path, dialect.counter)
    replace_in(file, '("total",)', '("total", "calls")')
    return file
