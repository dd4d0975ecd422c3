"""How long a thread waits for a server that is away."""

import threading


class _Patience(threading.local):
    seconds = 60.0


_patience = _Patience()


def set_patience(seconds: float) -> None:
    """For the calling thread. One that paints a window has none, and is then not held up by a silent server either."""
    _patience.seconds = seconds


def set_default_patience(seconds: float) -> None:
    _Patience.seconds = seconds


def patience() -> float:
    return _patience.seconds
