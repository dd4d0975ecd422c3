"""Inside a step: opening one of 10,000 lines, moving through it in the window, and what a line breakpoint costs."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from stepscope.adapters.targets import parse_target
from stepscope.debug.breakpoints.parsing import parse_breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.runners.protocol import UserInput
from tests.benchmarks import long_step
from tests.benchmarks.trial import ROOT
from tests.benchmarks.window import in_ms
from tests.gui.screen import start_screen

LINES = 10_000

_WORK = """
from dataclasses import dataclass

@dataclass
class Address:
    city: str
    street: str

@dataclass
class Row:
    id: int
    address: Address
    tags: list[str]
    price: float
    total: float = 0.0

ROWS = [Row(n, Address(f"city {n % 7}", f"street {n}"), ["new"], n / 4) for n in range(ROW_COUNT)]

def loop():
    total = 0
    for n in range(3333):
        square = n * n
        total += square
    return total

def rows():
    rows = ROWS
    by_city = {}
    for row in rows:
        row.total = round(row.price * 1.2, 2)
        by_city[row.address.city] = by_city.get(row.address.city, 0) + row.total
        if row.id % 3 == 0:
            continue
    return len(by_city)

def unused():
    return "never"
"""

_ENGINES = {
    "own engine": """
import stepscope as ss

@ss.executor
async def work(state: dict, ctx: ss.Context) -> None:
    ctx.output(WORK())

flow = ss.WorkflowBuilder(work, default_input={"n": 0}).build()
""",
    "LangGraph": """
from typing import TypedDict
from langgraph.graph import START, StateGraph

def work(state):
    return {"n": WORK()}

flow = StateGraph(TypedDict("State", {"n": int})).add_node(work).add_edge(START, "work").compile()
""",
    "Agent Framework": """
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor(id="work")
async def work(state: dict, ctx: WorkflowContext[str, int]) -> None:
    await ctx.yield_output(WORK())

flow = WorkflowBuilder(start_executor=work).build()
""",
}
_WORKLOADS = {"loop": "a plain loop", "rows": "3,000 rows"}


def _write(folder, engine, workload):
    source = _WORK.replace("ROW_COUNT", "3000" if workload == "rows" else "0") + _ENGINES[engine]
    file = Path(folder, "subject.py")
    file.write_text(source.replace("WORK()", f"{workload}()"))
    return file


async def _run(debugger, file, *, breaks_at=""):
    """Returns the seconds from the first step to the end."""
    await debugger.workflow.load(parse_target(f"{file}:flow"))
    if breaks_at:
        line = file.read_text().splitlines().index(breaks_at) + 1
        debugger.breakpoints.set(parse_breakpoint("line", f"{file}:{line}", None, debugger.workflow.loaded.files))
    await debugger.workflow.start(UserInput('{"n": 0}', is_json=True))
    began = time.perf_counter()
    await debugger.go()
    assert debugger.workflow.live.status == "finished", debugger.workflow.live
    return time.perf_counter() - began


async def _agree(question):
    return True


async def _open(folder, engine, workload):
    """No process is ready for it, as at a user's first replay."""
    async with Debugger(f"{folder}/runs.db") as debugger:
        await _run(debugger, _write(folder, engine, workload))
        debugger.history.refresh()
        debugger.replays.confirm = _agree
        began = time.perf_counter()
        assert await debugger.replays.open(debugger.history.selection.line[-1])
        cursor = debugger.lines.current.cursor
        cursor.locals()
        seconds = time.perf_counter() - began
        assert len(cursor.recording.lines) >= LINES and not cursor.recording.remarks, cursor.recording.remarks
        assert debugger.replays.verdict.is_faithful
    return seconds


async def _live(folder, breaks_at):
    async with Debugger(f"{folder}/runs.db", isolated=True) as debugger:
        return await _run(debugger, _write(folder, "own engine", "loop"), breaks_at=breaks_at)


def _in_process(job, *arguments, environment=()):
    with tempfile.TemporaryDirectory() as folder:
        variables = {**os.environ, "STEPSCOPE_HOME": f"{folder}/home", **dict(environment)}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
        if job == "stepping":
            command = ["tests.benchmarks.using", job, long_step.__file__, f"{folder}/runs.db"]
        else:
            command = ["tests.benchmarks.lines", job, folder, *arguments]
        return json.loads(subprocess.check_output([sys.executable, "-m", *command], cwd=ROOT, env=variables))


def lines(rounds):
    yield "What", "Measured"
    for engine in _ENGINES:
        for workload, title in _WORKLOADS.items():
            seconds = median(_in_process("open", engine, workload) for _ in range(rounds))
            yield f"Opening {LINES:,} lines: {engine}, {title}", f"{seconds:.2f} s"
    display, _processes = start_screen()
    times = _in_process("stepping", environment={"DISPLAY": display})
    yield (
        "Moving by a line, with 3,000 rows open",
        f"median {in_ms(times['median'])}, 95th percentile {in_ms(times['p95'])}",
    )
    for title, breaks_at in (("no line breakpoint", ""), ("one that is never reached", '    return "never"')):
        seconds = median(_in_process("live", breaks_at) for _ in range(rounds))
        yield f"A live step of {LINES:,} lines, with {title}", in_ms(seconds)


if __name__ == "__main__":
    print(asyncio.run({"open": _open, "live": _live}[sys.argv[1]](*sys.argv[2:])))
