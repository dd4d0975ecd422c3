"""Shows what LangGraph's serializer wrote, without LangGraph and without making any object that it names."""

import base64
import json
from functools import partial
from typing import Any

import msgspec

from stepscope.adapters.common.objects import special_value
from stepscope.adapters.common.pickle_limits import check_pickle
from stepscope.adapters.common.pickles import FinishedTree, read_pickle, tree_of
from stepscope.values.tree import MAX_DEPTH, Tree, tagged

# The codes of the serializer's msgpack extensions.
_ONE_ARGUMENT, _ARGUMENTS, _KEYWORDS, _METHOD, _OLD_MODEL, _MODEL, _ARRAY, _SNAPSHOT, _TRANSCRIPT = range(9)

TRANSCRIPT_POINTER = special_value("builtins:object", "in a transcript", lost=True)
"""Stands for the messages of a TranscriptChannel, which a saver keeps in a place of its own."""

KnownObjects = dict[tuple[int, bytes], Any]
"""Objects by their stored form. Each checkpoint repeats the messages before it, and these are then read only once."""


def read_serialized(kind: str, data: bytes, known: KnownObjects) -> Tree:
    """Raises ValueError."""
    if kind == "pickle":
        return read_pickle(check_pickle(data))
    if kind not in ("null", "bytes", "bytearray", "json", "msgpack"):
        raise ValueError(f"it is stored as {kind}, which is encrypted or of the application's own making")
    if kind == "msgpack":
        return tree_of(_unpacked(data, 0, known))
    if kind == "json":
        return tree_of(json.loads(data))
    if kind == "null":
        return tree_of(None)
    return tree_of(data)


def _unpacked(data: Any, depth: int, known: KnownObjects) -> Any:
    if depth > MAX_DEPTH:  # each level keeps a copy of all that is within it
        raise ValueError(f"a value is nested more than {MAX_DEPTH} deep")
    try:
        return msgspec.msgpack.decode(data, ext_hook=partial(_known_extension, depth + 1, known))
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def _known_extension(depth: int, known: KnownObjects, code: int, data: memoryview) -> Any:
    key = (code, bytes(data))
    if key not in known:
        known[key] = _extension(code, data, _unpacked(data, depth, known))
    return known[key]


def _extension(code: int, data: memoryview, payload: Any) -> Any:
    if code == _TRANSCRIPT:
        return FinishedTree(TRANSCRIPT_POINTER)
    if code == _SNAPSHOT:
        return payload
    sealed = ["msgpack", base64.b64encode(msgspec.msgpack.encode(msgspec.msgpack.Ext(code, bytes(data)))).decode()]
    if code == _ARRAY:
        return FinishedTree(special_value("numpy:ndarray", f"{payload[0]}, shape {payload[1]}", sealed=sealed))
    if code > _MODEL:
        return FinishedTree(special_value("builtins:object", "not readable here", sealed=sealed))
    name = f"{payload[0]}:{payload[1]}"
    content = tree_of(payload[2])
    if code in (_KEYWORDS, _OLD_MODEL, _MODEL):
        tag = "dataclass" if code == _KEYWORDS else "model"
        return FinishedTree(tagged(tag, content, type=name) | {"more": {"construct": True}})
    if name in ("builtins:set", "builtins:frozenset"):
        return FinishedTree(tagged(payload[1], content))
    if name == "langgraph.types:Send":
        return FinishedTree(
            tagged("dataclass", dict(zip(("node", "arg", "timeout"), [*content, None], strict=False)), type=name)
        )
    if payload[1] in ("SecretStr", "SecretBytes"):
        return FinishedTree(special_value(name, "not shown", lost=True))
    return FinishedTree(special_value(name, content, sealed=sealed))
