"""From a variable, or a part of it, to the line that set it."""

import pytest

from stepscope.debug.lines.setters import line_that_set
from stepscope.values.paths import parse_path
from tests.lines.recording_rig import moments_at, record

SOURCE = """
    LIMIT = 3
    def make(n):
        return {"n": n}
    def use(given, rows):
        return LIMIT
    def main():
        rows = [make(1), make(2)]
        for row in rows:
            rate = 0
            row["rate"] = rate
        numbers = [5]
        numbers.append(6)
        numbers.insert(0, 4)
        copy = dict(rows[0])
        totals = {}
        for key in "ab": totals[key] = 0
        use(7, rows)
    """


@pytest.mark.parametrize(
    ("path", "line", "run"),
    [
        ("rate", 9, 1),
        ("row", 8, 1),
        ("rows[0].rate", 10, 0),
        ("rows[1].n", 3, 1),
        ("numbers", 11, 0),
        ("numbers[2]", 12, 0),
        ("numbers[1]", 11, 0),
        ("copy.rate", 10, 0),
        ("totals.b", 16, 1),
    ],
)
def test_a_variable_leads_to_the_line_and_the_pass_that_set_it(tmp_path, path, line, run):
    cursor = record(tmp_path, SOURCE)
    cursor.go_to(moments_at(cursor, 17)[0])
    assert line_that_set(cursor, cursor.selected.frame.variables, parse_path(path)) == (
        moments_at(cursor, line)[run],
        "",
    )


def test_a_parameter_leads_to_the_call_and_a_constant_to_no_line(tmp_path):
    cursor = record(tmp_path, SOURCE)
    cursor.go_to(moments_at(cursor, 5)[0])
    frame = cursor.selected.frame
    assert line_that_set(cursor, frame.variables, ("given",)).moment == moments_at(cursor, 17)[0]
    found = line_that_set(cursor, frame.module, ("LIMIT",))
    assert found.moment is None and found.remark.startswith("No recorded line set LIMIT.")
