"""Where takes run: one store, one gate, and the backend's event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stepscope.backends.foreign.gate import Gate
from stepscope.backends.protocol import Listener, Said
from stepscope.history.ledger import Ledger

if TYPE_CHECKING:
    from stepscope.backends.foreign.take import Take


class Stage:
    """It is made on the backend's event loop."""

    def __init__(self, ledger: Ledger, target: str, limit: int, listener: Listener) -> None:
        self.ledger, self.target, self.limit = ledger, target, limit
        self.loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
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

    def tell(self, said: Said) -> None:
        self._listener(said) if threading.get_ident() == self._thread else self._post(self._listener, said)
