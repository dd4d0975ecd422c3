"""Small helpers that tests of several folders share."""

import stepscope as ss


async def drain(run, answers=()):
    """Drive a run as far as it goes, giving `answers` to its requests in turn. Returns its events."""
    answers = list(answers)
    events = []
    async for event in run.watch():
        events.append(event)
        if isinstance(event, ss.RequestInfo) and answers:
            await run.respond(event.request.id, answers.pop(0))
    return events


async def checkpoint_at(manager, run, step):
    """The id of the first checkpoint that a run made, or inherited, at `step`."""
    return next(each.id for each in await manager.list(run.id) if each.step == step)
