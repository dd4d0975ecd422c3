"""The kinds of record, and what each holds. docs/formats.md describes them as stored."""

import enum
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.topology import Topology
from stepscope.values.changes import Change
from stepscope.values.tree import Tree

STORE = "store"
"""In place of a run, for the records that belong to none."""


class Status(enum.StrEnum):
    """The status of a run."""

    RUNNING = "running"
    PAUSED = "paused"
    WAITING = "waiting"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"
    STUCK = "stuck"
    LIMIT_REACHED = "limit_reached"


class RecordPart(msgspec.Struct, omit_defaults=True, gc=False):
    """A piece of a record's body. It is a tree, so the garbage collector need not look at it."""


class Body(RecordPart):
    """The decoded body of a record. Each subclass is one kind of record."""

    kind: ClassVar[str]


class MessageRef(NamedTuple):
    """A reference to a message: its checkpoint, and its index among the messages there."""

    checkpoint: str
    number: int


class Route(RecordPart):
    """The outcome of a message on one edge. `entry` is the node that gets it, if `target` is a sub-workflow."""

    target: str
    status: Literal["delivered", "buffered", "dropped"] = "delivered"
    reason: str = UNCONDITIONAL
    entry: str = ""

    @property
    def receiver(self) -> str:
        return self.entry or self.target


class Message(RecordPart):
    """A message that a step sent. `source` is empty for the run's input and for the list that a fan-in makes."""

    source: str
    value: Tree
    routes: list[Route]
    call: int | None = None
    """Which of its step's calls sent it."""
    causes: list[MessageRef] = []
    """What it came from otherwise: a fan-in's parts, the request that it answers, or itself before an edit."""
    joined: list[str] = []
    """The sources of a fan-in's list."""
    answers: str = ""
    """The id of the request that it answers."""
    request: Tree | UnsetType = UNSET


STREAMED_NOTE_KINDS = ("stdout", "stderr", "stream")
CONSOLE_NOTE = "console"
"""The kinds of note that come in pieces, which are joined."""


class Note(RecordPart):
    """A piece of side output: `stdout`, `stderr`, `log`, `stream`, `event`, `retry`, `undeclared` or `console`."""

    kind: str
    text: str
    data: Tree = None


CallKind = Literal["effect", "read", "cached", "value"]
"""A value is a time, a random number or an id."""

CallRole = Literal["", "model", "tool"]
"""Set for a call of unmodified code, which the debugger intercepted. A model's is a read, and a tool's an effect."""


class CallUse(RecordPart):
    """A handler's use of a recorded call."""

    attempt: str
    name: str
    kind: CallKind
    how: Literal["made", "reused", "failed", "cut"] = "made"
    """A call that the handler itself cut off has no outcome, and perhaps no attempt."""
    key: str = ""
    """An effect's idempotency key."""
    role: CallRole = ""

    @property
    def returned(self) -> bool:
        return self.how in ("made", "reused")


class HandlerCall(RecordPart):
    """One handler run on one message, or a port opening a request. Times are in microseconds."""

    executor: str
    handler: str = ""
    delivery: int = 0
    """Its place among all that the step delivered."""
    began: int = 0
    took: int = 0
    changes: list[Change] = []
    outputs: list[Tree] = []
    notes: list[Note] = []
    effects: list[CallUse] = []


class StepRecord(Body):
    """A checkpoint, as what changed since its parent."""

    kind = "checkpoint"
    parent: str | None
    step: int
    at: float
    branch: int = 1
    cause: Literal["step", "start", "edit", "migration"] = "step"
    label: str = ""
    changes: list[Change] = []
    """Applied before those of the calls."""
    calls: list[HandlerCall] = []
    messages: list[Message] = []
    early: int = 0
    """How many of the messages, being answers or made from answers, were delivered within this step."""
    intercepted: bool = False
    """Whether the model and tool calls of unmodified code were recorded in it."""


class CallHeader(RecordPart):
    """The part of a HandlerCall that a StepHeader has."""

    executor: str


class StepHeader(RecordPart):
    """The part of a StepRecord that can be read without its blobs."""

    parent: str | None
    step: int
    calls: tuple[CallHeader, ...] = ()


class SnapshotRecord(Body):
    """The whole document at the checkpoint of the same key."""

    kind = "snapshot"
    document: dict[str, Any]
    """A CheckpointDocument, but on its way to the store any part of it may be a reference to blobs."""


class CallRecord(Body):
    """A call that finished before its step did, so that resuming does not make it again."""

    kind = "call"
    call: HandlerCall
    sends: list[Tree] = []
    shared: list[Change] = []
    answers: list[str] = []
    """The answers that its step took, which a resumed step must take too."""


class RunRecord(Body):
    """The first record of a run."""

    kind = "run"
    workflow: str
    root: str
    """The run whose start began this history tree."""
    at: float
    target: str = ""
    thread: str = ""
    """If a script started it, the name under which the script's own store keeps it."""


class ReplacedCall(msgspec.Struct, frozen=True):
    """A call whose result a person has chosen for one branch."""

    call: str
    name: str
    step: int
    """In which it was recorded."""


class Redo(msgspec.Struct, frozen=True, omit_defaults=True):
    """The calls for which a branch does not use the results of other branches."""

    what: Literal["none", "reads", "all"] = "none"
    calls: tuple[str, ...] = ()
    is_trial: bool = False
    """Then model calls are made anew, and an effect that has no result is put to a person."""
    allowed_tools: tuple[str, ...] = ()
    """The effects that a trial makes all the same."""
    unrecorded: bool = False
    """Then the calls of unmodified code are neither recorded nor reused."""
    replaced: tuple[ReplacedCall, ...] = ()
    reopened: tuple[str, ...] = ()
    """The calls within which a replaced call is made. Reusing them would hide it."""
    kept: tuple[str, ...] = ()
    """The attempts of other branches that it reuses, even if they are not the newest, or are not shared."""
    doubted: tuple[str, ...] = ()
    """The effects that are put to a person again, although another branch has settled them."""

    def includes(self, call: str, kind: CallKind, *, is_model_call: bool = False) -> bool:
        if self.what == "all" or call in self.calls or call in self.reopened:
            return True
        return (self.is_trial and is_model_call) or (self.what == "reads" and kind in ("read", "cached"))


class BranchRecord(Body):
    """The start of a branch: a run's first, or one that goes on from the checkpoint `origin`."""

    kind = "branch"
    how: Literal["start", "restore", "rehydrate"]
    origin: str | None
    step: int
    """Of its origin."""
    first: int
    """The number that its first checkpoint has, or will have."""
    at: float
    changes: list[str] = []
    """How the code differed from its origin's."""
    redo: Redo = Redo()
    after: str = ""
    """If it is the next turn of a thread, the run before it. It then gives a new input to the state at its origin."""

    @property
    def is_turn(self) -> bool:
        return bool(self.after)


class TopologyRecord(Body):
    """One version of a run's workflow, under its digest."""

    kind = "topology"
    topology: Topology


class FailureFrame(RecordPart):
    """A frame on the stack of a failure. A library's has only its place."""

    file: str
    line: int
    function: str
    locals: dict[str, Tree] | None = None
    first_line: int = 0
    """Of its function."""
    source: list[str] = []
    """The lines around `line`, unless a frame further in has the same."""
    source_line: int = 0
    """The number of the first of them."""
    omitted: int = 0
    """How many of its variables were left out."""
    skipped: int = 0
    """How many of the user's frames were left out before it."""

    @property
    def is_users(self) -> bool:
        return self.locals is not None


class Failure(RecordPart):
    """An exception that failed a step, with the place where it was raised and the handler's input."""

    executor: str
    type: str
    message: str
    traceback: str = ""
    file: str = ""
    line: int = 0
    input: Tree | UnsetType = UNSET
    notes: list[Note] = []
    frames: list[FailureFrame] = []
    """Outermost first. Empty unless locals were to be kept, and the user's code was on the stack."""
    cause: str = ""
    """If the exception only passed another one on, that one's type and message. Then `frames` are that one's."""

    def __str__(self) -> str:
        cause = ": ".join(filter(None, (self.type, self.message)))
        return f"{self.executor} failed: {cause}" if self.executor else cause


class StatusRecord(Body):
    """A change of a run's status. It holds as long as `head` and `branch` are the run's newest."""

    kind = "status"
    status: Status
    head: str
    branch: int
    limit: int
    at: float
    reason: str = ""
    failures: list[Failure] = []


class RequestRecord(Body):
    """A request to a person, under its id, with the schema of its answer."""

    kind = "request"
    port: str
    slot: str
    data: Tree
    schema: dict[str, Any]
    at: float
    call: str = ""
    """The call in doubt that it asks about. Then `port` is the executor that makes the call."""
    prefill: Tree = None
    """What its form offers. For a record, it may have only some of the fields."""
    prefill_problem: str = ""
    """Why the form offers nothing, although its port has a prefill."""


class AnswerRecord(Body):
    """The answer to a request. Its key is the request's id and a round, which only a refusal advances."""

    kind = "answer"
    at: float
    value: Tree = None
    checked: bool = True
    """False if it was stored without the workflow's code, and only the schema has seen it."""
    closed: bool = False
    """True if a restore left the request's branch, and nobody answered."""
    nonce: str = ""
    by: str = ""
    """The name of the person who answered. Empty if a program did, or if it is not known."""
    copy_of: str = ""
    """The request that was given this answer, if Stepscope carried it over from there. `at` and `by` are that one's."""


class RefusalRecord(Body):
    """The reason why the run's owner could not use the answer of the same key. The request is open again."""

    kind = "refusal"
    reason: str


class ContentRecord(Body):
    """A text or a file that a handler stored with `put_content`, under its hash."""

    kind = "content"
    data: Tree


class MarkRecord(Body):
    """A run's or a branch's name, or a checkpoint's bookmark and note. The newest for each subject counts."""

    kind = "mark"
    subject: str
    text: str = ""
    bookmarked: bool = False


class DeletedRecord(Body):
    """A sign that a run was deleted, and that only what other runs need is left. It counts while there is no status."""

    kind = "deleted"


class PruneRecord(Body):
    """A notice to a store's followers that records were deleted. It belongs to no run; only the last is kept."""

    kind = "prune"
    skipped: dict[str, int] = {}
    """By run, how many of the runs right after it are gone. Those before the first are under the empty id."""
