"""Runs a test's own function as the only step of a workflow, under the debugger's embedded runner."""

import inspect

import pytest

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.graph.importing import importing_afresh
from stepscope.history.effects import parse_reuse_options
from stepscope.history.findings import AuditScope
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.agents.fake_model import FakeModel

KEY = "sk-never-to-be-stored-0123456789"

ASYNC_HANDLER = """
import stepscope as ss
from tests.calls.http_rig import Rig

@ss.executor
async def ask(text: str, ctx: ss.Context) -> None:
    ctx.output(await Rig.call(ctx))

workflow = ss.WorkflowBuilder(ask).build()
"""

PLAIN_HANDLER = ASYNC_HANDLER.replace("async def", "def").replace("await Rig.call", "Rig.step")


class Rig:
    """A runner with a store, for one test."""

    step = None
    """The function that the workflow calls. It takes the handler's context."""

    def __init__(self, folder):
        self.folder = folder
        self.store = str(folder / "runs.db")
        self.target = folder / "flow.py"
        self.runner = InProcessRunner(self.store, lambda chunk: None)
        self.record_store = RecordStore(open_or_defer_store(self.store))
        self.first = None
        self.state = None

    @classmethod
    async def call(cls, ctx):
        result = cls.step(ctx)
        return await result if inspect.isawaitable(result) else result

    async def run(self, step, source=None, input='"go"'):
        """Starts a run, and returns its outputs."""
        Rig.step = step
        self.target.write_text(source or (ASYNC_HANDLER if inspect.iscoroutinefunction(step) else PLAIN_HANDLER))
        await self.runner.load(str(self.target))
        self.first = await self.runner.start(UserInput(input, is_json=True), 100)
        return await self._outputs()

    async def again(self, effects="reuse", step=None):
        """Rehydrates at step 0, and returns the outputs."""
        Rig.step = step or Rig.step
        await self.runner.load(str(self.target))
        options = parse_reuse_options(effects) if isinstance(effects, str) else effects
        await self.runner.rehydrate(self.first.head, {}, None, options)
        return await self._outputs()

    async def _outputs(self):
        """The reason instead, if the run does not finish."""
        self.state = await self.runner.advance(None)
        if self.state.status != "finished":
            return f"{self.state.status}: {self.state.reason}"
        return plain(Reader(self.record_store).checkpoint_data(self.state.head).document["outputs"])

    async def audit(self):
        runner = InProcessRunner(self.store, lambda chunk: None)
        await runner.load(str(self.target))
        while not (report := await runner.audit(AuditScope([self.first.run]))).is_complete:
            pass
        await runner.close()
        assert report.findings or report.done > 0
        return report.findings

    def calls(self):
        index = CallIndex(self.record_store, self.first.run)
        return [CallView(index.attempt(key)) for key in index.begun]

    def model_calls(self):
        return [each for each in self.calls() if each.kind == "model"]

    def tokens(self):
        counted = [each.usage for each in self.model_calls() if each.usage]
        return sum(each.input for each in counted), sum(each.output for each in counted)

    def stored_bytes(self):
        """Both as the files have them, and as the store reads them."""
        files = b"".join(path.read_bytes() for path in self.folder.glob("runs.db*") if path.is_file())
        return files + repr([each.attempt for each in self.calls()]).encode()

    async def __aexit__(self, *exception):
        await self.runner.close()
        self.record_store.store.close()
        with importing_afresh(set()):
            pass


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture
def server():
    """After its script, it gives another answer each time."""
    with FakeModel(otherwise=lambda _: f"Answer {len(model.requests)}.") as model:
        yield model
