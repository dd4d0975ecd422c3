import asyncio

import pytest

from stepscope.debug.breakpoints.parsing import parse_breakpoint, warning_about
from stepscope.errors import StepscopeError
from stepscope.history.requests import answer_without_code
from stepscope_resources.home import user_folder
from tests.debug.helpers import NESTED, answer, asked, at, break_on, outputs, step
from tests.workflow_files import COUNTER, traced, until

FLAKY = """
@ss.executor(retry=ss.Retry(attempts=2, delay=0))
async def flaky(number: int, ctx):
    if number == 2 and not (HERE / "tried").exists():
        (HERE / "tried").touch()
        raise OSError("busy")
    ctx.send(number + 1 + 0 // (number - 4))

workflow = ss.WorkflowBuilder(flaky, default_input=1).add_edge(flaky, flaky).build()
"""


async def stops(debugger, move):
    found = []
    while True:
        await move()
        if debugger.notices.current is None or debugger.notices.current.kind != "breakpoint":
            return found
        found.append(step(debugger))
        if debugger.history.selection.run.status != "paused" and debugger.history.selection.is_at_head:
            return found


@pytest.mark.parametrize(
    ("target", "kind", "text", "steps"),
    [
        ("example:guess", "executor", "guess", [0, 2, 4, 6, 8, 10, 12]),
        ("example:guess", "edge", "guess -> judge", [1, 3, 5, 7, 9, 11, 13]),
        ("example:guess", "condition", "judge.tries > 3 and message == 40", [9]),
        ("example:guess", "condition", "message == Signal.ABOVE", [2, 8]),
        ("example:guess", "condition", "message > 42", [1, 7]),
        ("example:guess", "condition", "step == 0 or guess.upper - guess.lower == 1", [0, 11, 12]),
        ("example:guess", "change", "guess.upper", [3, 9]),
        (NESTED, "executor", "review", [1]),
        (NESTED, "executor", "review/draft", [1]),
        (NESTED, "executor", "review/total", [4]),
        (NESTED, "executor", "never", []),
        (NESTED, "edge", "review/quick → review/total", [3]),
        (NESTED, "edge", "review -> report", [5]),
        (NESTED, "edge", "intake -> never", []),
        (NESTED, "condition", "message == 20 and review.quick.calls == 1", [3]),
        (NESTED, "change", "review.shared.best", [5]),
        (NESTED, "change", "review/slower.calls", [4]),
    ],
    ids=lambda value: "nested" if value is NESTED else str(value),
)
async def test_it_stops_at_the_same_steps_live_backwards_and_forwards(debuggers, tmp_path, target, kind, text, steps):
    debugger = await debuggers.on(target)
    break_on(debugger, kind, text)
    assert await stops(debugger, debugger.go) == steps
    assert debugger.history.selection.run.status == "finished"
    ran = traced(tmp_path)
    cursor = debugger.history.catalog.record_store.store.cursor()

    assert await stops(debugger, lambda: debugger.go_backward()) == steps[::-1]
    assert step(debugger) == 0
    assert await stops(debugger, debugger.go) == [each for each in steps if each]
    assert debugger.history.selection.is_present
    assert (traced(tmp_path), debugger.history.catalog.record_store.store.cursor()) == (ran, cursor)


async def test_a_failure_breakpoint_stops_at_a_retry_and_finds_a_failure_that_was_left_behind(debuggers):
    debugger = await debuggers.on(FLAKY)
    break_on(debugger, "failure")
    await debugger.go()
    assert (step(debugger), debugger.notices.current.text) == (2, "Stopped as flaky failed and was retried")
    await debugger.go()
    assert (step(debugger), debugger.history.selection.run.status) == (3, "failed")
    debugger.history.move(-1)
    await debugger.go()
    assert step(debugger) == 3
    assert "before flaky failed: ZeroDivisionError" in debugger.notices.current.text


async def test_it_stops_between_an_answer_and_its_delivery(debuggers, isolated):
    debugger = await debuggers.on("example:guess-human", isolated=isolated)
    break_on(debugger, "condition", "message == 25")
    await debugger.go()
    await answer(debugger, "50")
    await answer(debugger, "25")
    assert (step(debugger), debugger.notices.current.text, asked(debugger)) == (3, "Stopped when message == 25", "")
    await debugger.go()
    await answer(debugger, "42")
    assert outputs(debugger) == ["42 found in 3 tries!"]
    await debugger.go_backward()
    assert step(debugger) == 3


async def test_it_stops_for_an_answer_from_another_process_and_stays_stopped(debuggers):
    debugger = await debuggers.on("example:guess-human")
    break_on(debugger, "executor", "judge")
    await debugger.go()
    answer_without_code(debuggers.viewer().history.catalog.record_store, asked(debugger), 42)
    for _ in range(2):
        for _ in range(2):
            debugger.history.refresh()
            debugger.execution.continue_if_answered()
        await debugger.execution.wait_until_idle()
        assert (step(debugger), debugger.workflow.live.status, debugger.notices.current.text) == (
            1,
            "paused",
            "Stopped before judge",
        )


async def test_an_answer_does_not_make_it_stop_twice_for_the_same_reason(debuggers):
    debugger = await debuggers.on("example:guess-human")
    break_on(debugger, "condition", "step == 1")
    await debugger.go()
    assert debugger.notices.current.kind == "breakpoint"
    await answer(debugger, "42")
    assert outputs(debugger) == ["42 found in 1 tries!"]


async def test_one_that_is_added_at_full_speed_counts_from_the_step_in_progress(debuggers, tmp_path, isolated):
    (tmp_path / "hold 3").touch()
    debugger = await debuggers.on(COUNTER, isolated=isolated)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: debugger.console.chunks)
    break_on(debugger, "condition", "count.total == 9")
    await debugger.execution.wait_until_idle()
    (tmp_path / "go").touch()
    await going
    assert (step(debugger), debugger.workflow.live.status) == (3, "paused")


async def test_they_work_on_a_branch_and_in_the_past_that_it_inherited(debuggers):
    debugger = await debuggers.finished("example:guess")
    await debugger.workflow.rehydrate(at(debugger, 6))
    break_on(debugger, "change", "guess.upper")
    assert await stops(debugger, debugger.go) == [9]
    assert await stops(debugger, lambda: debugger.go_backward()) == [9, 3]


async def test_they_are_kept_for_each_workflow(debuggers):
    first = await debuggers.on("example:guess")
    kept, off, gone = (break_on(first, "condition", f"step == {number}") for number in (5, 3, 1))
    first.breakpoints.set(off, False)
    first.breakpoints.toggle(gone)
    assert (await debuggers.on("example:guess-human")).breakpoints.enabled == {}
    again = await debuggers.on("example:guess")
    assert again.breakpoints.enabled == {kept: True, off: False}
    assert await stops(again, again.go) == [5]

    (file,) = (user_folder() / "breakpoints").iterdir()
    file.write_text("{")
    assert "cannot be read" in (await debuggers.on("example:guess")).notices.current.text


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("condition", "juge.tries > 3", "Did you mean judge"),
        ("condition", "judge.tries = 3", "cannot assign"),
        ("condition", "judge.clear()", "only reads values"),
        ("executor", "juge", "Did you mean judge"),
        ("edge", "guess -> juge", "Did you mean guess -> judge"),
        ("edge", "guess", "no such edge"),
        ("change", "juge.tries", "Did you mean judge"),
        ("change", "judge.tries > 3", "is not a path"),
    ],
)
async def test_one_that_could_never_hold_is_refused(debuggers, kind, text, message):
    debugger = await debuggers.on("example:guess")
    with pytest.raises(StepscopeError, match=message):
        parse_breakpoint(kind, text, debugger.topology)


async def test_a_condition_that_has_no_value_does_not_stop_the_run_but_says_why(debuggers):
    debugger = await debuggers.on("example:guess")
    slip = break_on(debugger, "condition", "judge.trys > 3")
    break_on(debugger, "condition", "message > 99")
    await debugger.go()
    assert debugger.workflow.live.status == "finished"
    assert debugger.breakpoints.problems == {slip: "At step 14: judge has no trys. Did you mean tries?"}
    assert "Did you mean tries?" in warning_about(slip, debugger.history.selection.checkpoint_data)
