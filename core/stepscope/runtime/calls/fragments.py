"""Results that a read returned although they are incomplete, such as a model's answer that was cut off.

A fragment is recorded, so that its step can be replayed. It is never cached, and is reused only if a stored step went
on with it. So going back gets it again, but a step that failed on it makes the call anew.
"""

from itertools import count

from stepscope.history.effects import Attempt
from stepscope.history.ids import number_key
from stepscope.history.record_store import RecordStore
from stepscope.history.records import BranchRecord, OutcomeRecord, StepRecord
from stepscope.runtime.calls.caller import CallRequest


def is_fragment(request: CallRequest, outcome: OutcomeRecord | None) -> bool:
    """The call's function decides, if it has an attribute `_stepscope_is_fragment` that takes the recorded result."""
    test = getattr(request.fn, "_stepscope_is_fragment", None)
    return test is not None and outcome is not None and test(outcome.result) is True


def is_in_stored_step(record_store: RecordStore, attempt: Attempt) -> bool:
    """Whether the step that made the attempt was stored, and went on with its result."""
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
