"""The store protocol. A store keeps records, blobs and leases, and knows nothing of what they mean."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from stepscope.errors import LeaseRefused, RecordConflict, StoreError

FORMAT_VERSION = 1

RUN = "run"
"""The kind and the key of a run's first record. A built-in store lets no owner write on once that has vanished."""

new_tuple = tuple.__new__
"""Makes a named tuple from all its fields in a third of the time, for what is made in every step."""


class Record(NamedTuple):
    """The unit that a store keeps.

    `kind`, `run` and `key` name it: up to 100 ASCII characters each. `body` is compact JSON.
    """

    kind: str
    run: str
    key: str
    body: bytes
    checksum: int
    """32 bits, unsigned. Stepscope makes and checks it; a store only keeps it."""
    position: int = 0
    """Set by the store: it grows with each new record, and is never used again."""


class Lease(NamedTuple):
    """The ownership of a run. Each new lease on a run has a greater token."""

    run: str
    token: int


class Store(Protocol):
    """The protocol of a store, which keeps records, blobs and leases.

    Methods may be called from any thread. Any exception that they raise is reported as the cause.
    """

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        """Store all of it or none.

        A record that is already there with the same body is skipped; with another body, raise
        RecordConflict. Blobs are compact JSON under 32 hex digits of their hash; one that is given again
        replaces a stored copy that differs, which must be damaged. If `lease` is given and is not the one
        now held, raise LeaseRefused.
        """

    def read(
        self,
        kind: str,
        run: str | None = None,
        *,
        first: str | None = None,
        last: str | None = None,
        limit: int | None = None,
        reverse: bool = False,
    ) -> list[Record]:
        """Records of one kind, ordered by run and key as plain strings. `first` and `last` are inclusive keys."""

    def since(self, cursor: int, limit: int) -> list[Record]:
        """The first `limit` records whose position is greater than `cursor`, in order of position.

        A record must not become visible before one with a smaller position, or followers would miss that one.
        """

    def cursor(self) -> int:
        """The greatest position given out so far, or 0."""

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        """Those of the blobs that the store has."""

    def blob_ids(self) -> list[str]:
        """The ids of all blobs."""

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        """Delete the records with these names, all or none, then the blobs. What is not there is ignored.

        If `cursor` is given and is not the current one, do nothing and return False.
        """

    def acquire(self, run: str) -> Lease:
        """Take the lease on a run, or raise LeaseRefused while a living owner holds it."""

    def release(self, lease: Lease) -> None:
        """Give a lease up. One that is no longer held is ignored."""

    def is_leased(self, run: str) -> bool:
        """Whether a living owner holds the run."""

    def close(self) -> None:
        """Release the leases taken through this object, and its files or connections. May be repeated."""


def conflict_error(record: Record) -> RecordConflict:
    return RecordConflict(f"Run {record.run} already has a different {record.kind} record {record.key}.")


def owned_elsewhere_error(run: str) -> LeaseRefused:
    return LeaseRefused(f"Run {run} already has an owner: another process, or a Run in this one that is still open.")


def stale_lease_error(lease: Lease) -> LeaseRefused:
    return LeaseRefused(f"Run {lease.run} is no longer owned by this writer, so the write was rejected.")


def store_gone_error(store: object, part: object) -> StoreError:
    what = "it" if str(part) == str(store) else part
    return StoreError(f"The store {store} is gone: {what} was deleted, moved or replaced while it was in use.")


def run_gone_error(store: object, run: str) -> StoreError:
    return StoreError(f"Run {run} is gone from {store}: its records were deleted while it was in use.")


def begins_run(records: Sequence[Record], lease: Lease) -> bool:
    return any(record[:3] == (RUN, lease.run, RUN) for record in records)


def check_version(where: object, version: object) -> None:
    if type(version) is int and version > FORMAT_VERSION:
        raise StoreError(
            f"{where} has format version {version}, from a newer Stepscope; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade Stepscope to open it. The store was left untouched."
        )
    if type(version) is not int or version != FORMAT_VERSION:
        raise StoreError(f"{where} is damaged: {version!r} is not a format version. It was left untouched.")


def quick_count(store: Store, kind: str, run: str, last: str) -> int | None:
    """The number of records up to a key, if the store has the optional method that counts without reading."""
    count = getattr(store, "count_up_to", None)
    if not callable(count):
        return None
    number: int | None = count(kind, run, last)
    return number
