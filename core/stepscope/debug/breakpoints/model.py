"""Breakpoints: where to stop. All but those on lines are evaluated on history, so they work backwards too."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from stepscope.debug.queries.conditions import CheckpointCondition, PendingDelivery
from stepscope.debug.queries.summaries import was_retried
from stepscope.debug.saved_files import read_saved, saved_file, write_saved
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.topology import is_within
from stepscope.history.call_records import AttemptRecord
from stepscope.history.document import CheckpointData
from stepscope.history.records import Failure
from stepscope.history.value_paths import find_value_path
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.lines.live.breakpoints import LineBreakpoint
from stepscope.runtime.lines.live.places import LineChecksums, line_checksums, line_that_runs, moved_line
from stepscope.runtime.lines.recorder.prints import compile_expression
from stepscope.runtime.loading import Stamps, stamps_of
from stepscope.values.budget import OverLimit
from stepscope.values.display import preview, shorten
from stepscope.values.paths import parse_path
from stepscope.values.tree import same

_LINES_SUFFIX = ".lines.json"


class Breakpoint(msgspec.Struct, frozen=True):
    """A rule for where to stop.

    `subject` is an executor's path, an edge's source, a condition, a value's path, a model's or a tool's name, or
    a line's file.
    """

    kind: Literal["executor", "edge", "condition", "change", "failure", "model", "tool", "line"]
    subject: str = ""
    target: str = ""
    """Of an edge."""
    condition: str = ""
    """On a call's arguments, or in a line's frame."""
    line: int = 0

    @property
    def on_call(self) -> CallBreakpoint | None:
        if self.kind == "model" or self.kind == "tool":
            return CallBreakpoint(self.kind, self.subject, self.condition)
        return None

    @property
    def as_typed(self) -> str:
        subject = f"{self.subject}:{self.line}" if self.kind == "line" else self.subject
        if self.condition:
            return f"{subject} if {self.condition}".strip()
        return f"{subject} -> {self.target}" if self.target else subject

    def __str__(self) -> str:
        if self.kind == "line":
            return f"before {replace(self, subject=os.path.basename(self.subject)).as_typed}"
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


class _SavedLines(msgspec.Struct):
    """The line breakpoints. They have a file of their own, since an older Stepscope cannot read their kind."""

    breakpoints: list[tuple[Breakpoint, bool]] = []
    checksums: dict[str, LineChecksums] = {}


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
        self._checksums: dict[str, LineChecksums] = {}
        """By file, that of the text in which its breakpoints' lines are counted."""
        self._stamps: Stamps = {}

    def load(self, key: str) -> None:
        """Replace the breakpoints with those that are saved under `key`."""
        self.start_empty()
        if not key:
            return
        self._file = saved_file("breakpoints", key)
        self.enabled = dict(self._read(self._file, list[tuple[Breakpoint, bool]]) or [])
        lines = self._read(self._file.with_suffix(_LINES_SUFFIX), _SavedLines) or _SavedLines()
        self.enabled.update(lines.breakpoints)
        self._checksums = lines.checksums
        self.follow_edits()

    def _read(self, file: Path, type: Any) -> Any:
        try:
            return read_saved(file, type, "breakpoints")
        except StepscopeError as error:
            self.unreadable = str(error)
            return None

    def __iter__(self) -> Iterator[Breakpoint]:
        return (each for each, enabled in self.enabled.items() if enabled)

    def __bool__(self) -> bool:
        """Whether any is to be evaluated at checkpoints."""
        return any(each.kind != "line" for each in self)

    def on_calls(self) -> list[CallBreakpoint]:
        return [each.on_call for each in self if each.on_call is not None]

    def on_lines(self) -> list[LineBreakpoint]:
        return [
            LineBreakpoint(each.subject, each.line, each.condition, self._checksums.get(each.subject, ()))
            for each in self
            if each.kind == "line"
        ]

    def lines_in(self, file: str, source: str | None = None) -> dict[int, Breakpoint]:
        """A file's breakpoints, enabled or not, by line. `source` is the text that is shown, if that may be older."""
        file = os.path.realpath(file)
        found = [each for each in self.enabled if each.kind == "line" and each.subject == file]
        if source is None or not found:
            return {each.line: each for each in found}
        shown = line_checksums(source)
        return {moved_line(each.line, self._checksums.get(file, ()), shown): each for each in found}

    def at_line(self, file: str, line: int, condition: str = "", source: str | None = None) -> Breakpoint:
        """A breakpoint, not yet set, for a line of `source` or of the file. Raises StepscopeError if it cannot stop."""
        self.follow_edits()
        if source is not None:
            line = moved_line(line, line_checksums(source), line_checksums(source_of(file)))
        return placed(Breakpoint("line", file, condition=condition, line=line))

    def toggle_line(self, file: str, line: int, source: str | None = None) -> None:
        """What a click in the gutter does."""
        breakpoint = self.lines_in(file, source).get(line)
        if breakpoint is None:
            new = self.at_line(file, line, source=source)
            breakpoint = self.lines_in(file).get(new.line, new)
        self.toggle(breakpoint)

    def follow_edits(self) -> None:
        """Keep each line breakpoint with its statement, in the files that have been saved."""
        stamps = stamps_of({each.subject for each in self.enabled if each.kind == "line"})
        saved = [file for file, stamp in stamps.items() if stamp != self._stamps.get(file)]
        self._stamps = stamps
        if [file for file in saved if self._follow_edit(file)]:
            with contextlib.suppress(StepscopeError):  # the old lines and checksums, which stay saved, lead here again
                self._save()

    def _follow_edit(self, file: str) -> bool:
        """Whether anything has changed."""
        own = [each for each in self.enabled if each.kind == "line" and each.subject == file]
        old = self._checksums.get(file, ())
        try:
            new = line_checksums(source_of(file))
        except StepscopeError as error:
            self.problems |= dict.fromkeys(own, str(error))
            return True
        had_problems = [each for each in own if self.problems.pop(each, None)]
        if not new or new == old:  # an editor may empty a file before it writes it
            return bool(had_problems)
        moved = {each: self._placed_if_possible(replace(each, line=moved_line(each.line, old, new))) for each in own}
        self.enabled = {moved.get(each, each): enabled for each, enabled in self.enabled.items()}
        self._checksums[file] = new
        return True

    def _placed_if_possible(self, breakpoint: Breakpoint) -> Breakpoint:
        try:
            return placed(breakpoint)
        except StepscopeError as error:
            self.problems[breakpoint] = str(error)
            return breakpoint

    def set(self, breakpoint: Breakpoint, enabled: bool = True) -> None:
        """One on a line moves to a line that runs, and takes the place of any other there."""
        if breakpoint.kind == "line" and breakpoint not in self.enabled:
            self.follow_edits()
            breakpoint = placed(breakpoint)
            self.enabled.pop(self.lines_in(breakpoint.subject).get(breakpoint.line, breakpoint), None)
            self._checksums[breakpoint.subject] = line_checksums(source_of(breakpoint.subject))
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
        if self._file is None:
            return
        write_saved(self._file, [each for each in self.enabled.items() if each[0].kind != "line"], "breakpoints")
        lines = [each for each in self.enabled.items() if each[0].kind == "line"]
        lines_file = self._file.with_suffix(_LINES_SUFFIX)
        if lines or lines_file.exists():
            checksums = {each.subject: self._checksums.get(each.subject, ()) for each, _ in lines}
            write_saved(lines_file, _SavedLines(lines, checksums), "breakpoints")

    def hit(self, context: BreakpointContext, unless: BreakpointContext | None = None) -> str:
        """Why to stop here; empty to go on. A breakpoint that holds at `unless` too does not count."""
        reasons = []
        for breakpoint in self:
            if breakpoint.kind == "line":
                continue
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
        found = False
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


def source_of(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise StepscopeError(f"{file} cannot be read: {error.strerror}.") from None


def placed(breakpoint: Breakpoint) -> Breakpoint:
    """A line breakpoint, moved to a line that runs. Raises StepscopeError if it could never stop."""
    file = os.path.realpath(breakpoint.subject)
    source = source_of(file)
    if breakpoint.condition:
        compile_expression(breakpoint.condition)
    try:
        if not is_users_file(file):
            raise StepscopeError("It is a library's file, and only your own code is followed.")
        return replace(breakpoint, subject=file, line=line_that_runs(source, breakpoint.line))
    except StepscopeError as error:
        raise StepscopeError(f"A run cannot stop at {os.path.basename(file)}:{breakpoint.line}. {error}") from None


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
