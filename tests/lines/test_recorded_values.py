"""The recording of each of some programs, against an oracle's."""

import asyncio
import inspect
import shutil
import sys

import pytest

from stepscope.runtime.lines.recorder import change_search
from tests.lines import programs
from tests.lines.oracle import assert_same, observe
from tests.lines.recording_rig import load, record_call

IMPORTED = """
NAMES = ["a"]
NAMES.append("b")

def add(name):
    NAMES.append(name)
"""


@pytest.mark.parametrize("has_ballast", [False, True], ids=["light", "with ballast"])
@pytest.mark.parametrize("name", [each.__name__ for each in programs.PROGRAMS])
def test_each_line_shows_the_stack_and_the_values_that_it_really_had(tmp_path, monkeypatch, name, has_ballast):
    file = shutil.copy(programs.__file__, tmp_path)
    (tmp_path / "imported_late.py").write_text(IMPORTED)
    monkeypatch.syspath_prepend(tmp_path)
    program = getattr(load(file), name)
    ballast = [[] for _ in range(3000)] if has_ballast else []
    if has_ballast:  # so that only the objects that a line names are read, as late in a long step
        monkeypatch.setattr(change_search, "_FIRST_CREDIT", 0)
    results = []

    def run():
        result = program(ballast)
        results.append(asyncio.run(result) if inspect.iscoroutine(result) else result)
        sys.modules.pop("imported_late", None)

    events = observe(run, tmp_path)
    cursor = record_call(run, tmp_path)
    assert_same(events, cursor, file)
    assert results[0] == results[1]
    ends_without_credit = has_ballast and name in ("tasks", "threads")
    assert ["may be missing" in each for each in cursor.recording.remarks] == [True] * ends_without_credit
