"""The line that is selected within the selected checkpoint's step."""

from typing import Literal, NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.signals import ChangeSignal


class OpenLines(NamedTuple):
    """A recording that is open."""

    cursor: LineCursor
    origin: Literal["failure", "replay", "live"]
    """A stored failure has only its frames. A live run's recording ends at the line where that is stopped."""
    checkpoint: str
    """With which it is shown: the one that its step made, or the one before a step that made none."""


class LineSelection:
    """The part of the Debugger that says which lines the panes show. They go when another checkpoint is selected."""

    def __init__(self, history: HistoryNavigator) -> None:
        self.changed = ChangeSignal()
        self._history = history
        self._open: OpenLines | None = None

    @property
    def current(self) -> OpenLines | None:
        selection = self._history.selection
        if selection is not None and self._open is not None and self._open.checkpoint == selection.checkpoint:
            return self._open
        return None

    def show(self, lines: OpenLines | None) -> None:
        self._open = lines
        if lines is not None:
            lines.cursor.changed.disconnect_all()
            lines.cursor.changed.connect(self.changed.emit)
        self.changed.emit()
