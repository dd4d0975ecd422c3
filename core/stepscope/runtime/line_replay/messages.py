"""What a runner is asked in order to replay a step line by line, and what it answers."""

import msgspec

from stepscope.history.records import Failure
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.lines.recording import LinePrint, LineRecording


class TraceRequest(msgspec.Struct, frozen=True):
    """A step to replay."""

    checkpoint: str
    """The one before the step."""
    step: str | UnfinishedStep
    """The checkpoint that it made, if it made one."""
    executor: str = ""
    """Whose lines to keep. Empty for all."""
    prints: list[LinePrint] = []


class Verdict(msgspec.Struct, frozen=True):
    """How a replay compares with the run."""

    difference: str = ""
    """The first, in a sentence. Empty if the replay did just as the run did."""
    code_changes: list[str] = []
    """How the code differs, or may differ, from that which took the step, in sentences."""
    is_change_certain: bool = False
    """False if all that is known is that files were saved since."""
    is_compared: bool = True
    """False if it cannot be told whether they differ. Then `difference` says why."""

    @property
    def is_faithful(self) -> bool:
        return not self.difference


class TracedStep(msgspec.Struct, frozen=True):
    """A step that was replayed, with its lines."""

    recording: LineRecording
    verdict: Verdict
    failure: Failure | None = None
    """How the replay failed, if it did."""
    was_stopped: bool = False
    """Whether it was stopped short of its end, as at a call that is not on record."""


class TraceReport(msgspec.Struct, frozen=True):
    """How far a replay has come."""

    lines: int
    result: TracedStep | None = None
