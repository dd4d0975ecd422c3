"""The requests of a framework's run, which the framework knows by ids and the store by slots."""

import contextlib
from typing import Any, Protocol

from stepscope.adapters.common.snapshot import FrameworkSnapshot, ObservedMessage
from stepscope.history.records import Route
from stepscope.runtime.answers import Prefill
from stepscope.runtime.branch import Branch
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.codec import Codec
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree


class _Execution(Protocol):
    """The part of a FrameworkExecution that its requests need."""

    branch: Branch
    run: RunLifecycle
    snapshot: FrameworkSnapshot

    @property
    def codec(self) -> Codec: ...

    def storing(self) -> contextlib.AbstractContextManager[None]: ...

    def answer_for(self, id: str, given: Any) -> Any: ...

    def check_answer_to(self, id: str, value: Any) -> None: ...


class FrameworkRequests:
    """The open requests of one FrameworkExecution. To the runtime, it is their AnswerTypes."""

    def __init__(self, execution: _Execution) -> None:
        self._execution = execution
        self.codec = execution.codec

    def slots(self) -> dict[str, str]:
        """By the framework's ids."""
        stored = self._execution.branch.document["resume"]["requests"]
        return {each["id"]: slot for slot, each in stored.items()}

    def id_at(self, slot: str) -> str:
        return self._execution.branch.document["resume"]["requests"][slot]["id"]

    def answer_schema(self, port: str, slot: str) -> Schema:
        return self._execution.snapshot.pending_requests[self.id_at(slot)].schema

    def prefill(self, port: str, request: Tree) -> Prefill:
        return Prefill()

    def convert_answer(self, port: str, slot: str, given: Any) -> Any:
        return self._execution.answer_for(self.id_at(slot), given)

    def check_answer(self, port: str, slot: str, value: Any) -> None:
        self._execution.check_answer_to(self.id_at(slot), value)

    def open(self) -> None:
        """Queue them for people to answer."""
        branch = self._execution.branch
        pending = self._execution.snapshot.pending_requests
        slots = [slot for id, slot in self.slots().items() if id in pending]
        branch.requests.open({slot: branch.document["requests"][slot] for slot in slots}, self)

    def deliver(self, id: str, value: Any) -> ObservedMessage | None:
        """Note that the framework was handed an answer. The next checkpoint shows it."""
        execution = self._execution
        with execution.storing():
            snapshot = execution.snapshot
            slot = self.slots().get(id) if execution.run.head else None
            if slot is not None and execution.run.has_lease and id in snapshot.pending_requests:
                requests = execution.branch.requests
                asked = execution.branch.document["requests"][slot]
                requests.add_scripts_answer(slot, asked, value, self)
                route = Route(asked["port"], reason="it asked for this")
                message = ObservedMessage(asked["port"], requests.answer_to(slot), [route])
                snapshot.answers[slot] = requests.id_of(slot), message
                del snapshot.pending_requests[id]
                snapshot.is_idle = False
                return message
        return None
