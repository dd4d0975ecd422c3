"""The last phase of a superstep: the calls' results become one record, in graph order whatever their timing."""

import time
from collections.abc import Mapping

from msgspec.structs import replace

from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.handler_calls import CallResult
from stepscope.engine.plan import StepPlan
from stepscope.engine.shared_state import MERGE, write_unsaved
from stepscope.engine.state import forget_rows
from stepscope.graph.topology import parent_of
from stepscope.history.effects import entries_for
from stepscope.history.records import Failure, HandlerCall, Message, StepRecord
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.values.changes import Change
from stepscope.values.tree import MISSING


def step_record(
    executor_set: ExecutorSet, plan: StepPlan, outcomes: Mapping[int, CallResult], branch: int
) -> StepRecord:
    """Raises StepFailed if writes conflict, or if a user's condition, selector or reducer raises."""
    position = plan.position
    router = plan.router
    early = len(router.messages)
    if len(plan.receivers) > 1:
        _refuse_conflicts(plan, outcomes)
    shared: _SharedWrites | None = None
    has_effects = False
    calls: list[HandlerCall] = []
    opened = 0
    for path, indexes in plan.receivers.items():
        for index in indexes:
            if index not in outcomes:
                opened += 1
                calls.append(_open_request(plan, path, index, f"{position.step + 1}.{opened}"))
                continue
            record = outcomes[index].record
            unsaved = outcomes[index].unsaved
            call = record.call
            value = plan.inbox[index].message.value
            try:
                if record.shared or unsaved:
                    shared = shared or _SharedWrites(executor_set, plan)
                    call = replace(call, changes=call.changes + shared.changes(path, record.shared, unsaved))
                for value in record.sends:
                    router.send(Message(path, value, [], len(calls)))
                if call.outputs and (group := parent_of(path)):
                    for value in call.outputs:
                        router.send(Message(group, value, [], len(calls)))
                    call = replace(call, outputs=[])
            except Exception as error:
                raise StepFailed(failure_of(path, error, value, call.notes), error, indexes) from error
            calls.append(call)
            has_effects = has_effects or bool(call.effects)
    changes = position.unrecorded.copy()
    for answer in plan.answers:
        changes.append(Change("delete", ("requests", answer.slot)))
    if router.held:
        changes += router.join_changes()
    if has_effects and (made := entries_for(calls)):
        changes.append(Change("append", ("made",), made))
    now = int(time.time() * 1000) / 1000
    return StepRecord(position.head, position.step + 1, now, branch, "step", "", changes, calls, router.messages, early)


def _open_request(plan: StepPlan, port: str, index: int, slot: str) -> HandlerCall:
    delivery = plan.inbox[index]
    request = {"port": port, "data": delivery.message.value, "from": list(delivery.ref)}
    return HandlerCall(port, delivery=index, changes=[Change("set", ("requests", slot), request)])


def _refuse_conflicts(plan: StepPlan, outcomes: Mapping[int, CallResult]) -> None:
    writers: dict[tuple[str, str | int], dict[str, bool]] = {}
    for path, indexes in plan.receivers.items():
        for outcome in (outcomes[index] for index in indexes if index in outcomes):
            for write in (*outcome.record.shared, *outcome.unsaved):
                only_merged = writers.setdefault((parent_of(path), write.path[0]), {})
                only_merged[path] = only_merged.get(path, True) and write.op == MERGE
    for (_, key), only_merged in writers.items():
        if len(only_merged) > 1 and not all(only_merged.values()):
            *others, last = only_merged
            message = (
                f"{', '.join(others)} and {last} wrote the shared key {key!r} in the same step. "
                "Give the key a reducer in add_shared, and write it with ctx.shared.merge."
            )
            calls_to_repeat = [index for path in only_merged for index in plan.receivers[path]]
            raise StepFailed(Failure(last, "", message), None, calls_to_repeat)


class _SharedWrites:
    """The writes of one step to shared state. Each merge is resolved against what earlier calls wrote."""

    def __init__(self, executor_set: ExecutorSet, plan: StepPlan) -> None:
        self._executor_set = executor_set
        self._shared = plan.position.document["shared"]
        self._pending: dict[tuple[str, str], list[Change]] = {}

    def changes(self, path: str, writes: list[Change], unsaved: list[Change]) -> list[Change]:
        group = parent_of(path)
        view = self._executor_set.shared_view(path, self._shared)
        changes = []
        for write in writes:
            key = str(write.path[0])
            pending = self._pending.setdefault((group, key), [])
            resolved = view.changes_for(write, self._shared[group].get(key, MISSING), pending)
            pending += resolved
            forget_rows(self._executor_set.shared_rows[group], resolved)
            changes += [Change(each.op, ("shared", group, *each.path), each.value, each.span) for each in resolved]
        for write in unsaved:
            write_unsaved(self._executor_set.unsaved[group], self._executor_set.program.graphs[group].shared, write)
        return changes
