"""Recording changes nothing, stays within its limits, and says what it leaves out."""

import gc
import os
import sys

import pytest

from stepscope.runtime.lines.recorder import change_search, logs, prints
from stepscope.runtime.lines.recorder.mirror import ObjectMirror
from stepscope.values.display import plain
from tests.lines.recording_rig import moments_at, record


def at_end(cursor):
    cursor.go_to(cursor.recording.end - 1)
    return {name: plain(tree) for name, tree in cursor.locals().items()}


def test_objects_end_when_they_would_without_a_recording(tmp_path):
    source = f"""
        import gc, warnings, weakref
        PATH = {str(tmp_path / "out.txt")!r}
        class Node:
            def __init__(self, parts=()):
                self.parts = list(parts)
        def write(text):
            files = {{"out": open(PATH, "w")}}
            files["out"].write(text)
        def holding(node):
            yield 1
        def main():
            with warnings.catch_warnings(action="ignore"):
                write("flushed")
                assert open(PATH).read() == "flushed"
            for parts in (0, 1000):
                node = Node([n] for n in range(parts))
                seen = weakref.ref(node)
                node = None
                assert seen() is None
            seen = weakref.ref(Node())
            assert seen() is None
            source = holding(node := Node())
            seen = weakref.ref(node)
            next(source)
            node = source = None
            assert seen() is None
            node = Node()
            node.parts.append(node)
            seen = weakref.ref(node)
            del node
            gc.collect()
            assert seen() is None
        """
    assert record(tmp_path, source).recording.remarks == []


def test_looking_runs_none_of_the_users_code(tmp_path):
    source = """
        CALLS = []
        def spy(name):
            return lambda *arguments: CALLS.append(name) or 1
        NAMES = "__eq__ __hash__ __len__ __iter__ __repr__ __bool__ __getattr__ __getitem__ __index__ items get"
        members = {name: spy(name) for name in NAMES.split()} | {"size": property(spy("size"))}
        CLASSES = [type("Spy", (base,), members) for base in (object, dict, list, str, int)]
        def main():
            for cls in CLASSES:
                value = cls()
                table = {"a": [value]}
                value.note = table
                table["a"][0].note = None if table else value.size.append(table[value], value[0].get(1))
            assert CALLS == []
        """
    assert record(tmp_path, source).recording.remarks == []


def test_threads_that_share_a_list_and_a_closure_lose_nothing_and_each_change_has_its_own_line(tmp_path):
    source = """
        import threading
        def main():
            count, shared, lock = 0, [], threading.Lock()
            def work(name):
                nonlocal count
                for n in range(300):
                    with lock:
                        count += 1
                    shared.append(name)
            threads = [threading.Thread(target=work, args=(name,), name=name) for name in "abc"]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            assert count == 900
            return shared
        """
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        cursor = record(tmp_path, source)
    finally:
        sys.setswitchinterval(interval)
    recording = cursor.recording
    assert sorted(at_end(cursor)["shared"]) == ["a"] * 300 + ["b"] * 300 + ["c"] * 300
    changes = recording.objects[recording.lines[-1].ending.value[0]].changes[1:]
    causes = [(change.slots, recording.line_at(change.cause)) for change in changes]
    right = [line.line == 9 and slots == [recording.entries[line.entry].thread] for slots, line in causes]
    assert sum(right) > 850, "only two lines that run in the same instant can be mixed up"


def test_recording_goes_on_after_a_recursion_error_which_comes_no_sooner_than_without(tmp_path):
    source = """
        DEPTHS = []
        def down(depth):
            DEPTHS[-1] = depth
            down(depth + 1)
        def main():
            DEPTHS.append(0)
            try:
                down(1)
            except RecursionError:
                caught = True
            return DEPTHS
        """
    limit = sys.getrecursionlimit()
    cursor = record(tmp_path, source)
    assert at_end(cursor)["caught"] is True
    assert cursor.recording.remarks == []
    assert sys.getrecursionlimit() == limit
    program = sys.modules["recorded_program"]
    traced, untraced = program.main()
    assert untraced - 3 <= traced <= untraced + 5
    assert len(cursor.stack(moments_at(cursor, 3)[-1])) == traced + 1


@pytest.mark.parametrize("puts_back", [True, False])
def test_the_users_own_tracing_works_and_the_recording_says_if_that_cut_it_short(tmp_path, puts_back):
    source = f"""
        import sys
        def main():
            names, old = [], sys.gettrace()
            sys.settrace(lambda frame, event, argument: names.append(frame.f_code.co_name))
            work()
            sys.settrace(old if {puts_back} else None)
            assert names == ["work"]
        def work():
            pass
        """
    cursor = record(tmp_path, source)
    assert bool(moments_at(cursor, 7)) == puts_back
    assert any("tracing was switched off" in each for each in cursor.recording.remarks) != puts_back


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_does_not_wait_for_a_thread_that_it_lacks(tmp_path):
    source = """
        import os, signal, threading, time
        def spin(going):
            while going:
                time.sleep(0)
        def main():
            going = [True]
            threading.Thread(target=spin, args=(going,)).start()
            statuses = []
            for _ in range(5):
                if not (child := os.fork() or signal.alarm(20)):
                    os._exit(0)
                statuses.append(os.waitpid(child, 0)[1])
            going.clear()
            assert statuses == [0] * 5
        """
    assert len(moments_at(record(tmp_path, source, most_lines=10**7), 12)) == 5


def test_an_error_of_the_recorders_does_not_reach_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(ObjectMirror, "check_end", lambda *arguments, **options: 1 / 0)
    cursor = record(tmp_path, "def main():\n    items = []\n    items.append(1)\n    return 2")
    assert moments_at(cursor, 4) == [2]
    assert "ZeroDivisionError" in cursor.recording.remarks[0]


LONG = """
    class Link:
        previous = None
    def main():
        counts = {"passes": 0}
        loop(counts)
    def loop(counts):
        link = Link()
        for n in range(PASSES):
            link.previous, link = None, Link()
            link.previous = link.me = link
            counts["passes"] += 1
    """


def test_past_the_limit_the_end_is_kept_with_its_values_and_stack(tmp_path):
    cursor = record(tmp_path, LONG.replace("PASSES", "100"), most_lines=41)
    assert cursor.recording.remarks == ["The step ran 404 lines. Only the last 41 are kept."]
    assert [(each.frame.function, each.line) for each in cursor.stack()] == [("loop", 8), ("main", 5)]
    assert cursor.locals()["n"] == 89
    cursor.select_frame(1)
    assert cursor.locals() == {"counts": {"passes": 90}}


def test_memory_does_not_grow_with_the_number_of_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_LINES_PER_PERIOD", 50)
    monkeypatch.setattr(change_search, "_FEWEST_OBJECTS_FOR_CYCLES", 50)
    monkeypatch.setattr(change_search, "_FIRST_CREDIT", 0)

    def count_logs():
        gc.collect()
        return sum(type(each) in (logs.LoggedChange, logs.ObjectLog, logs.EntryLog) for each in gc.get_objects())

    monkeypatch.setattr(gc, "count_logs", count_logs, raising=False)
    before = count_logs()
    source = LONG.replace("PASSES", "2000") + "    kept = __import__('gc').count_logs()\n        return"
    assert at_end(record(tmp_path, source, most_lines=100))["kept"] - before < 600


def test_the_remark_names_the_limit_that_dropped_lines_or_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOGGED_PARTS", 50_000)
    monkeypatch.setattr(prints, "MAX_PRINTED_BYTES", 10_000)
    source = """
        def main():
            for n in range(300):
                numbers = list(range(n, n + 500))
        """
    cursor = record(tmp_path, source, prints=[(3, "str(n) * 200")])
    assert "at most 50,000 parts of values that changed" in cursor.recording.remarks[0]
    assert "of the prints' values are kept" in cursor.recording.remarks[1]
    assert cursor.locals()["numbers"][0] == (cursor.moment - 1) // 2 - (cursor.line.line == 3)
    assert cursor.recording.printed[-1].value == "299" * 200


@pytest.mark.parametrize(
    "change", ["heapq.heappush(items, -n)", "items.pop(0)", "items.insert(0, n)", "table[n] = n", "table['0'] = n"]
)
@pytest.mark.parametrize("size", [1000, 6000])
def test_a_small_change_of_a_large_container_takes_little_room(tmp_path, change, size):
    source = f"""
        import heapq
        def main():
            items, table = list(range({size})), dict.fromkeys(map(str, range({size})))
            for n in range(50):
                {change}
            return items[:5000], dict(list(table.items())[:5000])
        """
    cursor = record(tmp_path, source)
    ending = cursor.recording.lines[-1].ending
    really = cursor.values.tree(ending.value, ending.moment)["v"]
    cursor.go_to(cursor.recording.end - 1)
    shown = [cursor.locals()[name] for name in ("items", "table")]
    assert [tree["v"] if size > 5000 else tree for tree in shown] == really
    changes = [change for each in cursor.recording.objects for change in each.changes[1:] if each.type]
    assert len(changes) >= 50 and sum(len(each.slots) for each in changes) < 1000


def test_a_text_that_a_loop_adds_to_is_whole_at_first_and_at_last_and_says_its_length_in_between(tmp_path):
    source = """
        def main():
            text = ""
            for n in range(300):
                text += "0123456789"
            return
        """
    cursor = record(tmp_path, source)
    assert at_end(cursor)["text"] == "0123456789" * 300
    cursor.go_to(moments_at(cursor, 4)[100])
    assert cursor.locals()["text"] == "0123456789" * 100
    cursor.go_to(moments_at(cursor, 4)[200])
    assert cursor.locals()["text"] == {"$": "partial", "v": "0123456789" * 20, "size": 2000}


def test_a_change_that_no_line_names_is_found_and_is_called_late_only_if_lines_were_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(change_search, "_FIRST_CREDIT", change_search._KEPT_FOR_THE_END + 2000)
    source = """
        import functools, json
        def main():
            log = []
            add = functools.partial(log.append, 1)
            ballast = [[] for _ in range(BALLAST)]
            for _ in range(100):
                json.dumps(0)
            add()
            json.dumps(0)
            return len(log)
        """
    cursor = record(tmp_path, source.replace("BALLAST", "3"))
    assert at_end(cursor)["log"] == [1]
    assert cursor.recording.remarks == []
    cursor = record(tmp_path, source.replace("BALLAST", "300"))
    assert "may have been made earlier, by a library" in cursor.recording.remarks[0]
    cursor = record(tmp_path, source.replace("BALLAST", "300").replace("add()", "log.append(1)"))
    assert cursor.recording.remarks == []


def test_a_change_that_no_line_names_is_never_missed_in_silence(tmp_path, monkeypatch):
    monkeypatch.setattr(change_search, "_FIRST_CREDIT", 100)
    source = """
        import functools, threading
        def main():
            log = []
            add = functools.partial(log.append, 1)
            ballast = list(map(list, [()] * 3000))
            FIRST
            add()
            return
        def work():
            threading.current_thread()
    """
    cursor = record(tmp_path, source.replace("FIRST", "pass"))
    assert "may have been made earlier, by a library" in cursor.recording.remarks[0]
    # The end of another thread's work has then taken all the credit.
    cursor = record(tmp_path, source.replace("FIRST", "t = threading.Timer(0, work); t.start(); t.join()"))
    assert "may be missing" in cursor.recording.remarks[-1]


def test_a_long_chain_is_cut_at_the_same_depth_however_the_cursor_came_there(tmp_path):
    source = """
        def main():
            chain, data = None, bytearray()
            for n in range(100):
                chain = [chain]
            data += b"ab"
            return
        """
    cursor = record(tmp_path, source)
    for moment in range(cursor.recording.end):
        cursor.go_to(moment)
        stepped = cursor.locals()
    assert stepped == type(cursor)(cursor.recording, cursor.moment).locals()
    assert stepped["data"]["v"] == "YWI="
