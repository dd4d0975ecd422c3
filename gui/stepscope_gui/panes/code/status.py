"""In words: what the open lines are, and how far they can be trusted."""

from typing import NamedTuple

from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.selection import OpenLines
from stepscope_gui.panes.code.commands import is_at_live_stop


class LinesStatus(NamedTuple):
    """A pill's text and colour, and the sentences that go with it."""

    text: str = ""
    role: str = "dim"
    remarks: tuple[str, ...] = ()
    hint: str = ""


def status_of(debugger: Debugger, lines: OpenLines) -> LinesStatus:
    status = {"failure": _of_failure, "replay": _of_replay, "live": _of_live_run}[lines.origin](debugger)
    return status._replace(remarks=(*status.remarks, *lines.cursor.recording.remarks))


def _of_failure(debugger: Debugger) -> LinesStatus:
    return LinesStatus("as it failed", "failed", hint="These frames and variables were stored with the failure")


def _of_live_run(debugger: Debugger) -> LinesStatus:
    if debugger.line_stops.stopped is None:
        return LinesStatus("live: running…", "accent")
    if is_at_live_stop(debugger):
        return LinesStatus("live: stepping runs code", "accent", hint="The run is stopped before the marked line")
    return LinesStatus("looking back: nothing runs", "branch", hint="These lines of the live run have already run")


def _of_replay(debugger: Debugger) -> LinesStatus:
    verdict = debugger.replays.verdict
    if verdict is None:
        return LinesStatus()
    changed = tuple(verdict.code_changes)
    has = "has" if verdict.is_change_certain else "may have"
    if not verdict.is_compared:
        return LinesStatus("replay not compared", "changed", (verdict.difference, *changed))
    if not verdict.is_faithful:
        text = f"differs, and the code {has} changed" if changed else "replay differs from the run"
        return LinesStatus(text, "failed", (verdict.difference, *changed))
    if changed:
        return LinesStatus(f"matches, but the code {has} changed", "changed", changed)
    return LinesStatus("replay matches the run", "done", hint="It ended just as the stored step did")


def whose_line(lines: OpenLines) -> str:
    """The executor, and the thread unless it is the main one."""
    cursor = lines.cursor
    entries = cursor.recording.entries
    executor = cursor.selected.frame.executor
    thread = entries[cursor.line.entry].thread
    parts = [f"in {executor}" if executor else "outside a handler"]
    if thread not in ("", "MainThread"):
        parts.append(f"thread {thread}")
    return " · ".join(parts)
