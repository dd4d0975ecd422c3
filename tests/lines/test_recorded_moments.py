"""Which moments a recording has, how its lines end, and when prints are evaluated. It is the same on every Python."""

import sys

import pytest
from msgspec import UNSET

from stepscope.values.display import plain
from tests.lines.recording_rig import moments_at, record


def lines(cursor):
    return [each.line for each in cursor.recording.lines]


def passes(cursor, *names):
    found = []
    for moment, line in enumerate(cursor.recording.lines):
        if line.is_pass:
            cursor.go_to(moment)
            found.append(tuple(cursor.locals().get(name) for name in names))
    return found


def printed(cursor, index=0):
    values = [each for each in cursor.recording.printed if each.print == index]
    return [each.error if each.value is UNSET else plain(each.value) for each in values]


def endings(cursor):
    ended = [each for each in cursor.recording.lines if each.ending]
    return [(each.line, each.ending.how, cursor.values.tree(each.ending.value, each.ending.moment)) for each in ended]


@pytest.mark.parametrize(
    "expression",
    [
        "[n * k for n in (5, 6, 7)]",
        "{n for n in (5, 6, 7) if n > k}",
        "{n: m for m, n in enumerate((5, 6, 7))}",
        "sum(n * k for n in (5, 6, 7))",
        "[n for row in ([5], [], [6, 7]) for n in row]",
        "[n async for n in numbers()]",
        "[await asyncio.sleep(0, n) for n in (5, 6, 7)]",
        "[lambda: n for n in (5, 6, 7)]",
    ],
)
def test_each_pass_of_a_comprehension_is_one_moment_with_its_variable_bound(tmp_path, expression):
    source = f"""
        import asyncio
        async def main():
            k, unused = 6, 100
            for _ in range(2):
                result = {expression}
        async def numbers():
            for each in (5, 6, 7):
                yield each
        """
    cursor = record(tmp_path, source, prints=[(5, "k"), (5, "n + unused"), (5, "[n for n in [k]]")])
    assert passes(cursor, "n") == [(5,), (6,), (7,)] * 2
    assert [line for line in lines(cursor) if line < 6] == [3, *[4, 5, 5, 5, 5] * 2, 4]
    assert [printed(cursor, index) for index in range(3)] == [[6, 6], [105, 106, 107] * 2, [[6], [6]]]


def test_a_pass_comes_before_what_it_calls_and_the_pass_that_fails_is_there(tmp_path):
    source = """
        def main():
            try:
                return [inverse(n) for n in (1, 0, 2)]
            except ZeroDivisionError:
                pass
        def inverse(n):
            return 1 // n
        """
    cursor = record(tmp_path, source)
    assert lines(cursor) == [2, 3, 3, 7, 3, 7, 4, 5]
    assert passes(cursor, "n") == [(1,), (0,)]
    assert cursor.recording.lines[4].ending.value == "ZeroDivisionError"
    assert [(each.line, each.moment) for each in cursor.stack(5)][:2] == [(7, 5), (3, 4)]


def test_a_comprehension_of_several_lines_shows_which_of_them_each_pass_ran(tmp_path):
    source = """
        def main():
            table = [[1, 2], [3]]
            return [
                n * 10
                for row in table
                for n in row
                if n != 2
            ]
        """
    cursor = record(tmp_path, source, prints=[(4, "n"), (7, "n"), (5, "row"), (4, "len(table)")])
    assert sorted(lines(cursor)[:3]) == [2, 3, 5]
    assert lines(cursor)[3:] == [7, 4, 7, 7, 4]
    assert [printed(cursor, index) for index in range(4)] == [[1, 3], [1, 2, 3], [[1, 2], [1, 2], [3]], [2]]


def test_a_print_in_nested_comprehensions_or_a_lambda_follows_the_innermost_variable_that_it_uses(tmp_path):
    source = """
        def main():
            table = [[1, 2], [3]]
            doubled = [[n * 2 for n in row] for row in table]
            table.sort(key=lambda row: len(row))
            return table
        """
    prints = [(3, "len(table)"), (3, "row"), (3, "n + len(row)"), (4, "len(table)"), (4, "row + table")]
    cursor = record(tmp_path, source, prints=prints)
    assert [printed(cursor, index) for index in range(5)] == [[2], [[1, 2], [3]], [3, 4, 4], [2], [[1, 2], [3]]]
    table = cursor.recording.objects[cursor.recording.lines[-1].ending.value[0]]
    assert {change.size for change in table.changes} == {2}, "Python empties a list while it sorts it"


def test_a_comprehension_in_a_module_or_a_class_leaves_the_variables_there_as_they_are(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "squares.py").write_text("n = 9\nall = [n * n for n in (1, 2)]\nclass A:\n    b = [m for m in all]\n")
    source = """
        import sys
        def main():
            import squares
            del sys.modules["squares"]
            assert (squares.n, squares.A.b) == (9, [1, 4]) and not hasattr(squares.A, "m")
        """
    cursor = record(tmp_path, source)
    if not (3, 12) <= sys.version_info < (3, 12, 10):  # where they cannot be read without harm
        assert passes(cursor, "n", "m") == [(1, None), (2, None), (None, 1), (None, 4)]


def test_leaving_a_with_is_no_moment_and_what_it_changes_is_put_down_to_its_head(tmp_path):
    source = """
        import contextlib
        def main():
            log = []
            for n in (1, 0):
                with contextlib.suppress(ZeroDivisionError), contextlib.ExitStack() as stack:
                    stack.callback(log.append, n)
                    1 / n
            return log
        """
    cursor = record(tmp_path, source, prints=[(5, "n")])
    assert lines(cursor) == [3, 4, 5, 6, 7, 4, 5, 6, 7, 4, 8]
    assert printed(cursor) == [1, 0]
    log = cursor.recording.objects[cursor.recording.lines[-1].ending.value[0]]
    assert [change.cause for change in log.changes[1:]] == moments_at(cursor, 5)


def test_a_loop_on_one_line_has_a_moment_for_each_pass_and_a_long_statement_one_for_each_line(tmp_path):
    source = """
        def main():
            items = [1, 2]
            for n in items: total = n
            while True:
                items.pop() or 1 / 0
                if not items: break
            total = max(
                abs(total),
                abs(n),
            )
        """
    cursor = record(tmp_path, source)
    assert lines(cursor) == [2, 3, 3, 3, 4, 5, 6, 4, 5, 6, 7, 8, 9]


def test_lines_end_as_they_really_did(tmp_path):
    source = """
        import asyncio
        async def main():
            for function in (stops, cleans_up):
                try:
                    function()
                except (StopIteration, KeyError):
                    pass
            for n in numbers():
                pass
            async for n in stream():
                await asyncio.sleep(0)
            task = asyncio.create_task(waits())
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            return "end"
        def stops():
            next(iter([]))
        def cleans_up():
            try:
                {}["key"]
            finally:
                n = 1
        def numbers():
            yield 1
        async def stream():
            yield 2
        async def waits():
            await asyncio.Event().wait()
        """
    assert endings(record(tmp_path, source)) == [
        (5, "raised", "StopIteration"),
        (18, "raised", "StopIteration"),
        (5, "raised", "KeyError"),
        (21, "raised", "KeyError"),
        (25, "yielded", 1),
        (27, "yielded", 2),
        (29, "raised", "CancelledError"),
        (16, "returned", "end"),
    ]


def test_an_abandoned_generator_and_a_finalizer_run_where_they_really_did(tmp_path):
    source = """
        def main():
            log = []
            source = numbers(log)
            next(source)
            source = Noisy(log)
            source = None
            return log
        def numbers(log):
            try:
                yield 1
            finally:
                log.append("closed")
        class Noisy:
            def __init__(self, log): self.log = log
            def __del__(self): self.log.append("ended")
        """
    cursor = record(tmp_path, source, prints=[(6, "log"), (7, "log")])
    assert [line for line in lines(cursor) if line != 10] == [2, 3, 4, 9, 5, 14, 12, 6, 15, 7]
    assert [printed(cursor, 0), printed(cursor, 1)] == [[["closed"]], [["closed", "ended"]]]
    assert [each.line for each in cursor.stack(moments_at(cursor, 15)[0])] == [15, 6]


def test_a_print_is_not_recorded_and_cannot_end_the_step(tmp_path):
    source = """
        import sys
        def main():
            return 1
        def helper():
            return 2
        class Odd(BaseException):
            def __str__(self): raise self
        def throw(error): raise error
        """
    prints = ["helper()", "sys.exit(3)", "throw(KeyboardInterrupt)", "throw(Odd())"]
    cursor = record(tmp_path, source, prints=[(3, each) for each in prints])
    assert endings(cursor) == [(3, "returned", 1)]
    assert lines(cursor) == [3]
    results = [printed(cursor, index)[0] for index in range(4)]
    assert results == [2, "SystemExit: 3", "KeyboardInterrupt", "Odd: (its text cannot be made)"]
