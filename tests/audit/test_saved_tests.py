"""A saved test is run by a real pytest, in a folder of its own."""

import shutil
import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.adapters.targets import parse_target
from stepscope.debug.control.saved_tests import save_as_test
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.testing import check_replay
from stepscope_resources.examples import guess, guess_forgetful
from tests.audit.test_command import NOTE, notes
from tests.audit.test_faults import work
from tests.support import drain

MAILING = work('await ctx.effect("mail", note, n)\nctx.output(min(n, 9))', before=NOTE)


def run_pytest(file, folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:pytest-qt", str(file)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def save(project):
    navigators = []

    def save(file, step=None, target=None):
        navigators.append(navigator := HistoryNavigator(str(project.folder / ".stepscope" / "runs.db"), create=False))
        navigator.select_run(next(reversed(navigator.catalog.runs)))
        if step is not None:
            navigator.select(navigator.selection.line[step])
        (path := project.folder / file).parent.mkdir(exist_ok=True)
        save_as_test(
            navigator.selection, parse_target(target or str(project.file)), str(path), one_step=step is not None
        )
        return path

    yield save
    for navigator in navigators:
        navigator.catalog.record_store.store.close()


def test_it_passes_after_the_project_has_moved_and_fails_when_the_result_changes(project, save, tmp_path_factory):
    project.record(MAILING)
    project.command("rehydrate", project.file, 5)  # its calls belong to the first run
    notes(project)
    save("tests/test_run.py"), save("tests/test_early.py", step=4), save("tests/test_late.py", step=6)
    elsewhere = tmp_path_factory.mktemp("else where")
    project.folder = shutil.move(project.folder, elsewhere / "é") and elsewhere / "é"
    project.file = project.folder / "flow.py"
    shutil.rmtree(project.folder / ".stepscope")
    passed = run_pytest(project.folder / "tests", elsewhere)
    assert (passed.returncode, "3 passed" in passed.stdout) == (0, True), passed.stdout
    assert not (elsewhere / "notes.txt").exists()

    project.edit("min(n, 9)", "min(n, 2)")
    failed = run_pytest(project.folder / "tests", elsewhere)
    assert "2 failed, 1 passed" in failed.stdout and "FAILED é/tests/test_early.py" not in failed.stdout
    for words in ("Step 6 diverges, in work.", "Recorded:     3", "Replayed:     2", "the code of work.handle changed"):
        assert words in failed.stdout
    assert sorted(each.suffix for each in (project.folder / "tests").glob("test_*")) == [".py"] * 3 + [".stepscope"] * 3


def test_a_module_is_found_from_another_folder(project, save, tmp_path_factory):
    project.record(MAILING)
    result = run_pytest(save("tests/test_module.py", target="flow:build"), tmp_path_factory.mktemp("elsewhere"))
    assert result.returncode == 0, result.stdout


def test_saving_again_replaces_only_its_own_recording(project, save):
    project.record(MAILING)
    (project.folder / "test_a.stepscope").write_text("somebody else's")
    save("test_a.py"), save("test_a.py", step=2)
    assert sorted(each.name for each in project.folder.glob("test_a*")) == [
        "test_a-2.stepscope",
        "test_a.py",
        "test_a.stepscope",
    ]
    assert (project.folder / "test_a.stepscope").read_text() == "somebody else's"


@pytest.mark.parametrize(
    ("file", "step", "words"),
    [
        ("flow.py", None, "the workflow itself"),
        ("test_a.txt", None, "give a .py file"),
        ("test_a.py", 0, "Select a step"),
    ],
)
def test_what_cannot_be_saved(project, save, file, step, words):
    project.record(MAILING)
    before = {each: each.is_file() and each.read_bytes() for each in project.folder.iterdir()}
    with pytest.raises(ss.StepscopeError, match=words):
        save(file, step)
    assert {each: each.is_file() and each.read_bytes() for each in project.folder.iterdir()} == before


async def record(build, file, limit=100):
    async with ss.CheckpointManager.sqlite(file) as manager:
        await drain(await ss.start(build(), checkpoints=manager, max_supersteps=limit))
    return file


async def test_a_function_serves_as_the_code_even_within_an_event_loop(tmp_path):
    check_replay(guess.build, await record(guess.build, tmp_path / "sound.db"))
    with pytest.raises(AssertionError, match=r"(?s)Step 14 diverges.*judge\.tries is 6"):
        check_replay(guess_forgetful.build, await record(guess_forgetful.build, tmp_path / "faulty.db"))


async def test_a_check_that_can_check_nothing_is_refused(tmp_path):
    file, same = await record(guess_forgetful.build, tmp_path / "runs.db"), guess_forgetful.build()
    for arguments, options, words in (
        ((guess.build, await record(guess.build, tmp_path / "empty.db", limit=0)), {}, "no step to replay"),
        ((guess.build, tmp_path / "absent.stepscope"), {}, "absent.stepscope"),
        ((guess.build, file), {"checkpoint": "abc-1"}, "no checkpoint abc-1"),
        ((same, file), {}, "a target or a function"),
        ((lambda: same, file), {}, "same executor objects"),
    ):
        with pytest.raises(ss.StepscopeError, match=words):
            check_replay(*arguments, **options)
