"""LangGraph's InMemoryStore, with its items kept in the run's own store."""

import asyncio
import base64
import inspect
import struct
import threading
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol, cast

from langgraph.store.base import IndexConfig, Item, Op, PutOp, Result
from langgraph.store.memory import InMemoryStore

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.langgraph.store_logs import StoreLogs
from stepscope.errors import ValueRefused
from stepscope.history.item_log import (
    ItemRecord,
    ItemWrite,
    append_writes,
    in_item_order,
    item_name,
    open_writes,
    read_writes,
)
from stepscope.values.display import plain

_Name = tuple[tuple[str, ...], str]
_Vectors = dict[str, list[float]]


class StoreUser(Protocol):
    """The run that uses a LoggedStore."""

    codec: ObjectCodec

    def writer(self) -> tuple[str, str]:
        """The checkpoint that the step in progress will make, and the node whose code runs."""

    def warn(self, text: str) -> None: ...


class _Content(NamedTuple):
    """An item as InMemoryStore holds it."""

    item: Item
    vectors: _Vectors


class LoggedStore(InMemoryStore):
    """The long-term store of one branch. It must be made on the event loop that drives the graph.

    InMemoryStore answers every read, from `_data` and `_vectors`, which are first brought up to date with the logs.
    A write is stored before it returns, as in a database, so other runs see it even if its step then fails.
    """

    def __init__(self, logs: StoreLogs, index: Mapping[str, Any] | None, user: StoreUser) -> None:
        super().__init__(index=cast(IndexConfig, dict(index)) if index else None)
        self._logs = logs
        self._user = user
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._embeds_only_async = inspect.iscoroutinefunction((index or {}).get("embed"))
        self._lock = threading.RLock()
        self._unread_parts = list(logs.inherited)
        self._length = 0
        """How much of the current log has been applied."""
        self._since: dict[bytes, int] = {}
        """For each item of the current log, the number of the write that added it."""

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if self._embeds_only_async and threading.get_ident() != self._loop_thread:
            # LangGraph's server lets a synchronous node use such an index too.
            return asyncio.run_coroutine_threadsafe(self.abatch(ops), self._loop).result()
        ops = list(ops)
        results = super().batch(self._reads_in(ops))
        if puts := _puts_in(ops):
            scratch = self._scratch()
            scratch.batch(puts)
            self._write(puts, scratch)
        return _in_order(ops, results)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        results = await super().abatch(self._reads_in(ops))
        if puts := _puts_in(ops):
            scratch = self._scratch()
            await scratch.abatch(puts)
            self._write(puts, scratch)
        return _in_order(ops, results)

    def _reads_in(self, ops: list[Op]) -> list[Op]:
        reads: list[Op] = [op for op in ops if not isinstance(op, PutOp)]
        if reads:
            self._catch_up()
        return reads

    def _prepare_ops(self, ops: Iterable[Op]) -> Any:
        """This is where InMemoryStore goes through its items, which no other thread may change meanwhile."""
        with self._lock:
            return super()._prepare_ops(ops)

    def _scratch(self) -> InMemoryStore:
        """An empty store with the same index. It makes the items and their embeddings before they are stored."""
        if self.index_config is None:
            return InMemoryStore()
        return InMemoryStore(index=cast(IndexConfig, {**self.index_config, "embed": self.embeddings}))

    # Writing

    def _write(self, puts: list[PutOp], scratch: InMemoryStore) -> None:
        names = list(dict.fromkeys((op.namespace, op.key) for op in puts))
        with self._lock:
            log = self._logs.current_for_writing()
            while True:
                self._catch_up()
                contents = {name: self._content_of(name, scratch) for name in names}
                records = [
                    self._record_of(name, content, number)
                    for number, (name, content) in enumerate(contents.items(), self._length + 1)
                ]
                if append_writes(self._logs.record_store, log, self._length, records):
                    break
            for (name, content), record in zip(contents.items(), records, strict=True):
                self._set(name, content)
                self._note_since(item_name(record.namespace, record.key), record.since, record.is_deleted)
            self._length += len(records)

    def _content_of(self, name: _Name, scratch: InMemoryStore) -> _Content | None:
        namespace, key = name
        item = scratch._data[namespace].get(key)
        if item is None:
            return None
        # InMemoryStore keeps an item's earlier embeddings of the fields that a write does not embed.
        return _Content(item, self._vectors[namespace].get(key, {}) | scratch._vectors[namespace].get(key, {}))

    def _record_of(self, name: _Name, content: _Content | None, number: int) -> ItemRecord:
        encode = self._user.codec.encode
        namespace = [encode(label) for label in name[0]]
        key = encode(name[1])
        since = self._since.get(item_name(namespace, key), number)
        checkpoint, executor = self._user.writer()
        record = ItemRecord(namespace, key, since, checkpoint, executor, is_deleted=content is None)
        if content is not None:
            record.value = encode(content.item.value)
            record.created_at = content.item.created_at.isoformat()
            record.updated_at = content.item.updated_at.isoformat()
            record.vectors = {field: _vector_text(vector) for field, vector in content.vectors.items()}
            record.dims = self._dims if content.vectors else 0
        return record

    @property
    def _dims(self) -> int:
        return int((self.index_config or {}).get("dims") or 0)

    # Reading

    def values_in(self, namespace: tuple[str, ...], key: str | None) -> list[Any]:
        """Of one item, or without a key of all that a search of the namespace could find. Nothing is embedded."""
        with self._lock:
            self._catch_up()
            if key is not None:
                return [item.value] if (item := self._data.get(namespace, {}).get(key)) else []
            found = (items for name, items in self._data.items() if name[: len(namespace)] == namespace)
            return [item.value for items in found for item in items.values()]

    def _catch_up(self) -> None:
        record_store = self._logs.record_store
        with self._lock:
            while self._unread_parts:
                part = self._unread_parts[0]
                self._apply(read_writes(record_store, part.log, until=part.length))
                del self._unread_parts[0]
            log = self._logs.current()
            if log and (writes := read_writes(record_store, log, self._length)):
                self._apply(writes)
                for write in writes:
                    self._note_since(write.name, write.header.since, write.header.is_deleted)
                self._length = writes[-1].number

    def _note_since(self, name: bytes, since: int, is_deleted: bool) -> None:
        if is_deleted:
            self._since.pop(name, None)
        else:
            self._since[name] = since

    def _apply(self, writes: Sequence[ItemWrite]) -> None:
        """Only each item's last write is opened. Its earlier ones only give it its place."""
        last = [write for write in {write.name: write for write in writes}.values() if not write.header.is_deleted]
        records = open_writes(self._logs.record_store, last)
        contents = {write.name: self._decode(record) for write, record in zip(last, records, strict=True)}
        for write in in_item_order(writes):
            self._set(self._name_of(write.header), None if write.header.is_deleted else contents.get(write.name))

    def _set(self, name: _Name, content: _Content | None) -> None:
        namespace, key = name
        if content is None:
            self._data[namespace].pop(key, None)
            self._vectors[namespace].pop(key, None)
        else:
            self._data[namespace][key] = content.item
            self._vectors[namespace][key] = content.vectors

    def _name_of(self, stored: Any) -> _Name:
        decode = self._user.codec.decode
        return tuple(decode(stored.namespace)), decode(stored.key)

    def _decode(self, record: ItemRecord) -> _Content:
        namespace, key = self._name_of(record)
        try:
            value = self._user.codec.decode(record.value)
        except ValueRefused as error:
            self._user.warn(f"An item of the long-term store is given as plain data, since {error}.")
            value = plain(record.value)
        created_at = datetime.fromisoformat(record.created_at)
        updated_at = datetime.fromisoformat(record.updated_at)
        item = Item(value=value, key=key, namespace=namespace, created_at=created_at, updated_at=updated_at)
        if record.vectors and self.index_config and record.dims != self._dims:
            self._user.warn(
                f"The long-term store has items that were embedded with {record.dims} dimensions, but its index "
                f"now has {self._dims}. A search gives them no score until they are written again."
            )
            return _Content(item, {})
        return _Content(item, {field: _vector_from(text) for field, text in record.vectors.items()})


def _puts_in(ops: list[Op]) -> list[PutOp]:
    return [op for op in ops if isinstance(op, PutOp)]


def _in_order(ops: list[Op], results_of_reads: list[Result]) -> list[Result]:
    results = iter(results_of_reads)
    return [None if isinstance(op, PutOp) else next(results) for op in ops]


def _vector_text(vector: Sequence[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}d", *vector)).decode()


def _vector_from(text: str) -> list[float]:
    data = base64.b64decode(text)
    return list(struct.unpack(f"<{len(data) // 8}d", data))
