"""The codec for a graph's values. What cannot be taken apart is stored as the graph's serializer writes it."""

import base64
import hashlib
import inspect
from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.graph.importing import is_users_namespace
from stepscope.values.tree import Tree
from stepscope.values.type_names import namespace_of_module
from stepscope.values.user_types import Mismatch

_PLAIN_TYPES = (dict, list, str, int, float)
_STANDARD_KINDS = ("null", "bytes", "bytearray", "json", "msgpack")
_OWN = "own"
"""The last item of a payload that the graph's own serializer wrote."""
_SAMPLE = "Can this be read?"
_MOST_CIPHERTEXTS_KEPT = 64


def _standard_serializer() -> JsonPlusSerializer:
    """Since langgraph-checkpoint 4, it must be told to rebuild the user's classes."""
    if "allowed_msgpack_modules" in inspect.signature(JsonPlusSerializer).parameters:
        return JsonPlusSerializer(allowed_msgpack_modules=True)
    return JsonPlusSerializer()


def _own_serializer(graph: Any) -> Any:
    """The one that the graph's checkpointer was given, or None."""
    serializer = getattr(graph.checkpointer, "serde", None)
    if serializer is BaseCheckpointSaver.serde:
        return None
    return serializer


class LangGraphCodec(ObjectCodec):
    """The ObjectCodec of one graph."""

    packages = ("langgraph.", "langchain_core.")

    def __init__(self, graph: Any, functions: Iterable[Any], annotations: Iterable[Any]) -> None:
        super().__init__(functions, annotations)
        self._standard = _standard_serializer()
        self._own = _own_serializer(graph)
        self._ciphertexts: dict[bytes, tuple[str, bytes]] = {}
        self.has_own_serializer = self._own is not None

    def encryption_warnings(self) -> list[str]:
        """A serializer of any class may encrypt, so it is judged by what it writes."""
        if self._own is None:
            return []
        name = type(self._own).__name__
        try:
            _, data = self._own.dumps_typed(_SAMPLE)
        except Exception as error:
            return [f"The graph's serializer, {name}, raised {error!r}. Stepscope's history is not encrypted."]
        if _SAMPLE.encode() in data:
            return []
        return [
            f"The graph's serializer, {name}, encrypts or encodes its checkpoints. Stepscope's history is not "
            "encrypted: whoever can read its store can read the graph's state."
        ]

    def seal(self, value: Any) -> Tree:
        if self._own is None:
            kind, data = self._standard.dumps_typed(value)
        else:
            kind, data = self._dump_with_own(value)
        cls = type(value)
        # LangGraph's msgpack keeps only the contents of these, or the text.
        is_own_subclass = isinstance(value, _PLAIN_TYPES) and is_users_namespace(namespace_of_module(cls.__module__))
        if kind.startswith("msgpack") and (is_own_subclass or isinstance(value, BaseException)):
            self.warnings[f"A run that goes on from here gets a {cls.__name__} as plain data, as in LangGraph."] = None
        sealed = [kind, base64.b64encode(data).decode()]
        if self._own is not None:
            sealed.append(_OWN)
        return sealed

    def _dump_with_own(self, value: Any) -> tuple[str, bytes]:
        if not isinstance(self._own, EncryptedSerializer):
            kind, data = self._own.dumps_typed(value)
            return kind, data
        # A cipher gives other bytes each time, which history would show as a change at every step.
        digest = hashlib.sha256(self._own.serde.dumps_typed(value)[1]).digest()
        dumped = self._ciphertexts.pop(digest, None) or self._own.dumps_typed(value)
        self._ciphertexts[digest] = dumped
        if len(self._ciphertexts) > _MOST_CIPHERTEXTS_KEPT:
            del self._ciphertexts[next(iter(self._ciphertexts))]
        return dumped

    def unseal(self, sealed: Any) -> Any:
        kind = sealed[0]
        payload = (kind, base64.b64decode(sealed[1]))
        if self._own is not None and (sealed[-1] == _OWN or kind not in _STANDARD_KINDS):
            return self._own.loads_typed(payload)
        if kind not in _STANDARD_KINDS:
            raise Mismatch(f"it was stored as {kind} by the graph's own serializer, which the graph no longer has")
        return self._standard.loads_typed(payload)
