"""Users' code in a project's interpreter: what it sees, and what is set up for it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import stepscope as ss
from stepscope.testing import check_replay
from tests.cli.conftest import result_of
from tests.interpreters.environments import Environment, listing_of, reporter

COUNTER = """
import only_there
import stepscope as ss
from pydantic import BaseModel

class Sum(BaseModel):
    total: int

class Counter(ss.Executor):
    checkpointed = ("total",)
    total = 0

    @ss.handler
    async def add(self, number: int, ctx: ss.Context[int]) -> None:
        print("adding", number)
        self.total += number
        ctx.send(number - 1) if number > 1 else ctx.output(Sum(total=self.total))

def build() -> ss.Workflow:
    counter = Counter("counter")
    return ss.WorkflowBuilder(counter, default_input=3).add_edge(counter, counter).build()
"""


def test_every_command_uses_it_and_leaves_it_as_it_was(stepscope, project_venv, tmp_path):
    target = tmp_path / "counter.py"
    target.write_text(COUNTER)
    python = ["--python", project_venv.python]
    before = listing_of(tmp_path / "project"), listing_of(Path(ss.__file__).parent / "runners" / "subprocess")

    assert stepscope("check", target, *python).out == "counter.py has no problems.\n"
    assert stepscope("run", target, "--max-supersteps", 1, *python).out == "adding 3\n"
    assert stepscope("resume", target, "--max-supersteps", 9, *python).out.startswith("adding 2\nadding 1\n")
    assert stepscope("audit", target, *python).out == "No divergence: 3 steps replayed as recorded.\n"
    forked = stepscope("rehydrate", target, 1, "--set", "counter.total=100", *python)
    assert (forked.status, "103" in forked.out) == (0, True)
    check_replay(target, tmp_path / ".stepscope" / "runs.db", python=project_venv.folder)

    after = listing_of(tmp_path / "project"), listing_of(Path(ss.__file__).parent / "runners" / "subprocess")
    assert after == before


def test_its_packages_win_except_stepscope(stepscope, project_venv, tmp_path):
    project_venv.add("stepscope", "raise SystemExit('another Stepscope')", "9.0")
    project_venv.add("filelock", "WHOSE = 'theirs'", "3.0.0").add("httpx", "WHOSE = 'theirs'", "0.1")
    expression = "[filelock.WHOSE, httpx.WHOSE, ss.__file__]"
    result = stepscope(
        "run", reporter(tmp_path / "project" / "flow.py", expression, "import filelock, httpx"), "--json"
    )
    assert result.json["outputs"] == [["theirs", "theirs", ss.__file__]]


def test_the_code_sees_an_activated_environment_and_little_of_ours(stepscope, project_venv, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    expression = """{
        "executable": sys.executable,
        "path": sys.path,
        "variables": dict(os.environ),
        "installed": [each.name for each in importlib.metadata.distributions()],
        "found": [name for name in ("zstandard", "filelock", "pytest", "typer") if importlib.util.find_spec(name)],
        "in a subprocess": subprocess.run(["python", "-Bc", "import only_there, msgspec"], stderr=-1).stderr.decode(),
    }"""
    target = reporter(tmp_path / "project" / "flow.py", expression, "import importlib.metadata, subprocess")
    (seen,) = stepscope("run", target, "--json").json["outputs"]
    plain = subprocess.check_output([project_venv.python, "-BPc", "import sys; print(*sys.path, sep='\\n')"], text=True)
    assert seen["executable"] == str(project_venv.python)
    assert set(seen["path"]) == {str(target.parent), *plain.splitlines()}
    assert seen["variables"]["PATH"] == f"{project_venv.python.parent}{os.pathsep}{os.environ['PATH']}"
    assert seen["variables"]["VIRTUAL_ENV"] == str(project_venv.folder)
    assert seen["variables"].keys() - os.environ.keys() <= {"LC_CTYPE", "LINES", "COLUMNS"}  # from Python and readline
    assert (seen["installed"], seen["found"]) == ([], [])
    assert "No module named 'msgspec'" in seen["in a subprocess"]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_handler_can_use_a_pool_of_processes(stepscope, project_venv, tmp_path, method):
    imports = f"""
import multiprocessing
def where(_):
    return sys.prefix
def ask_a_worker():
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        return pool.map_async(where, [0]).get(60)[0]
"""
    result = stepscope("run", reporter(tmp_path / "project" / "flow.py", "ask_a_worker()", imports), "--json")
    assert result.json["outputs"] == [str(project_venv.folder)]


def test_a_design_runs_there_and_all_its_problems_are_listed(stepscope, project_venv, tmp_path):
    (tmp_path / "project" / "steps.py").write_text(
        "import only_there, stepscope as ss\n@ss.executor\n"
        "async def name(text: str, ctx: ss.Context[str]) -> None:\n    ctx.send(only_there.NAME)"
    )
    design = tmp_path / "project" / "flow.yaml"
    design.write_text(
        "stepscope: 1\nstart: a\ninput: go\nexecutors:\n  a: {use: 'steps.py:name'}\n  b: {use: output}\n"
        "edges:\n  - {from: a, to: b, when: len(message) > 1}\n"
    )
    result = stepscope("run", design)
    assert result.out == "the project\n", result.err
    design.write_text("stepscope: 1\nstart: a\nexecutors:\n  a: {use: nothing}\n  b: {use: neither}\n")
    there = stepscope("check", design, "--json", "--python", project_venv.folder).json["problems"]
    assert there == stepscope("check", design, "--json", "--python", sys.executable).json["problems"]
    assert {4, 5} <= {each["line"] for each in there}


def test_a_script_is_known_by_what_only_its_interpreter_can_import(stepscope, project_venv, tmp_path):
    (tmp_path / "source").mkdir()
    (project_venv.borrow_our_packages().packages / "editable.pth").write_text(str(tmp_path / "source"))
    (tmp_path / "source" / "graphs.py").write_text(
        "from langgraph.graph import StateGraph\n"
        "graph = StateGraph(dict).add_node('a', lambda state: {'n': 2}).set_entry_point('a').compile()"
    )
    script = tmp_path / "project" / "main.py"
    script.write_text("from graphs import graph\nif __name__ == '__main__':\n    print(graph.invoke({'n': 1}))")
    result = stepscope("run", script)
    assert (result.status, result.out) == (0, "{'n': 2}\n")


def test_the_set_up_is_done_once_and_only_then_needs_an_index(
    stepscope, project_venv, empty_cache, tmp_path, monkeypatch
):
    target = reporter(tmp_path / "project" / "flow.py")
    with monkeypatch.context() as offline:
        offline.delenv("UV_FIND_LINKS")
        result = stepscope("run", target)
    assert (result.status, "set-up needs the network" in result.err, "Traceback" in result.err) == (2, True, False)
    result = stepscope("run", target)
    assert (result.status, "Setting up for Python" in result.err, str(empty_cache) in result.err) == (0, True, True)

    monkeypatch.delenv("UV_FIND_LINKS")
    another = Environment(tmp_path / "another")
    result = stepscope("run", "example:guess-designed", "--python", another.folder)
    assert (result.status, "Setting up" in result.err) == (3, False)


def test_set_ups_may_be_cut_off_or_run_at_once(spawn, project_venv, empty_cache, tmp_path):
    target = reporter(tmp_path / "project" / "flow.py")
    killed = spawn("run", target, start_new_session=True)
    assert "Setting up" in killed.stderr.readline()
    while killed.poll() is None and not any(empty_cache.glob("*/*/site-packages/*")):
        pass
    os.killpg(killed.pid, signal.SIGKILL)
    both = [spawn("run", target, "--json", "--store", tmp_path / name) for name in ("a.db", "b.db")]
    assert [result_of(each).json["outputs"] for each in both] == [[str(project_venv.folder)]] * 2


def test_viewing_a_store_starts_no_interpreter(stepscope, project_venv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "project")
    stepscope("run", reporter(tmp_path / "project" / "flow.py"))
    (project_venv.packages / "spy.pth").write_text(
        f"import os; os.makedirs({str(tmp_path / 'started')!r}, exist_ok=True)"
    )
    assert [stepscope(*command).status for command in (["runs"], ["history"], ["show", 1])] == [0, 0, 0]
    assert not (tmp_path / "started").exists()
    stepscope("check", "flow.py")
    assert (tmp_path / "started").exists()
