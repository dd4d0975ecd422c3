"""Where takes run: one store, one gate, and the backend's event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stepscope.adapters.common.gate import Gate
from stepscope.history.record_store import RecordStore
from stepscope.runtime.live_output import Listener, OutputChunk

if TYPE_CHECKING:
    from stepscope.adapters.common.execution import Take


class Stage:
    """It is made on the backend's event loop."""

    def __init__(self, record_store: RecordStore, target: str, limit: int, listener: Listener) -> None:
        self.record_store = record_store
        self.target = target
        self.limit = limit
        self.loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._listener = listener
        self._changed = asyncio.Event()
        self.gate = Gate(self.wake)
        self.takes: list[Take] = []
        self.current: Take | None = None
        """The one that stored a checkpoint last."""

    def _post(self, *call: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(*call)

    def wake(self) -> None:
        self._post(self._changed.set)

    async def until(self, condition: Callable[[], object]) -> None:
        while True:
            self._changed.clear()
            with self.gate.lock:
                if condition():
                    return
            await self._changed.wait()

    def tell(self, said: OutputChunk) -> None:
        self._listener(said) if threading.get_ident() == self._thread else self._post(self._listener, said)
