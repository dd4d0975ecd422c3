"""Notes how a tool uses the graph's long-term store, so that a reused call leaves the store as the tool would."""

import sys
from collections.abc import Iterator
from typing import Any

from stepscope.adapters.langgraph.calls.comparing import Comparable
from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree


class StoreUse:
    """The reads and writes of the graph's store by one call of a tool."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._store = _graphs_store()
        self._reads: list[Tree] = []
        self._writes: list[Tree] = []
        self._refusal: ValueRefused | None = None

    def note(self, verb: str, given: dict[str, Any]) -> None:
        arguments = dict(given)
        store = arguments.pop("self")
        if self._store is None or not (store is self._store or type(store).__name__ == "ProjectStore"):
            return
        if verb in ("put", "delete"):
            try:
                self._writes.append({"verb": verb, "arguments": self._codec.encode_exactly(arguments)})
            except ValueRefused as refusal:
                self._refusal = refusal
        elif not self._writes:  # a later read may see the tool's own write
            namespace = [str(label) for label in arguments.get("namespace") or arguments.get("namespace_prefix", ())]
            key = str(arguments["key"]) if verb == "get" else None
            if digest := self._digest_of(namespace, key):
                self._reads.append({"namespace": namespace, "key": key, "digest": digest})

    def _digest_of(self, namespace: list[str], key: str | None) -> str:
        """Empty for a store of the user's own, which does not go back, and so is not expected to be as it was."""
        if not hasattr(self._store, "values_in"):
            return ""
        return Comparable(self._store.values_in(tuple(namespace), key)).digest

    def as_tree(self) -> dict[str, Tree]:
        if self._refusal is not None:
            raise self._refusal
        return {name: items for name, items in (("reads", self._reads), ("writes", self._writes)) if items}

    def reads_as(self, recorded: Tree) -> bool:
        reads = recorded.get("reads", [])
        return all(self._digest_of(each["namespace"], each["key"]) in ("", each["digest"]) for each in reads)

    def write_again(self, recorded: Tree) -> None:
        for verb, arguments in self._writes_in(recorded):
            getattr(self._store, verb)(**arguments)

    async def write_again_async(self, recorded: Tree) -> None:
        for verb, arguments in self._writes_in(recorded):
            await getattr(self._store, f"a{verb}")(**arguments)

    def _writes_in(self, recorded: Tree) -> Iterator[tuple[str, dict[str, Any]]]:
        if self._store is not None:
            for write in recorded.get("writes", []):
                yield write["verb"], self._codec.decode(write["arguments"])


def _graphs_store() -> Any:
    """None outside a graph, or if it has none."""
    config = sys.modules.get("langgraph.config")
    try:
        return config.get_store() if config else None
    except (RuntimeError, KeyError):
        return None
