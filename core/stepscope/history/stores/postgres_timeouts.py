"""How long each thread goes on trying to reach a PostgreSQL server, and how it stops waiting for a silent one."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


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


def in_thread(work: Callable[[], T]) -> Future[T]:
    """A daemon, so that a server that never replies does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
