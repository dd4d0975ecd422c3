"""A script ends as it does under Python: with the same status, and after the same work."""

import asyncio
import signal
import subprocess
import sys
import textwrap

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from tests.cli.conftest import result_of
from tests.workflow_files import is_alive, traced, until, write_workflow

GRAPHS = {
    "langgraph": """
from langgraph.graph import StateGraph

def invert(state):
    trace("invert")
    return {"n": 1 / state["n"]}

builder = StateGraph(dict).add_sequence([("first", invert), ("second", invert)]).add_edge("__start__", "first")

def run(n):
    return builder.compile().invoke({"n": n})
""",
    "agent_framework": """
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor(id="invert")
async def invert(n: int, ctx: WorkflowContext[int, float]) -> None:
    await ctx.yield_output(1 / n)

def run(n):
    async def main():
        return (await WorkflowBuilder(start_executor=invert).build().run(n)).get_outputs()
    return asyncio.run(main())
""",
}

CLEAN_UP = """
import atexit, concurrent.futures, logging.handlers, multiprocessing, sqlite3, threading
database = sqlite3.connect(":memory:")  # it works only on the thread that opened it
atexit.register(lambda: print("at exit", database.execute("SELECT 1").fetchall(), run(4)))
logging.basicConfig(handlers=[logging.handlers.MemoryHandler(99, target=logging.StreamHandler(sys.stdout))])
logging.warning("held back")
unclosed = open(HERE / "trace", "a")
unclosed.write("buffered\\n")
processes = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
print(processes.submit(abs, -3).result())
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(threading.main_thread().join, 0.3)
pool.submit(lambda: print("pool", run(2)))

def export():
    while threading.main_thread().is_alive():
        time.sleep(0.01)

threading.Thread(target=export).start()
"""
CAUGHT = """
try:
    run(0)
except ZeroDivisionError:
    print("caught")
"""
FORKED = """
run(1)
if (child := os.fork()) == 0:
    sys.exit(print(run(2)))
print(os.waitpid(child, 0)[1])
"""


def write_script(folder, framework, lines):
    folder.mkdir(exist_ok=True)
    return write_workflow(folder, f"{GRAPHS[framework]}\nif __name__ == '__main__':\n{textwrap.indent(lines, '    ')}")


@pytest.mark.parametrize(
    ("framework", "lines", "runs"),
    [
        ("langgraph", CLEAN_UP, ["finished"]),
        ("agent_framework", CAUGHT, ["failed"]),
        ("agent_framework", FORKED, ["finished"]),
        ("agent_framework", "import atexit; atexit.register(print, 'bye'); sys.exit(4)", []),
        ("agent_framework", "print(run(2), flush=True); os._exit(0)", ["finished"]),
        ("langgraph", "stream = builder.compile().stream({'n': 2}); print(next(stream))", ["cancelled"]),
    ],
    ids=["clean-up", "caught", "forked", "no run", "os._exit", "stream left open"],
)
def test_it_ends_as_under_python(framework, lines, runs, tmp_path, stepscope):
    plainly = [sys.executable, write_script(tmp_path / "alone", framework, lines)]
    alone = subprocess.run(plainly, capture_output=True, text=True, check=False)

    result = stepscope("run", write_script(tmp_path, framework, lines))

    assert (result.status, result.out) == (alone.returncode, alone.stdout), result.err
    assert traced(tmp_path) == traced(tmp_path / "alone")
    assert "Traceback" not in result.err
    if runs:
        assert [each["status"] for each in stepscope("runs", "--json").json] == runs


SLOW_EXIT = """
import atexit
atexit.register(lambda: (trace(os.getpid()), asyncio.run(gate("go")), print("flushed")))
run(1)
"""


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_command_waits_for_exit_handlers_until_ctrl_c(is_interrupted, tmp_path, spawn):
    process = spawn("run", write_script(tmp_path, "agent_framework", SLOW_EXIT))
    assert any("Waiting for the script to exit" in line for line in process.stderr)
    asyncio.run(until(lambda: traced(tmp_path)))
    if is_interrupted:
        process.send_signal(signal.SIGINT)
    else:
        (tmp_path / "go").touch()
    assert result_of(process)[:2] == ((130, "") if is_interrupted else (0, "flushed\n"))
    assert not is_alive(int(traced(tmp_path)[0]))


async def test_an_exit_handler_does_not_hold_up_the_next_run_and_kill_ends_it(tmp_path):
    async with Debugger(str(tmp_path / "runs.db")) as debugger:
        await debugger.workflow.load(parse_target(str(write_script(tmp_path, "agent_framework", SLOW_EXIT))))
        await debugger.go()
        first = debugger.workflow.live.process
        await debugger.workflow.start()
        await until(lambda: traced(tmp_path) == [str(first)])
        assert is_alive(first)
        await debugger.workflow.controller.kill()
        assert not is_alive(first)
