"""What people add to history: names of branches, and bookmarks and notes on checkpoints."""

import secrets

from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import MarkRecord


def branch_subject(run: str, branch: int) -> str:
    return f"{run}-b{branch}"


def read_marks(record_store: RecordStore, run: str) -> dict[str, MarkRecord]:
    """A run's marks by their subject, which is the id of a checkpoint or of a branch."""
    found = sorted(record_store.read(MarkRecord, run), key=lambda pair: pair[0].position)
    newest = {mark.subject: mark for _, mark in found}
    return {subject: mark for subject, mark in newest.items() if mark.text or mark.bookmarked}


def store_mark(record_store: RecordStore, mark: MarkRecord) -> None:
    record = record_of(mark.subject.partition("-")[0], secrets.token_hex(8), mark)
    record_store.call(record_store.store.append, [record], {}, None)
