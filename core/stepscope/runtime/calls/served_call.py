"""An intercepted call that ends just as a certain recorded attempt did."""

from stepscope.history.call_records import OutcomeRecord
from stepscope.history.effects import call_of, may_repeat
from stepscope.runtime.calls.caller import Caller, PreparedCall
from stepscope.runtime.calls.exceptions import rebuilt
from stepscope.runtime.calls.intercepted import CallDescription, RecordedResult
from stepscope.runtime.calls.request import CallRequest


class ServedCall(PreparedCall):
    """An intercepted call of a replay, which gets an attempt's result or error. A tool that steers is run again."""

    def __init__(self, caller: Caller, request: CallRequest, description: CallDescription, root: str, key: str) -> None:
        super().__init__(caller, request, description, call_of(key))
        self._caller = caller
        self._root = root
        self._key = key

    def prepare(self) -> bool:
        record_store = self._caller.record_store
        if may_repeat(record_store, self._root, self._key):
            return True
        outcome = record_store.get(OutcomeRecord, self._root, self._key)
        if outcome is None:
            error = TimeoutError(f"the call {self.request.name!r} never returned in the recording")
            self.recorded = RecordedResult(error=error)
        elif outcome.status == "done":
            self.recorded = self.result_in(outcome)
        else:
            raised = rebuilt(self._caller.codec, outcome, self.request.masked_arguments)
            self.recorded = RecordedResult(details=self.result_in(outcome).details, error=raised)
        return True
