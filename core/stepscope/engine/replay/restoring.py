"""Whether today's code can resume a checkpoint: its graph, its stored types and its restore hooks. No handler runs."""

from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.renames import Renames
from stepscope.engine.replay.step_replayer import RestoreFailed, StepReplayer
from stepscope.engine.undeclared import RESTORE, SAVE
from stepscope.errors import ChangedCodeError, ValueRefused
from stepscope.graph.executors import declares_attributes
from stepscope.graph.ports import RequestPort
from stepscope.history.document import ValuesByOwner
from stepscope.history.ids import request_id
from stepscope.history.requests import read_requests
from stepscope.history.runs import RunInfo
from stepscope.runtime.audit.causes import Advice, AuditProblem, code_of_hook
from stepscope.runtime.audit.restoring import (
    SavedTwice,
    cannot_resume,
    changed_code_problem,
    hook_failed,
    lost_in_restoring,
)
from stepscope.runtime.failures import failure_of
from stepscope.values.changes import applied
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import Tree

ADVICE = Advice(
    SAVE,
    RESTORE,
    unrecorded="outside an effect",
    for_chance="Use ctx.now(), ctx.random() or ctx.uuid(), or make the call through ctx.read, so that it is recorded.",
    for_outside_input="Read it through ctx.read, so that it is recorded.",
    for_lost_state="Keep it in ctx.state or ctx.shared, or in an attribute that checkpointed names.",
    for_changed_graph=(
        "Keep what the checkpoint needs, or bridge the change with rename_executor, rename_type or migrate_state."
    ),
    for_changed_hook="Raise state_version, and convert older state in migrate_state.",
)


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
        return hook_failed(failure_of(path, error), replayer.changes, SAVE, ADVICE)
    try:
        again = await _save_state(executor_set, path, position.step + 1, executor_set.initial_shared)
    except Exception:
        again = saved
    states = SavedTwice(stored, saved, again)
    return lost_in_restoring(path, states, executor_set.program.codec, ADVICE, code_of_hook(node, ADVICE))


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
        return changed_code_problem(error, ADVICE)
    except RestoreFailed as failed:
        return hook_failed(failed.failure, replayer.changes, RESTORE, ADVICE)
    if problems := _answer_problems(replayer, executor_set, info):
        return cannot_resume(problems, ADVICE)
    for path in executor_set.program.executors:
        if problem := await hook_mismatch(replayer, executor_set, path):
            return problem
    return None
