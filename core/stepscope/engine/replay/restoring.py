"""Whether today's code can resume a checkpoint: its graph, its stored types and its restore hooks. No handler runs."""

from collections.abc import Sequence

from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.renames import Renames
from stepscope.engine.replay.step_replayer import RestoreFailed, StepReplayer
from stepscope.engine.undeclared import RESTORE, SAVE
from stepscope.errors import ChangedCodeError, ValueRefused
from stepscope.graph.code import code_of
from stepscope.graph.executors import Executor, declares_attributes, overrides
from stepscope.graph.ports import RequestPort
from stepscope.history.document import ValuesByOwner
from stepscope.history.findings import Cause
from stepscope.history.ids import request_id
from stepscope.history.records import Failure
from stepscope.history.requests import read_requests
from stepscope.history.runs import RunInfo
from stepscope.runtime.audit.causes import AuditProblem, LikelyCause, changed_code, hook_changes
from stepscope.runtime.audit.results import Divergence, ResultKey, first_difference, is_shuffled
from stepscope.runtime.failures import failure_of
from stepscope.values.changes import applied
from stepscope.values.conversion import DeclaredType
from stepscope.values.display import preview
from stepscope.values.tree import MISSING, Tree


def code_of_hook(node: Executor) -> tuple[str, int]:
    """The file and line of an executor's restore hook, or else of its save hook."""
    hook = next((name for name in (RESTORE, SAVE) if overrides(node, name)), None)
    code = code_of(getattr(node, hook)) if hook else None
    if code is None:
        return "", 0
    return code.co_filename, code.co_firstlineno


def changed_code_problem(error: ChangedCodeError) -> AuditProblem:
    return AuditProblem("", _cannot_resume(error.problems))


def _cannot_resume(problems: Sequence[str]) -> LikelyCause:
    evidence = "\n".join(f"{each[:1].upper()}{each[1:].rstrip('.')}." for each in problems)
    fix = "Keep what the checkpoint needs, or bridge the change with rename_executor, rename_type or migrate_state."
    return LikelyCause(Cause.CHANGED_CODE, evidence, fix)


def hook_failed(failure: Failure, changes: Sequence[str], hook: str = RESTORE) -> AuditProblem:
    if failure.type:
        raised = f"{failure.type}: {failure.message}"
    else:
        raised = failure.message
    evidence = f"{hook} of {failure.executor} fails: {raised}"
    if changed := hook_changes(failure.executor, changes):
        cause = changed_code(changed)._replace(fix="Raise state_version, and convert older state in migrate_state.")
        cause = cause._replace(evidence=f"{evidence}\n{cause.evidence}")
    else:
        cause = LikelyCause(Cause.RESTORE_HOOK, evidence, f"Make {RESTORE} read just what {SAVE} writes.")
    return AuditProblem(failure.executor, cause._replace(file=failure.file, line=failure.line))


async def _save_state(executor_set: ExecutorSet, path: str, step: int, shared: ValuesByOwner) -> dict[str, Tree]:
    context = executor_set.context(path, step, shared)
    try:
        await executor_set.capture(context)
        state: dict[str, Tree] = applied(executor_set.states[path], context.own_state.take_writes())
    finally:
        context.close()
    executor_set.states = {**executor_set.states, path: state}
    return state


async def hook_mismatch(replayer: StepReplayer, executor_set: ExecutorSet, path: str) -> AuditProblem | None:
    """Saves an executor that was just restored, which must give back what was stored."""
    node = executor_set.program.executors.get(path)
    position = replayer.position
    if node is None or not declares_attributes(node):
        return None
    stored = executor_set.states[path]
    try:
        saved = await _save_state(executor_set, path, position.step, position.document["shared"])
    except Exception as error:
        return hook_failed(failure_of(path, error), replayer.changes, SAVE)
    try:
        again = await _save_state(executor_set, path, position.step + 1, executor_set.initial_shared)
    except Exception:
        again = saved
    codec = executor_set.program.codec
    for key, tree in stored.items():
        now = saved.get(key, MISSING)
        # What differs with each save, like a time stamp or the step, does not come from the restored object.
        if first_difference(now, again.get(key, MISSING)) or is_shuffled(tree, now):
            continue
        if found := first_difference(codec.encode(codec.decode(tree)), now):
            divergence = Divergence(ResultKey(path, "state", key), *found)
            evidence = (
                f"The checkpoint has {divergence.path} as {preview(found[1])}, "
                f"but saving right after restoring it gives {preview(found[2])}."
            )
            fix = f"Make {RESTORE} put back all that {SAVE} saves."
            return AuditProblem(path, LikelyCause(Cause.RESTORE_HOOK, evidence, fix, *code_of_hook(node)), divergence)
    return None


def _answer_problems(replayer: StepReplayer, executor_set: ExecutorSet, info: RunInfo) -> list[str]:
    """Resuming would succeed, but the answer that the run waits for would be refused or lost."""
    program = executor_set.program
    problems = []
    old = replayer.reader.topology(replayer.reader.checkpoint_data(info.head))
    renames = Renames(program, old)
    sources = {edge.source for edge in renames.topology(old).edges}
    for slot, asked in replayer.position.document["requests"].items():
        path = asked["port"]
        port = program.nodes[path]
        assert isinstance(port, RequestPort)
        if path in sources and not program.outgoing[path]:
            problems.append(f"no edge leaves {path} any more, so the answer to its open request would go nowhere")
        for stored in read_requests(replayer.reader.record_store, info.id, request_id(info.id, info.branch, slot)):
            try:
                if stored.answer is not None and not stored.answer.closed:
                    DeclaredType(port.response).convert(program.codec.decode(stored.answer.value))
            except ValueRefused as error:
                problems.append(f"the answer that is stored for {path} would be refused. {error}")
    return problems


async def problem_with_resuming(
    replayer: StepReplayer, executor_set: ExecutorSet, info: RunInfo
) -> AuditProblem | None:
    try:
        replayer.move_to(executor_set, info.head)
        await replayer.restore(executor_set)
    except ChangedCodeError as error:
        return changed_code_problem(error)
    except RestoreFailed as failed:
        return hook_failed(failed.failure, replayer.changes)
    if problems := _answer_problems(replayer, executor_set, info):
        return AuditProblem("", _cannot_resume(problems))
    for path in executor_set.program.executors:
        if problem := await hook_mismatch(replayer, executor_set, path):
            return problem
    return None
