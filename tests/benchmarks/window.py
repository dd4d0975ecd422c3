"""The window under Xvfb, on a run of 100,000 supersteps, a graph of 500 executors and a table of 100,000 rows."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import stepscope as ss
from tests.benchmarks import subjects
from tests.benchmarks.trial import ROOT
from tests.gui.screen import start_screen

LONG, WIDE, TABLE = (f"{subjects.__file__}:{name}" for name in ("long", "wide", "table"))


async def _record(workflow, message, store):
    """Returns the seconds that it took."""
    async with ss.CheckpointManager.sqlite(store) as manager:
        began = time.perf_counter()
        run = await ss.start(workflow, message, checkpoints=manager, max_supersteps=10**6)
        async for _ in run.watch():
            pass
        assert run.status == "finished"
        return time.perf_counter() - began


def in_ms(seconds):
    return f"{seconds * 1e3:,.0f} ms"


def window(rounds):
    display, _processes = start_screen()
    with tempfile.TemporaryDirectory() as folder:

        def child(module, *arguments):
            environment = {**os.environ, "DISPLAY": display, "STEPSCOPE_HOME": tempfile.mkdtemp(dir=folder)}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
            command = [sys.executable, "-m", f"tests.benchmarks.{module}", *arguments]
            return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))

        stores = {LONG: f"{folder}/long.db", WIDE: f"{folder}/wide.db"}
        asyncio.run(_record(subjects.long(), subjects.LONG_STEPS, stores[LONG]))
        asyncio.run(_record(subjects.wide(), 100, stores[WIDE]))
        yield "What", "Measured"
        yield from _opening(child, stores, rounds)
        yield from _using(child, stores, folder, rounds)
        yield from _table(child, f"{folder}/table.db")


def _table(child, store):
    asyncio.run(_record(subjects.table(), subjects.TABLE_ROWS, store))
    took = child("using", "tabling", TABLE, store)
    yield "Opening the table", f"{in_ms(took['shown'])}; its changes are marked after {in_ms(took['marked'])}"
    yield "Sorting the table", f"{in_ms(took['price'])} by a number, {in_ms(took['customer.name'])} by text"
    yield "Filtering the table", f"{in_ms(took['text'])} by text, {in_ms(took['condition'])} by a condition"
    yield "Scrolling the table", f"{took['fps']:.0f} frames a second"
    yield "The table: longest time without taking input", in_ms(took["stall"])


def _opening(child, stores, rounds):
    ways = ["bare"], [], [LONG, "--store", stores[LONG]], [WIDE, "--store", stores[WIDE]]
    child("opening", "0", *ways[-1])
    times = [[child("opening", str(time.time()), *way) for way in ways] for _ in range(rounds)]
    (bare,), (first, ready), long, wide = (map(median, zip(*way, strict=True)) for way in zip(*times, strict=True))
    yield "First paint", f"{in_ms(first)}; a bare window's {in_ms(bare)}: {first / bare:.1f}x"
    yield "The start page is on screen", f"{in_ms(ready - first)} later"
    for title, (_, shown, plotted) in (("long run", long), ("wide graph", wide)):
        yield (
            f"The {title} is on screen",
            f"{in_ms(shown - first)} later; its timeline {in_ms(plotted - shown)} after that",
        )


def _using(child, stores, folder, rounds):
    peaks = []

    def job(name, target, store=None):
        result = child("using", name, target, store or stores[target])
        peaks.append(result["megabytes"])
        return result

    for title, target in (("long run", LONG), ("wide graph", WIDE)):
        times = job("selecting", target)
        yield (
            f"Selecting a checkpoint, {title}",
            f"median {in_ms(times['median'])}, 95th percentile {in_ms(times['p95'])}",
        )
    yield "Panning the wide graph", f"{job('panning', WIDE)['fps']:.0f} frames a second"
    first = job("asking", LONG)
    yield "First results of a search", f"{in_ms(first['text'])} for text, {in_ms(first['condition'])} for a condition"
    yield "First results of who changed this", f"{in_ms(first['total'])}; {in_ms(first['rare'])} if 1 step in 1,000 did"
    runs, alone = [], []
    for number in range(rounds):
        runs.append(job("running", LONG, f"{folder}/live-{number}.db"))
        alone.append(asyncio.run(_record(subjects.long(), subjects.LIVE_STEPS, f"{folder}/alone-{number}.db")))
    gap, stall, seconds = (median(each[name] for each in runs) for name in ("gap", "stall", "seconds"))
    yield "A run at full speed: longest gap", f"{in_ms(gap)} between frames, {in_ms(stall)} without taking input"
    yield "A run at full speed: rate", f"{median(alone) / seconds:.0%} of the rate without a window"
    yield "Peak memory", f"{max(peaks):.0f} MB"
