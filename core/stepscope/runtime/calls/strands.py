"""Names the tasks and threads that a handler starts, by the order in which it starts them.

Which of several equal model calls comes first is a matter of timing. The name of the strand that made each is
recorded, so that every strand gets its own answer back.
"""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from stepscope.runtime.calls.intercepted import running_call

# A context variable would not do: libraries run jobs in a copy of the context that was made before they started.
_of_tasks: WeakKeyDictionary[asyncio.Future[Any], "Strand"] = WeakKeyDictionary()
_of_thread = threading.local()


class Strand:
    """A handler's own line of execution, or a task or a thread's job that descends from it."""

    def __init__(self, name: str = "", root: "Strand | None" = None) -> None:
        self.name = name
        self._root = root or self
        self._started: Counter[Hashable] = Counter()

    def current(self) -> "Strand":
        """Given the handler's own strand, the one that is running."""
        try:
            task = asyncio.current_task()
        except RuntimeError:
            task = None
        found: Strand | None = _of_tasks.get(task) if task else getattr(_of_thread, "strand", None)
        return found if found is not None and found._root is self else self

    def child(self, starter: Hashable) -> "Strand":
        """Each pool, and each running call, counts by itself, since a call that is reused starts nothing."""
        key = (starter, running_call.get())
        self._started[key] += 1
        return Strand(f"{self.name}.{self._started[key]}".removeprefix("."), self._root)

    def run_in_task(self, task: asyncio.Future[Any]) -> None:
        _of_tasks[task] = self

    @contextlib.contextmanager
    def running_in_thread(self) -> Iterator[None]:
        _of_thread.strand = self
        try:
            yield
        finally:
            _of_thread.strand = None
