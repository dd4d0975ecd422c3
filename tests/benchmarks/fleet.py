"""python -m tests.benchmarks.fleet [ROUNDS]: a CPU-bound fan-out on one worker and on two, and the cost of a step.

It starts PostgreSQL, with fsync, and Temporal's development server, as the tests do.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from stepscope.history.locations import open_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from tests.fleet.cluster import Fleet
from tests.fleet.workflows import HOARD
from tests.services.postgres import PostgresServer
from tests.services.temporal import TemporalServer
from tests.workflow_files import write_workflow

FAN_OUT = """
def cruncher(number):
    @ss.executor(id=f"crunch{number}")
    def crunch(size: int, ctx: ss.Context[int]) -> None:
        ctx.send(sum(each * each % 7 for each in range(size)))

    return crunch


@ss.executor
async def deal(size: int, ctx: ss.Context[int]) -> None:
    ctx.send(size)


@ss.executor
async def add(parts: list[int], ctx: ss.Context) -> None:
    ctx.output(sum(parts))


crunchers = [cruncher(number) for number in range(8)]
workflow = ss.WorkflowBuilder(deal, default_input=10**7).add_fan_out(deal, crunchers).add_fan_in(crunchers, add).build()
"""

LOOP = """
@ss.executor
async def count(left: int, ctx: ss.Context[int]) -> None:
    ctx.state["left"] = left
    ctx.send(left - 1) if left > 1 else ctx.output("done")


workflow = ss.WorkflowBuilder(count, default_input=200).add_edge(count, count).build()
"""

WORKLOADS = {
    "8 CPU-bound executors in one step": (FAN_OUT, 1, 2),
    "One step of a loop": (LOOP, 1, 199),
    "One step of a loop, with 5 MB of state": (HOARD, 1, 59),
}
"""The source, and the two steps between whose checkpoints the time is taken."""


def _seconds_a_step(rig, flow, first, last, options):
    result = rig.do("run", flow, *options)
    assert result["status"] == "finished", result
    with contextlib.closing(open_store(options[-1])) as store:
        began, ended = (Reader(RecordStore(store)).record(f"{result['run']}-{step}").at for step in (first, last))
    return (ended - began) / (last - first)


def _cell(times):
    scale, unit = (1, "s") if min(times) > 1 else (1000, "ms")
    low, middle, high = (f"{scale * each:.3g}" for each in (min(times), statistics.median(times), max(times)))
    return f"{middle} {unit} ({low}–{high})"


def fleet(rounds):
    """Medians, with their ranges."""
    yield "", "Embedded, SQLite", "Embedded, PostgreSQL", "One worker", "Two workers"
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        for variable in [each for each in os.environ if each.startswith(("PG", "TEMPORAL_"))]:
            del os.environ[variable]
        os.environ["TEMPORAL_CONFIG_FILE"] = str(Path(name, "temporal.toml"))
        running.callback((postgres := PostgresServer(synced=True)).remove)
        running.callback((temporal := TemporalServer(Path(name))).stop)
        for number, (title, (source, first, last)) in enumerate(WORKLOADS.items()):
            (folder := Path(name, str(number))).mkdir()
            flow, cells = write_workflow(folder, source), []
            with contextlib.closing(Fleet(postgres, temporal, folder)) as rig:
                for options in (["--store", str(folder / "runs.db")], ["--store", rig.url], rig.options, rig.options):
                    if options is rig.options:
                        rig.workers(flow, 1, "--slots", 1, "--failover", 20)
                    cells.append(_cell([_seconds_a_step(rig, flow, first, last, options) for _ in range(rounds)]))
            yield title, *cells


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {time.strftime('%c')}")
    for row in fleet(int(sys.argv[1]) if sys.argv[1:] else 3):
        print(f"| {' | '.join(row)} |", flush=True)
    print(f"load {os.getloadavg()[0]:.1f}")
