"""What people add to history: names of branches, and bookmarks and notes on checkpoints."""

import secrets

from stepscope.history.ledger import Ledger, record_of
from stepscope.history.records import MarkRecord


def branch_subject(run: str, branch: int) -> str:
    return f"{run}-b{branch}"


def read_marks(ledger: Ledger, run: str) -> dict[str, MarkRecord]:
    """By subject: a checkpoint's id, or a branch's."""
    found = sorted(ledger.read(MarkRecord, run), key=lambda pair: pair[0].position)
    newest = {mark.subject: mark for _, mark in found}
    return {subject: mark for subject, mark in newest.items() if mark.text or mark.bookmarked}


def store_mark(ledger: Ledger, mark: MarkRecord) -> None:
    record = record_of(mark.subject.partition("-")[0], secrets.token_hex(8), mark)
    ledger.call(ledger.store.append, [record], {}, None)
