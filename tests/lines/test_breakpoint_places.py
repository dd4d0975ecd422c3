"""A line breakpoint is put where Python can stop, is saved, and stays with its statement."""

import json

import pytest

from stepscope.debug.breakpoints.model import Breakpoint, Breakpoints
from stepscope.debug.breakpoints.parsing import parse_breakpoint
from stepscope.errors import StepscopeError
from stepscope_resources.home import user_folder

SOURCE = '''\
def ratio(a, b):
    """Of two numbers."""

    names = [
        "first", "and",
        "second",
    ]
    if a:
        b += 1
    else:
        b -= 1
    return (
        a / b
    )
# the end
'''


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "flow.py"
    path.write_text(SOURCE)
    return path


@pytest.mark.parametrize(("asked", "placed"), [(1, 4), (2, 4), (3, 4), (6, 4), (9, 9), (10, 11), (12, 13), (14, 13)])
def test_it_moves_to_a_line_that_runs(file, asked, placed):
    assert parse_breakpoint("line", f"flow.py:{asked}", None, [str(file)]).line == placed


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("flow.py", "Write a file and a line"),
        ("flow.py:9 if", "Write a condition"),
        ("flow.py:9 if a >", "not a Python expression"),
        ("flow.py:15", "No code runs at line 15"),
        ("flow.py:99", "no line 99"),
        ("flaw.py:9", "no file flaw.py.*flow.py"),
        (f"{json.__file__}:200", "library's file"),
    ],
)
def test_one_that_could_never_stop_is_refused(file, text, reason):
    with pytest.raises(StepscopeError, match=reason):
        parse_breakpoint("line", text, None, [str(file)])


def test_it_follows_edits_even_those_made_while_the_workflow_is_closed(file):
    breakpoints = Breakpoints(str(file))
    breakpoints.set(Breakpoint("line", str(file), condition="a > 1", line=9))
    breakpoints.set(Breakpoint("line", str(file), line=13), enabled=False)
    file.write_text("import os\n" + SOURCE)
    breakpoints.follow_edits()
    assert list(breakpoints.lines_in(str(file))) == [10, 14]
    assert list(breakpoints.lines_in(str(file), SOURCE)) == [9, 13]

    file.write_text("import os\nimport re\n" + SOURCE.replace("b += 1", "b += 2"))
    reopened = Breakpoints(str(file))
    assert [(str(each), enabled) for each, enabled in reopened.enabled.items()] == [
        ("before flow.py:11 if a > 1", True),
        ("before flow.py:15", False),
    ]
    reopened.toggle_line(str(file), 9, SOURCE)
    assert list(Breakpoints(str(file)).lines_in(str(file))) == [15]
    file.unlink()
    reopened.follow_edits()
    assert "cannot be read" in next(iter(reopened.problems.values()))


def test_the_file_that_an_older_stepscope_reads_has_no_kind_that_is_new_to_it(file):
    before = set(user_folder().glob("breakpoints/*"))
    breakpoints = Breakpoints(str(file))
    breakpoints.set(Breakpoint("executor", "judge"))
    breakpoints.toggle_line(str(file), 9)
    (saved,) = (each for each in set(user_folder().glob("breakpoints/*")) - before if each.suffixes == [".json"])
    assert [each["kind"] for each, _ in json.loads(saved.read_text())] == ["executor"]
