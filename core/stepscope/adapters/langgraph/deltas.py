"""The value of a DeltaChannel, of which a saver has only an occasional snapshot and the writes since.

Its reducer is the user's code. Viewing runs none, so it estimates the value; going on lets the reducer rebuild it.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.runtime.failures import failure_of, located
from stepscope.values.codec import Codec
from stepscope.values.tree import PAYLOAD, TYPE, Tree, storable_text, tag_of, tagged

_OVERWRITE = "__overwrite__"
_REMOVE_ALL = "__remove_all__"
_ROLES = ("user", "human", "assistant", "ai", "system", "developer")


class Delta(NamedTuple):
    """What is known of one key at one checkpoint."""

    snapshot: Tree
    """None if the writes begin with the thread."""
    writes: list[Tree]
    estimate: Tree

    def after(self, writes: Sequence[Tree], key: str) -> "Delta":
        """With the writes of one more step."""
        estimate = self.estimate
        for write in writes:
            estimate = _reduced(estimate, write, key)
        return Delta(self.snapshot, [*self.writes, *writes], estimate)


def estimate_warning(key: str) -> str:
    return storable_text(
        f"The store holds only the changes of the key {key}, so its value is an estimate. "
        "When you go on from a checkpoint, the graph's own reducer rebuilds it."
    )


def _fields(tree: Tree) -> dict[str, Tree]:
    """Those of an object or of a plain dict."""
    fields = tree[PAYLOAD] if tag_of(tree) else tree
    return fields if type(fields) is dict else {}


def _is_message(tree: Tree) -> bool:
    fields = _fields(tree)
    return "content" in fields and ("role" in fields or "type" in fields)


def _reduced(value: Tree, write: Tree, key: str) -> Tree:
    """As the usual reducers would have it: lists grow, and a dict is updated, where None deletes an entry."""
    fields = _fields(write)
    if list(fields) == [_OVERWRITE]:
        return fields[_OVERWRITE]
    if "value" in fields and (fields.get("type") == _OVERWRITE or write.get(TYPE) == "langgraph.types:Overwrite"):
        return fields["value"]
    is_dict = type(write) is dict and not tag_of(write)
    if is_dict and type(value) is not list and not _is_message(write):
        merged = _fields(value) | write
        return {name: item for name, item in merged.items() if item is not None or name not in write}
    if value is not None and type(value) is not list:
        return write
    items = write if type(write) is list else [write]
    if key == "messages" or any(map(_is_message, [*items, *(value or [])[:1]])):
        return _with_messages(value or [], items)
    return [*(value or []), *items]


def _with_messages(conversation: list[Tree], messages: list[Tree]) -> list[Tree]:
    """A message replaces the one that has its id, and a RemoveMessage deletes that."""
    by_id: dict[object, Tree] = {_id_of(each) or object(): each for each in conversation}
    for message in messages:
        id = _id_of(message)
        if _fields(message).get("type") != "remove":
            by_id[id or object()] = _as_message(message)
        elif id == _REMOVE_ALL:
            by_id = {}
        else:
            by_id.pop(id, None)
    return list(by_id.values())


def _id_of(message: Tree) -> str:
    id = _fields(message).get("id")
    return id if type(id) is str else ""


def _as_message(tree: Tree) -> Tree:
    """Plain text is the user's, and the serializer has turned a tuple of a role and a text into a list."""
    if type(tree) is str:
        return tagged("tuple", ["user", tree])
    if type(tree) is list and len(tree) == 2 and tree[0] in _ROLES:
        return tagged("tuple", tree)
    return tree


def rebuild_deltas(document: CheckpointDocument, graphs: Mapping[str, Any], codec: Codec) -> list[str]:
    """Put the exact values in place of a viewed checkpoint's estimates. Returns what prevents that."""
    problems = []
    frames = document["resume"]["frames"].values()
    rebuilt = set()
    for frame in frames:
        # A graph that a node invokes may be unknown until it runs. It then starts from the estimate.
        channels = getattr(graphs.get(frame["path"]), "channels", {})
        for key in [key for key in frame.get("deltas", ()) if key in channels]:
            delta = frame["deltas"].pop(key)
            try:
                value = _replayed(channels[key], codec.decode(delta["snapshot"]), codec.decode(delta["writes"]))
            except ValueRefused as error:
                problems.append(f"in the changes of shared.{key}, {error}")
            except Exception as error:
                problems.append(f"the reducer of {key} refuses the stored changes: {located(failure_of('', error))}")
            else:
                document["shared"][frame["owner"]][key] = codec.encode(value)
                rebuilt.add(key)
    exact = rebuilt.difference(*(frame.get("deltas", ()) for frame in frames))
    outdated = set(map(estimate_warning, exact))
    document["warnings"] = [each for each in document["warnings"] if each not in outdated]
    return problems


def _replayed(declared: Any, snapshot: Any, writes: list[Any]) -> Any:
    if hasattr(declared, "replay_writes"):
        channel = declared.from_checkpoint(declared.typ() if snapshot is None else snapshot)
        channel.replay_writes([("", declared.key, write) for write in writes])
        return channel.get()
    # A TranscriptChannel, or a key that is no longer a DeltaChannel.
    channel = copy.deepcopy(declared) if snapshot is None else declared.from_checkpoint(snapshot)
    for write in writes:
        channel.update([write])
    return channel.get()
