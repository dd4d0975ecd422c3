"""Which interpreter runs a target, and what is said of one that cannot."""

import json
import os
import sys

import pytest

from tests.interpreters.environments import Environment, reporter


def prefix_of(result):
    assert result.status == 0, result.err
    return result.json["outputs"][0]


def test_the_environment_above_the_target_comes_before_the_active_one(stepscope, project_venv, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(Environment(tmp_path / "active").add("only_there").folder))
    target = reporter(tmp_path / "project" / "src" / "deep" / "flow.py", imports="import only_there")
    assert prefix_of(stepscope("run", target, "--json")) == str(project_venv.folder)


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_environment_is_used_if_only_it_has_what_a_neighbour_imports(
    stepscope, project_venv, tmp_path, monkeypatch, variable
):
    active = Environment(tmp_path / "active").add("space.inner")
    project_venv.add("space.other")
    monkeypatch.setenv(variable, str(active.folder))
    (tmp_path / "project" / "neighbour.py").write_text("from space import inner")
    target = reporter(tmp_path / "project" / "flow.py", imports="import neighbour")
    assert prefix_of(stepscope("run", target, "--json")) == str(active.folder)


def test_ours_embeds_the_code_if_the_project_lacks_a_module(stepscope, project_venv, tmp_path, empty_cache):
    target = reporter(tmp_path / "project" / "flow.py", "os.getpid()", imports="import pytest")
    assert prefix_of(stepscope("run", target, "--json")) == os.getpid()
    assert not empty_cache.exists()


@pytest.mark.parametrize("python", [sys.executable, sys.prefix])
def test_naming_ours_embeds_the_code(stepscope, project_venv, tmp_path, python):
    target = reporter(tmp_path / "project" / "flow.py", "os.getpid()")
    assert prefix_of(stepscope("run", target, "--json", "--python", python)) == os.getpid()


def test_imports_that_the_code_can_do_without_do_not_count(stepscope, project_venv, tmp_path):
    imports = """
import only_there, typing
try:
    import pytest
except ImportError:
    pass
if typing.TYPE_CHECKING:
    import hypothesis
def unused():
    import numpy
sys.path.append(os.path.join(os.path.dirname(__file__), "lib"))
import on_a_path_of_its_own
"""
    target = reporter(tmp_path / "project" / "flow.py", imports=imports)
    (tmp_path / "project" / "lib").mkdir()
    (tmp_path / "project" / "lib" / "on_a_path_of_its_own.py").touch()
    assert prefix_of(stepscope("run", target, "--json")) == str(project_venv.folder)


def test_choosing_runs_none_of_the_users_code(stepscope, project_venv, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    project_venv.add("trap", trap)
    (tmp_path / "json.py").write_text(trap)  # in the current folder
    target = reporter(tmp_path / "project" / "flow.py", imports="import pytest\ndef unused():\n    import trap.part")
    assert prefix_of(stepscope("run", target, "--json")) == sys.prefix
    assert not (tmp_path / "ran").exists()


def test_the_project_is_used_if_the_set_up_has_the_rest_of_what_it_needs(stepscope, project_venv, tmp_path):
    target = reporter(tmp_path / "project" / "flow.py", imports="import only_there\nfrom pydantic import BaseModel")
    assert prefix_of(stepscope("run", target, "--json")) == str(project_venv.folder)


def test_a_missing_module_says_why_the_project_was_passed_over(stepscope, project_venv, tmp_path):
    result = stepscope("run", reporter(tmp_path / "project" / "flow.py", imports="import pytest, only_there"))
    assert result.status == 2
    assert "No module named 'only_there'" in result.err
    assert f"{project_venv.folder} is not used, since it lacks pytest." in result.err


def test_a_projects_graph_is_judged_by_its_code(stepscope, project_venv, tmp_path):
    project_venv.borrow_our_packages()
    (tmp_path / "project" / "langgraph.json").write_text(json.dumps({"graphs": {"g": "./g.py:graph"}, "env": ".env"}))
    (tmp_path / "project" / ".env").write_text("WHO=${NOBODY:-someone}")
    (tmp_path / "project" / "g.py").write_text("""
import os, typing, only_there
from langgraph.graph import StateGraph

class State(typing.TypedDict):
    text: str

def say(state):
    return {"text": only_there.NAME + os.environ["WHO"]}

graph = StateGraph(State).add_node(say).set_entry_point("say").compile()
""")
    result = stepscope("run", tmp_path / "project", "--input", '{"text": ""}', "--json")
    assert prefix_of(result) == {"text": "the projectsomeone"}


def test_an_environment_whose_python_is_gone_is_named(stepscope, project_venv, tmp_path):
    project_venv.python.unlink()
    project_venv.python.symlink_to(tmp_path / "uninstalled")
    result = stepscope("run", reporter(tmp_path / "project" / "plain.py"), "--json")
    assert prefix_of(result) == sys.prefix
    assert "uninstalled, which is gone" in result.err
    result = stepscope("run", reporter(tmp_path / "project" / "needy.py", imports="import only_there"))
    assert (result.status, "uninstalled, which is gone" in result.err) == (2, True)


@pytest.mark.parametrize("command", [["run"], ["check"]])
@pytest.mark.parametrize(
    ("python", "said"),
    [
        ("absent", "There is no interpreter"),
        (".", "is not a Python environment"),
        ("flow.py", "cannot be run as a Python interpreter"),
        ("true", "is not a Python interpreter"),
    ],
)
def test_what_is_no_interpreter_is_refused(stepscope, tmp_path, command, python, said):
    result = stepscope(*command, reporter(tmp_path / "flow.py"), "--python", python, "--json")
    assert (result.status, said in result.json["error"], "Traceback" in result.err) == (2, True, False)


def test_a_package_that_is_too_old_is_named_with_the_version_needed(stepscope, project_venv, tmp_path):
    project_venv.add("pydantic", version="1.10.13").add("httpx", version="0.13.3")
    result = stepscope("run", reporter(tmp_path / "flow.py"), "--python", project_venv.folder)
    assert result.status == 2
    assert "has pydantic 1.10.13, where Stepscope needs pydantic>=2.7,<3." in result.err
    assert "httpx 0.13.3" in stepscope("run", "example:guess-designed", "--python", project_venv.folder).err


def test_a_damaged_package_gets_a_message(stepscope, project_venv, tmp_path):
    project_venv.add("msgspec", "raise ImportError('built for another machine')")
    result = stepscope("run", reporter(tmp_path / "flow.py"), "--python", project_venv.folder)
    assert result.status == 2
    assert "built for another machine" in result.err
    assert "Traceback" not in result.err


def test_where_the_option_cannot_apply_it_says_so(stepscope, project_venv, tmp_path):
    worker = stepscope("worker", "example:guess", "--temporal", "unused", "--python", project_venv.folder)
    assert "--python does not apply to a fleet" in worker.err
    assert "--python needs a target" in stepscope("--python", project_venv.folder).err


def test_the_window_is_given_the_interpreter(stepscope, project_venv, windows):
    assert stepscope("--python", "project/.venv", "example:guess").status == 0
    assert windows == [("example:guess", None, None, str(project_venv.folder))]
    assert "There is no interpreter" in stepscope("example:guess", "--python", "absent").err
