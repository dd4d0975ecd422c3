"""Moving a cursor by line, into and out of calls, and between passes."""

from stepscope.debug.lines.cursor import LineCursor
from tests.lines.recording_rig import moments_at, record


def walk(cursor, move, **options):
    lines = [cursor.line.line]
    while (moment := move(**options)) is not None:
        cursor.go_to(moment)
        lines.append(cursor.line.line)
    return lines


GATHER = """
    import asyncio
    async def work(n):
        await asyncio.sleep(0)
        return n
    async def main():
        jobs = [work(1), work(2)]
        found = await asyncio.gather(*jobs)
        return found
    """


def test_tasks_are_entered_one_after_the_other_from_the_line_that_awaits_them(tmp_path):
    cursor = record(tmp_path, GATHER)
    assert walk(cursor, cursor.next_of_any) == [6, 7, 3, 4, 3, 4, 8]
    assert walk(cursor, cursor.next_of_any, backward=True) == [8, 4, 3, 4, 3, 7, 6]
    assert walk(cursor, cursor.next_line) == [6, 7, 8]


def test_a_task_is_left_for_the_line_that_awaits_it(tmp_path):
    cursor = record(tmp_path, GATHER)
    cursor.go_to(moments_at(cursor, 3)[0])
    assert cursor.out(backward=True) == moments_at(cursor, 7)[0]
    assert cursor.out() == moments_at(cursor, 8)[0]
    assert walk(cursor, cursor.next_line) == [3, 4, 8]


def test_a_threads_job_reads_like_a_call(tmp_path):
    source = """
        import asyncio
        def job():
            n = 1
            return n
        async def main():
            n = await asyncio.to_thread(job)
            return n
        """
    cursor = record(tmp_path, source)
    assert walk(cursor, cursor.next_of_any) == [6, 3, 4, 7]
    cursor.go_to(moments_at(cursor, 4)[0])
    assert walk(cursor, cursor.next_line, backward=True) == [4, 3, 6]


def test_handler_calls_that_took_turns_are_read_one_after_the_other(tmp_path):
    recording = record(tmp_path, GATHER).recording
    for number, frame in enumerate(recording.frames):
        frame.executor = frame.function
        frame.handler_call = number
    cursor = LineCursor(recording)
    assert walk(cursor, cursor.next_line) == [6, 7, 8, 3, 4, 3, 4]
    assert walk(cursor, cursor.next_line, backward=True) == [4, 3, 4, 3, 8, 7, 6]


def test_generators_lambdas_and_comprehensions_are_stepped_over_or_into(tmp_path):
    source = """
        def numbers():
            yield 2
            yield 1
        def main():
            found = sorted(numbers(), key=lambda n: n)
            twice = [n * 2 for n in found]
            return twice
        """
    cursor = record(tmp_path, source)
    assert walk(cursor, cursor.next_line) == [5, 6, 7]
    assert walk(cursor, cursor.next_line, backward=True) == [7, 6, 5]
    cursor.go_to(cursor.next_of_any())
    assert walk(cursor, cursor.next_line) == [2, 3, 6, 7]


PASSES = """
    def check(n):
        if n == 2:
            return None
        half = n / 2
        return half
    def main():
        for n in range(5):
            if n == 3:
                continue
            check(n)
        return n
    """


def test_a_move_between_passes_keeps_the_line_and_the_called_function(tmp_path):
    cursor = record(tmp_path, PASSES)
    cursor.go_to(moments_at(cursor, 5)[0])
    seen = []
    for _ in range(5):
        cursor.go_to_pass(cursor.loop(), cursor.loop().number + 1)
        seen.append((cursor.locals()["n"], cursor.line.line))
    assert seen == [(1, 5), (2, 3), (3, 9), (4, 5), (4, 5)]


def test_a_move_between_passes_keeps_a_selected_caller(tmp_path):
    cursor = record(tmp_path, PASSES)
    cursor.go_to(moments_at(cursor, 4)[0])
    cursor.select_frame(1)
    cursor.go_to_pass(cursor.loop(), 2)
    assert (cursor.selected.frame.function, cursor.line.line, cursor.locals()) == ("main", 4, {"n": 1})


def test_a_lines_next_and_previous_run(tmp_path):
    cursor = record(tmp_path, PASSES)
    file = cursor.selected.frame.file
    runs = moments_at(cursor, 4)
    cursor.go_to(runs[1])
    assert [cursor.run_of(file, 4, backward=True), cursor.run_of(file, 4)] == [runs[0], runs[2]]
    assert cursor.run_of(file, 3, backward=True) is None
