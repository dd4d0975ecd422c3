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
_ONE_ARGUMENT, _ARGUMENTS, _KEYWORDS, _METHOD, _OLD_MODEL, _MODEL, _ARRAY, _SNAPSHOT = range(8)


def read_serialized(kind: str, data: bytes) -> Tree:
    """Raises ValueError."""
    if kind == "pickle":
        return read_pickle(check_pickle(data))
    if kind not in ("null", "bytes", "bytearray", "json", "msgpack"):
        raise ValueError(f"it is stored as {kind}, which is encrypted or of the application's own making")
    if kind == "msgpack":
        return tree_of(_unpacked(data, 0))
    if kind == "json":
        return tree_of(json.loads(data))
    if kind == "null":
        return tree_of(None)
    return tree_of(data)


def _unpacked(data: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:  # each level keeps a copy of all that is within it
        raise ValueError(f"a value is nested more than {MAX_DEPTH} deep")
    try:
        return msgspec.msgpack.decode(data, ext_hook=partial(_extension, depth + 1))
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def _extension(depth: int, code: int, data: memoryview) -> Any:
    payload = _unpacked(data, depth)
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
