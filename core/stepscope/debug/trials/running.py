"""Runs a trial: one fork after another, each judged and stored as it ends."""

import asyncio
import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from stepscope.debug.calls.prompt_files import prompt_files_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.stored_answers import answered_at
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.summaries import question_text
from stepscope.debug.trials.continuation import Continuation, recorded_continuation
from stepscope.debug.trials.expectation import Expectation
from stepscope.debug.trials.recorded_answers import RecordedAnswers
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph.topology import Topology
from stepscope.history.effects import ReuseOptions
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Redo, Status
from stepscope.history.requests import StoredRequest
from stepscope.history.trials import ForkRecord, Trial, TrialRecord, TrialSettings, store_fork, store_trial
from stepscope.runners.protocol import UserInput
from stepscope.runtime.calls.in_doubt import doubt_text
from stepscope.runtime.loading import saved_at
from stepscope.runtime.options import Options
from stepscope.values.display import counted, shorten
from stepscope.values.expressions import ExpressionError
from stepscope.values.secrets import masked_message
from stepscope.values.tree import MISSING, storable_text

DEFAULT_TIMES = 10
MOST_TIMES = 1000

_LONGEST_TEXT = 2000


def judged_topology(debugger: Debugger, checkpoint: str) -> Topology:
    """The graph whose names an expression may use: today's, but a script has none until it runs."""
    loaded = debugger.workflow.loaded
    if loaded is not None and loaded.topology.nodes:
        return loaded.topology
    reader = debugger.history.catalog.reader
    return reader.topology(reader.checkpoint_data(checkpoint))


class TrialRun:
    """A trial in progress. Its forks become, in turn, the live run of a Debugger that does nothing else.

    Making one checks the settings and runs nothing. Then comes `begin`, and then `run`.
    """

    def __init__(
        self, debugger: Debugger, settings: TrialSettings, options: Options | None = None, viewed: Segment | None = None
    ) -> None:
        if not 1 <= settings.times <= MOST_TIMES:
            raise StepscopeError(f"A trial has from 1 to {MOST_TIMES:,} forks, not {settings.times:,}.")
        self._debugger = debugger
        self._catalog = debugger.history.catalog
        self._settings = settings
        self._options = options or None
        self.recorded = recorded_continuation(self._catalog, settings.checkpoint, viewed)
        self.expectation = Expectation(settings.expect, judged_topology(debugger, settings.checkpoint))
        self._answers = RecordedAnswers(self.recorded)
        self._refusals: dict[str, str] = {}
        """By the requests that were looked at, why the code refused the recorded answer, if it did."""
        self._fork = ""
        self._ending_input: asyncio.Future[None] | None = None

    async def begin(self) -> Trial:
        """Open the first fork and store the trial. A bad edit, or code that does not fit, is refused here.

        By now the user has agreed to the cost, and that a script is run again.
        """
        self._debugger.breakpoints.start_empty()
        self._debugger.workflow.confirm_rerun = _agreed
        self._debugger.console.changed.connect(self._end_input)
        changes = await self._open_fork()
        changes += self._files_saved_since()
        options = sorted(self._options or ())
        record = TrialRecord(self._settings, self.recorded.start.step, time.time(), changes, options)
        trial = Trial(secrets.token_hex(5), record, [])
        store_trial(self._catalog.record_store, self.recorded.tree.root, trial)
        return trial

    async def run(self, trial: Trial, on_fork: Callable[[ForkRecord], object] = lambda fork: None) -> None:
        """To stop the trial, cancel this. The fork in progress is then undecided."""
        while True:
            try:
                await self._drive_fork()
            except asyncio.CancelledError:
                on_fork(self._store(trial, was_cancelled=True))
                raise
            on_fork(self._store(trial, was_cancelled=False))
            if len(trial.forks) == self._settings.times:
                return
            if saved := self._debugger.workflow.current_controller().code.saved_files():
                raise StepscopeError(
                    f"{os.path.basename(saved[0])} was saved, so the trial stopped after "
                    f"{counted(len(trial.forks), 'fork')}: the rest would have run other code."
                )
            await self._open_fork()

    def _end_input(self) -> None:
        """Nobody is there to type a line for a script."""
        if self._debugger.console.prompt is not None:
            self._debugger.console.prompt = None
            self._ending_input = asyncio.ensure_future(self._debugger.workflow.type_line(None))

    async def _open_fork(self) -> list[str]:
        """Returns how the code differs from the checkpoint's."""
        settings = self._settings
        workflow = self._debugger.workflow
        edits = {path: UserInput(text) for path, text in settings.edits.items()}
        reuse = ReuseOptions(Redo(is_trial=True, allowed_tools=tuple(settings.allowed_tools)))
        await workflow.rehydrate(settings.checkpoint, edits, settings.limit, reuse, self._options)
        assert workflow.live is not None
        self._fork = workflow.live.run
        return list(self._catalog.run(self._fork).branches[0].changes)

    def _files_saved_since(self) -> list[str]:
        """The fingerprints of handlers miss a prompt in a constant, in another module or in a text file."""
        loaded = self._debugger.workflow.loaded
        assert loaded is not None
        recorded_at = self._catalog.run(split_checkpoint_id(self._settings.checkpoint)[0]).record.at
        saved = [file for file, (nanoseconds, _) in loaded.files.items() if nanoseconds / 1e9 > recorded_at]
        named = (str(each) for file in loaded.files if file.endswith(".py") for each in prompt_files_of(Path(file)))
        saved += [file for file in dict.fromkeys(named) if file not in saved and saved_at(file) > recorded_at]
        return [storable_text(f"{os.path.basename(file)} was saved after the recording") for file in saved]

    async def _drive_fork(self) -> None:
        workflow = self._debugger.workflow
        while True:
            await self._answer_requests()
            live = workflow.live
            if live is None or live.status not in (Status.PAUSED, Status.WAITING):
                return
            head = self._catalog.reader.checkpoint_data(live.head)
            if live.status is Status.WAITING and not answered_at(self._catalog, live.run, head):
                return
            await self._advance()

    async def _advance(self) -> None:
        execution = self._debugger.execution

        async def drive() -> None:
            # Step by step if there are answers, so that a busy run gets them too.
            await execution.drive(1 if self._answers else None)
            await execution.wait_until_idle()

        driving = asyncio.ensure_future(drive())
        try:
            await asyncio.shield(driving)
        except asyncio.CancelledError:
            await asyncio.sleep(0)  # so that it has begun, and can be stopped
            await self._debugger.workflow.current_controller().halt()
            await driving
            raise

    def _open_requests(self) -> list[StoredRequest]:
        return self._catalog.open_requests_of(self._fork)

    async def _answer_requests(self) -> None:
        for request in self._open_requests():
            if request.id in self._refusals or not self._debugger.workflow.can_advance(self._fork):
                continue
            self._refusals[request.id] = ""
            data = self._answers.answer_for(request)
            if data is not MISSING:
                answer = UserInput(json.dumps(data), is_json=True)
                try:
                    await self._debugger.answers.store(request.id, answer, is_by_person=False)
                except ValueRefused as error:
                    self._refusals[request.id] = str(error)

    def _store(self, trial: Trial, *, was_cancelled: bool) -> ForkRecord:
        self._debugger.history.refresh()
        segment = self._catalog.tree(self._fork).current_segment(self._fork)
        continuation = Continuation(self._catalog, segment, self._settings.checkpoint)
        if was_cancelled and self._catalog.run(self._fork).status is not Status.FINISHED:
            fork = ForkRecord(self._fork, "undecided", "The trial was cancelled.")
        else:
            fork = self._judged(continuation)
        fork.reason = _for_storing(fork.reason)
        fork.answer = _for_storing(continuation.last_answer)
        fork.spending = continuation.spending
        store_fork(self._catalog.record_store, self.recorded.tree.root, trial, fork)
        return fork

    def _judged(self, continuation: Continuation) -> ForkRecord:
        run = self._catalog.run(self._fork)
        live = self._debugger.workflow.live
        if live is None:
            return ForkRecord(run.id, "failed", self._debugger.workflow.current_controller().lost)
        requests = self._open_requests()
        doubts = [each for each in requests if each.record.call]
        # A call in doubt that cannot wait ends its run, which is no fault of the model's.
        if doubts:
            needs = list(dict.fromkeys(each.record.data["call"] for each in doubts))
            return ForkRecord(run.id, "undecided", doubt_text(doubts[0].record), needs=needs)
        if live.status is Status.WAITING and requests:
            why = self._refusals.get(requests[0].id) or requests[0].last_refusal or "No answer to that is recorded."
            return ForkRecord(run.id, "undecided", f"It is left waiting. {question_text(requests[0])} {why}")
        if live.status is not Status.FINISHED:
            reason = live.reason or run.reason or f"It ended as {live.status.replace('_', ' ')} at step {live.step}."
            return ForkRecord(run.id, "failed", reason)
        try:
            return ForkRecord(run.id, "passed" if self.expectation.holds(continuation) else "failed")
        except ExpressionError as error:
            return ForkRecord(run.id, "failed", f"The expression has no value where it ended: {error}")


async def _agreed(question: str) -> bool:
    return True


def _for_storing(text: str) -> str:
    return storable_text(shorten(masked_message(text), _LONGEST_TEXT))
