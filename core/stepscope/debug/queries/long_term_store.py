"""What the window and `show` say about a long-term store at a checkpoint."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stepscope.debug.navigation.selection import Selection
from stepscope.errors import DamagedError
from stepscope.history.document import CheckpointData
from stepscope.history.item_log import ItemRecord, open_writes
from stepscope.history.items import STORE_CALL, ItemReader, is_fork, own_store_warning, store_section
from stepscope.history.record_store import RecordStore
from stepscope.values.display import plain, preview
from stepscope.values.tree import Tree

_NAME_WIDTH = 200


class StoreCall(NamedTuple):
    """A node's use of a store that the user's code provides. For a search, `key` is the query."""

    executor: str
    verb: str
    """`get`, `put`, `delete` or `search`."""
    namespace: Tree
    key: Tree
    value: Tree


def namespace_text(namespace: Tree) -> str:
    return "/".join(map(key_text, namespace))


def key_text(key: Tree) -> str:
    return preview(key, _NAME_WIDTH, quote=False)


def has_store_to_show(checkpoint: CheckpointData) -> bool:
    try:
        section = store_section(checkpoint.document)
    except DamagedError:
        return True  # the pane then says so
    return section is not None and bool(section.parts or section.own)


def store_calls(checkpoint: CheckpointData) -> Iterator[StoreCall]:
    """Those of the checkpoint's own step."""
    for call in checkpoint.record.calls:
        for note in call.notes:
            if note.kind == "event" and note.text.startswith(STORE_CALL):
                match note.data:
                    case {"namespace": list(namespace), "key": key, "value": value}:
                        yield StoreCall(call.executor, note.text.removeprefix(STORE_CALL), namespace, key, value)


def going_back_warnings(selection: Selection | None) -> list[str]:
    """For a branch that has just gone back. Its own checkpoints will have these among their warnings."""
    if selection is None or selection.checkpoint_data is None or not selection.is_present:
        return []
    if not (is_fork(selection.run.branches[-1]) and has_store_to_show(selection.checkpoint_data)):
        return []
    try:
        section = store_section(selection.checkpoint_data.document)
    except DamagedError as error:
        return [str(error)]
    return [own_store_warning(section.own)] if section and section.own else []


def store_as_text(record_store: RecordStore, checkpoint: CheckpointData, width: int) -> list[str]:
    """A line for each item. Those that the checkpoint's step wrote or deleted say so."""
    at = ItemReader(record_store).items_at(checkpoint)
    lines = []
    for item in open_writes(record_store, [*at.items, *at.deleted]):
        line = f"{namespace_text(item.namespace)} {key_text(item.key)}"
        if not item.is_deleted:
            line += f" = {preview(item.value, width)}"
        if item.checkpoint == checkpoint.id:
            line += f"  ({what_happened(item)} in this step)"
        lines.append(line)
    section = store_section(checkpoint.document)
    if section is not None and section.own:
        lines.append(own_store_notice(section.own))
    return lines


def own_store_notice(class_name: str) -> str:
    return f"Your code provides its own store ({class_name}). Its items are not recorded, and it does not go back."


def what_happened(item: ItemRecord) -> str:
    verb = "deleted" if item.is_deleted else "written"
    return f"{verb} by {item.executor}" if item.executor else verb


def store_as_json(record_store: RecordStore, checkpoint: CheckpointData) -> dict[str, Any]:
    """The keys that `show --json` has for a long-term store, if there is anything in it."""
    at = ItemReader(record_store).items_at(checkpoint)
    if not (at.items or at.written):
        return {}
    return {
        "store": [
            _named(item) | {"value": plain(item.value), "created_at": item.created_at, "updated_at": item.updated_at}
            for item in open_writes(record_store, at.items)
        ],
        "store_writes": [
            _named(item) | {"value": None if item.is_deleted else plain(item.value), "executor": item.executor}
            for item in open_writes(record_store, at.written)
        ],
    }


def _named(item: ItemRecord) -> dict[str, Any]:
    return {"namespace": plain(item.namespace), "key": plain(item.key)}
