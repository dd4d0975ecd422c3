"""The option --debugpy."""

import asyncio
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from stepscope.cli.editor import with_debugpy_port
from tests.cli.conftest import result_of
from tests.editor.dap import listening, needs_proc
from tests.workflow_files import is_alive, one_handler, until, write_workflow

DOUBLER = one_handler("print('printed')\nctx.output([message * 2, sys.prefix])  # here", "def")


def announced_port(process):
    for line in iter(process.stderr.readline, ""):
        if found := re.match(r"Waiting for an editor to attach at 127\.0\.0\.1:(\d+)\. .* separate process", line):
            return int(found[1])
        assert line.startswith("Setting up"), line + process.stderr.read()
    raise AssertionError("No address was said.")


def children_of(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


async def test_run_waits_for_the_editor_in_an_interpreter_that_lacks_debugpy(spawn, editors, project_venv):
    flow = write_workflow(project_venv.folder.parent, DOUBLER)
    process = spawn("run", str(flow), "--input", "21", "--debugpy", "0", "--python", str(project_venv.folder))
    editor = await editors.attach(announced_port(process), flow, "# here")
    assert [each["name"] for each in await editor.stops()] == ["work"]
    assert await editor.local("message") == "21"
    await editor.go_on()
    await editor.event("terminated")
    result = await asyncio.to_thread(result_of, process)  # its output ends although the editor has not left
    assert result.status == 0
    assert result.out.startswith("printed\n") and "42" in result.out
    assert result.err.startswith("An editor is attached") and "warning" not in result.err.lower()
    assert not list(project_venv.packages.glob("debugpy*"))


@needs_proc
@pytest.mark.parametrize(
    ("command", "ending", "status"),
    [(["resume"], signal.SIGINT, 130), (["rehydrate", "0"], signal.SIGKILL, -signal.SIGKILL)],
)
async def test_nothing_is_left_when_the_wait_is_cut_short(spawn, tmp_path, command, ending, status):
    flow = str(write_workflow(tmp_path, DOUBLER))
    result_of(spawn("run", flow, "--input", "1", "--max-supersteps", "0"))
    process = spawn(command[0], flow, *command[1:], "--debugpy=0")
    port = announced_port(process)
    (child,) = children_of(process)
    assert listening(process.pid, child) == {("127.0.0.1", port)}
    os.kill(process.pid, ending)
    assert result_of(process).status == status
    await until(lambda: not is_alive(child))


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        (["0.0.0.0:5678"], "takes a port's number, not '0.0.0.0:5678'. The host is always 127.0.0.1."),
        (["70000"], "70000 is not a port"),
    ],
)
def test_only_a_port_is_taken(stepscope, given, refusal):
    result = stepscope("run", "example:guess", "--debugpy", *given)
    assert (result.status, refusal in result.err) == (2, True)


def test_a_port_in_use_is_named(stepscope):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = stepscope("run", "example:guess", "--debugpy", str(port))
    expected = f"No editor can attach at 127.0.0.1:{port}: another program uses that port. Choose another port.\n"
    assert (result.status, result.err) == (2, expected)


def test_the_port_may_be_left_out():
    typed = ["run", "--debugpy", "script.py", "--", "--debugpy"]
    assert with_debugpy_port(typed) == ["run", "--debugpy=5678", "script.py", "--", "--debugpy"]
    assert with_debugpy_port(["resume", "flow.py", "--debugpy"])[-1] == "--debugpy=5678"
