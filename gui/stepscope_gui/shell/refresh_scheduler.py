"""Decides when the panes are refreshed, and shares the one thread between them, the run and background reading."""

import asyncio
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from stepscope.debug.debugger import Debugger

_FRAME_SECONDS = 1 / 30
_SHARE_OF_TIME = 4
_LONGEST_PAUSE_SECONDS = 0.06
_THROTTLE_ABOVE_STEPS = 20
_THROTTLED_REFRESH_SECONDS = 1.0
_MOST_WAITS_FOR_A_FRAME = 10


class RefreshScheduler(QObject):
    """The timer that refreshes the panes, at most once a frame however often the Debugger changes."""

    about_to_refresh = Signal()
    """Emitted before each frame while throttled, which is as often as the run's history is worth reading."""
    refreshing = Signal()

    def __init__(self, parent: QObject, debugger: Callable[[], Debugger | None]) -> None:
        super().__init__(parent)
        self._debugger = debugger
        self.is_throttled = False
        """The run is at full pace, and takes too many steps in a frame for anybody to follow."""
        self._steps_seen = 0
        self._is_free = True
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self.refresh_now)
        self._painted = QTimer(self, singleShot=True)
        self._painted.timeout.connect(self._note_painted)
        self._drawn_at = 0.0
        self._took = 0.0

    @property
    def is_at_full_pace(self) -> bool:
        debugger = self._debugger()
        return debugger is not None and debugger.workflow.is_running and not debugger.execution.pace

    @property
    def is_following_fast_run(self) -> bool:
        """The selection moves with the head of a run at full pace, so what is read for it is soon out of date."""
        debugger = self._debugger()
        return self.is_at_full_pace and bool(
            debugger and debugger.history.selection and debugger.history.selection.is_present
        )

    def may_refresh(self, last_refreshed: float) -> bool:
        """Whether a pane may refresh now. While throttled, only one pane does in each frame, to leave the run its
        time.
        """
        if not (self.is_throttled and self.is_following_fast_run):
            return True
        is_due = self._is_free and time.monotonic() - last_refreshed > _THROTTLED_REFRESH_SECONDS
        self._is_free = self._is_free and not is_due
        return is_due

    async def yield_to_ui(self) -> None:
        """For reading in the background, which must not come between a click and the frame that answers it."""
        await asyncio.sleep(0)
        for _ in range(_MOST_WAITS_FOR_A_FRAME):
            if self._due.remainingTime() != 0 and not self._painted.isActive():
                break
            await asyncio.sleep(0.002)

    def request_refresh(self) -> None:
        """The frame comes at once, unless a run is going on, which keeps most of the time for itself."""
        if not self._due.isActive():
            pause = max(_FRAME_SECONDS, min(self._took * _SHARE_OF_TIME, _LONGEST_PAUSE_SECONDS))
            debugger = self._debugger()
            wait = 0.0
            if debugger and debugger.workflow.is_running:
                wait = self._drawn_at + pause - time.monotonic()
            self._due.start(max(0, round(wait * 1000)))

    def refresh_now(self) -> None:
        self._drawn_at = time.monotonic()
        if self.is_throttled:
            self.about_to_refresh.emit()
        debugger = self._debugger()
        steps = self._steps_seen
        self._steps_seen = 0
        if debugger and debugger.history.selection:
            self._steps_seen = len(debugger.history.selection.line)
        self.is_throttled = self.is_at_full_pace and self._steps_seen - steps > _THROTTLE_ABOVE_STEPS
        self._is_free = True
        self.refreshing.emit()
        if self.is_throttled:
            self.request_refresh()  # so that a pane that had no turn gets one, even if the run slows down now
        self._painted.start(1)

    def _note_painted(self) -> None:
        """Painting costs more than the panes' own work, and is over by the time that a timer fires."""
        began = self._drawn_at
        self._drawn_at = time.monotonic()
        self._took = self._drawn_at - began

    def stop(self) -> None:
        self._due.stop()
