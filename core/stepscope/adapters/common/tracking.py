"""How a hook, deep within a framework, finds out whose run it is in."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from stepscope.adapters.common.snapshot import Work
from stepscope.adapters.common.workflow import Subject

if TYPE_CHECKING:
    from stepscope.adapters.common.execution import Take

driven: ContextVar["Take | None"] = ContextVar("driven", default=None)
"""The take that the backend has set off in this context."""
working: ContextVar["tuple[Take, Work] | None"] = ContextVar("working", default=None)
"""The node whose code runs in this context."""
muted: ContextVar[bool] = ContextVar("muted", default=False)
"""Set while the user's code runs only because we look, so that a script prints what it always did."""


@contextlib.contextmanager
def containing_exit() -> Iterator[None]:
    """A node's SystemExit would end the event loop, which only a script's own may suffer."""
    try:
        yield
    except SystemExit as exit:
        if (inside := working.get()) is None or inside[0].is_scripted:
            raise
        raise RuntimeError(f"it called sys.exit({exit.code!r})").with_traceback(exit.__traceback__) from None


class Author(Protocol):
    """A script that starts runs of its own."""

    name: str
    is_replay: bool
    """It runs a second time, only to build its workflow again, and must not write to its own stores."""

    @property
    def takes(self) -> list["Take"]: ...

    def capture(self, subject: Subject) -> "Take": ...


authors: list[Author] = []
"""The script that this process runs, if any."""
