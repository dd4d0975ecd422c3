"""Typed, checksummed records on top of any store. Whatever goes wrong below comes out as a StoreError."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import takewhile
from operator import itemgetter
from typing import Any, ParamSpec, TypeVar
from zlib import crc32

import msgspec

from stepscope.errors import DamagedError, StepscopeError, StoreError
from stepscope.history.ids import checkpoint_id
from stepscope.history.packing import MAX_UNFOLDED_BYTES, Unpacker, blob_id, fetch_blobs
from stepscope.history.records import Body, StepRecord
from stepscope.history.store import Record, Store, new_tuple
from stepscope.values.tree import dumps

B = TypeVar("B", bound=Body)
T = TypeVar("T")
P = ParamSpec("P")

_PAGE = 2000
_body_of = itemgetter(Record._fields.index("body"))


def record_of(run: str, key: str, body: Body) -> Record:
    """The record that stores `body`, with its checksum."""
    kind = body.kind
    data = dumps(body)
    return new_tuple(Record, (kind, run, key, data, crc32(data, crc32(f"{kind}/{run}/{key}".encode())), 0))


def _are_intact(records: Sequence[Record]) -> list[bool]:
    return [
        type(body) is bytes and checksum == crc32(body, crc32(f"{kind}/{run}/{key}".encode()))
        for kind, run, key, body, checksum, _ in records
    ]


def is_intact(record: Record) -> bool:
    return _are_intact([record])[0]


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


class RecordStore:
    """A store seen as typed records: it checks their checksums, unpacks their blobs and decodes their bodies."""

    def __init__(self, store: Store) -> None:
        self.store = store
        named = type(store).__str__ is not object.__str__
        self.name = str(store) if named else f"the {type(store).__name__}"

    def call(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call one of the store's methods."""
        try:
            return method(*args, **kwargs)
        except StepscopeError:
            raise
        except Exception as error:
            writes = getattr(method, "__name__", "") in ("append", "delete", "acquire", "release")
            verb = "write to" if writes else "read"
            cause = str(error) or type(error).__name__
            raise StoreError(f"Cannot {verb} {self.name}: {cause}.") from error

    def damaged(self, record: Record, why: str) -> DamagedError:
        what = f"The {record.kind} record {record.key} of run {record.run}"
        if record.kind == StepRecord.kind and str(record.key).isdecimal():
            what = f"Checkpoint {checkpoint_id(record.run, int(record.key))}"
        return DamagedError(f"{what} in {self.name} is damaged: {why}.")

    def raw(self, cls: type[Body], run: str | None = None, **bounds: Any) -> list[Record]:
        """The records of one kind, with their bodies neither checked nor decoded."""
        records = self.call(self.store.read, cls.kind, run, **bounds)
        first = bounds.get("first")
        last = bounds.get("last")
        wanted = cls.kind
        for record in records:
            kind, owner, key, _, _, position = record
            if not (type(kind) is type(owner) is type(key) is str and type(position) is int):
                self._check_shape(record)
            in_range = (first is None or first <= key) and (last is None or key <= last)
            if not (in_range and kind == wanted and (run is None or run == owner)):
                raise self.damaged(record, "it was found in another record's place")
        return records

    def _check_shape(self, record: Record) -> None:
        if not (type(record.kind) is type(record.run) is type(record.key) is str):
            raise self.damaged(record, "its name is not text")
        if type(record.position) is not int:
            raise self.damaged(record, "its position is not a number")

    def _check_name(self, record: Record) -> None:
        """A record with a damaged name would be taken for another run's, and so be left out of its own."""
        if not self.call(self.store.read, record.kind, record.run, first=record.key, last=record.key):
            raise self.damaged(record, "it is not found under its own name")

    def number(self, record: Record) -> int:
        if not (record.key.isascii() and record.key.isdecimal()):
            raise self.damaged(record, "its key is not a number")
        return int(record.key)

    def everything(self, cursor: int = 0) -> Iterator[Record]:
        """All records after `cursor`, in the order in which they were stored."""
        while page := self.call(self.store.since, cursor, _PAGE):
            for record, is_sound in zip(page, _are_intact(page), strict=True):
                self._check_shape(record)
                if not is_sound:
                    self._check_name(record)
                if record.position <= cursor:
                    raise self.damaged(record, "it is out of order")
                cursor = record.position
                yield record

    def until_now(self, cursor: int = 0) -> Iterator[Record]:
        """Unlike `everything`, it ends however fast others write, and never within one append."""
        now = self.call(self.store.cursor)
        return takewhile(lambda record: record.position <= now, self.everything(cursor))

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        """Those that are there and intact."""
        return {id: body for id, body in self.call(self.store.blobs, ids).items() if blob_id(body) == id}

    def open_each(
        self, cls: type[T], records: Sequence[Record], *, unpack: bool = True, checkpoints: int = 1
    ) -> list[T | DamagedError]:
        """The bodies of `records`, or for each damaged one, the reason.

        Together they may unfold to as much as that many `checkpoints` of the largest size.
        """
        intact = _are_intact(records)
        if not unpack and all(intact):
            with contextlib.suppress(RecursionError, ValueError):  # then one by one, to tell which
                return list(map(_decoder(cls).decode, map(_body_of, records)))
        wanted = []
        if unpack:
            wanted = [record.body for record, is_sound in zip(records, intact, strict=True) if is_sound]
        unpacker = Unpacker(fetch_blobs(wanted, self.blobs))
        if unpacker.is_too_large(wanted, checkpoints):
            raise StoreError(
                f"The {records[0].kind} records of run {records[0].run} in {self.name} repeat their blobs so often "
                f"that they unfold to more than the limit of {checkpoints * MAX_UNFOLDED_BYTES // 2**20:,} MB."
            )
        decode = _decoder(cls).decode
        bodies: list[T | DamagedError] = []
        for record, is_sound in zip(records, intact, strict=True):
            try:
                if not is_sound:
                    raise ValueError("its checksum does not match")
                data = unpacker.unpack(record.body) if unpack else record.body
                bodies.append(decode(data))
            except KeyError as missing:
                bodies.append(self.damaged(record, f"the blob {missing.args[0]} that it needs is missing or damaged"))
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                bodies.append(self.damaged(record, str(error)))
        return bodies

    def open(self, cls: type[T], records: Sequence[Record]) -> list[T]:
        """The bodies of `records`. Raises DamagedError for the first that is damaged."""
        bodies = self.open_each(cls, records)
        for body in bodies:
            if isinstance(body, DamagedError):
                raise body
        return bodies  # type: ignore[return-value]

    def read(self, cls: type[B], run: str | None = None, **bounds: Any) -> list[tuple[Record, B]]:
        records = self.raw(cls, run, **bounds)
        return list(zip(records, self.open(cls, records), strict=True))

    def get(self, cls: type[B], run: str, key: str) -> B | None:
        found = self.read(cls, run, first=key, last=key)
        return found[0][1] if found else None
