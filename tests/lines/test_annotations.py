"""Inline values, dimmed lines and the passes of loops."""

import pytest

from stepscope.debug.lines.annotations import annotations
from tests.lines.recording_rig import moments_at, record

MARGINS = """
    from dataclasses import dataclass

    @dataclass
    class Row:
        id: int
        tags: list
        qty: int
        cny: float

    def margin(row):
        cost = row.qty * 3
        return (row.cny - cost) / row.cny

    def margins(rows):
        result = []
        for row in rows:
            result.append(margin(row))
        return sum(result)

    def main():
        try:
            margins([Row(n, [], 4, 0.0 if n == 7 else 2.0) for n in range(10)])
        except ZeroDivisionError:
            pass
    """


def shown(cursor, line, run=0, origin="replay"):
    cursor.go_to(moments_at(cursor, line)[run])
    return annotations(cursor, origin)


def values(notes):
    return {line: [each.text for each in found] for line, found in notes.values.items()}


def passes(notes):
    return {line: each.text for line, each in notes.passes.items()}


def test_a_failing_line_shows_what_it_reads_and_its_callers_pass(tmp_path):
    notes = shown(record(tmp_path, MARGINS), 12, -1)
    assert values(notes) == {
        10: ["row = Row(id=7, qty=4, …)"],
        11: ["cost = 12"],
        12: ["row.cny = 0.0", "raises ZeroDivisionError"],
        14: ["rows = 10 items"],
        15: ["result = 7 items"],
        16: ["row = Row(id=7, qty=4, …)"],
    }
    assert passes(notes).pop(22, "pass 10 of 10") == "pass 10 of 10"  # from Python 3.12 on, it is in `main`
    assert passes(notes)[16] == "pass 8 of 8"
    assert notes.dimmed == {18}


BRANCHES = """
    def main():
        seen = []
        for n in (1, 2, 3):
            if n == 1:
                first = n * 10
                seen.append(first)
            n += 100
        return seen
    """


def test_no_value_of_an_earlier_pass_or_a_later_line_is_shown(tmp_path):
    cursor = record(tmp_path, BRANCHES)
    assert values(shown(cursor, 7)) == {2: ["seen = [10]"], 3: ["n = 1"], 5: ["first = 10"], 6: ["seen = [10]"]}
    assert values(shown(cursor, 3, 1)) == {2: ["seen = [10]"]}
    assert values(shown(cursor, 7, 1)) == {2: ["seen = [10]"], 3: ["n = 2"]}
    assert values(shown(cursor, 8)) == {2: ["seen = [10]"], 3: ["n = 3"], 7: ["n = 103"], 8: ["returns [10]"]}


def test_what_a_line_changed_is_shown_but_not_what_it_only_passed_on(tmp_path):
    source = """
        def fill(table, key):
            table[key] = 1
        def main():
            table, other = {}, [1]
            fill(table, "a")
            print(other, table)
            key = "a"
            table[key] += (
                other[-1]
            )
            del table["a"]
            if (size := len(other)) > 5 or (unset := 0): pass
            other[0] = size
        """
    found = values(shown(record(tmp_path, source), 13))
    assert found[5] == ["table = {'a': 1}"]
    assert 6 not in found
    assert found[8] == ["table[key] = 2"]
    assert found[11] == ["table = {}"]
    assert found[12] == ["size = 1", "unset = 0"]


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("for n in range(3):\n        total += n", "pass 3 of 3"),
        ("for n in range(0):\n        total += n", "no passes"),
        ("for n in range(3): total += n", "pass 3 of 3"),
        ("for n in range(0): total += n", "no passes"),
        ("for n in (\n        1,\n        2,\n    ):\n        total += n", "pass 2 of 2"),
        ("for n in range(9):\n        if n < 3:\n            continue\n        break", "pass 4 of 4"),
        ("for n in range(2):\n        pass\n    else:\n        total = 1", "pass 2 of 2"),
        ("for n in [m for m in range(4)]:\n        pass", "pass 4 of 4"),
        ("for n in range(3): total += sum([m for m in (1, 2)])", "pass 3 of 3"),
        ("while total < 3:\n        total += 1", "pass 3 of 3"),
        ("while total < 3: total += 1", "pass 3 of 3"),
        ("while True:\n        total += 1\n        if total == 4:\n            break", "pass 4 of 4"),
        ("async for n in ticks():\n        total += n", "pass 2 of 2"),
    ],
)
def test_a_finished_loop_says_how_many_passes_it_made(tmp_path, loop, expected):
    ticks = "async def ticks():\n    for n in (1, 2):\n        await asyncio.sleep(0)\n        yield n"
    cursor = record(
        tmp_path, f"import asyncio\nasync def main():\n    total = 0\n    {loop}\n    return total\n{ticks}"
    )
    assert passes(shown(cursor, 5 + loop.count("\n"))) == {4: expected}


def test_an_inner_loop_counts_anew_in_each_pass_of_the_outer(tmp_path):
    source = """
        def main():
            for a in range(1, 4):
                size = a
                for b in range(size):
                    last = b
        """
    cursor = record(tmp_path, source)
    assert passes(shown(cursor, 5, 4)) == {2: "pass 3 of 3", 4: "pass 2 of 3"}
    assert passes(shown(cursor, 3, 1)) == {2: "pass 2 of 3"}


@pytest.mark.parametrize("expression", ["[twice(n) for n in (5, 6, 7)]", "sum(twice(n) for n in (5, 6, 7))"])
def test_a_comprehension_has_passes(tmp_path, expression):
    cursor = record(
        tmp_path, f"def twice(n):\n    return n * 2\ndef main():\n    found = {expression}\n    return found"
    )
    notes = shown(cursor, 2, 1)
    assert passes(notes) == {4: "pass 2 of 3"}
    cursor.go_to_pass(notes.passes[4], 3)
    assert cursor.locals() == {"n": 7}
    assert values(annotations(cursor))[4] == ["n = 7"]


def test_a_comprehension_of_several_lines_has_passes(tmp_path):
    source = """
        def twice(n):
            return n * 2
        def main():
            found = [
                twice(n)
                for n in (5, 6, 7, 8)
                if n != 6
            ]
            return found
        """
    cursor = record(tmp_path, source)
    assert [list(passes(shown(cursor, 2, run)).values()) for run in range(3)] == [[f"pass {n} of 4"] for n in (1, 3, 4)]
    assert values(shown(cursor, 9))[4] == ["found = [10, 14, 16]"]


def test_an_exception_shows_where_it_was_raised_and_caught(tmp_path):
    source = """
        def main():
            n = 1
            try:
                n = 1 / 0
                n = 2
            except KeyError as wrong:
                n = 3
            except ZeroDivisionError as error:
                n = 4
            finally:
                pass
        """
    notes = shown(record(tmp_path, source), 9)
    found = values(notes)
    assert found.pop(8)[0].startswith("error = ZeroDivisionError(")
    assert found == {2: ["n = 1"], 4: ["raised ZeroDivisionError"]}
    assert notes.dimmed == {5, 7}


DIMMED = '''
    import functools

    @functools.cache
    def unused():
        """Never called."""
        return 1

    def sign(n):
        """Called twice."""
        global seen
        if n > 0:
            # above zero
            return max(
                1,
                0,
            )
        else:
            # below
            return -1

    def main():
        sign(1)
        sign(-1)
    '''


def test_lines_are_dimmed_for_the_selected_call_and_else_for_the_step(tmp_path):
    cursor = record(tmp_path, DIMMED)
    unused = {3, 4, 5, 6}
    assert shown(cursor, 11, 0).dimmed == unused | {17, 18, 19}
    assert shown(cursor, 11, 1).dimmed == unused | {12, 13, 14, 15, 16}
    assert shown(cursor, 22).dimmed == unused


LONG = """
    def setup():
        return 0
    def main():
        total = setup()
        for n in range(100):
            if n < 5:
                total += 1
        if total < 0:
            total = 0
        return total
    """


def test_with_only_the_end_kept_nothing_unknown_is_claimed(tmp_path):
    notes = shown(record(tmp_path, LONG, most_lines=23), 10)
    assert notes.dimmed == {9}
    assert passes(notes) == {5: "pass 10 of the 10 recorded"}


def test_at_a_live_stop_the_loop_and_the_lines_ahead_are_open(tmp_path):
    cursor = record(tmp_path, LONG)
    del cursor.recording.lines[moments_at(cursor, 7)[2] + 1 :]
    notes = shown(type(cursor)(cursor.recording), 7, 1, "live")
    assert passes(notes) == {5: "pass 2 of 3 so far"}
    assert notes.dimmed == set()


def test_a_file_without_its_text_has_no_notes_and_can_be_moved_through(tmp_path):
    cursor = record(tmp_path, BRANCHES)
    cursor.recording.sources.clear()
    assert shown(cursor, 7)[1:] == ({}, set(), {})
    assert cursor.next_line() == cursor.moment + 1
