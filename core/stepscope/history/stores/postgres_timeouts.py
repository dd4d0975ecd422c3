"""How long each thread goes on trying to reach a PostgreSQL server."""

import threading


class _ThreadTimeout(threading.local):
    seconds = 60.0


_timeout = _ThreadTimeout()


def set_reconnect_timeout(seconds: float) -> None:
    """Set it for the calling thread. The window's thread has 0, and then does not block on a silent server either."""
    _timeout.seconds = seconds


def set_default_reconnect_timeout(seconds: float) -> None:
    _ThreadTimeout.seconds = seconds


def reconnect_timeout() -> float:
    return _timeout.seconds
