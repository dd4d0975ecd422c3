"""Leads from a value that a step wrote to the line that made it."""

from stepscope.debug.control.replays import Replays
from stepscope.debug.lines.selection import LineSelection
from stepscope.debug.lines.setters import FoundLine
from stepscope.debug.lines.writes import line_that_wrote
from stepscope.debug.queries.provenance import WrittenValue


async def show_lines_of(written: WrittenValue, replays: Replays, lines: LineSelection) -> FoundLine | None:
    """Replay its step, and go to that line. None if the user said no, cancelled it, or has gone elsewhere."""
    if not await replays.open(written.checkpoint) or lines.current is None or replays.current is None:
        return None
    recording = lines.current.cursor.recording
    if recording.first and len(replays.current.step.executors) > 1:  # the others' lines may have pushed its own out
        await replays.open(written.checkpoint, written.executor)
    verdict = replays.verdict
    if lines.current is None or verdict is None or lines.current.checkpoint != written.checkpoint:
        return None
    cursor = lines.current.cursor
    found = line_that_wrote(cursor, written)
    if found.remark and not verdict.is_faithful:
        nearest = "" if found.moment is None else " This is the nearest line."
        found = found._replace(
            remark=f"The replay differs from the run, and has no line that made this value.{nearest}"
        )
    frames = cursor.index.moments_by_frame.items()
    own = (
        moments[0]
        for frame, moments in frames
        if moments and cursor.recording.frames[frame].executor == written.executor
    )
    cursor.go_to(next(own, cursor.moment) if found.moment is None else found.moment)
    return found
