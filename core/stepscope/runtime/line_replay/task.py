"""The replay of one step, in a process that is thrown away afterwards."""

import asyncio
import concurrent.futures
import contextlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology, is_within
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.records import Failure
from stepscope.history.runs import read_run
from stepscope.runtime.audit.audit import CannotRestore, HistoryReplayer
from stepscope.runtime.audit.console_use import console_use
from stepscope.runtime.audit.recorded_steps import RecordedStep, ReplayTimeout
from stepscope.runtime.audit.results import ReplayOutcome
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.calls.journal import RECORDING_VARIABLE, is_recording_on
from stepscope.runtime.calls.stops import timeout_clock
from stepscope.runtime.line_replay.messages import TracedStep, TraceReport, TraceRequest, Verdict
from stepscope.runtime.line_replay.verdicts import code_changes, difference_of, why_not_compared
from stepscope.runtime.line_replay.waiting_clock import WaitingClock
from stepscope.runtime.lines.recorder.recorder import LineRecorder
from stepscope.runtime.lines.recording import MAX_LINES
from stepscope.runtime.lines.tracing import TraceFunction, running_handler, tracing
from stepscope.values.secrets import masked_message
from stepscope.values.tree import storable_text

_REPORT_SECONDS = 0.05
_MARGIN_SECONDS = 2


class LoadedCode(NamedTuple):
    """What a runner has for a replay once it has loaded the user's code."""

    replayer: HistoryReplayer
    reader: Reader
    files: list[str]


class TraceTask:
    """A replay that runs on the runner's event loop.

    Its reports are made on another thread, so there are lines to show even if a handler never gives the loop back.
    """

    def __init__(
        self, request: TraceRequest, prepare: Callable[[], Awaitable[LoadedCode]], loop: asyncio.AbstractEventLoop
    ) -> None:
        self._request = request
        self._unfinished = request.step if isinstance(request.step, UnfinishedStep) else None
        self._omits_handlers = False
        self._recorder = LineRecorder(request.prints)
        self._clock = WaitingClock()
        self._deadline: float | None = None
        """By the clock, while the step runs."""
        self._seconds = 0.0
        self._code_changes: Callable[[list[str]], Verdict] = lambda files: Verdict()
        self._remarks: list[str] = []
        self._console_use = ""
        self._replaying = asyncio.run_coroutine_threadsafe(self._replay(prepare), loop)

    def next_report(self) -> TraceReport:
        """It blocks for a moment."""
        concurrent.futures.wait([self._replaying], timeout=_REPORT_SECONDS)
        lines = self._recorder.line_count
        self._clock.sample(lines)
        if self._replaying.done():
            return TraceReport(lines, self._result(self._replaying.result()))
        if why := self._why_to_give_up(lines):
            return TraceReport(lines, replace(self._result(ReplayOutcome(uncompared=why)), was_stopped=True))
        return TraceReport(lines)

    def _why_to_give_up(self, lines: int) -> str:
        if self._deadline is not None and self._clock.now() > self._deadline:
            return f"The replay was stopped, since it had waited for {self._seconds:.0f} s without ending."
        if lines > MAX_LINES and self._may_never_end():
            return f"The step never came to its end in the run, so the replay was stopped after {lines:,} lines."
        return ""

    def _may_never_end(self) -> bool:
        step = self._unfinished
        if step is None:
            return False
        return not step.failures or any(each.message.startswith("timed out after") for each in step.failures)

    async def _replay(self, prepare: Callable[[], Awaitable[LoadedCode]]) -> ReplayOutcome:
        replayer, reader, files = await prepare()
        sys.breakpointhook = lambda *args, **kwargs: None
        timeout_clock.set(self._clock.now)
        before = reader.checkpoint_data(self._request.checkpoint)
        step = self._step(reader)
        self._seconds = self._patience(step)
        replayer.begin_run(reader, read_run(reader.record_store, split_checkpoint_id(before.id)[0]))
        if isinstance(step, UnfinishedStep):
            old = reader.topology(before)
            at = step.at
        else:
            old = reader.topology(reader.checkpoint_data(step.id))
            at = step.record.at
        is_resumed = isinstance(step, UnfinishedStep) and step.is_resumed

        @contextlib.contextmanager
        def recording(new: Topology) -> Iterator[None]:
            self._code_changes = lambda ran: code_changes(old, new, [*files, *ran], at, is_resumed=is_resumed)
            self._deadline = self._clock.now() + self._seconds
            try:
                with tracing(self._trace_frame):
                    yield
            finally:
                self._deadline = None
                self._recorder.close()

        try:
            return await replayer.replay_once(before, step, recording)
        except CannotRestore as error:
            why = masked_message(error.problem.cause.evidence)
            raise StepscopeError(f"Step {before.step + 1} cannot be replayed on the code as it is now. {why}") from None
        finally:
            self._remarks += await replayer.close()

    def _step(self, reader: Reader) -> RecordedStep | UnfinishedStep:
        step = self._request.step
        if isinstance(step, UnfinishedStep):
            self._check_hooks(any(use.role for uses in step.uses.values() for use in uses))
            self._console_use = console_use(note for failure in step.failures for note in failure.notes)
            return step
        record = reader.record(step)
        self._check_hooks(any(use.role for call in record.calls for use in call.effects))
        self._console_use = console_use(note for call in record.calls for note in call.notes)
        retried = (call.executor for call in record.calls for note in call.notes if note.kind == "retry")
        for executor in dict.fromkeys(retried):
            self._remarks.append(f"{executor} was retried in the run. The replay has the calls of its last attempt.")
        # A model or tool call that the run did not record must stop the replay too.
        return RecordedStep(step, replace(record, intercepted=True))

    def _check_hooks(self, has_calls: bool) -> None:
        if is_recording_on():
            return
        if has_calls:
            raise StepscopeError(
                f"The step has recorded model or tool calls, which would be made again while {RECORDING_VARIABLE} "
                "turns recording off. Unset it for the replay."
            )
        self._remarks.append(f"{RECORDING_VARIABLE} turns recording off, so any model or tool call was made again.")

    def _patience(self, step: RecordedStep | UnfinishedStep) -> float:
        if isinstance(step, RecordedStep):
            return ReplayTimeout().seconds_for(step.record)
        if step.failures:
            return ReplayTimeout().seconds_after(step.seconds)
        return step.seconds + _MARGIN_SECONDS

    def _trace_frame(self, frame: FrameType) -> TraceFunction | None:
        if wanted := self._request.executor:
            handler = running_handler()
            if handler is None or not is_within(handler.executor, wanted):
                self._omits_handlers |= handler is not None
                return None
        return self._recorder.trace_frame(frame)

    def _result(self, outcome: ReplayOutcome) -> TracedStep:
        self._recorder.close()
        recording = self._recorder.recording()
        recording.omits_handlers = self._omits_handlers
        verdict = self._code_changes(list(recording.sources))
        changes = verdict.code_changes
        difference = difference_of(outcome, self._unfinished, is_same_code=not changes)
        if difference and self._console_use:
            difference = f"{difference} {self._console_use}"
        remarks = [*outcome.remarks, *self._remarks]
        if outcome.served:
            names = ", ".join(outcome.served)
            remarks.append(f"These calls gave their recorded results, so the lines within them did not run: {names}.")
        recording.remarks += map(_safe, remarks)
        wanted = [each for each in outcome.failures if is_within(each.executor, self._request.executor)]
        failure = next(iter(wanted or outcome.failures), None)
        if failure is not None and not failure.frames and not difference:
            failure = self._placed_as_in_run(failure)
        verdict = replace(verdict, difference=_safe(difference), code_changes=[*map(_safe, changes)])
        verdict = replace(verdict, is_compared=not why_not_compared(outcome, self._unfinished))
        return TracedStep(recording, verdict, failure, outcome.unrecorded is not None)

    def _placed_as_in_run(self, failure: Failure) -> Failure:
        """A tool's recorded error is raised by the library that calls it, which is not where the user should look."""
        recorded = self._unfinished.failures if self._unfinished else []
        old = next((each for each in recorded if each.executor == failure.executor), failure)
        return replace(failure, file=old.file, line=old.line)


def _safe(text: str) -> str:
    return storable_text(masked_message(text))
