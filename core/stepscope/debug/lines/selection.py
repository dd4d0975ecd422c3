"""The line that is selected within the selected checkpoint's step."""

from typing import Literal, NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.failures import recording_of
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.signals import ChangeSignal
from stepscope.history.records import Failure

Origin = Literal["failure", "replay", "live"]


class OpenLines(NamedTuple):
    """A recording that is open."""

    cursor: LineCursor
    origin: Origin
    """A stored failure has only its frames. A live run's recording ends at the line where that is stopped."""
    checkpoint: str
    """With which it is shown: the one that its step made, or the one before a step that made none."""
    follows_checkpoint: bool = True
    """Whether its step is the one after `checkpoint`."""


class LineSelection:
    """The part of the Debugger that says which lines the panes show. They go when another checkpoint is selected."""

    def __init__(self, history: HistoryNavigator) -> None:
        self.changed = ChangeSignal()
        self._history = history
        self._open: OpenLines | None = None
        self._live: OpenLines | None = None
        self._is_starting = False
        self._executor = ""
        self._of_failure: tuple[Failure, OpenLines] | None = None

    @property
    def current(self) -> OpenLines | None:
        """What was opened, or else the live run's stop, or else the frames of `failure`."""
        selection = self._history.selection
        if selection is None:
            return self._live
        if self._open is not None and self._open.checkpoint == selection.checkpoint:
            return self._open
        is_at_live_head = selection.is_present and selection.segment.run == self._history.live_run()
        if self._live is not None and (is_at_live_head or self._is_starting):
            if self._live.checkpoint != selection.checkpoint:  # other handlers have ended a step meanwhile
                self._live = self._live._replace(checkpoint=selection.checkpoint)
            return self._live
        failure = self.failure
        return self._lines_of(failure, selection.checkpoint) if failure is not None and failure.frames else None

    @property
    def position(self) -> tuple[LineCursor, int, int] | None:
        """The open lines' cursor, moment and level. It changes whenever another line or frame is selected."""
        lines = self.current
        return None if lines is None else (lines.cursor, lines.cursor.moment, lines.cursor.level)

    @property
    def failure(self) -> Failure | None:
        """Of the step after the selected checkpoint. Of several, it is the picked executor's, or else the first."""
        failures = self._history.selection.failures if self._history.selection else []
        picked = [each for each in failures if each.executor == self._executor]
        return next(iter(picked or failures), None)

    def pick_executor(self, path: str) -> None:
        """If it failed, its frames take the place of a replay that has none of its lines."""
        self._executor = path
        failure = self.failure
        has_failed = failure is not None and failure.executor == path
        if has_failed and self._open and all(each.executor != path for each in self._open.cursor.recording.frames):
            self._open = None
        self.changed.emit()

    def _lines_of(self, failure: Failure, checkpoint: str) -> OpenLines:
        """The same again for the same failure, so that its selected frame stays."""
        known = self._of_failure
        if known is not None and known[1].checkpoint == checkpoint and (known[0] is failure or known[0] == failure):
            lines = known[1]
        else:
            recording = recording_of(failure)
            lines = OpenLines(LineCursor(recording, recording.end - 1), "failure", checkpoint)
            lines.cursor.changed.connect(self.changed.emit)
        self._of_failure = failure, lines
        return lines

    def show_live(self, cursor: LineCursor | None, *, is_starting: bool = False) -> None:
        """With the live run's head. A run that `is_starting` has no checkpoint yet, so it is shown with any."""
        self._live = None if cursor is None else OpenLines(cursor, "live", "")
        self._is_starting = is_starting
        if cursor is not None:
            cursor.changed.disconnect_all()
            cursor.changed.connect(self.changed.emit)
        self.changed.emit()

    def show(self, lines: OpenLines | None) -> None:
        self._open = lines
        if lines is not None:
            lines.cursor.changed.disconnect_all()
            lines.cursor.changed.connect(self.changed.emit)
        self.changed.emit()
