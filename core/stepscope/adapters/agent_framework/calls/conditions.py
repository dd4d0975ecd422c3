"""Records the calls that edges' conditions and selection functions make, as calls of the message's sender."""

import contextlib
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from stepscope.adapters.common.calls import FrameworkCalls
from stepscope.adapters.common.past_calls import PAST_CALLS, entries_of
from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedMessage
from stepscope.history.records import CallUse


class ConditionCalls:
    """The calls of the conditions in one execution.

    Going back calls the conditions of the messages in flight again. So each frame lists their calls as past ones.
    """

    def __init__(self, calls: FrameworkCalls, snapshot: FrameworkSnapshot) -> None:
        self._calls = calls
        self._snapshot = snapshot
        self._new: WeakKeyDictionary[ObservedMessage, list[CallUse]] = WeakKeyDictionary()
        self._made_in_loading: list[CallUse] = []

    @contextlib.contextmanager
    def recording(self, message: ObservedMessage) -> Iterator[None]:
        """Around a condition that is given this message."""
        node_call = NodeCall(message.source, message)
        try:
            with self._calls.recording(node_call):
                yield
        finally:
            if node_call.uses:
                self._new.setdefault(message, []).extend(node_call.uses)

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Around the routing of a checkpoint's messages. A changed message or condition makes new calls."""
        frames = self._snapshot.frames.values()
        with self._calls.loading([entry for frame in frames for entry in frame.get(PAST_CALLS, ())]):
            yield
        self._made_in_loading += [use for _, uses in self._take_new() for use in uses]

    def before_commit(self) -> None:
        """The snapshot has the calls of the step that has ended, and the messages that they sent."""
        node_calls = self._snapshot.node_calls
        if not node_calls:
            return
        node_calls[0].uses = [*self._made_in_loading, *node_calls[0].uses]
        self._made_in_loading = []
        for message, uses in self._take_new():
            sender = next((each for each in node_calls if each is message.sender), node_calls[-1])
            sender.uses = [*sender.uses, *uses]

    def _take_new(self) -> list[tuple[ObservedMessage, list[CallUse]]]:
        """The calls for the snapshot's messages that no frame has yet, which this adds to the frames."""
        frames = self._snapshot.frames
        taken = []
        for path, messages in self._snapshot.observed_messages.items() if self._new else ():
            new = [(each, self._new.pop(each)) for each in messages if each in self._new]
            if entries := entries_of(use for _, uses in new for use in uses):
                frames[path] = frames[path] | {PAST_CALLS: [*frames[path].get(PAST_CALLS, ()), *entries]}
            taken += new
        return taken
