"""All that goes into Temporal's history: ids, counts and flags. Runs last for days, so fields may only be added."""

from dataclasses import dataclass, field

from stepscope.history.store import Lease

WORKFLOW = "stepscope.run"
COMMIT = "stepscope.commit"
EXECUTE = "stepscope.execute"
CANCEL = "stepscope.cancel"
WAKE = "wake"
PAUSE = "pause"


def queue_name(store: str, workflow: str) -> str:
    """`store` is its id, so that no worker is given a run of another store."""
    return f"stepscope/{workflow[:200]}/{store}"


def workflow_id(store: str, run: str) -> str:
    return f"stepscope/{run}/{store}"


@dataclass(frozen=True)
class RunOrder:
    """An order to continue a run, under the lease that `token` names."""

    run: str
    token: int
    until: int | None = None
    """The step at which to release the run. With one, it is also released when it has to wait."""
    is_heard: bool = False
    """Whether somebody listens to what handlers print and stream."""

    @property
    def lease(self) -> Lease:
        return Lease(self.run, self.token)


@dataclass(frozen=True)
class PlannedStep:
    """The description of a step, from which every worker makes the same plan."""

    head: str
    answers: list[str]
    topology: str
    is_begun: bool
    """Whether some of its calls are stored already."""


@dataclass(frozen=True)
class ExecutorTask:
    """One executor's part in a step."""

    order: RunOrder
    step: PlannedStep
    executor: str


@dataclass(frozen=True)
class CommitRequest:
    """A request to commit the step that was executed, if there is one, and to plan the next."""

    order: RunOrder
    executed: PlannedStep | None = None
    failures: list[str] = field(default_factory=list)
    """Ids of contents in the store."""


@dataclass(frozen=True)
class CommitResult:
    """The reply to a CommitRequest. With no step, the run waits for an answer, or is no longer the fleet's."""

    is_over: bool = False
    step: PlannedStep | None = None
    executors: list[str] = field(default_factory=list)
    failover: float = 0
    """After so many seconds of silence, a worker's task goes to another."""
