import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import stepscope as ss
from stepscope.history.stores.json_directory import JsonDirectoryStore
from stepscope.history.stores.memory import MemoryStore
from stepscope.history.stores.sqlite import SqliteStore
from stepscope.testing import check_store
from stepscope.testing.store_checks import CHECKS, SHARED_CHECKS


def test_the_memory_store_conforms():
    assert check_store(lambda name: MemoryStore(), shared=False) is None


@pytest.mark.parametrize("store", [SqliteStore, JsonDirectoryStore])
async def test_the_stores_on_disk_conform_even_when_checked_from_an_event_loop(store, tmp_path):
    assert check_store(lambda name: store(tmp_path / name)) is None


def test_the_store_in_the_manual_conforms_and_needs_no_pytest(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "stores.md").read_text(encoding="utf-8")
    samples = re.findall(r"```python\n(.*?)```", manual.partition("## A store of your own")[2], re.DOTALL)
    script = tmp_path / "sample.py"
    script.write_text("\n".join(["import sys; sys.modules['pytest'] = None", *samples]), encoding="utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "DictStore conforms\n")


def test_a_store_in_place_of_a_function_is_refused():
    with pytest.raises(ss.StepscopeError, match="needs a function that opens a store, not a MemoryStore"):
        check_store(MemoryStore())


def test_an_exception_of_the_store_is_reported_with_its_traceback():
    class Offline(MemoryStore):
        def cursor(self):
            raise ConnectionError("no route")

    with pytest.raises(ss.StepscopeError, match=r"a new store is empty: it raised ConnectionError") as raised:
        check_store(lambda name: Offline(), shared=False)
    assert isinstance(raised.value.__cause__, ConnectionError)


class StartsAtOne(MemoryStore):
    def cursor(self):
        return super().cursor() or 1


class SignsChecksums(MemoryStore):
    def append(self, records, blobs, lease):
        signed = [each._replace(checksum=(each.checksum + 2**31) % 2**32 - 2**31) for each in records]
        super().append(signed, blobs, lease)


class SortsWithoutCase(MemoryStore):
    def read(self, *args, reverse=False, **bounds):
        found = super().read(*args, reverse=reverse, **bounds)
        return sorted(found, key=lambda each: (each.run, each.key.lower()), reverse=reverse)


class LimitsBeforeReversing(MemoryStore):
    def read(self, *args, reverse=False, **bounds):
        return super().read(*args, **bounds)[:: -1 if reverse else 1]


class IgnoresThePageSize(MemoryStore):
    def since(self, cursor, limit):
        return super().since(cursor, 10**6)


class RewritesRepeatedRecords(MemoryStore):
    def append(self, records, blobs, lease):
        self.delete(records, (), None)
        super().append(records, blobs, lease)


class StoresBlobsBeforeChecking(MemoryStore):
    def append(self, records, blobs, lease):
        super().append([], blobs, lease)
        super().append(records, {}, lease)


class LooksUpOnlySomeBlobs(MemoryStore):
    def blobs(self, ids):
        return super().blobs(list(ids)[:999])


class KeepsTheFirstBlob(MemoryStore):
    def append(self, records, blobs, lease):
        super().append(records, blobs | self.blobs(blobs), lease)


class DeletesAcrossRuns(MemoryStore):
    def delete(self, records, blobs, cursor):
        namesakes = [each for named in records for each in self.read(named.kind, first=named.key, last=named.key)]
        return super().delete(namesakes, blobs, cursor)


class DeletesWhateverTheCursor(MemoryStore):
    def delete(self, records, blobs, cursor):
        return super().delete(records, blobs, None)


class CursorFallsBack(MemoryStore):
    def cursor(self):
        return max((each.position for each in self.since(0, 10**6)), default=0)


class StealsLeases(MemoryStore):
    def acquire(self, run):
        self.close()
        return super().acquire(run)


class IgnoresLeases(MemoryStore):
    def append(self, records, blobs, lease):
        super().append(records, blobs, None)


class BelongsToOneThread(MemoryStore):
    def __init__(self):
        super().__init__()
        self.thread = threading.get_ident()

    def append(self, records, blobs, lease):
        assert threading.get_ident() == self.thread
        super().append(records, blobs, lease)


class KnowsOnlySomeKinds(MemoryStore):
    def append(self, records, blobs, lease):
        super().append([each for each in records if each.kind != "snapshot"], blobs, lease)


class ForgetsBlobsOnClosing(SqliteStore):
    closed = False

    def close(self):
        if not self.closed:
            self.closed = True
            self.delete([], self.blob_ids(), None)
            super().close()


class SeesNoOtherOwner(SqliteStore):
    def is_leased(self, run):
        return False


class SeesNoOtherWriter(SqliteStore):
    has_written = False

    def append(self, records, blobs, lease):
        self.has_written = True
        super().append(records, blobs, lease)

    def since(self, cursor, limit):
        return super().since(cursor, limit) if self.has_written else []


BROKEN_STORES = {
    "a new store is empty": StartsAtOne,
    "records come back exactly": SignsChecksums,
    "names are plain strings": SortsWithoutCase,
    "reads select by kind run and key": LimitsBeforeReversing,
    "since follows the order of appends": IgnoresThePageSize,
    "a repeated append changes nothing": RewritesRepeatedRecords,
    "a conflict stores nothing": StoresBlobsBeforeChecking,
    "blobs come back exactly": LooksUpOnlySomeBlobs,
    "a blob given again is repaired": KeepsTheFirstBlob,
    "delete takes only what is named": DeletesAcrossRuns,
    "delete minds the cursor": DeletesWhateverTheCursor,
    "positions are never used again": CursorFallsBack,
    "a run has one owner": StealsLeases,
    "a former owner is fenced off": IgnoresLeases,
    "threads may write at once": BelongsToOneThread,
    "a workflow runs on it": KnowsOnlySomeKinds,
    "all outlasts closing": ForgetsBlobsOnClosing,
    "leases hold between connections": SeesNoOtherOwner,
    "connections may write at once": SeesNoOtherWriter,
}


@pytest.mark.parametrize("check", [check.__name__.replace("_", " ") for check in (*CHECKS, *SHARED_CHECKS)])
def test_each_check_catches_a_broken_store(check, tmp_path):
    broken = BROKEN_STORES[check]
    shared = issubclass(broken, SqliteStore)
    with pytest.raises(ss.StepscopeError, match=f"\n  - {check}: "):
        check_store(lambda name: broken(tmp_path / name) if shared else broken(), shared=shared)
