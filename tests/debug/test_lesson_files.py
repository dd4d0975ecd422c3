"""Reading lessons, as teachers write them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from stepscope.debug.lessons import model
from stepscope.debug.lessons.completion import FACTS
from stepscope.debug.lessons.reading import lessons_in, read_lesson, shipped_folder
from stepscope.design.model.design import DesignError

PAGE = (Path(__file__).parents[2] / "docs" / "lessons.md").read_text("utf-8")
SAMPLE = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "größe 1.lesson.yaml"


def test_each_shipped_lesson_asks_for_a_prediction_and_sets_a_task():
    listed = lessons_in(shipped_folder())
    assert [each.title[:2] for each in listed] == [f"{number}." for number in range(1, 9)]
    for each in listed:
        steps = read_lesson(each.file).steps
        assert any(step.choices for step in steps) and any(step.is_task for step in steps)
        assert f"| {each.title[0]} | {each.title[3:]} |" in PAGE


def test_the_page_has_every_word():
    words = set(re.findall(r"`([\w-]+)", PAGE))
    assert {*FACTS, *model.MOVES, *model.CONTROLS} - words == set()


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_as_people_save_it_is_the_same_lesson(encoding, line_end, file):
    file.write_text(SAMPLE)
    clean = read_lesson(file)
    file.write_bytes(SAMPLE.replace("\n", line_end).replace('"', "").encode(encoding))
    assert read_lesson(file) == clean and clean.steps[0].right == "50"


MISTAKES = [
    ("lesson: 1", "lesson: 2", 1, "must be one of 1"),
    ("lesson: 1\n", "", 1, "Add the line 'lesson: 1'"),
    ("title:", "titel:", 2, "Did you mean title?"),
    ("example:guess", "example:gues", 4, "Did you mean guess?"),
    ("example:guess", "game.py", 4, "There is no file"),
    ("example:guess", "json", 4, "is not a target"),
    ("example:guess", "example:guess, files: [rules.py]", 4, "There is no file rules.py"),
    ("example:guess", "example:guess, shows: ../notes.txt", 4, "without a folder"),
    ("example:guess", "example:guess, prepare: [rnu]", 4, "Did you mean run?"),
    ("scene: {workflow: example:guess}\n    say", "say", 4, "The first step needs a scene"),
    ("node guess", "node", 6, "After 'node' comes some text"),
    ('right: "50"', 'right: "500"', 8, "Did you mean 50?"),
    ('    right: "50"\n', "", 7, "needs 'right' too"),
    ('["1", "50", "100"]', '["50"]', 7, "at least 2"),
    ("Press **Step**", "Now: press", 9, "in quotes"),
    ("Press **Step**", "Press " * 200, 9, "600 characters"),
    ("point: step", "point: stepp", 10, "Did you mean step?"),
    ("    point: step", "\tpoint: step", 10, "tab"),
    ("{step: 1,", "{steps: 1,", 11, "Did you mean step?"),
    ("{step: 1,", "{status: finshed,", 11, "Did you mean finished?"),
    ("message == 50", "message = 50", 11, "write =="),
    ("{step: 1, holds: message == 50}", "{}", 11, "at least one of"),
    ("    do: [step]\n", "", 11, "needs 'do' too"),
    ("[step]", "[select six]", 12, "a step's number"),
    ("[step]", "[open logs]", 12, "Did you mean log?"),
    ("[step]", "[fork tries]", 12, "PATH=VALUE"),
    ("[step]", "[step]\n    choices: [a, b]\n    right: a", 9, "not both"),
    ("point: value guess.upper", "done: {step: 2}\n    do: [step]", 13, "The last step only says something"),
]


@pytest.mark.parametrize(("old", "new", "line", "words"), MISTAKES, ids=[each[3] for each in MISTAKES])
def test_a_mistake_is_named_with_its_line(old, new, line, words, file):
    assert old in SAMPLE
    file.write_text(SAMPLE.replace(old, new))
    with pytest.raises(DesignError) as refusal:
        read_lesson(file)
    (problem,) = refusal.value.problems
    assert (problem.file, problem.line) == (file, line) and words in problem.message


def test_a_folder_is_listed_by_number_with_its_broken_lessons_and_without_its_designs(tmp_path):
    for name in ("10_c", "2_b", "a", "._2_b"):
        (tmp_path / f"{name}.lesson.yaml").write_text(SAMPLE.replace("Halving", name))
    (tmp_path / "3_empty.lesson.yaml").touch()
    (tmp_path / "design.yaml").write_text("stepscope: 1")

    found = [(each.title, each.is_sound) for each in lessons_in(tmp_path)]
    assert found == [("2_b", True), ("3_empty.lesson.yaml", False), ("10_c", True), ("a", True)]


def test_the_check_command_takes_a_lesson(file):
    def check():
        command = [sys.executable, "-m", "stepscope_gui", "check", str(file)]
        return subprocess.run(command, capture_output=True, text=True)

    file.write_text(SAMPLE)
    assert check().returncode == 0
    file.write_text(SAMPLE.replace("point: step", "point: stepp"))
    refused = check()
    assert refused.returncode == 2 and ":10: point: There is no 'stepp'" in refused.stdout
