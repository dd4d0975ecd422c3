"""A node's traceback without the many frames by which its framework called it."""

import re

from msgspec.structs import replace

from stepscope.history.records import Failure
from stepscope.runtime.failures import is_library

_HEADING = "Traceback (most recent call last):\n"
_FRAME = re.compile(r'^  File "(.*)", line \d+', re.MULTILINE)


def without_framework_frames(failure: Failure) -> Failure:
    """If none of the frames is the user's, all stay."""
    causes, heading, frames = failure.traceback.rpartition(_HEADING)
    if not heading:
        return failure
    first = next((each.start() for each in _FRAME.finditer(frames) if not is_library(each[1])), 0)
    return replace(failure, traceback=causes + heading + frames[first:])
