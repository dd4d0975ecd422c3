"""Runs the store checks, and reports all that fail at once."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stepscope.errors import StepscopeError
from stepscope.history.store import Store
from stepscope.testing.store_checks import CHECKS, SHARED_CHECKS, Check, ProtocolViolation


def check_store(open_store: Callable[[str], Store], *, shared: bool = True) -> None:
    """Raise a StepscopeError that lists each way in which a store breaks the protocol.

    `open_store(name)` opens the store of that name, and makes it if it is new. Names are lower-case
    identifiers. Pass `shared=False` if the data lives in the object, so that no second object can open it.
    """
    if not callable(open_store):
        raise StepscopeError(f"check_store needs a function that opens a store, not a {type(open_store).__name__}.")
    checks = list(CHECKS)
    if shared:
        checks += SHARED_CHECKS
    # One check needs an event loop of its own, and the caller's thread may have one already.
    with ThreadPoolExecutor(1) as thread:
        errors = {check: thread.submit(_run, check, open_store).exception() for check in checks}
    failures = {check.__name__.replace("_", " "): error for check, error in errors.items() if error is not None}
    if failures:
        lines = "".join(f"\n  - {name}: {_reason(error)}" for name, error in failures.items())
        message = f"The store fails {len(failures)} of {len(checks)} checks:{lines}"
        raise StepscopeError(message) from next(iter(failures.values()))


def _run(check: Check, open_store: Callable[[str], Store]) -> None:
    with contextlib.ExitStack() as opened:

        def connect() -> Store:
            store = open_store(check.__name__)
            opened.callback(store.close)
            return store

        check(connect)


def _reason(error: BaseException) -> str:
    if isinstance(error, ProtocolViolation):
        return str(error)
    return f"it raised {error!r}"
