"""A call of `breakpoint()` stops a live run, or says why it cannot."""

import os

import pytest

from stepscope.runners.protocol import UserInput
from tests.debug.helpers import outputs
from tests.debug.line_rig import evaluate, line_of, place, run_to_a_line, status, stepped
from tests.workflow_files import one_handler, traced

CALLING = """
    def inner(n):
        trace(sys.gettrace())
        breakpoint()
        trace("after")
        return n
    outer = 5
    ctx.output(inner(outer) + outer)
"""


@pytest.mark.parametrize("kind", ["async def", "def"])
async def test_an_unforeseen_breakpoint_call_cancels_an_embedded_run_and_then_stops_with_all_frames(debuggers, kind):
    debugger = await debuggers.on(one_handler(CALLING.replace("breakpoint()", "sys.breakpointhook()"), kind))
    await debugger.workflow.start(UserInput("1"))
    await debugger.go()
    assert (status(debugger), outputs(debugger), "after" in traced(debuggers.folder)) == ("cancelled", [], False)
    assert "cancelled at breakpoint() in flow.py" in debugger.notices.current.text
    (debuggers.folder / "trace").unlink()
    going = await run_to_a_line(debugger)
    cursor = debugger.lines.current.cursor
    assert (place(debugger), cursor.locals()) == ("sys.breakpointhook()", {"n": 5})
    assert traced(debuggers.folder) == ["None"]
    assert "before breakpoint() were not recorded" in cursor.recording.remarks[0]
    cursor.select_frame(1)
    assert cursor.locals()["outer"] == 5
    cursor.select_frame(0)
    await evaluate(debugger, "outer = 100", 1)
    await evaluate(debugger, "n = 7")
    assert await stepped(debugger, "over") == ['trace("after")']
    await debugger.go()
    await going
    assert outputs(debugger) == [107]


async def test_breakpoint_can_be_turned_off(debuggers, monkeypatch):
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    debugger = await debuggers.on(one_handler(CALLING))
    await debugger.workflow.start(UserInput("1"))
    await debugger.go()
    assert (outputs(debugger), debugger.workflow.live.process) == ([10], os.getpid())


async def test_with_nobody_to_let_it_go_on_a_process_skips_breakpoint_and_says_so(debuggers, capfd):
    debugger = await debuggers.on(one_handler(CALLING), isolated=True, stops_at_lines=False)
    await debugger.workflow.start(UserInput("1"))
    await debugger.go()
    assert outputs(debugger) == [10]
    assert f"flow.py:{line_of(debugger, 'breakpoint()')} was skipped" in capfd.readouterr().err
