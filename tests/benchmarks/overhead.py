"""What Stepscope adds to a run of another framework."""

from statistics import median

from tests.benchmarks.trial import trial
from tests.benchmarks.workloads import STEPS

DURABLE = {"agent_framework": "file", "langgraph": "sqlite"}


def overhead(rounds):
    yield "Workload", "With no store", "With its own durable store", "Under Stepscope", "Added to a step"
    for engine, store in DURABLE.items():
        for workload, steps in (("loop", 1000), ("history", 300), ("fan", STEPS["fan"])):
            ways = (engine, "none"), (engine, store), ("debugger", engine)
            times = [[trial(*way, workload, steps).seconds / steps * 1e6 for way in ways] for _ in range(rounds)]
            bare, own, ours = map(median, zip(*times, strict=True))
            yield f"{engine}, {workload}, {steps:,} steps", *(f"{us:,.0f} µs" for us in (bare, own, ours, ours - bare))
