"""The three ways to get a run: start it, rehydrate a checkpoint into it, or resume it."""

import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any

from stepscope.engine.migration import adopt
from stepscope.engine.native_run import Driver
from stepscope.engine.run import Run
from stepscope.engine.supersteps import Branch
from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, StoreError, ValueRefused
from stepscope.graph.program import Program
from stepscope.graph.workflow import Workflow
from stepscope.history.effects import REUSE, ReuseOptions, choices_named
from stepscope.history.manager import CheckpointManager, open_runs_of, record_store_of
from stepscope.history.reader import Reader
from stepscope.history.record_store import record_of
from stepscope.history.records import RunRecord, Status, split_checkpoint_id
from stepscope.history.runs import DEFAULT_LIMIT, read_run
from stepscope.history.writer import Writer
from stepscope.values.annotations import alternatives, label
from stepscope.values.tree import MISSING, storable_text


async def start(
    workflow: Workflow,
    message: Any = MISSING,
    *,
    checkpoints: CheckpointManager | None = None,
    max_supersteps: int = DEFAULT_LIMIT,
    effects: str = "reuse",
) -> Run:
    """Store step 0 of a new run. Without `message` the workflow's default input is used."""
    manager = CheckpointManager.in_memory() if checkpoints is None else checkpoints
    return Run(await start_driver(Program(workflow), message, manager, max_supersteps, choices=choices_named(effects)))


async def rehydrate(
    workflow: Workflow,
    checkpoint_id: str,
    *,
    checkpoints: CheckpointManager,
    edits: Mapping[str, Any] | None = None,
    max_supersteps: int | None = None,
    effects: str = "reuse",
) -> Run:
    """A new run that goes on from any checkpoint. `edits` are values by path, as in {"judge.tries": 0}."""
    program = Program(workflow)
    choices = choices_named(effects)
    return Run(await rehydrate_driver(program, checkpoint_id, checkpoints, edits or {}, max_supersteps, "", choices))


async def resume(
    workflow: Workflow, run_id: str, *, checkpoints: CheckpointManager, max_supersteps: int | None = None
) -> Run:
    """The same run and branch, going on with new objects. The limit stays as it was unless given."""
    return Run(await resume_driver(Program(workflow), run_id, checkpoints, max_supersteps))


@contextlib.asynccontextmanager
async def _opening(driver: Driver) -> AsyncIterator[Writer]:
    """If the run cannot be opened, neither its lease nor the workflow's objects stay taken."""
    try:
        await driver.cast.claim()
        driver.writer = Writer(driver.record_store, driver.id)
        yield driver.writer
    except BaseException:
        driver.closed = True
        driver.cast.let_go()
        with contextlib.suppress(StoreError):  # the first error is the one to report
            driver.release()
        raise


def _new_id() -> str:
    return secrets.token_hex(5)


def _run_record(driver: Driver, root: str, target: str) -> RunRecord:
    return RunRecord(driver.program.root.name, root, time.time(), storable_text(target))


def _input(program: Program, message: Any) -> Any:
    accepted = program.input_type.annotation
    if message is not MISSING:
        try:
            return program.input_type.convert(message)
        except ValueRefused as error:
            raise ValueRefused(f"The input does not fit {program.root.start}. {error}") from None
    if program.root.default_input is not MISSING:
        return program.root.default_input
    if not {Any, object, type(None)} & {each for each in alternatives(accepted) if isinstance(each, type)}:
        raise ValueRefused(f"{program.root.name} needs an input of type {label(accepted)}, and has no default_input.")
    return None


async def start_driver(
    program: Program,
    message: Any,
    manager: CheckpointManager,
    limit: int,
    target: str = "",
    choices: ReuseOptions = REUSE,
) -> Driver:
    message = _input(program, message)
    driver = Driver(_new_id(), program, manager, limit)
    async with _opening(driver) as writer:
        writer.add(record_of(driver.id, "run", _run_record(driver, driver.id, target)))
        branch = Branch(driver.cast, writer, driver.id, driver.emit)
        await branch.start(message, choices)
        driver.enter(branch, [])
    return driver


async def rehydrate_driver(
    program: Program,
    checkpoint: str,
    manager: CheckpointManager,
    edits: Mapping[str, Any],
    limit: int | None,
    target: str = "",
    choices: ReuseOptions = REUSE,
) -> Driver:
    reader = Reader(record_store_of(manager))
    checkpoint_data = reader.checkpoint_data(checkpoint)
    origin = read_run(reader.record_store, split_checkpoint_id(checkpoint)[0])
    driver = Driver(_new_id(), program, manager, max(origin.limit, DEFAULT_LIMIT) if limit is None else limit)
    async with _opening(driver) as writer:
        adopted = adopt(driver.cast, checkpoint_data, reader.topology(checkpoint_data), edits)
        writer.add(record_of(driver.id, "run", _run_record(driver, origin.record.root, target)))
        branch = Branch(driver.cast, writer, origin.record.root, driver.emit)
        await branch.fork("rehydrate", checkpoint_data, adopted, choices)
        driver.enter(branch, adopted.changes)
    return driver


async def resume_driver(program: Program, run: str, manager: CheckpointManager, limit: int | None) -> Driver:
    reader = Reader(record_store_of(manager))
    stored_limit = read_run(reader.record_store, run).limit
    driver = Driver(run, program, manager, stored_limit if limit is None else limit)
    for earlier in [each for each in open_runs_of(manager) if each.id == run]:
        if earlier.rested:
            await earlier.close()
        elif isinstance(earlier, Driver) and earlier.is_live:
            raise LeaseRefused(f"Run {run} is still open in this process. Go on watching it, or close it first.")
    async with _opening(driver) as writer:
        info = read_run(reader.record_store, run)
        writer.continue_from(info)
        try:
            checkpoint = reader.checkpoint_data(info.head)
        except (DamagedError, NotFoundError) as error:
            raise type(error)(
                f"Run {run} cannot be resumed. {error} To go on from an older checkpoint, rehydrate it."
            ) from error
        adopted = adopt(driver.cast, checkpoint, reader.topology(checkpoint), {})
        branch = Branch(driver.cast, writer, info.record.root, driver.emit)
        await branch.resume(checkpoint, adopted, info.branches[-1].redo)
        driver.enter(branch, adopted.changes)
    if info.status in (Status.FINISHED, Status.STUCK):
        driver.can_step()
    return driver
