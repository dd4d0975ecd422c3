"""Whole scripts for other frameworks, through the real command."""

import asyncio
import contextlib
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.cli.conftest import Result, result_of
from tests.runners import dialects
from tests.runners.frameworks import CASES
from tests.workflow_files import is_alive, traced, until, write_workflow


def copy_of_script(framework, folder):
    folder.mkdir(exist_ok=True)
    return shutil.copy(CASES[framework].with_name(f"{framework}_script.py"), folder / "script.py")


@pytest.fixture(params=CASES)
def framework(request):
    return request.param


@pytest.fixture
def script(framework, tmp_path):
    return copy_of_script(framework, tmp_path)


def in_their_store(folder):
    if (folder / "theirs").exists():
        return sorted(file.name for file in (folder / "theirs").iterdir())
    with contextlib.closing(sqlite3.connect(folder / "theirs.sqlite")) as database:
        return [list(database.execute(f"SELECT * FROM {table}")) for table in ("checkpoints", "writes")]


def has_saved_the_first_step(folder, thread):
    """LangGraph saves in the background: the input, step 0 and step 1, and what the first two wrote."""
    if (folder / "theirs").exists():
        return True
    saved = [{row[2] for row in table if row[0] == thread} for table in in_their_store(folder)]
    return list(map(len, saved)) == [3, 2]


def test_it_prints_what_it_always_printed_and_each_run_is_captured(framework, script, tmp_path, spawn, stepscope):
    plainly = [sys.executable, copy_of_script(framework, tmp_path / "alone"), "tea", "two words"]
    alone = subprocess.run(plainly, input="yes\nno\n", capture_output=True, text=True, check=True)
    process = spawn("run", "script.py", "--", "tea", "two words", stdin=subprocess.PIPE)
    out, err = process.communicate("yes\nno\n")

    assert (process.returncode, out) == (0, alone.stdout), err
    assert "TWO WORDS!: no" in out
    assert traced(tmp_path) == ["__main__ tea two words"]
    assert [(each["status"], each["step"]) for each in stepscope("runs", "--json").json] == [("finished", 3)] * 2
    assert "confirm answer 'no'" in stepscope("show", "3").out


def test_rehydrating_asks_first_and_never_writes_to_its_store(framework, script, tmp_path, spawn):
    assert result_of(spawn("run", script, "--answer", "yes", "--answer", "no", "--", "tea", "jam")).status == 0
    before = in_their_store(tmp_path)

    refused = result_of(spawn("rehydrate", script, "1"))
    assert (refused.status, traced(tmp_path)) == (2, ["__main__ tea jam"])
    assert "again from the top" in refused.err and "1 earlier run" in refused.err and "--yes" in refused.err

    edit = "shared.word=HAM" if framework == "langgraph" else "message=HAM"
    answers = ("--answer", "maybe")  # the first run gets its recorded line
    forked = result_of(spawn("rehydrate", script, "1", "--yes", "--set", edit, *answers, "--json"))
    assert forked.json["outputs"] in (["HAM: maybe"], [{"word": "HAM", "log": ["jam HAM: maybe"]}]), forked.err
    assert traced(tmp_path) == ["__main__ tea jam"] * 2
    assert in_their_store(tmp_path) == before


async def test_it_is_paused_stepped_and_restored_in_place(script, tmp_path):
    async with Debugger(str(tmp_path / "runs.db")) as debugger:
        debugger.changed.connect(
            lambda: debugger.console.prompt and debugger.execution.in_background(debugger.workflow.type_line("yes"))
        )
        await debugger.workflow.load(parse_target(f"{script} -- tea jam"))
        debugger.breakpoints.set(Breakpoint("executor", "shout"))
        await debugger.go()
        first = debugger.workflow.live
        assert (first.step, debugger.notices.current.text) == (0, "Stopped before shout")
        await debugger.go()
        assert debugger.history.catalog.run(first.run).status == "finished"
        assert (debugger.history.selection.segment.run, debugger.workflow.live.step) == (debugger.workflow.live.run, 0)
        assert debugger.workflow.live.run != first.run
        await debugger.go(1)
        await until(lambda: has_saved_the_first_step(tmp_path, "jam"))
        shouted = debugger.workflow.live.head
        before = in_their_store(tmp_path)

        await debugger.workflow.restore(shouted)
        await debugger.go()
        await debugger.answers.send(debugger.history.unanswered(debugger.workflow.live.run), UserInput("ours"))
        await debugger.execution.wait_until_idle()
        assert (debugger.workflow.live.status, debugger.workflow.live.process) == ("finished", first.process)
        assert "JAM!: ours" in str(plain(debugger.history.selection.checkpoint_data.document["outputs"]))
        assert (in_their_store(tmp_path), len(traced(tmp_path))) == (before, 1)


ENDINGS = {
    "langgraph": dialects.LANGGRAPH.asker
    + """
def main():
    from langgraph.checkpoint.memory import InMemorySaver
    for _ in graph.compile(InMemorySaver()).stream({"left": 1}, {"configurable": {"thread_id": 1}}):
        pass
""",
    "agent_framework": dialects.AGENT_FRAMEWORK.asker + "\ndef main():\n    asyncio.run(workflow.build().run(1))\n",
}


def with_main(framework, folder, lines):
    return write_workflow(folder, f"{ENDINGS[framework]}\nif __name__ == '__main__':\n    {lines}\n")


def test_a_request_that_it_leaves_open_is_ours_to_answer(framework, tmp_path, spawn):
    flow = with_main(framework, tmp_path, "main(); left = open('unclosed', 'w'); left.write('kept')")
    assert result_of(spawn("run", flow)).status == 3
    assert (tmp_path / "unclosed").read_text() == "kept"
    assert "found" in result_of(spawn("resume", flow, "--yes", "--answer", "42")).out
    assert "found" in result_of(spawn("run", flow, "--answer", "42")).out


def test_an_input_of_ones_own_goes_to_the_files_workflow(framework, tmp_path, spawn):
    input = getattr(dialects, framework.upper()).input(9).text
    result = result_of(spawn("run", with_main(framework, tmp_path, "trace('main')"), "--input", input, "--json"))
    assert (result.json["requests"][0]["data"], traced(tmp_path)) == (9, [])


@pytest.mark.parametrize(
    ("lines", "status", "expected"),
    [
        ("main(); raise OSError('late')", 1, "The script failed: OSError: late"),
        ("main(); sys.exit(7)", 7, "exit status 7"),
        ("raise OSError('early')", 1, "The script failed: OSError: early"),
        ("print('nothing')", 0, "without starting a graph"),
        ("main(); os._exit(5)", 5, "ended with exit status 5"),
    ],
)
def test_how_it_ended_is_reported(tmp_path, stepscope, lines, status, expected):
    result: Result = stepscope("run", with_main("agent_framework", tmp_path, lines))
    assert (result.status, expected in result.err) == (status, True), result.err
    assert "stepscope/adapters" not in result.err


def test_ctrl_c_ends_it_and_the_run_can_be_gone_on_with(framework, tmp_path, spawn):
    start = "build().ainvoke({'left': 3})" if framework == "langgraph" else "build().run(3)"
    main = f"\nasync def main():\n    trace(os.getpid())\n    await {start}\n\nasyncio.run(main())\n"
    flow = write_workflow(tmp_path, getattr(dialects, framework.upper()).counter + main)
    (tmp_path / "hold 2").touch()
    process = spawn("run", flow)
    asyncio.run(until(lambda: "count 2" in traced(tmp_path)))
    process.send_signal(signal.SIGINT)
    assert result_of(process).status == 130
    assert not is_alive(int(traced(tmp_path)[0]))
    (tmp_path / "go").touch()
    resumed = result_of(spawn("resume", flow, "--yes", "--json")).json
    assert resumed["outputs"] in ([[6, 2]], [{"result": [6, 2]}])


def test_its_arguments_reach_the_window_too(script, stepscope, windows):
    stepscope("--store", "elsewhere.db", "script.py", "--", "--help", "a b")
    assert (parse_target(windows[0][0]).arguments, windows[0][1]) == (("--help", "a b"), "elsewhere.db")


def test_runs_at_once_and_an_answer_to_a_stream_that_was_left(tmp_path, stepscope):
    main = """
from langgraph.checkpoint.memory import InMemorySaver

async def one(app, thread):
    config = {"configurable": {"thread_id": thread}}
    stream = app.astream({"left": thread}, config)
    async for chunk in stream:
        break
    return await app.ainvoke(Command(resume=42), config)

async def main():
    app = graph.compile(InMemorySaver())
    print(await asyncio.gather(*(one(app, thread) for thread in range(3))))

asyncio.run(main())
"""
    result = stepscope("run", write_workflow(tmp_path, dialects.LANGGRAPH.asker + main))
    assert (result.status, result.out) == (0, f"{[{'result': 'found'}] * 3}\n"), result.err
    assert [(each["status"], each["step"]) for each in stepscope("runs", "--json").json] == [("finished", 2)] * 3


def test_a_script_whose_graph_is_in_an_installed_project_is_still_a_script(tmp_path, spawn, monkeypatch):
    (package := tmp_path / "src" / "shop").mkdir(parents=True)
    (package / "__init__.py").write_text(
        "from langgraph.graph import StateGraph\n"
        "graph = StateGraph(dict).add_node('pay', lambda state: {'paid': 1}).add_edge('__start__', 'pay').compile()"
    )
    (tmp_path / "main.py").write_text("import shop\nif __name__ == '__main__':\n    print(shop.graph.invoke({}))")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    result = result_of(spawn("run", "main.py"))
    assert (result.out, "finished at step 1" in result.err) == ("{'paid': 1}\n", True)
