"""Starts Qt with asyncio on its event loop, and ends both cleanly."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from typing import Any

from PySide6.QtWidgets import QApplication

from stepscope_gui.shell.settings import Settings
from stepscope_gui.shell.startup.event_loop import asyncio_runner
from stepscope_gui.shell.startup.tuning import long_lived_allocations
from stepscope_gui.shell.window import MainWindow
from stepscope_gui.widgets import theme

_PAINT_SECONDS = 0.5
_LAST_WAIT_SECONDS = 4
_EXIT_HANDLER_SECONDS = 10


def run_application(
    target: str | None, store: str | None, input: str | None, python: str | None, options: dict[str, Any] | None
) -> int:
    app = QApplication(["stepscope"])
    app.setApplicationName("Stepscope")
    with asyncio_runner(app) as runner:
        runner.run(_main(app, target, store, input, python, options))
    return 0


async def _main(
    app: QApplication,
    target: str | None,
    store: str | None,
    input: str | None,
    python: str | None,
    options: dict[str, Any] | None,
) -> None:
    settings = Settings()
    theme.apply(app, settings.text("theme"))
    window = MainWindow(settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: asyncio.get_running_loop().call_soon_threadsafe(window.close_unasked))
    window.show()
    with contextlib.suppress(TimeoutError):  # a window that starts hidden is not painted
        async with asyncio.timeout(_PAINT_SECONDS):
            await window.painted.wait()
    await asyncio.sleep(0)
    with long_lived_allocations():
        # Only now, as they import all of the core.
        from stepscope.runners.subprocess.exiting import exiting_scripts
        from stepscope_gui.shell.session import Session
        from stepscope_gui.shell.startup.error_handlers import install_error_handlers

        session = Session(settings)
        window.build_panes(session)
    install_error_handlers(session)
    if python:
        window.interpreter.use_given(python, target)
    if target is not None or store is not None:
        session.spawn(session.open(target, store, input, options))
    while not window.closed.is_set():
        # Python sees a signal only when it gets a turn.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                await window.closed.wait()
    session.refused.disconnect()
    session.refused.connect(lambda text: print(text, file=sys.stderr))
    # All that is worth keeping is stored, so no thread or task of the user's may hold the process up for long.
    last_resort = _exit_after(_LAST_WAIT_SECONDS)
    await session.close()
    last_resort.cancel()
    if not await exiting_scripts.wait(0):
        _exit_after(_EXIT_HANDLER_SECONDS)
        await exiting_scripts.wait(None)
    _exit_after(_LAST_WAIT_SECONDS)
    window.deleteLater()
    await asyncio.sleep(0)


def _exit_after(seconds: float) -> threading.Timer:
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
    return timer
