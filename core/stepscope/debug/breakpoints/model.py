"""Breakpoints: which checkpoints to stop at. They are evaluated on history, so they work backwards too."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from stepscope.debug.queries.conditions import CheckpointCondition, PendingDelivery
from stepscope.debug.queries.summaries import was_retried
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.graph.topology import is_within
from stepscope.history.call_records import AttemptRecord
from stepscope.history.document import CheckpointData
from stepscope.history.records import Failure
from stepscope.history.stores.files import write_atomically
from stepscope.history.value_paths import find_value_path
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.values.budget import OverLimit
from stepscope.values.display import preview, shorten
from stepscope.values.paths import parse_path
from stepscope.values.text import encoding_of
from stepscope.values.tree import same
from stepscope_resources.home import PRIVATE_FOLDER, user_folder


class Breakpoint(msgspec.Struct, frozen=True):
    """A rule for where to stop.

    `subject` is an executor's path, an edge's source, a condition, a value's path, or a model's or a tool's name.
    """

    kind: Literal["executor", "edge", "condition", "change", "failure", "model", "tool"]
    subject: str = ""
    target: str = ""
    """Of an edge."""
    condition: str = ""
    """On a call's arguments."""

    @property
    def on_call(self) -> CallBreakpoint | None:
        if self.kind == "model" or self.kind == "tool":
            return CallBreakpoint(self.kind, self.subject, self.condition)
        return None

    @property
    def as_typed(self) -> str:
        if self.condition:
            return f"{self.subject} if {self.condition}".strip()
        return f"{self.subject} -> {self.target}" if self.target else self.subject

    def __str__(self) -> str:
        if self.on_call is not None:
            what = f"{self.kind} {self.subject}" if self.subject else f"any {self.kind} call"
            return f"before {what} if {self.condition}" if self.condition else f"before {what}"
        return {
            "executor": f"before {self.subject}",
            "edge": f"on {self.subject} → {self.target}",
            "condition": f"when {self.subject}",
            "change": f"when {self.subject} changes",
            "failure": "on any failure, even one that is retried",
        }[self.kind]


class BreakpointContext(NamedTuple):
    """The data that breakpoints are evaluated on when a checkpoint is reached."""

    before: CheckpointData | None
    checkpoint_data: CheckpointData
    deliveries: Sequence[PendingDelivery]
    failures: Sequence[Failure] = ()
    next_calls: Sequence[AttemptRecord] = ()
    """In history, the calls of the step that follows. A live run stops at the call itself."""


class Breakpoints:
    """The breakpoints of one workflow. Every change is saved in the user's folder, under the workflow's `key`."""

    def __init__(self, key: str = "") -> None:
        self.changed = ChangeSignal()
        self._conditions: dict[str, CheckpointCondition] = {}
        self.load(key)

    def start_empty(self) -> None:
        """Go on with no breakpoints. The saved ones stay as they are, and new ones are not saved."""
        self.enabled: dict[Breakpoint, bool] = {}
        self.problems: dict[Breakpoint, str] = {}
        """Why one could not be evaluated at the last checkpoint where that was tried."""
        self.unreadable = ""
        """Why the saved breakpoints could not be loaded."""
        self._file: Path | None = None

    def load(self, key: str) -> None:
        """Replace the breakpoints with those that are saved under `key`."""
        self.start_empty()
        if not key:
            return
        name = hashlib.sha256(os.fsencode(key)).hexdigest()[:24]
        self._file = user_folder() / "breakpoints" / f"{name}.json"
        if self._file.exists():
            try:
                data = self._file.read_bytes()
                text = data.decode(encoding_of(data))
                self.enabled = dict(msgspec.json.decode(text, type=list[tuple[Breakpoint, bool]]))
            except (OSError, UnicodeError, msgspec.DecodeError) as error:
                self.unreadable = f"The saved breakpoints in {self._file} cannot be read: {error}"

    def __iter__(self) -> Iterator[Breakpoint]:
        return (each for each, enabled in self.enabled.items() if enabled)

    def __bool__(self) -> bool:
        return any(self.enabled.values())

    def on_calls(self) -> list[CallBreakpoint]:
        return [each.on_call for each in self if each.on_call is not None]

    def set(self, breakpoint: Breakpoint, enabled: bool = True) -> None:
        self.enabled[breakpoint] = enabled
        self.problems.pop(breakpoint, None)
        self._save()

    def remove(self, breakpoint: Breakpoint) -> None:
        self.enabled.pop(breakpoint, None)
        self.problems.pop(breakpoint, None)
        self._save()

    def toggle(self, breakpoint: Breakpoint) -> None:
        """Add it, or remove it if it is there."""
        if breakpoint in self.enabled:
            self.remove(breakpoint)
        else:
            self.set(breakpoint)

    def _save(self) -> None:
        self.changed.emit()  # first, because the change holds even if it cannot be saved
        if self._file is not None:
            try:
                write_atomically(self._file, msgspec.json.encode(list(self.enabled.items())), PRIVATE_FOLDER)
            except OSError as error:
                raise StepscopeError(f"The breakpoints cannot be saved in {self._file}: {error.strerror}.") from error

    def hit(self, context: BreakpointContext, unless: BreakpointContext | None = None) -> str:
        """Why to stop here; empty to go on. A breakpoint that holds at `unless` too does not count."""
        reasons = []
        for breakpoint in self:
            try:
                reason = self._evaluate(breakpoint, context)
            except OverLimit as error:
                # Going on would take as long again at every step, and might pass the place that was asked for.
                self.problems[breakpoint] = f"At step {context.checkpoint_data.step}: {error}"
                reasons.append(f"as {shorten(breakpoint.subject, 40)} has no value. {error}".removesuffix("."))
                continue
            except StepscopeError as error:
                self.problems[breakpoint] = f"At step {context.checkpoint_data.step}: {error}"
                continue
            self.problems.pop(breakpoint, None)
            if reason and not (unless and self._holds(breakpoint, unless)):
                reasons.append(reason)
        return ", and ".join(reasons)

    def _holds(self, breakpoint: Breakpoint, context: BreakpointContext) -> bool:
        try:
            return bool(self._evaluate(breakpoint, context))
        except StepscopeError:
            return False

    def _evaluate(self, breakpoint: Breakpoint, context: BreakpointContext) -> str:
        before, checkpoint, deliveries, failures, next_calls = context
        subject = breakpoint.subject
        match breakpoint.kind:
            case "executor":
                # A sub-workflow counts when it is entered, and not for each message within it.
                found = any(
                    is_within(each.receiver, subject) and is_within(subject, each.target) for each in deliveries
                )
            case "edge":
                found = any((each.source, each.target) == (subject, breakpoint.target) for each in deliveries)
            case "condition":
                if subject not in self._conditions:
                    self._conditions[subject] = CheckpointCondition(subject, None)
                found = self._conditions[subject].holds(checkpoint, deliveries)
            case "change":
                value_path = find_value_path(parse_path(subject), checkpoint.document)
                new = value_path.value_in(checkpoint)
                old = value_path.value_in(before) if before else new
                if same(old, new):
                    return ""
                return f"as {subject} changed: {preview(old, 24)} → {preview(new, 24)}"
            case "model" | "tool":
                return _reason_in_calls(breakpoint, next_calls)
            case "failure":
                retried = [call.executor for call in checkpoint.record.calls if was_retried(call)]
                if failures:
                    return f"before {failures[0]}"
                return f"as {retried[0]} failed and was retried" if retried else ""
        return str(breakpoint) if found else ""


def _reason_in_calls(breakpoint: Breakpoint, calls: Sequence[AttemptRecord]) -> str:
    rule = breakpoint.on_call
    assert rule is not None
    for call in calls:
        try:
            if rule.holds(call):
                return f"{breakpoint}, by {call.executor} in the next step"
        except StepscopeError as error:
            return f"{breakpoint}, which has no value for a call of {call.executor}. {error}".removesuffix(".")
    return ""
