"""Finds the node whose error ended a run, and leaves its framework's frames out of the traceback."""

import re

from msgspec.structs import replace

from stepscope.graph.code_owners import is_library
from stepscope.history.records import Failure
from stepscope.runtime.failures import failure_of

_HEADING = "Traceback (most recent call last):\n"
_FRAME = re.compile(r'^  File "(.*)", line \d+', re.MULTILINE)
_MAX_ERRORS_KEPT = 100


class NodeFailures:
    """The errors that nodes have raised, and that may still be on their way up through the framework."""

    def __init__(self) -> None:
        self._raised: list[tuple[BaseException, Failure]] = []

    def add(self, error: BaseException, failure: Failure) -> None:
        self._raised.append((error, _without_framework_frames(failure)))

    def note_checkpoint(self, *, is_within_node: bool) -> None:
        """Only a step of the outermost graph shows that the errors were handled.

        Within a node, other graphs or calls go on making checkpoints while an error makes its way up.
        """
        if is_within_node:
            del self._raised[:-_MAX_ERRORS_KEPT]  # in place, since a node on another thread may be adding one
        else:
            self._raised.clear()

    def origin_of(self, error: BaseException) -> tuple[BaseException, Failure]:
        """What the innermost node raised, and its failure. An error from outside any node stands for itself."""
        for raised, failure in self._raised:
            if raised is error or raised is error.__cause__:
                return raised, failure
        return error, failure_of("", error)


def _without_framework_frames(failure: Failure) -> Failure:
    """If none of the frames is the user's, all stay."""
    causes, heading, frames = failure.traceback.rpartition(_HEADING)
    if not heading:
        return failure
    first = next((each.start() for each in _FRAME.finditer(frames) if not is_library(each[1])), 0)
    return replace(failure, traceback=causes + heading + frames[first:])
