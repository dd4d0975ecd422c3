"""What only a separate process can promise."""

import asyncio
import os
import subprocess
import sys

import pytest

from stepscope.errors import StepscopeError
from stepscope.history.runs import read_run
from stepscope.runners.protocol import RunnerLost
from tests.workflow_files import COUNTER, is_alive, one_handler, traced, until, write_workflow

pytestmark = pytest.mark.skipif(os.name != "posix", reason="process groups and signals")

WITH_GRANDCHILD = """
import subprocess
helper = subprocess.Popen(["sleep", "600"])
trace(f"{os.getpid()} {helper.pid}")
"""
SPIN_IN_C = "sum(range(10**15))"


async def processes_of_handler(folder):
    return [int(pid) for pid in (await until(lambda: traced(folder)))[0].split()]


@pytest.mark.parametrize("body", ["time.sleep(600)", "while True: pass", SPIN_IN_C])
async def test_kill_ends_a_handler_that_will_not_stop_and_what_it_started(isolated, tmp_path, body):
    live = await isolated.started(write_workflow(tmp_path, one_handler(WITH_GRANDCHILD + body)))
    advancing = asyncio.ensure_future(isolated.runner.advance(None))
    child, grandchild = await processes_of_handler(tmp_path)
    assert child == live.process != os.getpid()
    await isolated.runner.kill()
    with pytest.raises(RunnerLost, match="was killed"):
        await advancing
    assert not is_alive(child)
    await until(lambda: not is_alive(grandchild))
    assert read_run(isolated.record_store, live.run).interrupted


@pytest.mark.parametrize(
    ("crash", "cause"),
    [
        ("os._exit(7)", "exit status 7"),
        ("import ctypes, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); ctypes.string_at(0)", "signal 11"),
    ],
)
async def test_a_crash_is_named_and_the_run_resumes(isolated, tmp_path, crash, cause):
    body = f"if (HERE / 'trace').exists(): return ctx.output('done'){WITH_GRANDCHILD}{crash}"
    flow = write_workflow(tmp_path, one_handler(body))
    live = await isolated.started(flow)
    with pytest.raises(RunnerLost, match=cause):
        await isolated.runner.advance(None)
    _, grandchild = await processes_of_handler(tmp_path)
    await until(lambda: not is_alive(grandchild))
    await isolated.runner.load(str(flow))
    await isolated.runner.resume(live.run, None)
    assert isolated.outputs(await isolated.runner.advance(None)) == ["done"]


async def test_rehydrating_starts_a_new_process_and_closing_ends_it(isolated, tmp_path):
    flow = write_workflow(tmp_path, COUNTER)
    first = await isolated.started(flow)
    await isolated.runner.load(str(flow))
    second = await isolated.runner.rehydrate(first.head, {}, None)
    assert (is_alive(first.process), is_alive(second.process)) == (False, True)
    await isolated.runner.close()
    assert not is_alive(second.process)
    assert traced(tmp_path) == ["closed", "closed"]


async def test_an_on_close_that_hangs_is_killed_and_reported(isolated, tmp_path):
    live = await isolated.started(write_workflow(tmp_path, COUNTER.replace('trace("closed")', "time.sleep(600)")))
    with pytest.raises(StepscopeError, match="did not close"):
        await isolated.runner.close()
    assert not is_alive(live.process)


async def test_nothing_outlives_a_parent_that_is_killed(tmp_path):
    flow = write_workflow(tmp_path, one_handler(WITH_GRANDCHILD + SPIN_IN_C))
    script = """
import asyncio, sys
from stepscope.runners.subprocess.runner import SubprocessRunner

async def main():
    runner = SubprocessRunner(sys.argv[2], print)
    await runner.load(sys.argv[1])
    await runner.start(None, 10)
    await runner.advance(None)

asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script, flow, tmp_path / "runs.db"]) as parent:
        try:
            descendants = await processes_of_handler(tmp_path)
        finally:
            parent.kill()
    await until(lambda: not any(map(is_alive, descendants)))


async def test_prints_and_input_cannot_reach_the_pipe(isolated, tmp_path, monkeypatch, capfd):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("print('at the start', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    body = r"""
        print('{"type": "ResultMessage", "id": 2, "result": null}')
        os.write(1, b"\xff raw")
        os.system("echo from a shell; cat")
        try:
            input("name? ")
        except EOFError:
            ctx.output("x" * 300_000)
    """
    flow = write_workflow(tmp_path, "print('on import')\n" + one_handler(body))
    assert await isolated.result_of(flow) == ["x" * 300_000]
    printed = capfd.readouterr()
    assert printed.out == ""
    assert all(text in printed.err for text in ("at the start", "on import", "ResultMessage", "raw", "from a shell"))


async def test_a_file_that_never_finishes_loading_can_be_killed(isolated, tmp_path):
    flow = write_workflow(tmp_path, "trace(os.getpid())\nwhile True: pass")
    loading = asyncio.ensure_future(isolated.runner.load(str(flow)))
    (child,) = await processes_of_handler(tmp_path)
    await isolated.runner.kill()
    with pytest.raises(RunnerLost):
        await loading
    assert not is_alive(child)
