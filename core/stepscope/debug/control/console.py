"""What the live run prints, streams and asks while its step is still in progress."""

from stepscope.debug.signals import ChangeSignal
from stepscope.runtime.live_output import PROMPT, OutputChunk

_MOST_CHUNKS = 10_000


class LiveConsole:
    """The output of the step in progress, which is in no checkpoint yet, and a script's prompt for input."""

    def __init__(self) -> None:
        self.changed = ChangeSignal()
        self.chunks: list[OutputChunk] = []
        self.run = ""
        """The run that `chunks` are from."""
        self.prompt: str | None = None
        """While a script waits for a line of input, what it last printed."""

    def add(self, run: str, chunk: OutputChunk) -> None:
        if chunk.note.kind == PROMPT:
            self.prompt = chunk.note.text
        else:
            if self.chunks and (self.run, self.chunks[-1].step) != (run, chunk.step):
                self.chunks.clear()
            self.run = run
            self.chunks.append(chunk)
            del self.chunks[:-_MOST_CHUNKS]
        self.changed.emit()
