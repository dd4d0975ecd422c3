"""The main thread of a script's process: it runs the script, and later exits as Python would after that script."""

import queue
from collections.abc import Callable
from typing import NoReturn


class MainThread:
    """The link between the runner's thread and the main one, where a script's signals and exit handlers belong.

    The exit is put off until the runner is closed, because forks need what exit handlers would close.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.exit: Callable[[], NoReturn] | None = None
        """Ends the process with the script's status. It is set once the script has ended."""

    def serve(self) -> NoReturn:
        while True:
            self._jobs.get()()

    def call_soon(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)


main_thread = MainThread()
