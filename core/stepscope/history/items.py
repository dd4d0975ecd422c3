"""The long-term store as a checkpoint saw it. It needs none of the workflow's code."""

from bisect import bisect_right
from typing import NamedTuple

import msgspec

from stepscope.errors import DamagedError
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.item_log import ItemWrite, in_item_order, read_writes
from stepscope.history.record_store import RecordStore
from stepscope.history.records import BranchRecord, RecordPart
from stepscope.values.tree import Tree

SECTION = "store"
"""The key of a StoreSection in a document's `resume`."""
STORE_CALL = "store."
"""Begins the text of the event that notes a use of the user's own store, as in `store.put`."""


class LogPart(NamedTuple):
    """The first `length` writes of a log."""

    log: str
    length: int


class StoreSection(RecordPart):
    """What a checkpoint says about its graph's long-term store."""

    parts: list[LogPart] = msgspec.field(default_factory=list)
    """Their writes, one part after another, add up to the store."""
    is_copy: bool = False
    """Whether it is a fork's copy, and not the project's shared store."""
    is_provided: bool = False
    """Whether Stepscope provided the graph's store. If not, there are no parts."""
    own: str = ""
    """The class of a store that the user's code provides, which is not recorded."""

    def as_tree(self) -> Tree:
        return msgspec.json.decode(msgspec.json.encode(self))


def store_section(document: CheckpointDocument) -> StoreSection | None:
    """None if the graph had no long-term store, or if that was not recorded."""
    return section_from(document["resume"].get(SECTION)) if "resume" in document else None


def section_from(tree: Tree) -> StoreSection | None:
    try:
        return None if tree is None else msgspec.convert(tree, StoreSection)
    except msgspec.ValidationError as error:
        raise DamagedError(f"What the checkpoint says about its long-term store is damaged: {error}.") from None


def is_fork(branch: BranchRecord) -> bool:
    """Whether a branch began by going back, and not with an input."""
    return branch.how != "start" and not branch.is_turn


def own_store_warning(class_name: str) -> str:
    return (
        f"The long-term store ({class_name}) comes from your code, so it does not go back. "
        "This run sees it as it is now, and its writes go there."
    )


class ItemsAt(NamedTuple):
    """The long-term store at one checkpoint."""

    items: list[ItemWrite]
    """The write that gave each item its value."""
    written: list[ItemWrite]
    """What the checkpoint's own step wrote or deleted, in order."""

    @property
    def deleted(self) -> list[ItemWrite]:
        """What the checkpoint's own step deleted, and did not write again."""
        last = {write.name: write for write in self.written}
        return [write for write in last.values() if write.header.is_deleted]


class ItemReader:
    """A reader of the long-term store at any checkpoint. It keeps the logs of the last one, as writes never change."""

    def __init__(self, record_store: RecordStore) -> None:
        self.record_store = record_store
        self._logs: dict[str, list[ItemWrite]] = {}

    def items_at(self, checkpoint: CheckpointData) -> ItemsAt:
        section = store_section(checkpoint.document) or StoreSection()
        self._logs = {part.log: self._logs.get(part.log, []) for part in section.parts}
        items: dict[bytes, ItemWrite] = {}
        written = []
        for part in section.parts:
            writes = self._writes_in(part)
            written += [write for write in writes if write.header.checkpoint == checkpoint.id]
            for write in in_item_order(writes):
                if write.header.is_deleted:
                    items.pop(write.name, None)
                else:
                    items[write.name] = write
        return ItemsAt(list(items.values()), written)

    def _writes_in(self, part: LogPart) -> list[ItemWrite]:
        known = self._logs[part.log]
        length = known[-1].number if known else 0
        if length < part.length:
            known += read_writes(self.record_store, part.log, length, part.length)
        return known[: bisect_right(known, part.length, key=lambda write: write.number)]
