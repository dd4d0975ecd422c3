"""Stores the framework's objects in the record of a call, whichever engine runs the code that makes it."""

import copy
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import Content, Message

from stepscope.adapters.agent_framework.base_workflow import AgentFrameworkCodec
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

RAW = "raw_representation"
"""A provider's own response, which may hold its headers. The framework's copies leave it out too."""

_for_other_engines: WeakKeyDictionary[Codec, AgentFrameworkCodec] = WeakKeyDictionary()


class CallCodec:
    """The codec for the values of one call. What it cannot store puts no warning on the run."""

    def __init__(self, engines_codec: Codec) -> None:
        if isinstance(engines_codec, AgentFrameworkCodec):
            self._codec = engines_codec
            return
        if engines_codec not in _for_other_engines:
            _for_other_engines[engines_codec] = AgentFrameworkCodec([], [])
        self._codec = _for_other_engines[engines_codec]

    def encode(self, value: Any) -> Tree:
        """To show or to compare. A part that cannot be stored becomes a placeholder."""
        quiet = copy.copy(self._codec)
        quiet.warnings = {}
        return quiet.encode(_without_raw(value), is_restored=False)

    def encode_exactly(self, value: Any) -> Tree:
        """To give back later. Raises ValueRefused."""
        return self._codec.encode_exactly(_without_raw(value))

    def decode(self, tree: Tree) -> Any:
        return self._codec.decode(tree)


def _without_raw(value: Any, depth: int = 0) -> Any:
    """Contents lie no deeper than this in what the framework makes, and the user's values may have cycles."""
    if depth > 6:
        return value
    if type(value) is list:
        return [_without_raw(item, depth + 1) for item in value]
    if type(value) is dict:
        return {key: _without_raw(item, depth + 1) for key, item in value.items()}
    if not isinstance(value, (Content, Message)):
        return value
    stripped = object.__new__(type(value))
    vars(stripped).update({name: _without_raw(item, depth + 1) for name, item in vars(value).items() if name != RAW})
    vars(stripped)[RAW] = None
    return stripped
