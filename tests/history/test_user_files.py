"""Each kind of file that users keep opens as it was written by every release. Never change a sample to pass."""

import contextlib
import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.lessons.reading import read_lesson
from stepscope.design.editing.document import DesignDocument
from stepscope.design.editing.storage import DesignFile, unsaved_designs
from stepscope.history.stores.sqlite import SqliteStore
from stepscope.values.standard_types import FORMS_BY_TAG
from tests.cli.conftest import stepscope, windows  # noqa: F401
from tests.history.make_user_files import BREAKPOINTS, NEUTRAL_FOLDER, SAMPLES

RELEASES = ["release-0.1.0"]
APPROVAL = ["--answer", '{"approved": true}']
APPROVED = ["Pay 144? True for Bo"]


@pytest.fixture(autouse=True, params=RELEASES)
def project(request, tmp_path, monkeypatch):
    for folder in ("sources", request.param):
        shutil.copytree(SAMPLES / folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEPSCOPE_HOME", str(tmp_path / "home"))


@pytest.fixture
def json_of(stepscope):  # noqa: F811
    def call(*arguments):
        result = stepscope(*arguments, "--json")
        assert result.status == 0, result.out + result.err
        return result.json

    return call


@pytest.fixture
def resumed(json_of):
    """The outputs of a workflow's waiting run, once it is answered."""

    def resume(target, workflow, answer, store="runs.db"):
        (run,) = [each for each in json_of("runs", "--store", store) if each["workflow"] == workflow]
        assert run["status"] == "waiting" and json_of("show", run["head"], "--store", store)["requests"]
        return json_of("resume", target, "--store", store, "--run", run["id"], "--answer", answer)["outputs"]

    return resume


@pytest.mark.parametrize("target", ["shop.yaml", "shop_exported.py"])
def test_a_design_and_its_exported_python_run(json_of, target):
    assert json_of("run", target, *APPROVAL)["outputs"] == APPROVED


def test_a_designs_run_resumes(resumed):
    assert resumed("shop.yaml", "shop", APPROVAL[1]) == APPROVED


def test_a_run_in_postgresql_resumes(resumed, postgres, request):
    database = f"sample{RELEASES.index(request.node.callspec.params['project'])}"
    postgres.sql(f"CREATE DATABASE {database}")
    url = postgres.url(database)
    postgres.sql(Path("postgres.sql").read_text("utf-8"), url)
    assert resumed("shop.yaml", "shop", APPROVAL[1], store=url) == APPROVED


def test_a_run_that_was_killed_within_a_step_resumes_without_its_finished_sibling(json_of):
    Path("has-crashed").touch()
    assert json_of("resume", "crash.py", "--store", "crashed.db")["outputs"] == ["quick ran before", "slow ran after"]


def test_a_langgraph_run_resumes(resumed):
    (state,) = resumed("trip.py", "trip", "true")
    assert (state["budget"], state["choice"]) == (400, "Rome") and "Rome is booked." in json.dumps(state["messages"])


def test_an_agent_framework_run_resumes(resumed):
    assert resumed("expenses.py", "expenses", APPROVAL[1]) == ["Conference hotel: paid"]


def test_values_an_artifact_and_a_branchs_own_memory_come_back(resumed):
    recalled, differing, draft = resumed("agent.py", "agent", "dancing")
    assert (recalled, differing, draft) == ([["Bees dance to share directions.", "a book"]], [], "# Bees")


def test_a_new_run_recalls_from_the_memory(json_of):
    outputs = json_of("run", "agent.py", "--input", "Ants march.", "--answer", "dancing")["outputs"]
    assert outputs[0] == [["Bees dance to share directions.", "a book"]]


def test_the_newest_sample_has_every_value_tag():
    shutil.copy(SAMPLES / RELEASES[-1] / "runs.db", "newest.db")
    with contextlib.closing(SqliteStore("newest.db")) as store:
        stored = b"".join([*(each.body for each in store.since(0, 10**6)), *store.blobs(store.blob_ids()).values()])
    tags = {*FORMS_BY_TAG, "enum", "dataclass", "namedtuple", "model", "registered"}
    assert tags - set(re.findall(r'"\$":"(\w+)"', stored.decode())) == set()


def test_an_export_opens_without_the_code(json_of):
    Path("shop.yaml").unlink()
    (run,) = json_of("runs", "--store", "replay.stepscope")
    assert json_of("show", run["head"], "--store", "replay.stepscope")["outputs"] == APPROVED


def test_a_saved_test_passes_until_the_result_changes():
    test = runpy.run_path("replay.py")["test_shop_run"]
    test()
    Path("shop.yaml").write_text(Path("shop.yaml").read_text("utf-8").replace("percent: 20", "percent: 25"), "utf-8")
    with pytest.raises(AssertionError, match="Step 2 diverges, in tax"):
        test()


def test_a_lesson_is_read():
    lesson = read_lesson(Path("shop.lesson.yaml").resolve())
    guess, task, _ = lesson.steps
    assert (lesson.title, guess.right, guess.point, guess.scene.prepare) == (
        "The shop",
        "24",
        ("node", "tax"),
        (("step", ""),),
    )
    assert task.done == {"step": 2, "holds": "tax.collected == 24", "past": False}


def test_breakpoints_are_kept():
    assert Breakpoints("example:guess").enabled == BREAKPOINTS


def test_unsaved_work_is_recovered():
    (design,) = unsaved_designs()
    assert (design.name, design.parent.parent) == ("wording.yaml", NEUTRAL_FOLDER)
    Path("recovered.yaml").write_text(DesignFile(design).recovery().text, "utf-8")
    assert DesignDocument.open(Path("recovered.yaml")).design.name == "unsaved"


def test_settings_are_kept():
    from stepscope_gui.shell.settings import Settings

    assert (Settings().text("theme"), Settings().recent()) == ("light", ["/project/größe, 1.py", "example:guess"])
