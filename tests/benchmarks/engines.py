"""Stepscope beside its peers, and at ten times each size."""

from statistics import median

from tests.benchmarks.trial import trial
from tests.benchmarks.workloads import STEPS

LANGGRAPH, FRAMEWORK = "langgraph", "agent_framework"
CASES = [
    ("loop, SQLite", "loop", "sqlite", [(LANGGRAPH, "sqlite"), (FRAMEWORK, "file")]),
    ("loop, memory", "loop", "memory", [(LANGGRAPH, "memory"), (FRAMEWORK, "memory")]),
    ("history appended in place, SQLite", "history", "sqlite", [(LANGGRAPH, "delta")]),
    ("history by ctx.state.append", "append", "sqlite", [(LANGGRAPH, "delta")]),
    ("fan of 50, durable", "fan", "sqlite", [(LANGGRAPH, "sqlite"), (FRAMEWORK, "file")]),
    ("browse 2,000 checkpoints", "browse", "sqlite", [(LANGGRAPH, "sqlite"), (FRAMEWORK, "file")]),
]


def _time(workload, seconds, steps):
    return f"{seconds * 1e3:,.1f} ms" if workload == "browse" else f"{seconds / steps * 1e6:,.0f} µs a step"


def _size(trials):
    return f", {trials[0].stored_bytes / 1e6:,.2f} MB" if trials[0].stored_bytes else ""


def peers(rounds):
    """The engines take turns, so that a machine's moods meet them all alike."""
    yield "Workload", "Stepscope", "Best peer", "Ratio"
    for title, workload, store, others in CASES:
        steps, theirs = STEPS[workload], "history" if workload == "append" else workload
        results = {each: [] for each in [("stepscope", store), *others]}
        for _ in range(rounds):
            for (engine, kind), trials in results.items():
                trials.append(trial(engine, kind, workload if engine == "stepscope" else theirs, steps))
        seconds = {each: median(one.seconds for one in trials) for each, trials in results.items()}
        ours, best = ("stepscope", store), min(others, key=seconds.get)
        told = {each: _time(workload, seconds[each], steps) + _size(results[each]) for each in (ours, best)}
        yield title, told[ours], f"{' '.join(best)}: {told[best]}", f"{seconds[best] / seconds[ours]:.1f}x"


def growth(rounds):
    yield "Workload", "At its size", "At ten times", "Time grew", "Store grew", "Peak memory"
    for title, workload, store, _ in CASES:
        sizes = STEPS[workload], 10 * STEPS[workload]
        pairs = [[trial("stepscope", store, workload, steps) for steps in sizes] for _ in range(rounds)]
        small, large = (median(pair[index].seconds for pair in pairs) for index in (0, 1))
        one, ten = pairs[0]
        yield (
            title,
            _time(workload, small, sizes[0]),
            _time(workload, large, sizes[1]),
            f"{large / small:.1f}x",
            f"{ten.stored_bytes / one.stored_bytes:.1f}x" if one.stored_bytes else "",
            f"{one.peak_megabytes:.0f} → {ten.peak_megabytes:.0f} MB",
        )
    short, long = (trial("stepscope", "sqlite", "loop", steps).peak_megabytes for steps in (20_000, 200_000))
    yield "loop, SQLite, 20,000 and 200,000 steps", "", "", "", "", f"{short:.0f} → {long:.0f} MB"
