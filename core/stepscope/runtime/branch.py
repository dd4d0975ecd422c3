"""The branch of history that a run is writing."""

from stepscope.graph.topology import Topology
from stepscope.history.deliveries import in_flight
from stepscope.history.document import CheckpointData, empty_document
from stepscope.history.records import BranchRecord, Status, StepRecord
from stepscope.history.writer import Writer
from stepscope.runtime.answers import AnswerTypes
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.position import Position
from stepscope.runtime.requests import PendingRequests
from stepscope.values.tree import clone


class Branch:
    """A line of checkpoints that is being written, with its open requests and its journal of calls.

    RunLifecycle makes it. An engine adds checkpoints, which are only queued until `flush`.
    """

    def __init__(
        self,
        writer: Writer,
        root: str,
        record: BranchRecord,
        origin: CheckpointData | None,
        *,
        is_resumed: bool = False,
    ) -> None:
        self.writer = writer
        self.record = record
        self.number = writer.branch
        self.is_start = writer.branch == 1 and root == writer.run
        """Whether it began with an input, and not at a checkpoint."""
        self.is_resumed = is_resumed
        """Whether an earlier owner began it."""
        self.requests = PendingRequests(writer, is_resumed=is_resumed)
        self.journal = CallJournal(writer, root, record.redo, (record.origin or "").rpartition("-")[0])
        self.document = clone(origin.document) if origin else empty_document("")
        """As the records up to the head give it. Each new checkpoint changes it in place."""
        if origin is None:
            self.position = Position("", 0, self.document, [])
        else:
            self.position = Position(origin.id, origin.step, self.document, origin.in_flight)
        self._topology = ""
        self._note_stored()

    @property
    def has_work(self) -> bool:
        """Whether a step can be taken now."""
        if not self.requests:
            return self.position.has_step_due
        return (self.position.has_step_due or self.requests.has_answers) and not self.requests.is_in_doubt

    @property
    def has_requests(self) -> bool:
        """The document has those that a script means to answer itself, which no person is asked."""
        return bool(self.requests or self.position.document["requests"])

    @property
    def resting_status(self) -> Status:
        """The status of its run while nobody drives it."""
        return Status.WAITING if self.has_requests and not self.has_work else Status.PAUSED

    def reload_requests(self, types: AnswerTypes) -> None:
        """Read the requests and their answers anew, since others who share the lease may have changed them."""
        self.requests = PendingRequests(self.writer, is_resumed=True)
        self.requests.open(self.position.document["requests"], types)
        self.requests.take_over_doubts(self.position.step, types)

    def add_topology(self, topology: Topology) -> None:
        digest = topology.digest()
        if digest != self._topology:
            self.writer.add_topology(topology)
            self._topology = digest

    def add_checkpoint(self, record: StepRecord) -> None:
        record.intercepted = self.journal.intercepts and record.cause == "step"
        id = self.writer.add_checkpoint(record, self.document)
        self.position = Position(id, record.step, self.document, in_flight(id, record))

    def flush(self) -> None:
        """Store all that is queued. If that fails, the branch reports nothing that was not stored."""
        try:
            self.writer.flush()
        except BaseException:
            self.roll_back()
            raise
        self._note_stored()

    def roll_back(self) -> None:
        """Stand at the last stored checkpoint again. The branch is then only good for reading."""
        self.position = self._stored_position
        del self.document["outputs"][self._stored_outputs :]
        self.requests.withdraw_queued()

    def _note_stored(self) -> None:
        self._stored_position = self.position
        self._stored_outputs = len(self.document["outputs"])
        self.requests.confirm_queued()
