"""A run's status, origin and age in words."""

import os
import time

from stepscope.debug.navigation.catalog import Catalog
from stepscope.history.ids import run_of
from stepscope.history.records import Status
from stepscope.history.runs import RunInfo

_ROLES = {
    Status.RUNNING: "done",
    Status.PAUSED: "accent",
    Status.WAITING: "changed",
    Status.FINISHED: "done",
    Status.FAILED: "failed",
    Status.CANCELLED: "dim",
    Status.STUCK: "failed",
    Status.LIMIT_REACHED: "changed",
}


def status_of(run: RunInfo) -> tuple[str, str]:
    """The word, and its colour's role."""
    if run.killed:
        return "Killed", "changed"
    if run.interrupted:
        return "Interrupted", "changed"
    word = run.status.replace("_", " ").capitalize()
    if run.status is Status.CANCELLED:
        word = "Stopped"
    return word, _ROLES[run.status]


def origin_of(run: RunInfo) -> str:
    """Its file, which tells more than a workflow's default name does."""
    if os.path.isabs(run.record.target):
        return os.path.basename(run.record.target)
    return run.record.workflow


def descent_of(catalog: Catalog, run: RunInfo) -> str:
    """How it came from another run; empty if it began by itself."""
    first = run.branches[0]
    if first.after:
        return f"the turn after {catalog.run_name(first.after)}"
    if first.origin is None:
        return ""
    kind = "a trial's fork of" if run.is_trial_fork else "from"
    return f"{kind} {catalog.run_name(run_of(first.origin))}, step {first.step:,}"


def age(since: float) -> str:
    seconds = time.time() - since
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"
