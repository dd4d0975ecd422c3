"""What an audit says of no steps, of one, and of many."""

import pytest

from stepscope.debug.control.auditing import outcome_of
from stepscope.history.findings import AuditReport, Finding

FINDING = Finding("run", "run-0", 0, "work", "It differs.", "work.n", "undeclared state", "", "")


@pytest.mark.parametrize(
    ("count", "findings", "is_waiting", "expected"),
    [
        (0, 1, False, "No step comes before that."),
        (0, 0, False, "This run has no step to replay yet."),
        (1, 1, False, "Before that, 1 step replayed as recorded."),
        (0, 0, True, "No run of this workflow is waiting."),
        (1, 1, True, "The waiting run cannot be resumed."),
        (2, 1, True, "1 of 2 waiting runs cannot be resumed."),
    ],
)
def test_an_outcome_reads_well_for_any_count(count, findings, is_waiting, expected):
    report = AuditReport(done=count, total=count, findings=[FINDING] * findings)
    assert outcome_of(report, is_waiting=is_waiting) == expected
