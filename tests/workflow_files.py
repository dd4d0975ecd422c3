"""What the tests of runners, the Debugger and the command line share: users' files, and waiting."""

import asyncio
import os
import subprocess
import textwrap
import time

_PATIENCE_SECONDS = 60

HEADER = """\
import asyncio, logging, os, sys, time
from dataclasses import dataclass
from pathlib import Path

import stepscope as ss

HERE = Path(__file__).parent


def trace(text):
    with open(HERE / "trace", "a") as file:
        file.write(f"{text}\\n")


async def gate(name):
    while not (HERE / name).exists():
        await asyncio.sleep(0.005)

"""
"""Handlers tell a test what they did with `trace`, and wait at a `gate` until it makes that file."""

TICKETS = """
@ss.executor
async def write(subjects: list[str], ctx):
    for subject in subjects:
        ctx.send(subject)

@ss.executor
async def deliver(reply: str, ctx):
    ctx.output(reply)

check = ss.RequestPort("check", request=str, response=str)
workflow = ss.WorkflowBuilder(write, name="support").add_edge(write, check).add_edge(check, deliver).build()
"""

COUNTER = """
class Counter(ss.Executor):
    checkpointed = ("total",)

    def __init__(self):
        super().__init__("count")
        self.total, self.calls = 0, 0

    @ss.handler
    async def add(self, left: int, ctx: ss.Context) -> None:
        self.total += left
        self.calls += 1
        trace(f"count {left}")
        if (HERE / f"hold {left}").exists():
            ctx.stream("holding")
            await gate("go")
        ctx.send(left - 1) if left > 1 else ctx.output([self.total, self.calls])

    def on_close(self):
        trace("closed")


def build():
    counter = Counter()
    return ss.WorkflowBuilder(counter, name="counter", default_input=4).add_edge(counter, counter).build()
"""
"""Adds up its input and the numbers below it. `calls` is not declared, so it shows whether an object is new."""


def write_workflow(folder, body, name="flow.py"):
    """A file for another framework does not import Stepscope."""
    is_foreign = "from langgraph" in body or "from agent_framework" in body
    header = HEADER.replace("import stepscope as ss\n", "") if is_foreign else HEADER
    path = folder / name
    path.write_text(header + textwrap.dedent(body), encoding="utf-8")
    return path


def one_handler(body, kind="async def"):
    """The source of a workflow whose only executor, `work`, does this."""
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f"@ss.executor\n{kind} work(message, ctx):\n{lines}\n\nworkflow = ss.WorkflowBuilder(work).build()\n"


def replace_in(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def traced(folder):
    file = folder / "trace"
    return file.read_text().splitlines() if file.exists() else []


async def until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.005)
    return result


def is_alive(pid):
    """A process that has ended counts as gone, even if nobody has collected it."""
    if not os.path.isdir("/proc/self"):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        return bool(state) and not state.startswith("Z")
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False
