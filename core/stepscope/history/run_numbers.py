"""The numbers by which people know runs. They follow the store's order, and stay when other runs go."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from stepscope.history.record_store import RecordStore
from stepscope.history.records import STORE, PruneRecord

PRUNE_KEY = "last"


class RunNumbers(NamedTuple):
    """The number of each run in a store, oldest first, and the last number that was given out."""

    by_run: dict[str, int]
    last: int

    def skipped_without(self, gone: Container[str]) -> dict[str, int]:
        """What a PruneRecord must say for the other runs to keep their numbers."""
        left = [(run, number) for run, number in self.by_run.items() if run not in gone]
        following = [*(number for _, number in left), self.last + 1]
        gaps = {run: after - number - 1 for (run, number), after in zip([("", 0), *left], following, strict=True)}
        return {run: gap for run, gap in gaps.items() if gap}


def read_run_numbers(record_store: RecordStore, runs: Iterable[str]) -> RunNumbers:
    """`runs` are all that the store has, oldest first. If the notice is damaged, they are numbered from 1."""
    notices = record_store.open_each(PruneRecord, record_store.raw(PruneRecord, STORE))
    skipped = next((each.skipped for each in notices if isinstance(each, PruneRecord)), {})
    numbers = {}
    last = skipped.get("", 0)
    for run in runs:
        numbers[run] = last + 1
        last += 1 + skipped.get(run, 0)
    return RunNumbers(numbers, last)
