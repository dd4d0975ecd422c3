"""A peer's workload, run as `stepscope run` does, with its history in SQLite."""

import asyncio
import time

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.runners.protocol import UserInput

_TARGETS = {
    "agent_framework": ("build({workload!r}, {steps})", "0"),
    "langgraph": (
        "build({workload!r}, {steps}, chat({steps}) if {workload!r} == 'history' else ())"
        ".compile().with_config(recursion_limit={steps} + 9)",
        '{"n": 0}',
    ),
}


async def _measure(engine, workload, steps, folder):
    making, input = _TARGETS[engine]
    source = f"from tests.benchmarks.on_{engine} import build, chat\nflow = {making}\n"
    (folder / "subject.py").write_text(source.format(workload=workload, steps=steps))
    async with Debugger(str(folder / "runs.db")) as debugger:
        await debugger.workflow.load(parse_target(f"{folder / 'subject.py'}:flow"))
        began = time.perf_counter()
        await debugger.workflow.start(UserInput(input))
        await debugger.execution.drive(None)
        seconds = time.perf_counter() - began
        assert debugger.workflow.live.status == "finished" and debugger.workflow.live.step >= steps, (
            debugger.workflow.live
        )
    return seconds


def measure(engine, workload, steps, folder):
    return asyncio.run(_measure(engine, workload, steps, folder))
