"""What F5 and Step say that they will do, and what they then do."""

import asyncio

from stepscope.runners.protocol import UserInput
from tests.debug.helpers import asked, at, outputs, step
from tests.workflow_files import COUNTER, traced, until

NEEDS_INPUT = """
@ss.executor
async def double(number: int, ctx):
    ctx.output(2 * number)

workflow = ss.WorkflowBuilder(double).build()
"""


def offer(debugger):
    decision = debugger.decide_go()
    return decision.label, decision.obstacle


def run_count(debugger):
    return len(debugger.history.catalog.runs)


async def test_the_label_names_what_go_then_does(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    assert offer(debugger) == ("Run", "")
    await debugger.go(1)
    assert (run_count(debugger), step(debugger)) == (1, 1)

    assert offer(debugger) == ("Continue", "")
    await debugger.go(1)
    assert (step(debugger), debugger.notices.current) == (2, None)

    debugger.history.move(-2)
    assert offer(debugger) == ("Continue", "")
    await debugger.go()
    assert (step(debugger), traced(tmp_path)) == (2, ["count 4", "count 3"])

    await debugger.execution.stop()
    assert offer(debugger) == ("Resume", "")
    await debugger.go()
    assert (run_count(debugger), debugger.notices.current.kind, outputs(debugger)) == (1, "resumed", [[10, 2]])

    assert offer(debugger) == ("Run again", "")
    await debugger.go()
    assert (run_count(debugger), outputs(debugger)) == (2, [[10, 4]])


async def test_it_is_not_offered_at_the_end_of_a_branch_that_was_left(debuggers):
    debugger = await debuggers.finished("example:guess")
    end = debugger.history.selection.checkpoint
    await debugger.workflow.restore(at(debugger, 2))
    debugger.history.select(end)
    assert "This branch ends here" in debugger.decide_go().obstacle
    await debugger.go()
    assert (debugger.history.selection.checkpoint, debugger.workflow.live.step) == (end, 2)


async def test_it_is_not_offered_with_nothing_to_run_or_while_anybody_runs_the_run(debuggers, tmp_path):
    viewer = debuggers.viewer()
    assert offer(viewer) == ("Run", "There is nothing to run yet.")
    (tmp_path / "hold 3").touch()
    debugger = await debuggers.on(COUNTER)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: debugger.console.chunks)
    viewer.history.refresh()
    assert offer(debugger) == ("Continue", "The run is going on.")
    assert viewer.decide_go().obstacle == "Another process is running this run."
    (tmp_path / "go").touch()
    await going
    assert offer(debugger) == ("Run again", "")


async def test_an_input_is_needed_until_one_was_given(debuggers):
    debugger = await debuggers.on(NEEDS_INPUT)
    assert debugger.decide_go().needs_input
    await debugger.workflow.start(UserInput("4"))
    await debugger.go()
    assert not debugger.decide_go().needs_input
    await debugger.go()
    assert (run_count(debugger), outputs(debugger)) == (2, [8])


async def test_a_waiting_run_needs_its_answer_until_that_is_stored(debuggers):
    debugger = await debuggers.finished("example:guess-human")
    request = asked(debugger)
    assert request and debugger.decide_go().open_request == request
    await debugger.answers.store(request, UserInput("42"))
    assert (debugger.decide_go().open_request, step(debugger)) == ("", 1)
    await debugger.go()
    assert outputs(debugger) == ["42 found in 1 tries!"]


async def test_code_is_needed_to_run_but_not_to_move_through_the_past(debuggers):
    debugger = await debuggers.finished("example:guess")
    viewer = debuggers.viewer()
    viewer.history.select_run(debugger.workflow.live.run)
    assert (viewer.decide_go().needs_code, debugger.decide_go().needs_code) == (True, False)
    viewer.history.move(-3)
    assert not viewer.decide_go().needs_code
    await viewer.go(1)
    assert step(viewer) == 12
