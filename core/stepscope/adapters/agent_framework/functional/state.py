"""The shared state of a function, while it is run again from its top."""

from collections.abc import Iterable

from stepscope.adapters.agent_framework.functional.internals import ContextHandle
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.values.tree import Tree, same


class SharedState:
    """The state of one pass, and what is kept so that the function reads the same when it is run again.

    The function then makes its own writes again, but finished steps do not. So where the function reads a value that a
    step has used, that value is kept with the step's call, and is set again when that call is replayed.
    """

    def __init__(self, handle: ContextHandle, codec: ObjectCodec, calls: list[Tree]) -> None:
        self._handle = handle
        self._codec = codec
        self._calls = calls
        self._last_used_by: dict[str, int] = {}

    def trees(self) -> dict[str, Tree]:
        return {key: self._codec.encode(value) for key, value in self._handle.state.items()}

    def update(self, trees: dict[str, Tree]) -> None:
        """A value that is as it should be stays the same object, since the function may hold it."""
        now = self.trees() if trees else {}
        for key, tree in trees.items():
            if key not in now or not same(now[key], tree):
                self._handle.state[key] = self._codec.decode(tree)

    def note_call(self, index: int, keys: Iterable[str]) -> None:
        """A finished call has set these keys, or has read them and may have changed their values in place."""
        self._last_used_by |= dict.fromkeys(keys, index)

    def note_use(self, key: str, *, is_write: bool) -> None:
        """By the function itself."""
        index = self._last_used_by.pop(key, None)
        if index is not None and not is_write and key in self._handle.state:
            call = self._calls[index]
            value = self._codec.encode(self._handle.state[key])
            self._calls[index] = call | {"state": call["state"] | {key: value}}
