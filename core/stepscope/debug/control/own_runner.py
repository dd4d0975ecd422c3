"""A runner for one job, such as an audit, a resend or a replay, so that the live run is left alone."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from stepscope.adapters.targets import Target
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import Runner, close_fully
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import NO_OPTIONS, GivenOptions


class OwnRunner(NamedTuple):
    """A runner that has loaded the code, and has no run."""

    runner: Runner
    loaded: LoadResult


@contextlib.asynccontextmanager
async def own_runner(
    make: Callable[[Launch | None], Runner],
    target: Target,
    interpreter: InterpreterSetting,
    options: GivenOptions = NO_OPTIONS,
) -> AsyncIterator[OwnRunner]:
    """`make` is given the project's interpreter. The runner's process, if it has one, is killed when the block ends."""
    chosen = await interpreter.choose(target)
    runner = make(chosen.launch)
    try:
        yield OwnRunner(runner, await chosen.explaining(runner.load(str(target), options)))
    finally:
        await close_fully(runner.close())
