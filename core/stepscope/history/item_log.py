"""The records of a long-term store: numbered writes of items, in logs that only grow.

A project has one shared log, and each fork has a log of its own. A checkpoint only says how long each log was.
All these records are stored under `STORE`, since they outlive the run that wrote them.
"""

import contextlib
import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from stepscope.errors import DamagedError, RecordConflict
from stepscope.history.ids import number_key
from stepscope.history.packing import Packer
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import STORE, Body, RecordPart
from stepscope.history.store import Record
from stepscope.values.tree import Tree, dumps

END = 999_999_999
"""A length that no log goes beyond."""


class SharedLogRecord(Body):
    """The id of a project's shared log. It is random, so that a log from another store is never taken for it."""

    kind = "shared_log"
    log: str


class ItemRecord(Body):
    """One write of one item. Its key is its log's id and its number there, from 1."""

    kind = "item"
    namespace: list[Tree]
    key: Tree
    since: int
    """The number of the write that added the item to this log, which gives the items their order."""
    checkpoint: str
    """The one that the writing step was to make."""
    executor: str = ""
    is_deleted: bool = False
    value: Tree | UnsetType = UNSET
    created_at: str = ""
    updated_at: str = ""
    vectors: dict[str, str] = field(default_factory=dict)
    """Its embeddings, by field, as base64 of little-endian 64-bit floats."""
    dims: int = 0
    """What the index said of their length."""


class ItemHeader(RecordPart):
    """The part of an ItemRecord that can be read without its blobs."""

    namespace: list[Tree]
    key: Tree
    since: int
    checkpoint: str
    executor: str = ""
    is_deleted: bool = False


class ItemWrite(NamedTuple):
    """A write as a log lists it. `open_writes` gives its value."""

    log: str
    number: int
    name: bytes
    """Equal for all writes of one item."""
    header: ItemHeader
    record: Record


def item_name(namespace: list[Tree], key: Tree) -> bytes:
    return dumps([namespace, key])


def fork_log(run: str, branch: int) -> str:
    """The id of the log that has a fork's own writes."""
    return f"{run}-b{branch}"


def run_of_log(log: str) -> str:
    """The run whose fork wrote a log. Empty for a shared log."""
    return log.rpartition("-")[0]


def log_of(record: Record) -> str:
    return record.key.rpartition("-")[0]


def _key(log: str, number: int) -> str:
    return f"{log}-{number_key(number)}"


def _number_of(record_store: RecordStore, record: Record) -> int:
    return record_store.number(record._replace(key=record.key.rpartition("-")[2]))


def _project_key(project: str) -> str:
    return hashlib.sha256(project.encode(errors="surrogatepass")).hexdigest()[:16]


def find_shared_log(record_store: RecordStore, project: str) -> str:
    """Empty until the project has written an item."""
    found = record_store.get(SharedLogRecord, STORE, _project_key(project))
    return found.log if found else ""


def create_shared_log(record_store: RecordStore, project: str) -> str:
    record = record_of(STORE, _project_key(project), SharedLogRecord(secrets.token_hex(8)))
    with contextlib.suppress(RecordConflict):  # another run was first
        record_store.call(record_store.store.append, [record], {}, None)
    return find_shared_log(record_store, project)


def log_length(record_store: RecordStore, log: str) -> int:
    last = record_store.raw(ItemRecord, STORE, first=_key(log, 0), last=_key(log, END), limit=1, reverse=True)
    return _number_of(record_store, last[0]) if last else 0


def read_writes(record_store: RecordStore, log: str, after: int = 0, until: int = END) -> list[ItemWrite]:
    """In order. Pruning and export leave out the writes that nothing can see, but never one that ends a part."""
    records = record_store.raw(ItemRecord, STORE, first=_key(log, after + 1), last=_key(log, until))
    writes = []
    for record, header in zip(records, record_store.open_each(ItemHeader, records, unpack=False), strict=True):
        if isinstance(header, DamagedError):
            raise header
        name = item_name(header.namespace, header.key)
        writes.append(ItemWrite(log, _number_of(record_store, record), name, header, record))
    if after < until < END and not (writes and writes[-1].number == until):
        raise DamagedError(
            f"The long-term store of this checkpoint is missing from {record_store.name}, which has no item record "
            f"{_key(log, until)}. If the run was exported by an older Stepscope, export it again."
        )
    return writes


def in_item_order(writes: Sequence[ItemWrite]) -> list[ItemWrite]:
    """One log's writes, in an order that adds the items as they were first added, even if old writes are gone."""
    return sorted(writes, key=lambda write: write.header.since)


def open_writes(record_store: RecordStore, writes: Sequence[ItemWrite]) -> list[ItemRecord]:
    return record_store.open(ItemRecord, [write.record for write in writes])


def append_writes(record_store: RecordStore, log: str, length: int, items: Sequence[ItemRecord]) -> bool:
    """Store all or none. False if the log no longer has this length, because another writer was first."""
    packer = Packer()
    records = []
    for number, item in enumerate(items, length + 1):
        packed = replace(item, value=packer.pack(item.value), vectors=packer.pack(item.vectors))
        records.append(record_of(STORE, _key(log, number), packed))
    try:
        record_store.call(record_store.store.append, records, packer.take_blobs(), None)
    except RecordConflict:
        return False
    return True
