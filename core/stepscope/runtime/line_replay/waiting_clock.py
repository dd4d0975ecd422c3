"""A clock for time-outs in a replay, where recording makes all computing many times slower."""

import time

_BUSY_SHARE = 0.1
_BUSY_LINES = 10


class WaitingClock:
    """A clock that goes on only while this process waits. It learns of that by being sampled, from any one thread."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._sampled_at = time.monotonic()
        self._processor_seconds = time.process_time()
        self._lines = 0

    def now(self) -> float:
        return self._seconds

    def sample(self, lines: int) -> None:
        """`lines` have been recorded so far. They tell of work on a machine too busy to give it much processor time."""
        now = time.monotonic()
        processor_seconds = time.process_time()
        elapsed = now - self._sampled_at
        is_computing = processor_seconds - self._processor_seconds > elapsed * _BUSY_SHARE
        if not is_computing and lines - self._lines < _BUSY_LINES:
            self._seconds += elapsed
        self._sampled_at = now
        self._processor_seconds = processor_seconds
        self._lines = lines
