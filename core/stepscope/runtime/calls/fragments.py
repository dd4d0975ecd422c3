"""Results that a read returned although they are incomplete, such as a model's answer that was cut off.

A fragment is recorded, so that its step can be replayed. It is never cached, and is reused only if its handler went
on with it. So going back gets it again, but a step that failed on it makes the call anew.
"""

from itertools import count

from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.effects import Attempt
from stepscope.history.ids import number_key
from stepscope.history.record_store import RecordStore
from stepscope.history.records import BranchRecord, StepRecord
from stepscope.runtime.calls.request import CallRequest


def is_fragment(request: CallRequest, outcome: OutcomeRecord | None) -> bool:
    """The call's function decides, if it has an attribute `_stepscope_is_fragment` that takes the recorded result."""
    test = getattr(request.fn, "_stepscope_is_fragment", None)
    return test is not None and outcome is not None and test(outcome.result) is True


def was_acted_on(record_store: RecordStore, root: str, attempt: Attempt) -> bool:
    """Whether the handler went on with the result, as far as a stored step or an effect."""
    return _is_in_stored_step(record_store, attempt) or _led_to_an_effect(record_store, root, attempt)


def _is_in_stored_step(record_store: RecordStore, attempt: Attempt) -> bool:
    run, _, branch_number = attempt.record.branch.partition("-b")
    branch = record_store.get(BranchRecord, run, number_key(int(branch_number)))
    if branch is None:  # the run was pruned
        return False
    # Checkpoints that are not steps, such as edits, may come before it.
    for number in count(branch.first + attempt.record.step - branch.step - 1):
        stored = record_store.get(StepRecord, run, number_key(number))
        if stored is None or stored.branch != int(branch_number) or stored.step > attempt.record.step:
            break
        if any(use.attempt == attempt.key for call in stored.calls for use in call.effects):
            return True
    return False


def _led_to_an_effect(record_store: RecordStore, root: str, attempt: Attempt) -> bool:
    """Such a handler runs again after a crash or a doubt, and must then ask for the same effect."""
    records = record_store.raw(AttemptRecord, root)
    position = next(record.position for record in records if record.key == attempt.key)
    later = record_store.open(AttemptRecord, [record for record in records if record.position > position])
    place = (attempt.record.branch, attempt.record.step, attempt.record.executor)
    return any(each.how == "effect" and (each.branch, each.step, each.executor) == place for each in later)
