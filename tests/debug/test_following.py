"""A store that others write to, mark, damage or prune."""

import asyncio
import sqlite3
import subprocess
import sys

import pytest

from stepscope.debug.control.matching import newest_run, target_of
from stepscope.errors import StepscopeError
from stepscope.history.record_store import record_of
from stepscope.history.records import MarkRecord
from stepscope.runners.protocol import UserInput
from tests.debug.helpers import answer, asked, at, outputs, prune_to, step
from tests.workflow_files import COUNTER, until, write_workflow

SCRIPT = """
@ss.executor
async def greet(name: str, ctx):
    ctx.output(f"Hello, {name}")

ask = ss.RequestPort("ask", response=str)
workflow = ss.WorkflowBuilder(ask).add_edge(ask, greet).build()

async def main():
    async with ss.CheckpointManager.sqlite(HERE / "runs.db") as manager:
        run = await ss.start(workflow, "Who?", checkpoints=manager)
        while run.status != "finished":
            [event async for event in run.watch()]
            await asyncio.sleep(0.01)

if __name__ == "__main__":
    asyncio.run(main())
"""


async def test_a_script_is_followed_and_answered_without_its_code(debuggers, tmp_path):
    viewer = debuggers.viewer()
    following = asyncio.ensure_future(viewer.history.follow(lambda: 0.01))
    script = write_workflow(tmp_path, SCRIPT)
    with subprocess.Popen([sys.executable, script]) as process:
        try:
            await until(lambda: viewer.history.catalog.open_requests)
            assert (step(viewer), viewer.history.selection.run.owned) == (1, True)
            await answer(viewer, "Ada")
            await until(lambda: viewer.history.selection.run.status == "finished" and step(viewer) == 2)
        finally:
            process.kill()
            following.cancel()
    assert outputs(viewer) == ["Hello, Ada"]
    assert target_of(viewer.history.catalog, viewer.history.selection.segment.run).file == script
    with pytest.raises(StepscopeError, match="No workflow is open"):
        await viewer.go()


async def test_the_death_of_an_owner_is_noticed_and_an_answer_waits_for_the_resume(debuggers, tmp_path):
    viewer = debuggers.viewer()
    with subprocess.Popen([sys.executable, write_workflow(tmp_path, SCRIPT)]) as process:
        try:
            await until(lambda: viewer.history.refresh() or viewer.history.catalog.open_requests)
        finally:
            process.kill()
    viewer.history.refresh()
    assert not viewer.history.selection.run.owned
    await answer(viewer, "42")
    assert "delivered when run 1 is resumed" in viewer.notices.current.text
    await viewer.workflow.load(target_of(viewer.history.catalog, viewer.history.selection.segment.run))
    await viewer.go()
    assert outputs(viewer) == ["Hello, 42"]


async def test_the_present_moves_with_its_run_and_the_past_does_not(debuggers):
    writer = await debuggers.on("example:guess")
    present = debuggers.viewer()
    past = debuggers.viewer()
    await writer.go(3)
    for viewer in (present, past):
        viewer.history.refresh()
    past.history.move(-1)
    await writer.workflow.restore(at(writer, 1))
    await writer.go(5)
    for viewer in (present, past):
        viewer.history.refresh()
    assert (present.history.selection.checkpoint, present.history.selection.segment.branch) == (
        writer.workflow.live.head,
        2,
    )
    assert (step(past), past.history.selection.segment.branch) == (2, 1)


async def test_one_refresh_catches_up_however_much_was_written(debuggers):
    writer = await debuggers.on("example:guess-human")
    viewer = debuggers.viewer()
    await writer.workflow.start()
    filler = [record_of(writer.workflow.live.run, str(number), MarkRecord("none")) for number in range(25_000)]
    writer.history.catalog.record_store.store.append([each._replace(kind="later") for each in filler], {}, None)
    await writer.go()
    viewer.history.refresh()
    assert (step(viewer), len(viewer.history.catalog.open_requests)) == (1, 1)


async def test_an_answer_from_elsewhere_continues_a_waiting_run(debuggers, isolated):
    debugger = await debuggers.on("example:guess-human", isolated=isolated)
    await debugger.go()
    request = asked(debugger)
    await debuggers.viewer().answers.send(request, UserInput("42"))
    with pytest.raises(StepscopeError, match="already been answered"):
        await debugger.answers.send(request, UserInput("41"))
    debugger.history.refresh()
    debugger.execution.continue_if_answered()
    await debugger.execution.wait_until_idle()
    assert outputs(debugger) == ["42 found in 1 tries!"]


async def test_marks_reach_other_viewers_and_keep_what_is_not_given(debuggers):
    debugger = await debuggers.finished("example:guess")
    viewer = debuggers.viewer()
    checkpoint = at(debugger, 6)
    segment = debugger.history.selection.segment
    viewer.history.select(checkpoint)
    debugger.history.mark(checkpoint, text=" here ")
    debugger.history.mark(checkpoint, bookmarked=True)
    debugger.history.mark(segment.subject, text="original")
    viewer.history.refresh()
    mark = viewer.history.catalog.marks[checkpoint]
    assert (mark.text, mark.bookmarked, viewer.history.catalog.branch_name(viewer.history.selection.segment)) == (
        "here",
        True,
        "original",
    )
    viewer.history.mark(checkpoint, text="", bookmarked=False)
    debugger.history.refresh()
    assert list(debugger.history.catalog.marks) == [segment.subject]


async def test_pruning_under_a_viewer_keeps_its_place_if_it_can(debuggers):
    debugger = await debuggers.finished("example:guess")
    kept = debuggers.viewer()
    moved = debuggers.viewer()
    kept.history.select(at(debugger, 6))
    moved.history.select(at(debugger, 7))
    prune_to(debugger, at(debugger, 6))
    for viewer in (kept, moved):
        viewer.history.refresh()
    assert (step(kept), len(kept.history.selection.line), kept.history.selection.parent(), kept.notices.current) == (
        6,
        2,
        None,
        None,
    )
    assert (step(moved), moved.notices.current.text) == (
        14,
        "The checkpoint that was selected has been pruned from the store.",
    )
    await debugger.workflow.restore(kept.history.selection.checkpoint)
    await debugger.go()
    assert outputs(debugger) == ["42 found in 7 tries!"]


async def test_a_run_that_is_deleted_under_a_viewer_is_deselected(debuggers):
    debugger = await debuggers.finished("example:guess")
    gone = debugger.history.selection.checkpoint
    prune_to(debuggers.viewer(), keep_runs=0)
    debugger.history.refresh()
    assert (debugger.history.selection, debugger.history.catalog.runs) == (None, {})
    with pytest.raises(StepscopeError, match="Cannot restore in place"):
        await debugger.workflow.restore(gone)
    await debugger.go()
    assert outputs(debugger) == ["42 found in 7 tries!"]


async def test_a_damaged_checkpoint_is_named_and_the_earlier_ones_still_serve(debuggers):
    debugger = await debuggers.finished("example:guess")
    with sqlite3.connect(debuggers.store) as database:
        database.execute("UPDATE records SET checksum = 0 WHERE kind = 'checkpoint' AND key = '000000014'")
    database.close()
    again = await debuggers.on("example:guess")
    again.history.select_run(debugger.workflow.live.run)
    assert again.history.selection.checkpoint_data is None
    assert "-14" in again.history.selection.problem and "damaged" in again.history.selection.problem
    again.history.move(-1)
    await again.rehydrate_and_continue()
    assert outputs(again) == ["42 found in 7 tries!"]


async def test_runs_are_told_apart_by_their_code(debuggers):
    counter = await debuggers.finished(COUNTER)
    guess = await debuggers.finished("example:guess")
    counter.history.refresh()
    assert (
        newest_run(counter.history.catalog, counter.workflow.controller.target, "counter") == counter.workflow.live.run
    )
    assert (
        counter.workflow.has_code_of(guess.workflow.live.run),
        guess.workflow.has_code_of(guess.workflow.live.run),
    ) == (False, True)


async def test_reading_starts_no_run_even_when_it_finds_the_awaited_answer(debuggers, isolated):
    debugger = await debuggers.on("example:guess-human", isolated=isolated)
    await debugger.go()
    await debuggers.viewer().answers.send(asked(debugger), UserInput("42"))

    debugger.history.refresh()
    debugger.history.mark(at(debugger, 0), bookmarked=True)
    debugger.workflow.reuse.effects_ahead(at(debugger, 0))
    debugger.decide_go()
    await debugger.execution.wait_until_idle()
    debugger.history.refresh()
    assert not debugger.history.catalog.open_requests
    assert (step(debugger), debugger.workflow.live.status, outputs(debugger)) == (1, "waiting", [])

    debugger.execution.continue_if_answered()
    await debugger.execution.wait_until_idle()
    assert outputs(debugger) == ["42 found in 1 tries!"]
