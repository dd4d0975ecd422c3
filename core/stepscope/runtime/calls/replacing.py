"""A fork on which some calls give what a person chose: a typed result, or the answer to a resent request."""

import json
import time
from collections.abc import Iterator

from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.document import CheckpointData
from stepscope.history.effects import Attempt, ReuseOptions, call_of, calls_in, enclosing_calls, read_attempts
from stepscope.history.ids import number_key, split_checkpoint_id
from stepscope.history.marks import branch_subject
from stepscope.history.record_store import RecordStore
from stepscope.history.records import BranchRecord, Redo, ReplacedCall
from stepscope.runtime.calls.apis.base import field, list_at
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.runtime.calls.apis.registry import api_named
from stepscope.runtime.calls.apis.typed import typed_message
from stepscope.runtime.calls.journal import CallJournal
from stepscope.values.display import plain
from stepscope.values.tree import Tree, storable_text


def check_is_in_a_step(record: AttemptRecord) -> None:
    if not record.executor:
        raise StepscopeError(
            f"The script calls {record.name} itself, outside its workflow, so no checkpoint leads to that call."
        )
    if record.step == 0:
        raise StepscopeError(f"{record.name} was called before its run's first checkpoint, so none leads to that call.")


def _checked(record: AttemptRecord, typed: str) -> str:
    """What to store of a typed result. Raises ValueRefused."""
    if not record.is_model_call:
        return typed
    response = api_named(record.api).response_for(typed, plain(record.kwargs["request"]))
    if record.role or all(field(each, "function", "name") for each in list_at(response, "tool_calls")):
        return typed
    # No hook reads the answer of `stepscope.agents.Model`, which needs its tool calls in full.
    return json.dumps(response | message_json(typed_message(typed)), ensure_ascii=False)


class Replacements:
    """The replaced calls of a new branch. Making it checks them, and writes nothing."""

    def __init__(self, record_store: RecordStore, root: str, checkpoint: CheckpointData, reuse: ReuseOptions) -> None:
        self._record_store = record_store
        self._root = root
        self._checkpoint = checkpoint
        self._originals = {call: self._original(call) for call in (*reuse.resent, *reuse.typed)}
        self._outcomes = dict(reuse.resent)
        for call, text in reuse.typed.items():
            checked = _checked(self._originals[call].record, storable_text(text))
            details = self._replaced_details(call, reuse.redo)
            self._outcomes[call] = OutcomeRecord("done", time.time(), checked, source="typed", details=details)
        self.remarks: list[str] = []
        """What the user should know of the branch."""
        self.redo = self._with_inherited(self._with_own(reuse.redo))

    def _is_past(self, call: str) -> bool:
        return call in calls_in(self._checkpoint.document["made"])

    def _original(self, call: str) -> Attempt:
        """That of the handler's last retry, since a replacement serves only the retries up to its own."""
        attempts = read_attempts(self._record_store, self._root, call)
        if not attempts:
            raise StepscopeError(f"The history of run {self._root} has no call {call}.")
        original = max(reversed(attempts), key=lambda each: each.record.retry)
        record = original.record
        check_is_in_a_step(record)
        if self._is_past(call):
            raise StepscopeError(
                f"The call of {record.name} was already made at step {self._checkpoint.step}. "
                f"To replace its result, go back to step {record.step - 1}."
            )
        return original

    def _replaced_details(self, call: str, redo: Redo) -> Tree:
        """A tool's hook may need them to steer the workflow as the recorded result did."""
        attempts = [each for each in read_attempts(self._record_store, self._root, call) if each.record.role == "tool"]
        attempts.sort(key=lambda each: each.key in redo.kept)
        outcomes = (each.outcome for each in reversed(attempts) if each.is_done)
        outcome = next((each for each in outcomes if each is not None and each.details), None)
        return None if outcome is None or outcome.secrets or outcome.masking else outcome.details

    def _with_own(self, redo: Redo) -> Redo:
        replaced = []
        reopened: dict[str, None] = {}
        for call, original in self._originals.items():
            replaced.append(ReplacedCall(call, original.record.name, original.record.step))
            for outer in enclosing_calls(self._record_store, self._root, original):
                if outer.call not in reopened:
                    reopened[outer.call] = None
                    self.remarks.append(f"{outer.record.name} runs again, since the replaced call is made within it")
        unrecorded = redo.unrecorded and not replaced  # a call that is not seen cannot be replaced
        return replace(redo, replaced=tuple(replaced), reopened=tuple(reopened), unrecorded=unrecorded)

    def _with_inherited(self, redo: Redo) -> Redo:
        """A checkpoint of a fork keeps those of the fork's replacements that still lie ahead of it."""
        run = split_checkpoint_id(self._checkpoint.id)[0]
        branch = self._checkpoint.record.branch
        parent = self._record_store.get(BranchRecord, run, number_key(branch))
        if parent is None:
            return redo
        chosen = {*self._outcomes, *redo.reopened, *map(call_of, redo.kept)}
        inherited = {
            each.call: each
            for each in self._chosen_on(branch_subject(run, branch), parent.redo)
            if each.call not in chosen
            and not self._is_past(each.call)
            and not redo.includes(each.call, each.record.how, is_model_call=each.record.is_model_call)
        }
        replaced = list(redo.replaced)
        reopened = list(redo.reopened)
        for each in parent.redo.replaced:
            if each.call in inherited:
                outer = [call.call for call in enclosing_calls(self._record_store, self._root, inherited[each.call])]
                if inherited.keys().isdisjoint(outer):  # else the outer call has had it, and is reused
                    replaced.append(each)
                    reopened += outer
        kept = (*redo.kept, *(each.key for each in inherited.values()))
        return replace(redo, replaced=tuple(replaced), reopened=tuple(reopened), kept=kept)

    def _chosen_on(self, branch: str, redo: Redo) -> Iterator[Attempt]:
        """The attempts that a branch prefers to the newest."""
        for call in {*map(call_of, redo.kept), *redo.reopened, *(each.call for each in redo.replaced)}:
            attempts = [each for each in read_attempts(self._record_store, self._root, call) if each.is_done]
            yield from (each for each in attempts if each.key in redo.kept)
            yield from (each for each in attempts if each.record.branch == branch)

    def add_to(self, journal: CallJournal) -> None:
        for call, outcome in self._outcomes.items():
            journal.add_replacement(self._originals[call], outcome)
