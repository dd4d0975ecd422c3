"""Finds the step that is to be replayed, with all that history has of it if it made no checkpoint."""

from typing import NamedTuple

from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.graph.topology import is_within
from stepscope.history.document import CheckpointData
from stepscope.history.effects import PRIVATE_SOURCES, Attempt, call_of, calls_in, doubt_slots
from stepscope.history.ids import request_id
from stepscope.history.records import CallUse, RequestRecord, Status, StatusRecord
from stepscope.history.requests import read_requests
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.values.schemas import did_you_mean
from stepscope.values.type_names import short_name

_LONGEST_WAIT_SECONDS = 10


class PastStep(NamedTuple):
    """A step that can be replayed."""

    before: CheckpointData
    made: str | UnfinishedStep
    """The checkpoint that it made, if it made one."""
    run: str
    executors: list[str]
    """Those that ran in it, as far as is known."""

    @property
    def number(self) -> int:
        return self.before.step + 1

    @property
    def shown_with(self) -> str:
        """As `OpenLines.checkpoint`."""
        return self.made if isinstance(self.made, str) else self.before.id

    def check_executor(self, executor: str) -> None:
        """A group counts for the nodes within it."""
        if executor and not any(is_within(each, executor) for each in self.executors):
            choices = f"Choose from: {', '.join(self.executors)}." if self.executors else "No executor did."
            hint = did_you_mean(executor, self.executors)
            raise StepscopeError(f"{executor} did not run in step {self.number}.{hint} {choices}")


def step_that_made(selection: Selection) -> PastStep:
    reader = selection.catalog.reader
    record = reader.record(selection.checkpoint)
    if record.cause != "step":
        made_by = {"start": "the run's input", "edit": "an edit", "migration": "fitting it to changed code"}
        raise StepscopeError(
            f"This checkpoint of step {record.step} comes from {made_by[record.cause]}, so no line ran for it. "
            "Open the step after it."
        )
    if selection.position == 0 or selection.line[selection.position - 1] != record.parent:
        raise StepscopeError(f"Step {record.step} cannot be replayed, since the checkpoint before it was pruned.")
    before = reader.checkpoint_data(record.parent or "")
    executors = list(dict.fromkeys(call.executor for call in record.calls))
    return PastStep(before, selection.checkpoint, selection.segment.run, executors)


def step_after(selection: Selection) -> PastStep:
    """Along the selection's branch. An edit belongs to the step before it."""
    reader = selection.catalog.reader
    while not selection.is_at_head:
        step = reader.record(selection.checkpoint).step
        selection = selection.moved_to(selection.position + 1)
        record = reader.record(selection.checkpoint)
        if record.cause == "start":
            raise StepscopeError(f"No step follows step {step} in its turn. The next begins at step {record.step}.")
        if record.step > step + 1:
            raise StepscopeError(f"Step {step + 1} cannot be replayed, since it was pruned.")
        if record.cause == "step":
            return step_that_made(selection)
    return _unfinished_step(selection)


def _unfinished_step(selection: Selection) -> PastStep:
    before = selection.catalog.reader.checkpoint_data(selection.checkpoint)
    segment = selection.segment
    statuses = [status for _, status in selection.catalog.record_store.read(StatusRecord, segment.run)]
    here = [each for each in statuses if (each.head, each.branch) == (before.id, segment.branch)]
    endings = [each for each in here if each.status in (Status.FAILED, Status.CANCELLED)]
    if not (endings or _was_cut_off(selection, before)):
        status = str(selection.run.status).replace("_", " ") if selection.is_present else "left there"
        raise StepscopeError(f"No step follows step {before.step}, so there is none to replay. The run is {status}.")
    failures = endings[-1].failures if endings else []
    ended = endings[-1].at if endings else float("inf")
    began = max([before.record.at, *(each.at for each in here if each.at < ended and each.status is Status.RUNNING)])
    seconds = ended - began if failures else min(ended - began, _LONGEST_WAIT_SECONDS)
    earlier_try = endings[-2].at if len(endings) > 1 else 0
    uses, retries = _calls_of(selection, before, earlier_try, has_failed=bool(failures))
    answered = _answered(selection, before, ended)
    at = endings[-1].at if endings else began
    step = UnfinishedStep(failures, at, seconds, uses, retries, list(answered), is_resumed=len(endings) > 1)
    executors = [*(each.executor for each in failures), *(each.route.receiver for each in before.in_flight)]
    ports = set(answered.values())
    for edge in selection.topology.edges if selection.topology else ():
        if edge.source in ports and "resume" not in before.document:
            executors.append(edge.target)
    if "resume" in before.document:  # another framework gives an answer to the node that asked
        executors += ports
    return PastStep(before, step, segment.run, list(dict.fromkeys(filter(None, executors))))


def _was_cut_off(selection: Selection, before: CheckpointData) -> bool:
    """Whether its process ended in the middle of it, or it stopped at a call in doubt."""
    segment = selection.segment
    if selection.is_present and selection.run.interrupted:
        return True
    prefix = request_id(segment.run, segment.branch, doubt_slots(before.step))
    return bool(selection.catalog.record_store.raw(RequestRecord, segment.run, first=prefix, last=prefix + "~"))


def _answered(selection: Selection, before: CheckpointData, ended: float) -> dict[str, str]:
    """The port of each request whose answer was there for the step."""
    segment = selection.segment
    ports = {}
    for slot in before.document["requests"]:
        id = request_id(segment.run, segment.branch, slot)
        for request in read_requests(selection.catalog.record_store, segment.run, id):
            if request.answer is not None and not request.answer.closed and request.answer.at <= ended:
                ports[id] = request.record.port
    return ports


def _calls_of(
    selection: Selection, before: CheckpointData, earlier_try: float, *, has_failed: bool
) -> tuple[dict[str, list[CallUse]], dict[str, int]]:
    """As `uses` and `retries` of UnfinishedStep. No record says what it reused, so that is all that it could have."""
    index = selection.catalog.calls(selection.tree.root)
    made = set(calls_in(before.document["made"]))
    retries: dict[str, int] = {}
    results: dict[str, list[str]] = {}
    for key, begun in index.begun.items():
        if call_of(key) in made or not begun.is_in_a_step or not index.has_ended(key):
            continue
        if index.is_done(key):
            results.setdefault(call_of(key), []).append(key)
        elif (begun.branch, begun.step) == (selection.segment.subject, before.step + 1):
            attempt = index.outline(key)
            if (
                attempt.record.at > earlier_try
                and not _was_cancelled(attempt)
                and (has_failed or not attempt.is_unsettled)
            ):
                retries[key] = attempt.record.retry
    reused = filter(None, (_reused(selection, index, keys) for keys in results.values()))
    uses: dict[str, list[CallUse]] = {}
    for key in (*retries, *reused):
        begun = index.begun[key]
        use = CallUse(key, begun.name, begun.how, "failed" if key in retries else "reused", role=begun.role)
        if begun.how == "effect":
            use.key = index.outline(key).record.key
        uses.setdefault(begun.executor, []).append(use)
    return uses, retries


def _was_cancelled(attempt: Attempt) -> bool:
    """Such an error is not the call's own, so a replay must not raise it."""
    return attempt.outcome is not None and short_name(attempt.outcome.type) in ("CancelledError", "GeneratorExit")


def _reused(selection: Selection, index: CallIndex, keys: list[str]) -> str:
    """Of the attempts at one call that have a result, the one that counts for the branch. Empty if none does."""
    segment = selection.segment
    redo = segment.record.redo
    own = [key for key in keys if index.begun[key].branch == segment.subject]
    kept = [key for key in keys if key in redo.kept]
    if own or kept:
        return (own or kept)[-1]
    begun = index.begun[keys[0]]
    if redo.includes(call_of(keys[0]), begun.how, is_model_call=begun.is_model_call):
        return ""
    shared = [key for key in keys if index.source_of(key) not in PRIVATE_SOURCES]
    older = [key for key in shared if len(shared) > 1 and index.outline(key).record.at <= segment.record.at]
    return (older or shared or [""])[-1]
