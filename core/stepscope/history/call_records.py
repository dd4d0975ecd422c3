"""The kinds of record that make up the journal of calls. docs/formats.md describes them as stored."""

from typing import Literal

from msgspec import field

from stepscope.history.records import Body, CallKind, CallRole, FailureFrame, RecordPart
from stepscope.values.tree import Tree
from stepscope.values.type_names import short_name


class Masking(RecordPart):
    """The secrets that were masked in a call's arguments or outcome."""

    labels: dict[str, str] = field(default_factory=dict)
    """For each `${label}` that stands for a secret, how an outcome spelled the secret. Empty for arguments."""
    check: str = ""
    """A salt and a slow hash, which tell whether some text is the one that was masked; or else a random id."""


class AttemptRecord(Body):
    """One attempt at a call. That of an effect is stored before the call is made."""

    kind = "attempt"
    executor: str
    name: str
    how: CallKind
    branch: str
    step: int
    at: float
    args: Tree = None
    kwargs: Tree = None
    key: str = ""
    keyed: bool = False
    """Whether the function was given the key."""
    max_age: float | None = None
    nonce: str = ""
    masking: Masking | None = None
    role: CallRole = ""
    api: str = ""
    """The format of a model's request and response."""
    file: str = ""
    line: int = 0
    """Where the user's code made a model call, or defines a tool."""
    code: str = ""
    """A fingerprint of a tool's code."""
    retry: int = 0
    """How many attempts of its handler had failed before."""
    strand: str = ""
    """Which of its handler's tasks or threads made a model call, such as `2.1`."""
    in_trial: bool = False
    reopened: bool = False
    """Whether a call within it was replaced."""
    script: float = 0
    """If a script drove the run, when that process of the script began."""

    @property
    def is_model_call(self) -> bool:
        return self.role == "model" or is_own_model_call(self.how, self.name, self.kwargs)


def is_own_model_call(kind: CallKind, name: str, kwargs: Tree) -> bool:
    """Whether it is how `stepscope.agents.Model` records its request."""
    return (kind, name) == ("cached", "model") and type(kwargs) is dict and "request" in kwargs


class TokenUsage(RecordPart):
    """The tokens of a model call, as its server counted them. `input` includes those of the server's cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class OutcomeRecord(Body):
    """The result or error of the attempt of the same key."""

    kind = "outcome"
    status: Literal["done", "failed", "unknown"]
    at: float
    result: Tree = None
    """What it returned, or the storable attributes of what it raised."""
    source: Literal["call", "cache", "told", "skipped", "typed", "resent"] = "call"
    secrets: list[str] = field(default_factory=list)
    """The environment variables whose names stand for their values in the result."""
    type: str = ""
    message: str = ""
    masking: Masking | None = None
    details: Tree = None
    """All else that the hook of an intercepted call needs in order to give its result back."""
    usage: TokenUsage | None = None
    model: str = ""
    """As the response names it."""
    first_token: float = 0
    """When a streamed answer began."""
    is_interrupt: bool = False
    """Whether what it raised is its framework's way to stop and ask a person."""
    frames: list[FailureFrame] = field(default_factory=list)
    """Of a tool or an effect that raised under the debugger. Its caller may catch the error, and no replay runs it."""

    @property
    def error(self) -> str:
        return ": ".join(filter(None, (short_name(self.type), self.message)))


class TurnRecord(Body):
    """A marker whose key says that a branch made a certain call as an executor's n-th effect of that name."""

    kind = "turn"


class RepeatRecord(Body):
    """A marker that the tool call of the same key steered the workflow or ran an agent, and so is never reused."""

    kind = "repeat"


class CacheRecord(Body):
    """A pointer to the attempt that has the result of a call which all runs share."""

    kind = "cache"
    root: str
    attempt: str
