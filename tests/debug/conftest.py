import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.graph.importing import importing_afresh
from tests.workflow_files import write_workflow


class Debuggers:
    """Opens Debuggers on one store, and closes them when the test ends."""

    def __init__(self, folder):
        self.folder = folder
        self.store = str(folder / "runs.db")
        self._opened = []

    def viewer(self, **options):
        self._opened.append(Debugger(self.store, **options))
        return self._opened[-1]

    async def on(self, target, **options):
        """`target` is an example, or the source of a file."""
        debugger = self.viewer(**options)
        if not target.startswith("example:"):
            target = str(write_workflow(self.folder, target))
        await debugger.workflow.load(parse_target(target))
        return debugger

    async def finished(self, target):
        debugger = await self.on(target)
        await debugger.go()
        return debugger

    async def __aexit__(self, *exception):
        for debugger in self._opened:
            await debugger.close()
        with importing_afresh(set()):
            pass


@pytest.fixture
def debuggers(tmp_path):
    return Debuggers(tmp_path)


@pytest.fixture(params=[False, True], ids=["embedded", "process"])
def isolated(request):
    return request.param
