"""An index of records in memory, for the stores that have no database to do it."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from stepscope.history.store import Record, conflict_error, new_tuple


class RecordIndex:
    """An index of records by name and by position. Its store does the locking."""

    def __init__(self) -> None:
        self.cursor = 0
        self._records: dict[tuple[str, str, str], Record] = {}
        self._keys: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._log: list[Record] = []

    def unstored(self, records: Sequence[Record], body_of: Callable[[Record], bytes]) -> list[Record]:
        """Those of `records` that are new. A contradiction is refused."""
        fresh: dict[tuple[str, str, str], Record] = {}
        for record in records:
            name = record[:3]
            known = self._records.get(name)
            if known is None:
                first = fresh.setdefault(name, record)
                if record.body != first.body:
                    raise conflict_error(record)
            elif record.body != body_of(known):
                raise conflict_error(record)
        return list(fresh.values())

    def add(self, record: Record) -> bool:
        """Add a record at the next position. False if there is a record of that name already."""
        kind, run, key, body, checksum, _ = record
        positioned = new_tuple(Record, (kind, run, key, body, checksum, self.cursor + 1))
        if self._records.setdefault((kind, run, key), positioned) is not positioned:
            return False
        bisect.insort(self._keys[kind][run], key)
        self._log.append(positioned)
        self.cursor += 1
        return True

    def remove(self, names: Iterable[tuple[str, str, str]]) -> None:
        gone = {name for name in names if self._records.pop(name, None)}
        for kind, run in {name[:2] for name in gone}:
            self._keys[kind][run] = [key for key in self._keys[kind][run] if (kind, run, key) not in gone]
        if gone:
            self._log = [record for record in self._log if record[:3] not in gone]

    def read(
        self,
        kind: str,
        run: str | None,
        first: str | None,
        last: str | None,
        limit: int | None,
        reverse: bool,
    ) -> list[Record]:
        runs = self._keys.get(kind, {})

        def records_of(run: str) -> Iterable[Record]:
            keys = runs.get(run, [])
            start = 0 if first is None else bisect.bisect_left(keys, first)
            stop = len(keys) if last is None else bisect.bisect_right(keys, last)
            indexes = range(start, stop)
            if reverse:
                indexes = indexes[::-1]
            return (self._records[kind, run, keys[index]] for index in indexes)

        chosen = sorted(runs, reverse=reverse) if run is None else [run]
        return list(islice((record for each in chosen for record in records_of(each)), limit))

    def kinds_of(self, run: str) -> list[str]:
        return [kind for kind, runs in self._keys.items() if runs.get(run)]

    def since(self, cursor: int, limit: int) -> list[Record]:
        start = bisect.bisect_right(self._log, cursor, key=lambda record: record.position)
        return self._log[start : start + limit]
