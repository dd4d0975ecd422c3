"""Sets takes off and brings them to rest, and keeps their runs' statuses in step with that."""

import asyncio
import contextlib

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.execution import Take
from stepscope.history.records import Status

_GRACE_SECONDS = 2.0


def note_running(take: Take, steps: int | None) -> None:
    with take.storing():
        if steps != 0 and take.run.resting_status is Status.PAUSED:
            take.run.note(Status.RUNNING)


def set_off(take: Take, loop: asyncio.AbstractEventLoop) -> bool:
    """Let a framework that has stopped go on, if it has something to do."""
    run = take.run
    with take.storing():
        if run.writer is None or take.is_abandoned:
            return False
        run.desk.collect(run.writer, run.document, take.convert)
        end_if_done(take)
        if not run.has_work:
            run.note(run.resting_status)
        elif take.stage.gate.is_open:
            ids = {slot: id for id, slot in take.slots().items()} if run.is_idle else {}
            answers = {
                id: take.codec.decode(run.desk.answers[slot]) for slot, id in ids.items() if slot in run.desk.answers
            }
            run.note(Status.RUNNING)
            take.drive(lambda: take.go_on(answers), loop)
            return True
    return False


def end_if_done(take: Take) -> None:
    if not take.run.has_work and not take.run.document["requests"]:
        take.end(Status.FINISHED)


def rest(stage: Stage) -> None:
    for take in stage.takes:
        with take.storing():
            if take.run.writer is not None:
                take.run.note(take.run.resting_status)


async def leave(stage: Stage, status: Status | None) -> None:
    """Give up all that runs. Each run takes `status`, or else rests where it is."""
    with stage.gate.lock:
        for take in stage.takes:
            take.abandon()
            with take.storing():
                if status is not None:
                    take.run.end(status)
                elif take.run.writer is not None:
                    take.run.note(take.run.resting_status)
                    take.run.release()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(stage.until(lambda: not any(take.lingers for take in stage.takes)), _GRACE_SECONDS)
