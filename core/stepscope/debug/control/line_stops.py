"""The part of the Debugger for a live run that is stopped at a line: stepping from there, and evaluating there."""

from stepscope.debug.control.console import LiveConsole
from stepscope.debug.control.execution import ExecutionControl
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.selection import LineSelection
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import StepscopeError
from stepscope.runtime.lines.live.evaluation import Evaluation
from stepscope.runtime.lines.live.stops import StoppedLine
from stepscope.runtime.lines.live.tracing import LineStep
from stepscope.runtime.lines.recording import LineRecording


class LineStopControl:
    """The commands for the lines at which the live run waits."""

    def __init__(
        self,
        workflow: WorkflowSession,
        execution: ExecutionControl,
        history: HistoryNavigator,
        lines: LineSelection,
        console: LiveConsole,
    ) -> None:
        self._workflow = workflow
        self._execution = execution
        self._history = history
        self._lines = lines
        self._console = console
        self.shown: StoppedLine | None = None
        """`stopped`, or until a step ends, the line that it began at. So the panes do not flicker."""
        self._cursor: LineCursor | None = None
        self._is_stepping = False
        console.lines_changed.connect(self._show_stop)
        console.line_step_ended.connect(self._end_step)
        execution.changed.connect(self._hide_if_at_rest)
        workflow.changed.connect(self._hide_if_at_rest)

    @property
    def stopped(self) -> StoppedLine | None:
        """The one that the commands are for."""
        return self._console.stopped_line

    @property
    def is_looking_back(self) -> bool:
        """Whether an earlier line of the stop's recording is selected."""
        lines = self._lines.current
        return lines is not None and lines.origin == "live" and lines.cursor.moment < lines.cursor.recording.end - 1

    def show(self) -> None:
        """Select the stopped line again."""
        live = self._workflow.live
        is_starting = bool(self._workflow.busy)
        if live is not None and not is_starting:
            self._history.refresh()
            selection = self._history.selection
            if selection is None or not selection.is_present or selection.segment.run != live.run:
                self._history.select_run(live.run)  # which would dismiss the notice about the separate process
        if self._cursor is not None:
            self._cursor.go_to(self._cursor.recording.end - 1)
            self._lines.show(None)
            self._lines.show_live(self._cursor, is_starting=is_starting)

    def _show_stop(self) -> None:
        stopped = self.stopped
        if stopped is self.shown:
            return
        if stopped is not None:
            self.shown = stopped
            self._is_stepping = False
            self._cursor = LineCursor(stopped.recording)
            self.show()
        elif not self._is_stepping:
            self._hide()

    def _hide(self) -> None:
        self._is_stepping = False
        self.shown = None
        self._cursor = None
        self._lines.show_live(None)

    def _hide_if_at_rest(self) -> None:
        if self._cursor is not None and self.stopped is None and not (self._workflow.is_running or self._workflow.busy):
            self._hide()

    def _end_step(self) -> None:
        self._workflow.current_controller().end_drive()

    def _current_stop(self) -> StoppedLine:
        if self.stopped is None:
            raise StepscopeError("The run is not stopped at a line.")
        return self.stopped

    async def go_on(self, *, every: bool = False) -> None:
        """Let the shown stop go on, or `every` one, and the run with it."""
        ids = list(self._console.stopped_lines) if every else [self._current_stop().id]
        await self._execution.release_lines(ids, None, 0)

    async def step(self, how: LineStep) -> None:
        """From the selected frame. A step that leaves the handler pauses the run at the next checkpoint."""
        stopped = self._current_stop()
        level = 0 if self._cursor is None or self.is_looking_back else self._cursor.level
        self._is_stepping = True
        await self._execution.release_lines([stopped.id], how, level)

    async def next_line(self) -> None:
        """What Step does. As in history, nothing runs while an earlier line is selected."""
        cursor = self._cursor
        if cursor is not None and self.is_looking_back:
            moment = cursor.next_line()
            cursor.go_to(cursor.recording.end - 1 if moment is None else moment)
        else:
            await self.step("over")

    async def execute(self, text: str, level: int = 0) -> Evaluation:
        """Run Python in a frame of the stopped line's stack, where 0 is the innermost. Its error is not raised."""
        stopped = self._current_stop()
        evaluation = await self._workflow.current_controller().runner.evaluate_in_frame(stopped.id, text, level)
        if evaluation.recording is not None and self._console.stopped_lines.get(stopped.id) is stopped:
            self._replace_recording(stopped, evaluation.recording)
        return evaluation

    def _replace_recording(self, stopped: StoppedLine, recording: LineRecording) -> None:
        stopped.recording = recording
        old = self._cursor
        if old is not None and stopped is self.shown:
            self._cursor = LineCursor(recording, max(old.moment, recording.first))
            self._cursor.level = old.level
            self._lines.show_live(self._cursor, is_starting=bool(self._workflow.busy))

    async def complete(self, text: str, level: int = 0) -> list[str]:
        """The names that the last word of `text` may become."""
        return await self._workflow.current_controller().runner.complete_in_frame(self._current_stop().id, text, level)
