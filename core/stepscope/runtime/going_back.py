"""The ways to go on from a checkpoint, for every engine: rehydrate, resume, restore in place, and the next turn."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from stepscope.errors import DamagedError, NotFoundError, StepscopeError, StoreError
from stepscope.history.document import CheckpointData
from stepscope.history.effects import ReuseOptions
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.history.runs import DEFAULT_LIMIT, RunInfo, read_run
from stepscope.runtime.adapter import LiveRun, MigratedCheckpoint
from stepscope.runtime.calls.journal import RECORDING_VARIABLE, is_recording_on
from stepscope.runtime.calls.replacing import Replacements
from stepscope.runtime.failures import as_stepscope_error
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.position import Position

L = TypeVar("L", bound=LiveRun[Any])

NewLiveRun = Callable[[RunLifecycle, CheckpointData, RunInfo], Awaitable[L]]
"""As `WorkflowAdapter.new_live_run`."""


async def rehydrate(
    new_live_run: NewLiveRun[L],
    record_store: RecordStore,
    checkpoint_id: str,
    edits: Mapping[str, Any],
    limit: int | None,
    reuse: ReuseOptions,
) -> L:
    """A new run with new objects, which goes on from any checkpoint."""
    if reuse.redo.is_trial and not is_recording_on():
        raise StepscopeError(f"{RECORDING_VARIABLE} has turned recording off, so a trial could not hold tools back.")
    reader = Reader(record_store)
    checkpoint = reader.checkpoint_data(checkpoint_id)
    origin = read_run(record_store, split_checkpoint_id(checkpoint_id)[0])
    run = RunLifecycle(record_store, max(origin.limit, DEFAULT_LIMIT) if limit is None else limit)
    live = await new_live_run(run, checkpoint, origin)
    with opening(run, live):
        migrated = live.migrate(checkpoint, reader.topology(checkpoint), edits)
        replacements = Replacements(record_store, origin.record.root, checkpoint, reuse)
        await live.act_on_edits(checkpoint, migrated)
        run.create(live.workflow_name, live.target, origin.record.root)
        await fork(live, "rehydrate", checkpoint, migrated, replacements)
    return live


async def resume(new_live_run: NewLiveRun[L], record_store: RecordStore, run_id: str, limit: int | None) -> L:
    """The same run and branch, with new objects."""
    reader = Reader(record_store)
    stored_limit = read_run(record_store, run_id).limit
    run = RunLifecycle(record_store, stored_limit if limit is None else limit, run_id)
    with opening(run):
        # The lease comes first, since new objects may mean running a script again.
        info = run.take_over()
        head = _read_head(reader, info)
        live = await new_live_run(run, head, info)
    with opening(run, live):
        migrated = live.migrate(head, reader.topology(head), {})
        branch = run.resume_branch(head)
        await live.go_back(branch, head, migrated)
        branch.requests.open(branch.position.document["requests"], live.answer_types)
        run.enter(branch, migrated.changes)
        if info.status in (Status.FINISHED, Status.STUCK):
            run.end_if_done()
    return live


async def next_turn(
    new_live_run: NewLiveRun[L], record_store: RecordStore, after: str, input: Any, limit: int, reuse: ReuseOptions
) -> L:
    """A new run with new objects, which gives `input` to the state in which the run `after` ended."""
    reader = Reader(record_store)
    previous = read_run(record_store, after)
    if previous.status is Status.RUNNING:
        raise StepscopeError(f"Run {after} is still running, so it has no next turn yet.")
    checkpoint = reader.checkpoint_data(previous.head)
    run = RunLifecycle(record_store, limit)
    live = await new_live_run(run, checkpoint, previous)
    with opening(run, live):
        record = replace(checkpoint.record, messages=[], early=0)
        at_rest = CheckpointData(checkpoint.id, record, live.without_due_work(checkpoint))
        migrated = live.migrate(at_rest, reader.topology(checkpoint), {})
        run.follow(previous, checkpoint, migrated.changes)
        await live.begin_turn(checkpoint, migrated, input, reuse.redo)
    # The status does not tell: the earlier turns of an export have none.
    last = Position(checkpoint.id, checkpoint.record.step, checkpoint.document, checkpoint.in_flight)
    has_dropped_requests = bool(last.document["requests"]) and not at_rest.document["requests"]
    if last.has_step_due or has_dropped_requests:  # it is only said: the stored changes are those of the code
        run.changes.append("the run before it had not finished; the steps that it had still to take are left behind")
    return live


async def restore(live: LiveRun[Any], checkpoint_id: str, edits: Mapping[str, Any], reuse: ReuseOptions) -> None:
    """The same run and objects, on a new branch. What can be refused is refused before the run is disturbed."""
    run = live.lifecycle
    reader = Reader(run.record_store)
    _check_can_restore(live)
    checkpoint = reader.checkpoint_data(checkpoint_id)
    _check_in_history(reader, run.id, checkpoint_id)
    migrated = live.migrate(checkpoint, reader.topology(checkpoint), edits)
    replacements = Replacements(run.record_store, run.root, checkpoint, reuse)
    await live.act_on_edits(checkpoint, migrated)
    await live.stop_for_restore()
    _check_can_restore(live)  # again, as the step that was given up may still be running
    run.take_over()
    run.is_restoring = True
    try:
        await fork(live, "restore", checkpoint, migrated, replacements)
    except BaseException as error:
        # The objects may be half restored, so the old branch cannot go on with them.
        run.error = None
        run.fail_to_store(as_stepscope_error(error))
        raise
    finally:
        run.is_restoring = False


@contextlib.contextmanager
def opening(run: RunLifecycle, live: LiveRun[Any] | None = None) -> Iterator[None]:
    """If the block cannot open the run, neither its lease nor the workflow's objects stay taken."""
    try:
        yield
    except BaseException:
        if live is not None:
            live.discard()
        with contextlib.suppress(StoreError):  # the first error is the one to report
            run.release()
        raise


def cannot_restore(obstacle: str) -> StepscopeError:
    return StepscopeError(f"Cannot restore in place. {obstacle} Rehydrate the checkpoint instead.")


async def fork(
    live: LiveRun[Any],
    how: Literal["restore", "rehydrate"],
    checkpoint: CheckpointData,
    migrated: MigratedCheckpoint,
    replacements: Replacements,
) -> None:
    """Take a run that has its lease to a checkpoint, on a new branch."""
    run = live.lifecycle
    branch = run.fork(how, checkpoint, migrated.changes, replacements.redo)
    await live.go_back(branch, checkpoint, migrated)
    # The journal writes straight to the store, so this waits until the objects have gone back.
    replacements.add_to(branch.journal)
    branch.requests.open(branch.position.document["requests"], live.answer_types)
    run.enter(branch, [*migrated.changes, *replacements.remarks])


def _read_head(reader: Reader, info: RunInfo) -> CheckpointData:
    try:
        return reader.checkpoint_data(info.head)
    except (DamagedError, NotFoundError) as error:
        raise type(error)(
            f"Run {info.id} cannot be resumed. {error} To go on from an older checkpoint, rehydrate it."
        ) from error


def _check_can_restore(live: LiveRun[Any]) -> None:
    if obstacle := live.obstacle_to_restoring():
        raise cannot_restore(obstacle)
    if live.lifecycle.is_restoring:
        raise cannot_restore("Another restore is in progress.")


def _check_in_history(reader: Reader, run_id: str, checkpoint_id: str) -> None:
    owner, number = split_checkpoint_id(checkpoint_id)
    if owner == run_id:
        return
    inherited = reader.lineage(read_run(reader.record_store, run_id))
    if not any(info.id == owner and first <= number <= last for info, first, last in inherited):
        raise StepscopeError(f"Checkpoint {checkpoint_id} is not in the history of run {run_id}. Rehydrate it instead.")
