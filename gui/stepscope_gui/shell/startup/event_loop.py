"""asyncio on Qt's event loop."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from PySide6.QtWidgets import QApplication

# isort: split
import qasync  # after PySide6, so that it chooses that binding


@contextlib.contextmanager
def asyncio_runner(app: QApplication) -> Iterator[asyncio.Runner]:
    """A runner whose coroutines run on the application's event loop."""
    app.setQuitOnLastWindowClosed(False)  # that would stop the loop before the main coroutine has cleaned up
    with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(app)) as runner:
        loop = runner.get_loop()

        def close_generator(generator: AsyncGenerator[Any, Any]) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(loop.create_task, generator.aclose())

        # asyncio's own loop does this, and qasync's does not. Without it, an async generator that is left early,
        # such as a model's stream, cannot await in its clean-up.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(finalizer=close_generator)
        try:
            yield runner
        finally:
            sys.set_asyncgen_hooks(*hooks)
