"""A runner for one job, such as an audit, a resend or a replay, so that the live run is left alone."""

import contextlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from stepscope.adapters.targets import Target
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import Runner, close_fully
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import NO_OPTIONS, GivenOptions


class OwnRunner(NamedTuple):
    """A runner that has loaded the code, and has no run."""

    runner: Runner
    loaded: LoadResult


@contextlib.asynccontextmanager
async def own_runner(
    store: str,
    target: Target,
    interpreter: InterpreterSetting,
    options: GivenOptions = NO_OPTIONS,
    listener: Listener = lambda chunk: None,
    *,
    isolated: bool = True,
    is_quiet: bool = False,
) -> AsyncIterator[OwnRunner]:
    """Its process, if it has one, is killed when the block ends."""
    chosen = await interpreter.choose(target)
    runner = make_runner(store, listener, target, isolated=isolated, launch=chosen.launch, is_quiet=is_quiet)
    try:
        yield OwnRunner(runner, await chosen.explaining(runner.load(str(target), options)))
    finally:
        await close_fully(runner.close())
