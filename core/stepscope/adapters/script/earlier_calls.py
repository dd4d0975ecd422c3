"""Serves a script that runs again with the calls that it made the first time."""

import threading
from collections import deque
from collections.abc import Coroutine, Iterator
from typing import Any, NamedTuple

from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.document import CheckpointDocument
from stepscope.history.effects import series_of
from stepscope.history.record_store import RecordStore
from stepscope.history.records import RecordPart, RunRecord
from stepscope.history.runs import run_records, script_of
from stepscope.runtime.calls.caller import Caller, PreparedCall
from stepscope.runtime.calls.intercepted import CallDescription
from stepscope.runtime.calls.masking import why_lost
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.runtime.calls.served_call import ServedCall
from stepscope.values.codec import Codec


class _AttemptStart(RecordPart):
    """The part of an attempt that can be read without its blobs."""

    executor: str
    at: float
    role: str = ""
    api: str = ""
    script: float = 0


class EarlierCall(NamedTuple):
    """Where an attempt is stored."""

    root: str
    key: str


class EarlierScriptCalls:
    """The CallerFactory of a script that runs again. It serves each attempt of the first time once.

    The script's earlier runs only lead up to the one that is wanted, whose state comes from its checkpoint. So they get
    their old answers and results even if a prompt, a tool or its arguments have changed since.
    """

    intercepts = True

    def __init__(self, record_store: RecordStore, began: float, last_run: RunRecord, unrecorded: Caller) -> None:
        """`began` names the first time. `unrecorded` makes the calls for which that has no record."""
        self.record_store = record_store
        self.unrecorded = unrecorded
        self._queues: dict[tuple[str, str], deque[EarlierCall]] = {}
        """By stem, and by what will do if there is none of that stem."""
        self._served: set[EarlierCall] = set()
        self._lock = threading.Lock()
        for call, start in sorted(_attempts(record_store, began, last_run), key=lambda each: each[1].at):
            self._queues.setdefault((call.key.partition("-")[0], start.api), deque()).append(call)
            # What the script itself asks a model may go into the objects that it builds, so that must be the same.
            if start.role == "tool" or (start.role and start.executor):
                self._queues.setdefault((series_of(call.key), start.api), deque()).append(call)
            if start.role == "model" and start.executor:
                self._queues.setdefault((f"in {start.executor}", start.api), deque()).append(call)

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        return _EarlierCaller(self, codec, site)

    def take(self, request: CallRequest, api: str, executor: str) -> EarlierCall | None:
        with self._lock:
            for name in (request.stem, request.series, f"in {executor}"):
                queue = self._queues.get((name, api), deque())
                while queue:
                    if (call := queue.popleft()) not in self._served:
                        self._served.add(call)
                        return call
        return None


def script_began(document: CheckpointDocument) -> float:
    """When the process began whose script made a checkpoint. 0 if its calls were not recorded."""
    return float(document["resume"].get("script_began", 0))


def has_own_calls(record_store: RecordStore, began: float, run: RunRecord) -> bool:
    """Whether the script called a model or a tool outside its graphs, before it started a run."""
    starts = (start for _, start in _attempts(record_store, began, run))
    return bool(began) and any(start.role and not start.executor and start.at <= run.at for start in starts)


def _attempts(
    record_store: RecordStore, began: float, last_run: RunRecord
) -> Iterator[tuple[EarlierCall, _AttemptStart]]:
    script = script_of(last_run.target)
    runs = (run for run in run_records(record_store).values() if began <= run.at <= last_run.at)
    for root in {last_run.root, *(run.root for run in runs if script_of(run.target) == script)}:
        records = record_store.raw(AttemptRecord, root)
        for record, start in zip(records, record_store.open_each(_AttemptStart, records, unpack=False), strict=True):
            if isinstance(start, Exception):
                raise start
            if start.script == began:
                yield EarlierCall(root, record.key), start


class _EarlierCaller(Caller):
    def __init__(self, calls: EarlierScriptCalls, codec: Codec, site: CallSite) -> None:
        super().__init__(calls.record_store, "", codec, site)
        self._calls = calls

    def prepared_call(self, request: CallRequest, description: CallDescription) -> PreparedCall:
        earlier = self._calls.take(request, description.api, self.site.path)
        if earlier is None:
            return self._calls.unrecorded.intercept(description)
        return ServedCall(self, request, description, earlier.root, earlier.key)

    def generate(self, request: CallRequest) -> Any:
        """A typed line, or None if it must be asked for."""
        earlier = self._calls.take(request, "", self.site.path)
        outcome = earlier and self.record_store.get(OutcomeRecord, earlier.root, earlier.key)
        if not outcome or why_lost(outcome):
            return None
        return self.result_of(request, outcome)

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        return self._calls.unrecorded.begin(request)

    def put_content(self, data: bytes | str) -> str:
        return self._calls.unrecorded.put_content(data)
