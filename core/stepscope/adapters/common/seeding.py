"""Puts a new take at a stored checkpoint: first the framework's objects, then the run that records them."""

import asyncio
import contextlib
from collections.abc import Iterator

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.migration import Adopted, link_parcels, set_scene
from stepscope.adapters.common.recording import Recording
from stepscope.adapters.common.workflow import Subject
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.runtime.failures import failure_of, located
from stepscope.values.tree import storable_text


async def seeded(
    subject: Subject, stage: Stage, checkpoint: CheckpointData, adopted: Adopted, loop: asyncio.AbstractEventLoop
) -> Take:
    take = subject.new_take(stage)
    take.is_original = False
    set_scene(take.scene, adopted.document)
    try:
        seeding = asyncio.run_coroutine_threadsafe(take.seed(adopted.document), loop)
        await asyncio.wrap_future(seeding)
    except Exception as error:
        while error.__cause__ is not None and isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = located(failure_of("", error))
        raise StepscopeError(f"{subject.framework.name} cannot restore checkpoint {checkpoint.id}: {cause}") from error
    link_parcels(take.scene, checkpoint)
    return take


@contextlib.contextmanager
def standing(take: Take, adopted: Adopted) -> Iterator[Recording]:
    """The block puts the take's run at a checkpoint. That is then stored, with the edits and open requests."""
    run = take.run
    try:
        yield run
        assert run.writer is not None
        if adopted.edits:
            run.add(take.scene, "edit", storable_text("; ".join(adopted.edits)))
        run.desk.collect(run.writer, run.document, take.convert)
        take.ask()
        run.note(run.resting_status)
    except BaseException:
        with contextlib.suppress(StepscopeError):
            run.release()
        raise
    take.stage.takes.append(take)
    take.stage.current = take
