"""Whether today's code can take up a checkpoint: its graph, its stored types and its restore hooks. No handler runs."""

from collections.abc import Sequence
from typing import NamedTuple

from stepscope.engine.executor_set import Cast, States
from stepscope.engine.renames import Renames
from stepscope.engine.replay.step_replayer import Bench, RestoreFailed
from stepscope.engine.undeclared import RESTORE, SAVE
from stepscope.errors import ChangedCodeError, ValueRefused
from stepscope.graph.executors import declares_attributes
from stepscope.graph.ports import RequestPort
from stepscope.history.findings import Cause
from stepscope.history.records import Failure, request_id
from stepscope.history.requests import read_requests
from stepscope.history.runs import RunInfo
from stepscope.runtime.audit.results import Divergence, Spot, first_difference, is_shuffled
from stepscope.runtime.audit.verdicts import Verdict, changed_code, code_of_hook, hook_changes
from stepscope.runtime.failures import failure_of
from stepscope.values.changes import applied
from stepscope.values.conversion import DeclaredType
from stepscope.values.display import preview
from stepscope.values.tree import MISSING, Tree


class Obstacle(NamedTuple):
    executor: str
    verdict: Verdict
    divergence: Divergence | None = None


def refused(error: ChangedCodeError) -> Obstacle:
    return Obstacle("", _cannot_go_on(error.problems))


def _cannot_go_on(problems: Sequence[str]) -> Verdict:
    evidence = "\n".join(f"{each[:1].upper()}{each[1:].rstrip('.')}." for each in problems)
    fix = "Keep what the checkpoint needs, or bridge the change with rename_executor, rename_type or migrate_state."
    return Verdict(Cause.CHANGED_CODE, evidence, fix)


def hook_failed(failure: Failure, changes: Sequence[str], hook: str = RESTORE) -> Obstacle:
    raised = f"{failure.type}: {failure.message}" if failure.type else failure.message
    evidence = f"{hook} of {failure.executor} fails: {raised}"
    if changed := hook_changes(failure.executor, changes):
        verdict = changed_code(changed)._replace(fix="Raise state_version, and convert older state in migrate_state.")
        verdict = verdict._replace(evidence=f"{evidence}\n{verdict.evidence}")
    else:
        verdict = Verdict(Cause.RESTORE_HOOK, evidence, f"Make {RESTORE} read just what {SAVE} writes.")
    return Obstacle(failure.executor, verdict._replace(file=failure.file, line=failure.line))


async def _saved(cast: Cast, path: str, step: int, shared: States) -> dict[str, Tree]:
    context = cast.context(path, step, shared)
    try:
        await cast.capture(context)
        state: dict[str, Tree] = applied(cast.states[path], context.own_state.take_writes())
    finally:
        context.close()
    cast.states = {**cast.states, path: state}
    return state


async def unmirrored(bench: Bench, cast: Cast, path: str) -> Obstacle | None:
    """Saves an executor that was just restored, which must give back what was stored."""
    node = cast.program.executors.get(path)
    position = bench.position
    if node is None or not declares_attributes(node):
        return None
    stored = cast.states[path]
    try:
        saved = await _saved(cast, path, position.step, position.document["shared"])
    except Exception as error:
        return hook_failed(failure_of(path, error), bench.changes, SAVE)
    try:
        again = await _saved(cast, path, position.step + 1, cast.initial_shared)
    except Exception:
        again = saved
    codec = cast.program.codec
    for key, tree in stored.items():
        now = saved.get(key, MISSING)
        # What differs with each save, like a time stamp or the step, does not come from the restored object.
        if first_difference(now, again.get(key, MISSING)) or is_shuffled(tree, now):
            continue
        if found := first_difference(codec.encode(codec.decode(tree)), now):
            divergence = Divergence(Spot(path, "state", key), *found)
            evidence = (
                f"The checkpoint has {divergence.path} as {preview(found[1])}, "
                f"but saving right after restoring it gives {preview(found[2])}."
            )
            fix = f"Make {RESTORE} put back all that {SAVE} saves."
            return Obstacle(path, Verdict(Cause.RESTORE_HOOK, evidence, fix, *code_of_hook(node)), divergence)
    return None


def _answer_problems(bench: Bench, cast: Cast, info: RunInfo) -> list[str]:
    """Resuming would succeed, but the answer that the run waits for would be refused or lost."""
    program = cast.program
    problems = []
    old = bench.reader.topology(bench.reader.checkpoint_data(info.head))
    renames = Renames(program, old)
    sources = {edge.source for edge in renames.topology(old).edges}
    for slot, asked in bench.position.document["requests"].items():
        path = asked["port"]
        port = program.nodes[path]
        assert isinstance(port, RequestPort)
        if path in sources and not program.outgoing[path]:
            problems.append(f"no edge leaves {path} any more, so the answer to its open request would go nowhere")
        for stored in read_requests(bench.reader.record_store, info.id, request_id(info.id, info.branch, slot)):
            try:
                if stored.answer is not None and not stored.answer.closed:
                    DeclaredType(port.response).convert(program.codec.decode(stored.answer.value))
            except ValueRefused as error:
                problems.append(f"the answer that is stored for {path} would be refused. {error}")
    return problems


async def obstacle_to_resuming(bench: Bench, cast: Cast, info: RunInfo) -> Obstacle | None:
    try:
        bench.stand_at(cast, info.head)
        await bench.restore(cast)
    except ChangedCodeError as error:
        return refused(error)
    except RestoreFailed as failed:
        return hook_failed(failed.failure, bench.changes)
    if problems := _answer_problems(bench, cast, info):
        return Obstacle("", _cannot_go_on(problems))
    for path in cast.program.executors:
        if obstacle := await unmirrored(bench, cast, path):
            return obstacle
    return None
