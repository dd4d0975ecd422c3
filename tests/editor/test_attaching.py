"""An editor attaches to the Debugger's workflow, and talks with the real debugpy in its process."""

import asyncio
import os
import socket

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.editor.dap import line_with, listening, needs_proc
from tests.runners import dialects
from tests.workflow_files import COUNTER, is_alive, one_handler, traced, until, write_workflow

ADDING = "self.calls += 1"

FUNCTION = """
from agent_framework import step, workflow

@step
async def add(left: int) -> int:
    doubled = left * 2
    return doubled  # here

@workflow
async def flow(left: int) -> int:
    return await add(left)
"""

SCRIPT = (
    dialects.LANGGRAPH_IMPORTS
    + """
def add(state):
    left = state["left"]
    return {"total": left}  # here

if __name__ == "__main__":
    graph = StateGraph(State).add_node(add).add_edge(START, "add").compile()
    first = graph.invoke({"left": 1})
    print(first)  # between
"""
)

TIMED = """
@ss.executor(timeout=1)
{kind} work(message, ctx):
    trace("began")  # here
    {wait}(0.01)
    trace("went on")
    {wait}(5)

workflow = ss.WorkflowBuilder(work).build()
"""


async def with_editor_on(debuggers, flow):
    debugger = debuggers.viewer(create=True)
    debugger.workflow.editor.use_port(0)
    await debugger.workflow.load(parse_target(str(flow)))
    return debugger, debugger.workflow.editor.server


def running(debugger, input="2"):
    async def run():
        await debugger.workflow.start(input and UserInput(input))
        await debugger.execution.drive(None)

    return asyncio.ensure_future(run())


@needs_proc
async def test_an_editor_stays_attached_from_run_to_run_and_only_loopback_listens(debuggers, editors, tmp_path):
    flow = write_workflow(tmp_path, COUNTER)
    before = listening(os.getpid())
    debugger = await debuggers.on(COUNTER, isolated=True)
    await running(debugger)
    assert listening(os.getpid(), debugger.workflow.live.process) == before

    await debugger.workflow.set_editor_port(0)
    server = debugger.workflow.editor.server
    assert not server.is_attached
    editor = await editors.attach(server.port, flow, ADDING)
    run = running(debugger)
    for left in "21":
        stack = await editor.stops()
        assert [(each["name"], each["line"]) for each in stack] == [("add", line_with(flow, ADDING))]
        assert await editor.local("left") == left
        assert server.is_stopped
        await editor.go_on()
    await run
    first = debugger.workflow.live
    assert first.status == "finished"
    assert listening(os.getpid(), first.process) - before == {("127.0.0.1", server.port)}

    run = running(debugger, "1")
    await editor.stops()
    second = debugger.workflow.live.process
    assert second != first.process
    await debugger.execution.kill()
    await asyncio.wait([run])
    run.exception()
    await editor.event("terminated")
    assert listening(os.getpid()) == before
    assert not is_alive(second) and not is_alive(first.process)

    await debugger.workflow.reload()
    await editors.attach(server.port)
    await debugger.close()
    assert listening(os.getpid()) == before


@pytest.mark.parametrize(
    ("source", "place", "input"),
    [
        (dialects.LANGGRAPH.counter, ADDING, '{"left": 1}'),
        (dialects.AGENT_FRAMEWORK.counter, ADDING, "1"),
        (FUNCTION, "# here", "1"),
    ],
    ids=["langgraph", "agent framework", "function"],
)
async def test_it_stops_in_other_frameworks(debuggers, editors, tmp_path, source, place, input):
    flow = write_workflow(tmp_path, source)
    debugger, server = await with_editor_on(debuggers, flow)
    editor = await editors.attach(server.port, flow, place)
    run = running(debugger, input)
    assert {each["source"]["path"] for each in await editor.stops()} == {str(flow)}
    assert await editor.local("left") == "1"
    await editor.go_on()
    await run
    assert debugger.workflow.live.status == "finished"


async def test_it_stops_in_the_code_of_a_design_within_a_design(debuggers, editors, tmp_path):
    code = write_workflow(tmp_path, one_handler("ctx.output(message)  # here"))
    (tmp_path / "inner.yaml").write_text("stepscope: 1\nstart: work\nexecutors:\n  work: {use: 'flow.py:work'}\n")
    outer = tmp_path / "outer.yaml"
    outer.write_text("stepscope: 1\nstart: sub\nexecutors:\n  sub: {use: workflow, with: {file: inner.yaml}}\n")
    debugger, server = await with_editor_on(debuggers, outer)
    editor = await editors.attach(server.port, code, "# here")
    run = running(debugger)
    assert [each["name"] for each in await editor.stops()] == ["work"]
    await editor.go_on()
    await run
    assert debugger.workflow.live.status == "finished"


async def test_a_script_stops_within_a_step_and_after_its_run(debuggers, editors, tmp_path):
    flow = write_workflow(tmp_path, SCRIPT)
    debugger, server = await with_editor_on(debuggers, flow)
    editor = await editors.attach(server.port, flow, "# here", "# between")
    run = running(debugger, None)
    await editor.stops()
    assert await editor.local("left") == "1"
    await editor.go_on()
    await editor.stops()
    assert await editor.local("first") == "{'left': 1, 'total': 1}"
    await editor.go_on()
    await run
    assert debugger.workflow.live.status == "finished"


async def test_breakpoint_in_a_thread_goes_to_the_editor_and_steps_stay_out_of_our_code(debuggers, editors, tmp_path):
    body = "breakpoint()\nctx.output(message)\nctx.output([name for name in os.environ if 'PYDEVD' in name])"
    flow = write_workflow(tmp_path, one_handler(body, "def"))
    debugger, server = await with_editor_on(debuggers, flow)
    editor = await editors.attach(server.port)
    run = running(debugger)
    assert (await editor.stops())[0]["line"] == line_with(flow, "ctx.output(message)")
    await editor.go_on("stepIn")
    assert (await editor.stops())[0]["line"] == line_with(flow, "PYDEVD")

    other = await editors.connect(server.port)
    refusal = await other.response(other.send("initialize", adapterID="debugpy"))
    assert refusal["message"] == "Another editor is attached to this workflow."

    await editor.close()  # without a word, as when it crashes
    await run
    assert not server.is_attached
    assert plain(debugger.history.selection.checkpoint_data.document["outputs"]) == [2, []]


async def test_stop_cancels_a_run_that_is_stopped_in_the_editor_which_stays_attached(debuggers, editors, tmp_path):
    flow = write_workflow(tmp_path, one_handler("await gate('go')  # here\nos._exit(3)"))
    debugger, server = await with_editor_on(debuggers, flow)
    editor = await editors.attach(server.port, flow, "# here")
    run = running(debugger)
    await editor.stops()
    await debugger.execution.stop()
    await run
    assert debugger.workflow.live.status == "cancelled"

    run = asyncio.ensure_future(debugger.go())
    await editor.stops()
    (tmp_path / "go").touch()
    await editor.go_on()
    await asyncio.wait([run])
    run.exception()
    await editor.event("terminated")
    assert "exit status 3" in debugger.workflow.controller.lost
    assert not server.is_listening


@pytest.mark.parametrize(("kind", "wait"), [("async def", "await asyncio.sleep"), ("def", "time.sleep")])
async def test_a_time_out_leaves_out_the_stop_and_still_holds(debuggers, editors, tmp_path, kind, wait):
    flow = write_workflow(tmp_path, TIMED.format(kind=kind, wait=wait))
    debugger, server = await with_editor_on(debuggers, flow)
    editor = await editors.attach(server.port, flow, "# here")
    run = running(debugger)
    await editor.stops()
    await asyncio.sleep(1.2)
    assert not run.done()
    await editor.go_on()
    await run
    assert traced(tmp_path) == ["began", "went on"]
    assert "Timeout" in debugger.workflow.live.reason


async def test_our_line_breakpoints_say_that_they_are_off_and_a_replay_ignores_the_editor(debuggers, editors, tmp_path):
    flow = write_workflow(tmp_path, COUNTER)
    debugger, server = await with_editor_on(debuggers, flow)
    debugger.breakpoints.set(Breakpoint("line", str(flow), line=line_with(flow, ADDING)))
    await running(debugger)
    assert debugger.workflow.live.status == "finished"
    assert "Set them in the editor" in " ".join(debugger.notices.current.details)

    async def agree(question):
        return True

    editor = await editors.attach(server.port, flow, ADDING)
    debugger.replays.confirm = agree
    await debugger.replays.open(debugger.workflow.live.head)
    assert debugger.lines.current.origin == "replay"
    assert not [each for each in editor.events if each["event"] == "stopped"]


async def test_the_wait_for_an_editor_can_be_cancelled_or_skipped(debuggers, tmp_path):
    debugger, server = await with_editor_on(debuggers, write_workflow(tmp_path, COUNTER))
    server.waits = True
    run = running(debugger)
    await until(lambda: server.is_waiting)
    server.cancel_wait()
    with pytest.raises(StepscopeError, match="Nothing was run"):
        await run
    assert not debugger.history.catalog.runs

    run = running(debugger)
    await until(lambda: server.is_waiting)
    server.stop_waiting()
    await run
    assert debugger.workflow.live.status == "finished"

    await debugger.workflow.set_editor_port(None)
    await running(debugger)
    assert debugger.workflow.live.process == os.getpid()
    assert not server.is_listening


async def test_a_port_in_use_is_refused_and_the_run_is_kept(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    await debugger.workflow.start()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(StepscopeError, match=f"127.0.0.1:{port}: another program uses that port"):
            await debugger.workflow.set_editor_port(port)
    assert not debugger.workflow.editor.is_on
    assert debugger.workflow.live.status == "paused"


async def test_what_is_no_editor_is_dropped(debuggers, editors, tmp_path):
    _, server = await with_editor_on(debuggers, write_workflow(tmp_path, COUNTER))
    for sent in (b"GET / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}", b"Content-Length: 2\r\n\r\n{}"):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(sent)
        assert await reader.read() == b""
        writer.close()
    await editors.attach(server.port)
    assert server.is_attached
