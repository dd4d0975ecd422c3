"""The contract of all runners, on a fleet."""

from pathlib import Path

import pytest

from stepscope.runners.choice import make_runner
from tests.runners import dialects, test_contract
from tests.runners.conftest import Rig
from tests.workflow_files import replace_in, write_workflow

globals().update({name: test for name, test in vars(test_contract).items() if name.startswith("test_")})


class FleetRig(Rig):
    """When the fleet is to take a step of code that has changed, a new worker takes the place of the old."""

    def __init__(self, fleet):
        self.store, self.chunks, self.record_store = fleet.url, [], fleet.record_store
        self.runner = runner = make_runner(self.store, self.chunks.append, isolated=False, fleet=fleet.address)
        load, advance = runner.load, runner.advance
        self._loaded = self._served = None

        async def load_and_note(target):
            loaded = await load(target)
            self._loaded = Path(target), Path(target).read_text()
            return loaded

        async def serve_and_advance(steps):
            if self._loaded != self._served and fleet.record_store.store.cursor():
                for worker in fleet.processes:
                    worker.kill()
                file, text = self._served = self._loaded
                saved = file.read_text()
                file.write_text(text)
                fleet.workers(file)
                file.write_text(saved)
            return await advance(steps)

        runner.load, runner.advance = load_and_note, serve_and_advance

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
