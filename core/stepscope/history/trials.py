"""Trials as history keeps them. They belong to a history tree, so their results outlive the runs of their forks."""

from dataclasses import dataclass
from typing import Literal

from msgspec import field

from stepscope.history.ids import number_key
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import Body, RecordPart

Verdict = Literal["passed", "failed", "undecided"]


class TrialSettings(RecordPart):
    """What a person asks of a trial: where to fork, how often, and what each fork must end with."""

    checkpoint: str
    expect: str
    times: int
    name: str = ""
    edits: dict[str, str] = field(default_factory=dict)
    """By path, the value as it was typed."""
    allowed_tools: list[str] = field(default_factory=list)
    limit: int | None = None


class TrialRecord(Body):
    """The start of a trial, under its id."""

    kind = "trial"
    settings: TrialSettings
    step: int
    at: float
    changes: list[str] = field(default_factory=list)
    """How the code differed from the recording's."""
    options: list[str] = field(default_factory=list)
    """Which of `config` and `context` it replaced. Its forks' checkpoints have them."""


class Spending(RecordPart):
    """What some model calls took. `dollars` leaves out the calls that are `unpriced`."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0
    unpriced: int = 0


class ForkRecord(Body):
    """How one fork of a trial ended. Its key is the trial's id and its number."""

    kind = "fork"
    run: str
    verdict: Verdict
    reason: str = ""
    """Empty if the expression was judged."""
    answer: str = ""
    """The beginning of its last answer."""
    needs: list[str] = field(default_factory=list)
    """The tools that it was not allowed to call."""
    spending: Spending | None = None


TRIAL_KINDS = (TrialRecord.kind, ForkRecord.kind)


@dataclass(frozen=True)
class Trial:
    """A stored trial, with the forks that have ended so far."""

    id: str
    record: TrialRecord
    forks: list[ForkRecord]

    @property
    def settings(self) -> TrialSettings:
        return self.record.settings

    def count(self, verdict: Verdict) -> int:
        return sum(fork.verdict == verdict for fork in self.forks)


def read_trials(record_store: RecordStore, root: str) -> list[Trial]:
    """Of one history tree, oldest first."""
    forks: dict[str, list[ForkRecord]] = {}
    for record, fork in record_store.read(ForkRecord, root):
        forks.setdefault(record.key.partition("-")[0], []).append(fork)
    found = sorted(record_store.read(TrialRecord, root), key=lambda pair: pair[0].position)
    return [Trial(record.key, body, forks.get(record.key, [])) for record, body in found]


def store_trial(record_store: RecordStore, root: str, trial: Trial) -> None:
    record_store.call(record_store.store.append, [record_of(root, trial.id, trial.record)], {}, None)


def store_fork(record_store: RecordStore, root: str, trial: Trial, fork: ForkRecord) -> None:
    """It becomes the trial's next."""
    key = f"{trial.id}-{number_key(len(trial.forks) + 1)}"
    record_store.call(record_store.store.append, [record_of(root, key, fork)], {}, None)
    trial.forks.append(fork)
