"""Takes a learner through one lesson."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from stepscope.adapters.targets import Target, parse_target
from stepscope.debug.debugger import Debugger
from stepscope.debug.lessons.completion import (
    HistorySize,
    WindowState,
    has_gone_too_far,
    history_size,
    is_done,
    is_idle,
)
from stepscope.debug.lessons.model import Instruction, Lesson, LessonScene, LessonStep
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput

_MOST_SHOWN_BYTES = 2000


class LessonWindow(Protocol):
    """The window, as far as a lesson needs it."""

    async def open(self, target: Target, store: str, *, separate_process: bool) -> Debugger: ...

    def window_state(self) -> WindowState: ...

    def show_pane(self, name: str) -> None: ...

    async def audit(self) -> None: ...


class PredictionResult(NamedTuple):
    """What a learner predicted, and the right answer."""

    predicted: str
    right: str


class LessonPlayer:
    """One learner's progress through one lesson.

    All that runs is a copy, under `scratch`. To go back to a step, its scene is set up again and replayed up to
    there.
    """

    def __init__(self, lesson: Lesson, window: LessonWindow, scratch: Path) -> None:
        self.lesson = lesson
        self._window = window
        self._scratch = scratch
        self.index = 0
        self.is_busy = False
        self.is_off_track = False
        self.is_over = False
        self.problem = ""
        self.folder = scratch
        self._debugger: Debugger | None = None
        self._predictions: dict[int, str] = {}
        self._history_size = HistorySize(0, 0)
        """When the last task was done."""

    @property
    def step(self) -> LessonStep:
        return self.lesson.steps[self.index]

    @property
    def is_at_end(self) -> bool:
        return self.index == len(self.lesson.steps) - 1

    @property
    def verdict(self) -> PredictionResult | None:
        asked = self.lesson.prediction_settled_at(self.index)
        if asked is None or asked not in self._predictions:
            return None
        return PredictionResult(self._predictions[asked], self.lesson.steps[asked].right)

    def shown_text(self) -> str:
        """The end of the file that the scene keeps in view."""
        try:
            with (self.folder / self.lesson.scene_at(self.index).shows).open("rb") as file:
                file.seek(max(file.seek(0, 2) - _MOST_SHOWN_BYTES, 0))
                return file.read().decode(errors="replace")
        except OSError:  # the workflow has yet to write it
            return ""

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        self.is_busy = True
        self.is_off_track = False
        self.problem = ""
        try:
            yield
        except StepscopeError as error:
            self.problem = str(error)
        finally:
            self.is_busy = False

    async def check_progress(self) -> None:
        """Move on if the task is done, and notice if the learner has gone elsewhere."""
        debugger = self._debugger
        if self.is_busy or debugger is None or debugger.workflow.is_closed or not is_idle(debugger):
            return
        task = self.lesson.next_task(self.index)
        try:
            done = task is not None and is_done(task.done, debugger, self._window.window_state())
        except StepscopeError as error:
            self.problem = f"{self.lesson.file.name} has a mistake: {error}"
            return
        if done and task is self.step:
            await self.next()
        else:
            self.is_off_track = (
                task is not None and not done and has_gone_too_far(task.do, self._history_size, debugger)
            )

    async def next(self, prediction: str = "") -> None:
        if not (self.is_busy or self.is_at_end):
            with self._working():
                if prediction:
                    self._predictions[self.index] = prediction
                await self._advance()

    async def _advance(self) -> None:
        if self.lesson.steps[self.index + 1].scene is not None:
            await self._set_up(self.index + 1)
            return
        if self.step.is_task and self._debugger is not None:
            self._history_size = history_size(self._debugger)
        self.index += 1

    async def go_to(self, index: int) -> None:
        """With everything as the lesson has it there, whatever the learner did."""
        if not self.is_busy:
            with self._working():
                await self._set_up(index)

    async def show_me(self) -> None:
        """Do the task: from where the learner stands if that works, else from where the lesson would stand."""
        if self.is_busy or not self.step.is_task:
            return
        was_off_track = self.is_off_track
        with self._working():
            with contextlib.suppress(StepscopeError):  # the second try reports it
                if not was_off_track:
                    await self._perform(self.step.do)
            if was_off_track or not self._is_done():
                await self._set_up(self.index)
                await self._perform(self.step.do)
            if not self._is_done():
                self.problem = f"Step {self.index + 1} of {self.lesson.file.name}: its moves did not get it done."
            await self._advance()

    def _is_done(self) -> bool:
        return self._debugger is not None and is_done(self.step.done, self._debugger, self._window.window_state())

    async def _set_up(self, index: int) -> None:
        if self.is_over:
            raise StepscopeError("The lesson is over.")  # so the window now belongs to something else
        self.index = index
        scene = self.lesson.scene_at(index)
        self._debugger = None
        target = self._copy(scene)
        store = str(self.folder / "runs.db")
        debugger = await self._window.open(target, store, separate_process=scene.separate_process)
        self._debugger = debugger
        debugger.breakpoints.start_empty()
        earlier = self.lesson.steps[self.lesson.scene_start(index) : index]
        pace = debugger.execution.pace
        debugger.execution.pace = 0
        try:
            await self._perform([*scene.prepare, *(move for step in earlier for move in step.do)])
        finally:
            debugger.execution.pace = pace
        self._history_size = history_size(debugger)

    def _copy(self, scene: LessonScene) -> Target:
        """Files below the lesson's folder keep their places relative to each other."""
        home = self.lesson.file.parent.resolve()
        try:
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
            sources = [file.resolve() for file in scene.files]
            copies = [folder / (file.relative_to(home) if file.is_relative_to(home) else file.name) for file in sources]
            for source, copy in zip(sources, copies, strict=True):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        except OSError as error:
            raise StepscopeError(f"The lesson's files cannot be copied: {error}") from None
        self.folder = copies[0].parent
        if scene.name:
            return parse_target(f"{copies[0]}:{scene.name}")
        return parse_target(str(copies[0]))

    async def _perform(self, moves: Sequence[Instruction]) -> None:
        debugger = self._debugger
        if debugger is None:
            raise StepscopeError("The lesson's workflow is not open.")
        ask = debugger.workflow.reuse.ask_what_to_redo
        debugger.workflow.reuse.ask_what_to_redo = None  # so effects are reused
        try:
            for move in moves:
                await _make(move, debugger, self._window)
                await debugger.execution.wait_until_idle()
        finally:
            debugger.workflow.reuse.ask_what_to_redo = ask


async def _make(move: Instruction, debugger: Debugger, window: LessonWindow) -> None:
    match move.word:
        case "run" | "step":
            await debugger.go(1 if move.word == "step" else None)
        case "kill":
            await debugger.execution.kill()
        case "restore":
            await debugger.workflow.restore(debugger.history.current_selection().checkpoint)
        case "rehydrate":
            await debugger.workflow.rehydrate(debugger.history.current_selection().checkpoint)
        case "fork":
            path, _, value = move.rest.partition("=")
            await debugger.workflow.restore(
                debugger.history.current_selection().checkpoint, {path.strip(): UserInput(value.strip())}
            )
        case "select":
            selection = debugger.history.current_selection()
            fitting = [id for id in selection.line if selection.catalog.reader.record(id).step == int(move.rest)]
            if not fitting:
                raise StepscopeError(f"This branch has no step {move.rest}.")
            debugger.history.select(fitting[-1])
        case "answer":
            if not (request := debugger.history.unanswered(debugger.history.current_selection().segment.run)):
                raise StepscopeError("No request is waiting for an answer.")
            await debugger.answers.send(request, UserInput(move.rest))
        case "bypass":
            debugger.workflow.reuse.bypasses_reads = True
        case "open":
            window.show_pane(move.rest)
        case "audit":
            await window.audit()
