"""The second third of a superstep: the executors that have messages run, side by side."""

import asyncio

from stepscope.engine.handler_calls import ExecutorCalls, StepState
from stepscope.runtime.failures import StepFailed


async def execute_step(step: StepState) -> list[StepFailed]:
    """Make the calls that have no result in `step` yet. Returns the failures, in graph order.

    One executor's failure does not stop the others.
    """
    executors = step.executor_set.program.executors
    receivers = [ExecutorCalls(path, executors[path], step) for path in step.plan.receivers if path in executors]
    step.begin(sum(len(step.plan.receivers[each.path]) for each in receivers))
    if len(receivers) == 1:
        failures = [await receivers[0].run()]
    else:
        failures = await _side_by_side(step, receivers)
    step.check_not_abandoned()
    return [failure for failure in failures if failure is not None]


async def _side_by_side(step: StepState, receivers: list[ExecutorCalls]) -> list[StepFailed | None]:
    tasks = [asyncio.create_task(each.run()) for each in receivers]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        # The step is over only when its handlers are, so that a restore can tell whether one still runs.
        step.abandon()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        raise
