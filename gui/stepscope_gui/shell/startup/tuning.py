"""Settings of the process that keep the window from stalling."""

import builtins
import contextlib
import gc
from collections.abc import Iterator

import PySide6.QtCore  # noqa: F401 - it replaces the import function

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def tune_process() -> None:
    # For a feature that is not used here, PySide reads the source of every module that is imported.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    # Reading history makes many small objects, which by default would often trigger a collection of everything.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, 5, 50)


@contextlib.contextmanager
def long_lived_allocations() -> Iterator[None]:
    """Modules and panes are no garbage, so the collector need not look at them, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
