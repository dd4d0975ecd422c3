"""The client of a Temporal server. Whatever goes wrong there comes out as a StepscopeError."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

from stepscope.errors import StepscopeError
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.history.runs import read_run
from stepscope.runners.temporal import messages
from stepscope.runners.temporal.leases import UNENDED, is_waiting, shared_store
from stepscope.runners.temporal.messages import RunOrder, queue_name, workflow_id
from stepscope.runtime.lifecycle import RunLifecycle

try:
    from temporalio.api.common.v1 import WorkflowExecution
    from temporalio.api.enums.v1 import TaskQueueType
    from temporalio.api.taskqueue.v1 import TaskQueue
    from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, SignalWorkflowExecutionRequest
    from temporalio.client import Client, WorkflowExecutionStatus
    from temporalio.common import WorkflowIDConflictPolicy
    from temporalio.envconfig import ClientConfig
    from temporalio.service import RPCError, RPCStatusCode
except ImportError as error:
    raise StepscopeError("A fleet needs temporalio. Install it with: pip install 'stepscope[temporal]'") from error

_RPC_TIMEOUT = timedelta(seconds=10)


def _cause(error: Exception) -> str:
    """The SDK passes on the whole structure of its core's error, of which the innermost text says most."""
    text = str(error)
    if tls_error := re.search(r"InvalidCertificate\(\w+|InvalidMessage\(\w+|AlertReceived\(\w+", text):
        return f"TLS failed: {tls_error[0]})"
    if "Error(" in text or "{" in text:
        quoted = re.findall(r'"((?:[^"\\]|\\.)+)"', text)
        if quoted:
            text = quoted[-1]
    return text.rstrip(".")


class Fleet:
    """A connection to the Temporal server whose workers share one store."""

    def __init__(self, address: str, client: Client, record_store: RecordStore) -> None:
        self.address = address
        self.client = client
        self.record_store = record_store
        self.reader = Reader(record_store)
        self._store = shared_store(record_store)

    @classmethod
    async def connect(cls, address: str, record_store: RecordStore) -> Self:
        """The namespace, TLS and the API key come from the SDK's own environment variables and profiles."""
        shared_store(record_store)
        address = address.strip()
        if not re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}", address):
            raise StepscopeError("Give Temporal's address as HOST:PORT. A key goes in TEMPORAL_API_KEY.")
        try:
            config = ClientConfig.load_client_connect_config()
        except (RuntimeError, OSError, ValueError) as error:
            raise StepscopeError(f"Temporal's settings cannot be read: {error}") from None
        config["target_host"] = address
        try:
            async with asyncio.timeout(_RPC_TIMEOUT.seconds):
                client = await Client.connect(**config)
        except (RuntimeError, ValueError, TimeoutError) as error:
            cause = _cause(error) or "it does not reply"
            raise StepscopeError(f"Temporal cannot be reached at {address}: {cause}.") from None
        fleet = cls(address, client, record_store)
        await fleet.has_workers("")  # a wrong namespace or key shows only now
        return fleet

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            if error.status is RPCStatusCode.UNAVAILABLE:
                what = "cannot be reached"
            else:
                what = "did not do as asked"
            raise StepscopeError(f"Temporal at {self.address} {what}: {_cause(error)}.") from error

    def queue(self, workflow: str) -> str:
        return queue_name(self._store.id, workflow)

    async def has_workers(self, workflow: str) -> bool:
        """Temporal remembers a worker for some minutes after it has gone."""
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=self.queue(workflow)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        with self._translating_errors():
            described = await self.client.workflow_service.describe_task_queue(
                request, retry=True, timeout=_RPC_TIMEOUT
            )
        return bool(described.pollers)

    async def send(self, order: RunOrder) -> None:
        """The caller holds the lease. It is the fleet's only once Temporal has the run, so none is left stranded."""
        info = read_run(self.record_store, order.run)
        status = Status.WAITING if is_waiting(self.reader, info) else Status.RUNNING
        # Even the same status again tells those who follow the run that it has an owner.
        RunLifecycle.under_lease(self.record_store, order.lease, info).set_status(status, even_if_same=True)
        with self._translating_errors():
            await self.client.start_workflow(
                messages.WORKFLOW,
                order,
                id=workflow_id(self._store.id, order.run),
                task_queue=self.queue(info.record.workflow),
                id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,  # its lease is an older one
                rpc_timeout=_RPC_TIMEOUT,
            )
        self._store.transfer_to_fleet(order.lease)

    async def submit(self, run: str, until: int | None = None, *, has_listener: bool = False) -> None:
        """Send a run that nobody owns, unless it has ended."""
        with contextlib.ExitStack() as unless_sent:
            lease = self._store.acquire(run)
            unless_sent.callback(self._store.release, lease)
            if read_run(self.record_store, run).status in UNENDED:
                await self.send(RunOrder(run, lease.token, until, has_listener))
                unless_sent.pop_all()

    async def has(self, run: str) -> bool:
        """False if its workflow has ended, as when somebody terminated it."""
        handle = self.client.get_workflow_handle(workflow_id(self._store.id, run))
        with self._translating_errors(), _ignoring_not_found():
            status = (await handle.describe(rpc_timeout=_RPC_TIMEOUT)).status
            return status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)
        return False

    async def signal(self, run: str, name: str, once: str = "") -> None:
        """Of the signals that have the same `once`, Temporal takes the first."""
        request = SignalWorkflowExecutionRequest(
            namespace=self.client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=workflow_id(self._store.id, run)),
            signal_name=name,
            identity=self.client.identity,
            request_id=once,
        )
        with self._translating_errors(), _ignoring_not_found():
            await self.client.workflow_service.signal_workflow_execution(request, retry=True, timeout=_RPC_TIMEOUT)


@contextlib.contextmanager
def _ignoring_not_found() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
