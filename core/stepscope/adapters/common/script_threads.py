"""Joins a run that a script starts to the earlier one whose checkpoint it goes on from, even another process's."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.migration import set_snapshot
from stepscope.errors import DamagedError, LeaseRefused, NotFoundError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.ids import checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.records import Status
from stepscope.history.runs import RunInfo, read_run, run_records, script_of
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.options import without_options
from stepscope.values.tree import clone, storable_text


class EarlierCheckpoint(NamedTuple):
    """A checkpoint that a script made, with its run."""

    run: RunInfo
    data: CheckpointData
    topology: Topology


def read_earlier(reader: Reader, run: RunInfo, id: str) -> EarlierCheckpoint:
    data = reader.checkpoint_data(id)
    return EarlierCheckpoint(run, data, reader.topology(data))


def _checkpoints_in_thread(execution: FrameworkExecution) -> Iterator[EarlierCheckpoint]:
    """Newest first. Only a run's first branch is the script's own."""
    record_store = execution.run.record_store
    reader = Reader(record_store)
    wanted = storable_text(execution.run.thread), script_of(storable_text(execution.context.target))
    for id, record in reversed(run_records(record_store).items()):
        if (record.thread, script_of(record.target)) != wanted:
            continue
        with contextlib.suppress(DamagedError, NotFoundError):  # the rest was pruned, so nothing can join it
            info = read_run(record_store, id)
            end = info.branches[1].first if len(info.branches) > 1 else info.next_number
            for number in reversed(range(end)):
                yield read_earlier(reader, info, checkpoint_id(id, number))


def find_in_thread(
    execution: FrameworkExecution, is_wanted: Callable[[CheckpointDocument], bool]
) -> EarlierCheckpoint | None:
    """The newest checkpoint that is wanted, among this script's runs whose `thread` is that of the execution's run."""
    return next((each for each in _checkpoints_in_thread(execution) if is_wanted(each.data.document)), None)


def head_of(execution: FrameworkExecution) -> EarlierCheckpoint:
    """Where an execution's run stands, or ended."""
    run = execution.run
    return read_earlier(Reader(run.record_store), read_run(run.record_store, run.id), run.head)


def join_as_turn(execution: FrameworkExecution, earlier: EarlierCheckpoint) -> None:
    """Make a run that has stored nothing yet the next turn after a checkpoint."""
    for other in execution.context.executions:
        if other.run.head == earlier.data.id and other.snapshot.is_idle:
            other.run.end(Status.CANCELLED, "The script began the next turn without answering.")
    execution.run.follow(earlier.run, earlier.data)


def join_at(execution: FrameworkExecution, earlier: EarlierCheckpoint, *, even_if_finished: bool = False) -> None:
    """Make an execution that has stored nothing yet go on from a checkpoint, and fill its snapshot from that.

    At the head of a run that has not finished, it takes that run over. Otherwise its run is a fork.
    The caller then puts the messages in flight into the snapshot, as `load_checkpoint` does.
    """
    own = execution.snapshot.about
    set_snapshot(execution.snapshot, clone(earlier.data.document))
    is_closed = earlier.run.status is Status.FINISHED and not even_if_finished
    if not is_closed and _take_over(execution, earlier):
        # The script's arguments are stored once for a run, so its number stays the one that goes with them.
        own = own | {key: execution.snapshot.about.get(key, 0) for key in ("script", "script_began")}
    else:
        run = execution.run
        run.create(execution.workflow.topology.name, execution.context.target, earlier.run.record.root)
        execution.branch = run.fork("rehydrate", earlier.data, [], execution.context.redo)
    execution.snapshot.about = without_options(execution.snapshot.about) | own
    execution.run.enter(execution.branch)
    execution.context.make_current(execution, execution.run.id)


def _take_over(execution: FrameworkExecution, earlier: EarlierCheckpoint) -> bool:
    info = earlier.run
    if info.head != earlier.data.id or info.branch > 1 or info.is_deleted:
        return False
    executions = execution.context.executions
    for other in [each for each in executions if each.run.id == info.id]:
        if not (other.snapshot.is_idle or other.run.ending):
            return False
        other.run.release()
        executions.remove(other)
    run = RunLifecycle(execution.run.record_store, max(execution.run.limit, info.limit), info.id)
    try:
        run.take_over()
    except LeaseRefused:  # another process has it open
        return False
    execution.run = run
    execution.branch = run.resume_branch(earlier.data)
    return True
