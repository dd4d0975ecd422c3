"""Waits for a script's threads, as Python does when the script's last line has run."""

import threading
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import wraps
from typing import Any
from weakref import WeakSet


class ScriptThreads:
    """The threads and pools of a script. It must be made on the main thread, before the script runs.

    Python shuts all pools down at this point. Here they only finish their work, since a fork may need them again.
    """

    def __init__(self) -> None:
        self._pool_threads: WeakSet[threading.Thread] = WeakSet()
        self._pool_work: set[Future[Any]] = set()
        self._has_ended = threading.Event()
        for pool in (ThreadPoolExecutor, ProcessPoolExecutor):
            self._watch(pool)
        # Some threads, such as trace exporters, work until the main thread ends. Ours outlives the script.
        main: Any = threading.main_thread()
        main.is_alive = lambda: not self._has_ended.is_set()
        main.join = lambda timeout=None: self._has_ended.wait(timeout)

    def _watch(self, pool: Any) -> None:
        submit = pool.submit

        @wraps(submit)
        def watched(*args: Any, **kwargs: Any) -> Any:
            before = threading.enumerate()
            future = submit(*args, **kwargs)
            self._pool_threads.update(each for each in threading.enumerate() if each not in before)
            self._pool_work.add(future)
            future.add_done_callback(self._pool_work.discard)
            return future

        pool.submit = watched

    def join(self) -> None:
        self._has_ended.set()
        while True:  # what is waited for may start more
            threads = [each for each in threading.enumerate() if self._holds_up_the_end(each)]
            work = [each for each in self._pool_work.copy() if not each.done()]
            if not threads and not work:
                return
            for thread in threads:
                thread.join()
            for future in work:
                _wait_until_done(future)

    def _holds_up_the_end(self, thread: threading.Thread) -> bool:
        return thread.is_alive() and not thread.daemon and thread not in self._pool_threads


def _wait_until_done(future: Future[Any]) -> None:
    """`concurrent.futures.wait` would miss a future that its pool cancels while shutting down."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    done.wait()
