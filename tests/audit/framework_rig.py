"""Records a run of another framework with a runner, and audits it."""

import textwrap

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.control import auditing
from stepscope.history.findings import AuditScope
from stepscope.runtime.options import GivenOptions
from tests.agents.fake_model import FakeModel
from tests.runners.conftest import Rig
from tests.runners.frameworks import as_given, to_the_end

GRAPH = """\
import asyncio, datetime, operator, os, pathlib, time, uuid
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send, interrupt


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(*nodes, state=Log, **options):
    builder = StateGraph(state).add_sequence([(f"n{number}", node) for number, node in enumerate(nodes, 1)])
    return builder.add_edge(START, "n1").compile(**options)


def side_by_side(*nodes):
    builder = StateGraph(Log)
    for node in nodes:
        builder.add_node(node).add_edge(START, node.__name__)
    return builder.compile()

"""
EXECUTORS = """\
import asyncio, os, pathlib, uuid

import agent_framework as af


def looping(executor):
    return af.WorkflowBuilder(start_executor=executor).add_edge(executor, executor).build()

"""
ASK = """
import openai

client = openai.OpenAI(base_url=os.environ["TEST_MODEL"], api_key="dummy")

def ask(text):
    reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return reply.choices[0].message.content

"""
EMPTY_LOG = {"log": []}


class AuditRig(Rig):
    """A Rig that audits the run which it made last."""

    def __init__(self, folder, environment):
        super().__init__(folder, False, environment)
        self.folder = folder
        self.file = folder / "flow.py"
        self.target = str(self.file)
        self.live = None

    def write(self, *sources):
        self.file.write_text("".join(map(textwrap.dedent, sources)))

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    async def record(self, input, answers=None, *, after="", **options):
        """Without `answers`, it stops at the first request."""
        await self.runner.load(self.target)
        await self.runner.start(as_given(input), 2000, options=GivenOptions(options), after=after)
        self.live = await (self.runner.advance(None) if answers is None else to_the_end(self, answers))
        assert self.live.status in ("finished", "waiting"), self.live.reason
        return self.live

    async def audit(self, run="", **scope):
        cursor = self.record_store.store.cursor()
        python = "" if self.environment.is_ours else self.environment.python
        chosen = AuditScope([run or self.live.run], **scope)
        report = await auditing.audit(
            self.store, parse_target(self.target), lambda _: chosen, isolated=False, python=python
        )
        assert self.record_store.store.cursor() == cursor
        return report

    async def check_clean(self, remarks=()):
        report = await self.audit()
        assert not report.findings, str(report.findings[0])
        assert report.remarks == list(remarks)
        assert report.done >= self.live.step > 0
        return report

    async def finding(self, **scope):
        (finding,) = (await self.audit(**scope)).findings
        return finding


@pytest.fixture
def rig(tmp_path, environment):
    return AuditRig(tmp_path, environment)


@pytest.fixture
def model(monkeypatch):
    """It gives another answer each time."""
    with FakeModel(otherwise=lambda _: f"Answer {len(server.requests)}.") as server:
        monkeypatch.setenv("TEST_MODEL", server.url)
        yield server
