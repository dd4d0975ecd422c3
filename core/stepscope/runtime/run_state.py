"""How a live run stands, as plain data."""

import msgspec

from stepscope.history.records import Status


class RunState(msgspec.Struct, frozen=True):
    """How the run stands whose objects a runner holds. History tells all else about it."""

    run: str
    head: str
    step: int
    status: Status
    reason: str
    changes: list[str]
    process: int
    script: str = ""
    """If a script drove the run, `going` or `ended`. While one is going, the status is paused: it may start more."""
    unused_replacements: list[str] = []
    """A sentence for each replaced call that the run should have made by now, and has not."""
