"""What the live run prints, streams and asks while its step is still in progress."""

import msgspec

from stepscope.debug.signals import ChangeSignal
from stepscope.runtime.calls.stops import StoppedCall
from stepscope.runtime.lines.live.stops import StoppedLine
from stepscope.runtime.live_output import (
    CALL_RELEASED,
    CALL_STOPPED,
    LINE_RELEASED,
    LINE_STEP_ENDED,
    LINE_STOPPED,
    PROMPT,
    OutputChunk,
)

_MOST_CHUNKS = 10_000


class LiveConsole:
    """The output of the step in progress, which is in no checkpoint yet, and what that step waits for."""

    def __init__(self) -> None:
        self.changed = ChangeSignal()
        self.chunks: list[OutputChunk] = []
        self.run = ""
        """The run that `chunks` are from."""
        self.prompt: str | None = None
        """While a script waits for a line of input, what it last printed."""
        self.stopped_calls: dict[str, StoppedCall] = {}
        """By id, the calls that wait at a breakpoint, oldest first."""
        self.call_stopped = ChangeSignal()
        self.stopped_lines: dict[str, StoppedLine] = {}
        """By id, the lines that wait: the end of a step by line first, and then the oldest."""
        self.lines_changed = ChangeSignal()
        self.line_step_ended = ChangeSignal()

    @property
    def stopped_call(self) -> StoppedCall | None:
        """The one that is shown, and that F5 lets go on."""
        return next(iter(self.stopped_calls.values()), None)

    @property
    def stopped_line(self) -> StoppedLine | None:
        """Likewise. It comes before any call."""
        return next(iter(self.stopped_lines.values()), None)

    @property
    def stopped_executors(self) -> set[str]:
        at_lines = {each.executor for each in self.stopped_lines.values() if each.executor}
        return at_lines | {each.call.executor for each in self.stopped_calls.values()}

    def forget_stops(self) -> None:
        """Their process has ended."""
        self.stopped_calls.clear()
        self.forget_lines(list(self.stopped_lines))

    def forget_lines(self, ids: list[str]) -> None:
        for id in ids:
            self.stopped_lines.pop(id, None)
        self.lines_changed.emit()
        self.changed.emit()

    def _add_line(self, stopped: StoppedLine) -> None:
        new = {stopped.id: stopped}
        self.stopped_lines = new | self.stopped_lines if stopped.reason == "step" else self.stopped_lines | new
        self.lines_changed.emit()

    def add(self, run: str, chunk: OutputChunk) -> None:
        if chunk.note.kind == PROMPT:
            self.prompt = chunk.note.text
        elif chunk.note.kind == CALL_STOPPED:
            self.stopped_calls[chunk.note.text] = msgspec.convert(chunk.note.data, StoppedCall)
            self.call_stopped.emit()
        elif chunk.note.kind == CALL_RELEASED:
            self.stopped_calls.pop(chunk.note.text, None)
        elif chunk.note.kind == LINE_STOPPED:
            self._add_line(msgspec.convert(chunk.note.data, StoppedLine))
        elif chunk.note.kind == LINE_RELEASED:
            self.forget_lines([chunk.note.text])
        elif chunk.note.kind == LINE_STEP_ENDED:
            self.line_step_ended.emit()
        else:
            if self.chunks and (self.run, self.chunks[-1].step) != (run, chunk.step):
                self.chunks.clear()
            self.run = run
            self.chunks.append(chunk)
            del self.chunks[:-_MOST_CHUNKS]
        self.changed.emit()
