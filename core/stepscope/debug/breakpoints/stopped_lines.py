"""Line breakpoints, and a line that waits, in words."""

import os
import re
from collections.abc import Iterator

from stepscope.debug.breakpoints.model import Breakpoint, source_of
from stepscope.runtime.lines.live.places import is_in_function
from stepscope.runtime.lines.live.stops import StoppedLine
from stepscope.runtime.loading import LoadResult

NO_LINES_ON_A_FLEET = "A fleet cannot stop at a line. Open a past step line by line instead."
WILL_MOVE = "To stop at a line, the run needs a separate process. Continue resumes it there, with new objects."


def place_of(stopped: StoppedLine) -> str:
    return f"{os.path.basename(stopped.file)}:{stopped.line}"


def title_of_line(stopped: StoppedLine) -> str:
    where = "at breakpoint() in" if stopped.reason == "breakpoint()" else "before"
    title = f"{stopped.executor or stopped.function} stopped {where} {place_of(stopped)}"
    return f"{title}, as {stopped.condition}" if stopped.condition and not stopped.problem else title


def notes_on_line(stopped: StoppedLine) -> Iterator[str]:
    if stopped.problem:
        yield f"The condition {stopped.condition} raised {stopped.problem}"


def remark_on_line(breakpoint: Breakpoint, typed: str, loaded: LoadResult | None) -> str:
    """What may surprise the person who has typed a line breakpoint."""
    if (
        loaded is not None
        and not loaded.is_script
        and not is_in_function(source_of(breakpoint.subject), breakpoint.line)
    ):
        return f"Line {breakpoint.line} runs when its file is imported. It stops only an import within a step."
    if not re.search(rf":{breakpoint.line}(?!\S)", typed):
        return f"Python cannot stop at that line, so it stops before line {breakpoint.line}."
    return ""
