import textwrap

import pytest

from tests.cli.conftest import in_own_folder, spawn, stepscope, windows  # noqa: F401

HEADER = """\
import asyncio, collections, dataclasses, datetime, enum, functools, itertools, logging, os, pathlib, random
import sqlite3, threading, time, uuid

import stepscope as ss


@ss.executor
async def tick(n: int, ctx):
    if n < int(os.environ.get("ROUNDS", 4)):
        ctx.send(n + 1)


def loop(work):
    return ss.WorkflowBuilder(tick, name="flow", default_input=0).add_edge(tick, work).add_edge(work, tick)


"""
FOOTER = """

def build() -> ss.Workflow:
    return loop(Work("work")).build()
"""


class Project:
    """A file with a workflow in which `tick` hands `work` the numbers 1 to 4, at the steps 2, 4, 6 and 8."""

    def __init__(self, folder, command):
        self.folder, self.file, self.command = folder, folder / "flow.py", command

    def write(self, source):
        source = textwrap.dedent(source)
        self.file.write_text(HEADER + source + ("" if "def build" in source or "workflow =" in source else FOOTER))

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def record(self, source, *options, status=0):
        self.write(source)
        result = self.command("run", self.file, *options)
        assert result.status == status, result.err
        return self.command("history", "--json").json[-1]["id"].partition("-")[0]

    def audit(self, *options):
        result = self.command("audit", self.file, "--json", *options)
        assert result.status == bool(result.json.get("findings")), result.err
        return result.json

    def finding(self, *options):
        [finding] = self.audit(*options)["findings"]
        return finding


@pytest.fixture
def project(tmp_path, stepscope):  # noqa: F811
    return Project(tmp_path, stepscope)
