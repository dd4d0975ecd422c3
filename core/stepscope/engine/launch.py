"""The public ways to get a run: start it, rehydrate a checkpoint into it, or resume it."""

from collections.abc import Mapping
from typing import Any

from stepscope.engine.inputs import input_for
from stepscope.engine.native_run import NativeRun
from stepscope.engine.run import Run
from stepscope.errors import LeaseRefused
from stepscope.graph.program import Program
from stepscope.graph.workflow import Workflow
from stepscope.history.effects import ReuseOptions, parse_reuse_options
from stepscope.history.manager import CheckpointManager, open_runs_of, record_store_of
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.runtime import going_back
from stepscope.runtime.lifecycle import RunLifecycle, check_limit
from stepscope.values.tree import MISSING


async def start(
    workflow: Workflow,
    message: Any = MISSING,
    *,
    checkpoints: CheckpointManager | None = None,
    max_supersteps: int = DEFAULT_LIMIT,
    effects: str = "reuse",
    keep_locals: bool = False,
) -> Run:
    """Store step 0 of a new run. Without `message` the workflow's default input is used.

    With `keep_locals`, a failure is stored with the local variables of its frames.
    """
    manager = CheckpointManager.in_memory() if checkpoints is None else checkpoints
    program = Program(workflow)
    reuse = parse_reuse_options(effects)
    live = await start_run(program, record_store_of(manager), message, max_supersteps, reuse)
    return _opened_on(manager, live, keep_locals)


async def rehydrate(
    workflow: Workflow,
    checkpoint_id: str,
    *,
    checkpoints: CheckpointManager,
    edits: Mapping[str, Any] | None = None,
    max_supersteps: int | None = None,
    effects: str = "reuse",
    keep_locals: bool = False,
) -> Run:
    """A new run that goes on from any checkpoint. `edits` are values by path, as in {"judge.tries": 0}."""
    new_live_run = _objects_of(Program(workflow))
    reuse = parse_reuse_options(effects)
    record_store = record_store_of(checkpoints)
    live = await going_back.rehydrate(new_live_run, record_store, checkpoint_id, edits or {}, max_supersteps, reuse)
    return _opened_on(checkpoints, live, keep_locals)


async def resume(
    workflow: Workflow,
    run_id: str,
    *,
    checkpoints: CheckpointManager,
    max_supersteps: int | None = None,
    keep_locals: bool = False,
) -> Run:
    """The same run and branch, going on with new objects. The limit stays as it was unless given."""
    new_live_run = _objects_of(Program(workflow))
    record_store = record_store_of(checkpoints)
    if max_supersteps is not None:
        check_limit(max_supersteps)  # before an earlier run is closed for nothing
    for earlier in [each for each in open_runs_of(checkpoints) if each.id == run_id]:
        if earlier.is_waiting:
            await earlier.close()
        elif earlier.is_live:
            raise LeaseRefused(f"Run {run_id} is still open in this process. Go on watching it, or close it first.")
    live = await going_back.resume(new_live_run, record_store, run_id, max_supersteps)
    return _opened_on(checkpoints, live, keep_locals)


async def start_run(
    program: Program, record_store: RecordStore, given: Any, limit: int, reuse: ReuseOptions, target: str = ""
) -> NativeRun:
    message = input_for(program, given)
    live = await NativeRun.claim(RunLifecycle(record_store, limit), program, target)
    await live.start(message, reuse.redo)
    return live


def _objects_of(program: Program) -> going_back.NewLiveRun[NativeRun]:
    return lambda run, checkpoint, origin: NativeRun.claim(run, program)


def _opened_on(manager: CheckpointManager, live: NativeRun, keep_locals: bool) -> Run:
    """The manager closes the run when it is closed itself."""
    if keep_locals:
        live.keep_locals()
    open_runs = open_runs_of(manager)
    open_runs.append(live)
    live.on_close = lambda: open_runs.remove(live)
    return Run(live)
