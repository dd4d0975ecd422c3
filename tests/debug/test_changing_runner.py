"""A file that is saved as a script needs a process of its own, and one that ceases to be a script does not."""

import os

import pytest

from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from tests.workflow_files import COUNTER, traced, write_workflow

GRAPH = """
from langgraph.graph import StateGraph

_ = trace("imported")
graph = StateGraph(dict).add_node("work", lambda state: {"n": 1}).set_entry_point("work").compile()
"""
SCRIPT = GRAPH + "graph.invoke({})"


async def test_a_script_that_cannot_start_leaves_the_live_run_as_it_was(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    await debugger.go(1)
    live = debugger.workflow.live
    write_workflow(tmp_path, GRAPH + "1 / 0\ngraph.invoke({})")
    with pytest.raises(StepscopeError, match="ZeroDivisionError"):
        await debugger.workflow.start()
    assert debugger.workflow.live == live
    await debugger.workflow.restore(f"{live.run}-0")
    assert debugger.workflow.live.step == 0


async def test_the_next_run_moves_to_a_process_of_its_own_and_back(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER.replace('trace("closed")', 'raise OSError("stuck")'))
    await debugger.workflow.start()
    write_workflow(tmp_path, SCRIPT)
    await debugger.workflow.start()
    assert debugger.workflow.live.process != os.getpid()
    assert "while the run before was closed, count failed while closing" in debugger.workflow.live.changes[0]
    write_workflow(tmp_path, GRAPH)
    await debugger.workflow.start(UserInput("{}"))
    assert debugger.workflow.live.process == os.getpid()
    assert traced(tmp_path) == ["imported", "imported"]
