"""Writes the sample stores of a new format version: python -m tests.history.make_samples"""

import asyncio
import shutil
import sys
import types
from pathlib import Path

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.marks import store_mark
from stepscope.history.records import MarkRecord
from stepscope.history.store import FORMAT_VERSION
from tests.history.helpers import manager_at, rehydrate_and_close, start_and_close
from tests.support import drain


def import_with_neutral_path():
    """History holds the paths of source files, and the samples must not hold those of whoever made them."""
    module = types.ModuleType("tests.history.errand")
    sys.modules[module.__name__] = module
    exec(compile(Path(__file__).with_name("errand.py").read_bytes(), "/project/errand.py", "exec"), vars(module))
    return module


async def fill(location, build):
    async with manager_at(location) as manager:
        async with await ss.start(build(), checkpoints=manager) as run:
            await drain(run, [3])
            await run.restore(f"{run.id}-3")
            await drain(run)
        store_mark(record_store_of(manager), MarkRecord(f"{run.id}-1", "Packed", bookmarked=True))
        fork = await rehydrate_and_close(manager, build(), f"{run.id}-2")
        await manager.respond(fork.requests[0].id, 5)
        await start_and_close(manager, build(scales_work=False))


if __name__ == "__main__":
    folder = Path(__file__).with_name("samples") / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    errand = import_with_neutral_path()
    for name in ("runs.db", "runs"):
        asyncio.run(fill(folder / name, errand.build))
    for locks in ("runs.db.locks", "runs/locks"):
        shutil.rmtree(folder / locks)
