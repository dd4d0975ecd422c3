"""Keeps the time that recording lines takes out of a node's `timeout=`, in a replay."""

import asyncio
from typing import Any

from langgraph.pregel import _retry

from stepscope.runtime.calls.stops import expiring_after, timeout_clock


def install() -> None:
    module: Any = _retry
    watchdog = getattr(module, "_run_timeout_watchdog", None)
    if watchdog is None:  # its nodes have no time-outs
        return

    async def watch(seconds: float) -> None:
        if timeout_clock.get() is None:
            await watchdog(seconds)
            return
        async with asyncio.timeout(None) as deadline:
            with expiring_after(seconds, deadline):
                await asyncio.Event().wait()

    module._run_timeout_watchdog = watch
