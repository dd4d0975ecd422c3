"""What people add to history: names of runs and branches, and bookmarks and notes on checkpoints."""

import secrets

from stepscope.errors import StepscopeError
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import MarkRecord
from stepscope.values.tree import storable_text

LONGEST_RUN_NAME = 100


def branch_subject(run: str, branch: int) -> str:
    return f"{run}-b{branch}"


def read_marks(record_store: RecordStore, run: str) -> dict[str, MarkRecord]:
    """A run's marks by their subject, which is the id of a checkpoint, of a branch or of the run."""
    found = sorted(record_store.read(MarkRecord, run), key=lambda pair: pair[0].position)
    newest = {mark.subject: mark for _, mark in found}
    return {subject: mark for subject, mark in newest.items() if mark.text or mark.bookmarked}


def read_run_names(record_store: RecordStore, run: str | None = None) -> dict[str, str]:
    """Of one run or of all, by id. A damaged mark is left for `read_marks` to report."""
    records = sorted(record_store.raw(MarkRecord, run), key=lambda record: record.position)
    marks = zip(records, record_store.open_each(MarkRecord, records), strict=True)
    newest = {
        record.run: mark.text for record, mark in marks if type(mark) is MarkRecord and mark.subject == record.run
    }
    return {id: name for id, name in newest.items() if name}


def checked_run_name(text: str) -> str:
    """As one line."""
    name = storable_text(" ".join(text.split()))
    if len(name) > LONGEST_RUN_NAME:
        raise StepscopeError(f"A run's name may have {LONGEST_RUN_NAME} characters, and this one has {len(name):,}.")
    return name


def store_mark(record_store: RecordStore, mark: MarkRecord) -> None:
    record = record_of(mark.subject.partition("-")[0], secrets.token_hex(8), mark)
    record_store.call(record_store.store.append, [record], {}, None)
