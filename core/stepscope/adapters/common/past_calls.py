"""The calls that history has before a checkpoint, but that code makes again on its way back to that checkpoint."""

from collections.abc import Iterable, Sequence

import msgspec

from stepscope.history.records import CallUse
from stepscope.runtime.calls.caller import Caller, PreparedCall
from stepscope.runtime.calls.intercepted import CallDescription
from stepscope.runtime.calls.replay import ReplayedCall, uses_by_stem
from stepscope.runtime.calls.request import CallRequest
from stepscope.values.tree import Tree

PAST_CALLS = "past_calls"
"""The key under which a frame lists them, if it has any."""


def entries_of(uses: Iterable[CallUse]) -> list[Tree]:
    """As a frame lists them. A call that was cut off has no outcome to give again."""
    return [msgspec.to_builtins(use) for use in uses if use.how != "cut"]


class PastCalls:
    """The past calls that an execution expects, such as those of a function that has to run from its top.

    Each gets the outcome that it had, even on a branch that makes its own calls anew, and is not recorded again.
    """

    def __init__(self) -> None:
        self._expected = uses_by_stem([])
        self.is_catching_up = False
        """Whether the code has yet to reach the checkpoint."""

    def expect(self, entries: Sequence[Tree]) -> None:
        self._expected = uses_by_stem(msgspec.convert(entries, list[CallUse]))
        self.is_catching_up = bool(entries)

    def stand_in(self, caller: Caller, request: CallRequest, description: CallDescription) -> PreparedCall | None:
        uses = self._expected.get(request.stem)
        if not uses:
            return None
        use = caller.use_for(request, list(uses))
        uses.remove(use)
        return ReplayedCall(caller, request, description, use)
