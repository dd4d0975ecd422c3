"""The part of the Debugger that opens a past step line by line, by replaying it in a process of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.adapters.targets import Target
from stepscope.debug.control.own_runner import own_runner
from stepscope.debug.control.replay_consent import has_consent, remember_consent, replay_question
from stepscope.debug.control.replay_runners import ReplayRunners
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.lines.added_prints import AddedPrints, text_in
from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.past_steps import PastStep, step_after, step_that_made
from stepscope.debug.lines.replayed import check_print, opening_moment, same_pass, with_prints
from stepscope.debug.lines.selection import LineSelection, OpenLines
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.notices import Notices
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import RunnerLost
from stepscope.runtime.line_replay.messages import TracedStep, TraceRequest, Verdict
from stepscope.runtime.lines.recording import LinePrint
from stepscope.runtime.loading import Stamps, stamps_of
from stepscope.runtime.options import GivenOptions, has_gaps, shown_options, with_earlier_secrets
from stepscope.values.display import counted

_KEPT_REPLAYS = 4


class Replay(NamedTuple):
    """A step that was replayed, with the state that the user's files were in."""

    step: PastStep
    executor: str
    traced: TracedStep
    files: Stamps

    @property
    def why_no_lines(self) -> str:
        whose = f" in {self.executor}" if self.executor else ""
        return f"Step {self.step.number} ran no line of your own code{whose}."

    def is_of(self, step: PastStep, executor: str) -> bool:
        return (self.step.before.id, self.step.made, self.executor) == (step.before.id, step.made, executor)


class Replays:
    """The replays of past steps, and the prints that are put on their lines. One is made at a time."""

    def __init__(
        self, workflow: WorkflowSession, history: HistoryNavigator, lines: LineSelection, notices: Notices
    ) -> None:
        self.changed = ChangeSignal()
        self.confirm: Callable[[str], Awaitable[bool]] | None = None
        """Asks the user whether a workflow's steps may run again. Without it, the answer is no."""
        self.progress = ""
        """What is being done. Empty when idle."""
        self._prints = AddedPrints()
        self._workflow = workflow
        self._history = history
        self._lines = lines
        self._notices = notices
        self._runners = ReplayRunners(history.store)
        self._kept: list[Replay] = []
        self._target: Target | None = None
        """That of the kept replays and the prints."""
        self._shown: tuple[Replay, OpenLines] | None = None
        self._task: asyncio.Task[Replay] | None = None
        self._is_closed = False
        workflow.changed.connect(self._follow_target)

    @property
    def current(self) -> Replay | None:
        """The replay whose lines are shown."""
        if self._shown is not None and self._shown[1] is self._lines.current:
            return self._shown[0]
        return None

    @property
    def prints(self) -> list[LinePrint]:
        """On the lines that their statements have today."""
        return self._prints.placed_in({})

    @property
    def verdict(self) -> Verdict | None:
        """Of the replay whose lines are shown."""
        return self.current.traced.verdict if self.current else None

    async def open(self, checkpoint: str, executor: str = "", before: bool = False) -> bool:
        """Show the lines of the step that made a checkpoint or, with `before`, of the one that follows it.

        False if the user said no, or cancelled it. If the selection is moved meanwhile, it stays where it is put.
        """
        history = self._history
        history.refresh()
        viewed = [history.selection.segment] if history.selection else []
        selection = Selection.at(history.catalog, checkpoint, viewed)
        step = step_after(selection) if before else step_that_made(selection)
        selected = self._selected()
        replay = await self._replay_of(step, executor)
        if replay is None:
            return False
        _check_has_lines(replay)
        if self._selected() == selected != step.shown_with:
            history.select_branch(selection.segment, step.shown_with)
        self._show(replay)
        return True

    async def add_print(self, line_print: LinePrint) -> None:
        """The step that is shown is replayed with it. It is kept for other steps too."""
        shown = self._lines.current
        sources = shown.cursor.recording.sources if shown else {}
        check_print(line_print, text_in(sources, line_print.file))
        self._prints.add(line_print, sources)
        self.changed.emit()
        if (old := self.current) is not None:
            replay = await self._replay_of(old.step, old.executor)
            if replay is not None and (now := self.current) is not None and now.is_of(old.step, old.executor):
                _check_has_lines(replay)
                self._show(replay, keeps_place=True)
        elif shown is not None and shown.origin == "failure":
            await self.open(shown.checkpoint, before=True)

    def remove_print(self, line_print: LinePrint) -> None:
        self._prints.remove(line_print, self.current.traced.recording.sources if self.current else {})
        if self.current is not None:
            self._show(self.current, keeps_place=True)
        self.changed.emit()

    def prepare(self) -> None:
        """Start a process for the next replay, if the user has agreed to replays. None of their code runs in it yet."""
        if self._target is not None and has_consent(self._target):
            self._prepare()

    def _prepare(self) -> None:
        controller = self._workflow.controller
        if controller is not None and controller.code.loaded is not None and not self._is_closed:
            self._runners.prepare(controller.target, controller.code.launch)

    def cancel(self) -> None:
        """End the replay in progress. What was shown stays."""
        if self._task is not None:
            self._task.cancel()

    async def close(self) -> None:
        self._is_closed = True
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
        await self._runners.close()

    def _selected(self) -> str:
        return self._history.selection.checkpoint if self._history.selection else ""

    def _show(self, replay: Replay, *, keeps_place: bool = False) -> None:
        traced = replay.traced
        prints = self._prints.placed_in(traced.recording.sources)
        recording = with_prints(traced.recording, [each for each in prints if each in traced.recording.prints])
        old = self._lines.current if keeps_place else None
        cursor = LineCursor(recording)
        moment = same_pass(old.cursor.index, old.cursor.moment, cursor.index) if old else None
        if moment is None:
            old = None
            moment = opening_moment(cursor.index, traced.failure, was_stopped=traced.was_stopped)
        cursor.go_to(moment)
        if old is not None:
            cursor.select_frame(min(old.cursor.level, len(cursor.stack()) - 1))
        shown_with = replay.step.shown_with
        self._shown = replay, OpenLines(cursor, "replay", shown_with, shown_with == replay.step.before.id)
        self._lines.show(self._shown[1])

    def _follow_target(self) -> None:
        if self._target != self._workflow.target:
            self._target = self._workflow.target
            self._kept = []
            self._prints = AddedPrints()
            self.cancel()
            self._runners.drop_spare()

    async def _replay_of(self, step: PastStep, executor: str) -> Replay | None:
        """None if the user said no, or cancelled it."""
        target = self._workflow.target
        if target is None:
            raise StepscopeError("A step's lines come from replaying it, which needs its code. Open that first.")
        if not self._workflow.has_code_of(step.run):
            raise StepscopeError(f"This run is not of {target.title}. Open its own code to replay its steps.")
        step.check_executor(executor)
        self.cancel()
        self._kept = [each for each in self._kept if stamps_of(each.files) == each.files]
        for each in self._kept:
            if each.is_of(step, executor) and set(self.prints) <= set(each.traced.recording.prints):
                self._keep(each)
                return each
        if self.confirm is not None and not has_consent(target):
            self._prepare()  # while the user reads the question
        if not await self.get_consent(target, step):
            self._runners.drop_spare()
            return None
        options = await self._workflow.options_at(step.before.id, step.run, None)
        replay = await self._in_task(self.replay(target, step, executor, lambda files: self.prints, options))
        if replay is not None and not self._is_closed:
            self._keep(replay)
            self._runners.prepare_another()
        return replay

    def _keep(self, replay: Replay) -> None:
        others = [each for each in self._kept if not each.is_of(replay.step, replay.executor)]
        self._kept = [replay, *others][:_KEPT_REPLAYS]

    async def get_consent(self, target: Target, step: PastStep) -> bool:
        """The user is asked once for each workflow."""
        if has_consent(target):
            return True
        question = replay_question(target, step.before.document)
        if self.confirm is None:
            raise StepscopeError(f"{question} Nothing was run.")
        if not await self.confirm(question):
            return False
        try:
            remember_consent(target)
        except StepscopeError as error:
            self._notices.post("problem", str(error))
        return True

    async def _in_task(self, replaying: Awaitable[Replay]) -> Replay | None:
        """So that `cancel` ends the replay, and not the command that waits for it."""
        self.cancel()
        task = asyncio.ensure_future(replaying)
        self._task = task
        if self._is_closed:
            task.cancel()
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task])
            raise
        finally:
            if self._task is task:
                self._task = None
                self._set_progress("")
        return None if task.cancelled() else task.result()

    async def replay(
        self,
        target: Target,
        step: PastStep,
        executor: str,
        prints_in: Callable[[Collection[str]], list[LinePrint]],
        options: GivenOptions,
    ) -> Replay:
        """It neither asks nor shows anything. `prints_in` is given the user's files, once they are loaded."""
        doing = f"Replaying step {step.number}"
        self._set_progress(f"{doing}…")
        for_factory = _for_factory(step, options, self._history.catalog.run(step.run).record.root)
        make = partial(self._runners.take, target)
        try:
            async with own_runner(make, target, self._workflow.interpreter, for_factory) as own:
                request = TraceRequest(step.before.id, step.made, executor, prints_in(own.loaded.files))
                while (report := await own.runner.trace(request, options)).result is None:
                    if report.lines:
                        self._set_progress(f"{doing}: {counted(report.lines, 'line')}…")
        except RunnerLost as error:
            raise StepscopeError(f"The replay of step {step.number} did not come to an end. {error}") from None
        files = stamps_of(report.result.recording.sources) | own.loaded.files
        return Replay(step, executor, report.result, files)

    def _set_progress(self, progress: str) -> None:
        if progress != self.progress:
            self.progress = progress
            self.changed.emit()


def _for_factory(step: PastStep, options: GivenOptions, thread: str) -> GivenOptions:
    """Those that the step ran with, as far as their secrets are at hand."""
    filled = with_earlier_secrets(replace(options, new=shown_options(step.before.document) | options.new))
    return GivenOptions({name: value for name, value in filled.items() if not has_gaps(value)}, thread=thread)


def _check_has_lines(replay: Replay) -> None:
    traced = replay.traced
    if not traced.recording.lines:
        raise StepscopeError(
            " ".join([replay.why_no_lines, *traced.recording.remarks, traced.verdict.difference]).strip()
        )
