"""Running, stopping and going back, and commands that overlap."""

import asyncio

import pytest

from stepscope.debug.queries.step_log import log_of
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from stepscope.runtime.loading import LoadError
from tests.debug.helpers import answer, asked, at, break_on, outputs, step, writes
from tests.workflow_files import COUNTER, is_alive, one_handler, replace_in, traced, until

ASKS_WHILE_BUSY = """
@ss.executor
async def begin(message, ctx):
    ctx.send(1)

@ss.executor
async def tick(number: int, ctx):
    if number == 2:
        ctx.stream("holding")
        await gate("go")
    if number < 2:
        ctx.send(number + 1)

@ss.executor
async def take(text: str, ctx):
    ctx.output(text)

ask = ss.RequestPort("ask", response=str)
workflow = ss.WorkflowBuilder(begin).add_fan_out(begin, [ask, tick]).add_edge(tick, tick).add_edge(ask, take).build()
"""


async def held(debuggers, source=COUNTER, **options):
    """A Debugger whose run is in the middle of a step, and the task that drives it."""
    (debuggers.folder / "hold 3").touch()
    debugger = await debuggers.on(source, **options)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: debugger.console.chunks)
    debugger.history.refresh()
    return debugger, going


async def test_stepping_runs_in_the_present_and_only_moves_in_the_past(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    for _ in range(3):
        await debugger.go(1)
    debugger.history.move(-2)
    await debugger.go(1)
    assert (step(debugger), debugger.history.selection.is_present) == (2, False)
    await debugger.go()
    assert (step(debugger), traced(tmp_path)) == (3, ["count 4", "count 3", "count 2"])
    await debugger.go()
    first = debugger.workflow.live.run
    assert outputs(debugger) == [[10, 4]]
    await debugger.go(1)
    assert (step(debugger), debugger.workflow.live.run != first) == (1, True)


async def test_pause_ends_the_step_and_the_past_stays_selected_meanwhile(debuggers, tmp_path):
    debugger, going = await held(debuggers)
    debugger.history.move(-1)
    pausing = asyncio.ensure_future(debugger.execution.pause())
    await asyncio.sleep(0)
    (tmp_path / "go").touch()
    await asyncio.gather(going, pausing)
    assert (step(debugger), debugger.history.selection.run.status, debugger.console.chunks) == (0, "paused", [])
    debugger.history.back_to_present()
    assert step(debugger) == 2


async def test_stop_cancels_the_step_and_continue_resumes(debuggers, tmp_path, isolated):
    debugger, going = await held(debuggers, isolated=isolated)
    await debugger.execution.stop()
    await going
    assert (step(debugger), debugger.history.selection.run.status) == (1, "cancelled")
    (tmp_path / "go").touch()
    await debugger.go()
    assert (outputs(debugger), debugger.notices.current.kind) == ([[10, 3]], "resumed")


async def test_a_slow_pace_holds_the_run_until_it_is_paused_or_the_pace_changes(debuggers):
    debugger = await debuggers.on(COUNTER)
    debugger.execution.set_pace(3600)
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: debugger.workflow.live and debugger.workflow.live.step == 1)
    await debugger.execution.pause()
    await going
    assert step(debugger) == 1
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: debugger.workflow.live.step == 2)
    debugger.execution.set_pace(0)
    await until(going.done)
    assert outputs(debugger) == [[10, 4]]


async def test_a_run_at_its_limit_goes_on_when_continued(debuggers):
    debugger = await debuggers.on(COUNTER)
    await debugger.workflow.start(UserInput("3"), limit=2)
    await debugger.go()
    assert debugger.workflow.live.status == "limit_reached"
    await debugger.go()
    assert outputs(debugger) == [[6, 1]]


@pytest.mark.parametrize(("way", "calls"), [("restore", 6), ("rehydrate", 4)])
async def test_going_back_while_running_leaves_the_run_paused_there(debuggers, tmp_path, isolated, way, calls):
    debugger, going = await held(debuggers, isolated=isolated)
    await getattr(debugger.workflow, way)(at(debugger, 0))
    await going
    assert (step(debugger), debugger.workflow.live.status, debugger.notices.current.kind) == (0, "paused", f"{way}d")
    (tmp_path / "go").touch()
    await debugger.go()
    assert outputs(debugger) == [[10, calls]]


async def test_rehydrating_gets_rid_of_a_process_that_is_blocked(debuggers, tmp_path):
    source = COUNTER.replace('await gate("go")', '(HERE / "hold 3").unlink(); time.sleep(600)')
    debugger, going = await held(debuggers, source, isolated=True)
    blocked = debugger.workflow.live.process
    await debugger.workflow.rehydrate(at(debugger, 1))
    await going
    await debugger.go()
    assert (outputs(debugger), is_alive(blocked)) == ([[10, 3]], False)


async def test_kill_also_ends_a_stop_that_was_not_heard(debuggers):
    source = COUNTER.replace('await gate("go")', '(HERE / "hold 3").unlink(); time.sleep(600)')
    debugger, going = await held(debuggers, source, isolated=True)
    await asyncio.gather(debugger.execution.stop(), debugger.execution.kill(), going)
    with pytest.raises(StepscopeError, match=r"was killed\. Rehydrate"):
        await debugger.workflow.restore(at(debugger, 0))
    await debugger.go()
    assert outputs(debugger) == [[10, 3]]


async def test_a_crash_is_told(debuggers):
    debugger = await debuggers.on(one_handler("os._exit(3)"), isolated=True)
    await debugger.go()
    assert (debugger.workflow.live, debugger.notices.current.kind, debugger.history.selection.run.interrupted) == (
        None,
        "problem",
        True,
    )
    assert "exit status 3" in debugger.notices.current.text


async def test_two_quick_commands_make_one_run(debuggers, tmp_path, isolated):
    debugger = await debuggers.on(COUNTER, isolated=isolated)
    results = await asyncio.gather(debugger.go(), debugger.go(), return_exceptions=True)
    assert [str(each) for each in results if each] in ([], ["Wait until it has finished starting."])
    assert (len(debugger.history.catalog.runs), traced(tmp_path)) == (1, ["count 4", "count 3", "count 2", "count 1"])


async def test_closing_while_it_runs_or_starts_leaves_no_owner(debuggers, isolated):
    debugger, going = await held(debuggers, isolated=isolated)
    starting = asyncio.ensure_future(debugger.workflow.start())
    await asyncio.sleep(0)
    await debugger.close()
    await going
    with pytest.raises(StepscopeError):
        await starting
    assert [run.owned for run in debuggers.viewer().history.catalog.runs.values()] == [False]


async def test_an_answer_during_a_step_is_delivered_without_another_command(debuggers, tmp_path, isolated):
    debugger, going = await held(debuggers, ASKS_WHILE_BUSY, isolated=isolated)
    await answer(debugger, "yes")
    (tmp_path / "go").touch()
    await going
    assert outputs(debugger) == ["yes"]


async def test_an_answer_does_not_continue_a_run_that_was_paused_with_work_to_do(debuggers):
    debugger = await debuggers.on(ASKS_WHILE_BUSY)
    await debugger.go(2)
    await answer(debugger, "yes")
    assert (debugger.workflow.live.step, debugger.workflow.live.status) == (2, "paused")


async def test_an_answer_leads_to_one_step_only_while_stepping(debuggers):
    debugger = await debuggers.on("example:guess-human")
    await debugger.go(1)
    await answer(debugger, "50")
    assert step(debugger) == 2
    await debugger.workflow.restore(at(debugger, 1))
    assert (
        debugger.history.catalog.earlier_answer(debugger.history.catalog.requests[asked(debugger)]).answer.value == 50
    )
    await answer(debugger, "25")
    assert step(debugger) == 3


async def test_answering_an_old_run_resumes_it(debuggers):
    first = await debuggers.finished("example:guess-human")
    await first.close()
    debugger = await debuggers.on("example:guess-human")
    debugger.history.select_run(*debugger.history.catalog.runs)
    with pytest.raises(StepscopeError, match="does not fit"):
        await answer(debugger, "many")
    await answer(debugger, "42")
    assert outputs(debugger) == ["42 found in 1 tries!"]


async def test_a_resume_that_is_refused_leaves_no_dead_run_behind(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    await debugger.go(1)
    replace_in(tmp_path / "flow.py", '__init__("count")', '__init__("tally")')
    with pytest.raises(StepscopeError, match="nobody to go to"):
        await debugger.workflow.resume(debugger.workflow.live.run)
    replace_in(tmp_path / "flow.py", '__init__("tally")', '__init__("count")')
    await debugger.go()
    assert outputs(debugger) == [[10, 3]]


async def test_only_the_live_runs_own_history_can_be_restored_in_place(debuggers):
    debugger = await debuggers.finished("example:guess")
    early = at(debugger, 2)
    late = at(debugger, 9)
    await debugger.workflow.rehydrate(at(debugger, 6))
    with pytest.raises(StepscopeError, match="not in the history of the live run, run 2"):
        await debugger.workflow.restore(late)
    await debugger.workflow.restore(early, {"judge.tries": UserInput("10")})
    await debugger.go()
    assert outputs(debugger) == ["42 found in 16 tries!"]


async def test_changing_to_a_separate_process_keeps_the_run_resumable(debuggers, tmp_path):
    debugger = await debuggers.on(COUNTER)
    await debugger.go(2)
    await debugger.workflow.set_isolated(True)
    await debugger.go()
    assert (outputs(debugger), traced(tmp_path)[2]) == ([[10, 2]], "closed")
    assert "new objects in process" in debugger.notices.current.text


async def test_a_failure_is_fixed_in_a_local_module_and_gone_on_from(debuggers, tmp_path, isolated):
    rates = tmp_path / "rates.py"
    rates.write_text("def rate(n):\n    return 12 // (n - 2)\n")
    source = "from rates import rate\n" + COUNTER.replace("+= left", "+= rate(left)")
    debugger = await debuggers.on(source, isolated=isolated)
    await debugger.go()
    (failure,) = debugger.history.selection.failures
    assert (failure.file, failure.line, failure.input, debugger.workflow.controller.outdated_files()) == (
        str(rates),
        2,
        2,
        [],
    )

    rates.write_text("def rate(n):\n    return 12 //\n")
    assert debugger.workflow.controller.outdated_files() == [str(rates)]
    with pytest.raises(LoadError, match=r"rates\.py, line 2"):
        await debugger.rehydrate_and_continue()
    rates.write_text("def rate(n):\n    return 1\n")
    await debugger.rehydrate_and_continue()
    assert (
        outputs(debugger),
        debugger.workflow.controller.code.load_error,
        debugger.workflow.controller.outdated_files(),
    ) == (
        [[20, 2]],
        None,
        [],
    )


async def test_a_module_that_only_a_handler_imports_is_reloaded_too(debuggers, tmp_path):
    (tmp_path / "late.py").write_text("PARTS = 0")
    debugger = await debuggers.on(one_handler("import late\nctx.output(6 // late.PARTS)"))
    await debugger.workflow.start()
    await debugger.workflow.reload()
    await debugger.go()
    assert debugger.workflow.live.status == "failed"
    (tmp_path / "late.py").write_text("PARTS = 2")
    await debugger.rehydrate_and_continue()
    assert outputs(debugger) == [3]


async def test_a_bug_at_step_4000_is_found_fixed_and_gone_on_from(debuggers, tmp_path):
    debugger = await debuggers.finished("""
        @ss.executor
        async def clerk(day: int, ctx):
            ctx.state["balance"] = ctx.state.get("balance", 0) + (-10**6 if day == 4000 else 1)
            ctx.send(day + 1) if day < 4200 else ctx.output(ctx.state["balance"])

        workflow = ss.WorkflowBuilder(clerk, default_input=1).add_edge(clerk, clerk).build()
    """)
    assert outputs(debugger) == [4199 - 10**6]
    culprit = next(each for each in writes(debugger, "clerk.balance") if each.new < each.old)
    assert (culprit.step, culprit.executor, culprit.old, culprit.cause) == (4000, "clerk", 3999, "on 4000 from clerk")

    breakpoint = break_on(debugger, "condition", "clerk.balance < 0")
    debugger.history.select(at(debugger, 0))
    await debugger.go()
    assert debugger.history.selection.checkpoint == culprit.checkpoint

    debugger.history.move(-1)
    replace_in(tmp_path / "flow.py", "-10**6 if day == 4000 else 1", "1")
    await debugger.rehydrate_and_continue()
    assert (outputs(debugger), len(debugger.history.selection.segment.numbers)) == ([4200], 201)
    assert debugger.notices.current.details == ("the code of clerk changed",)
    assert debugger.breakpoints.enabled == {breakpoint: True}


async def test_prints_and_log_records_belong_to_their_handler_and_step(debuggers, isolated):
    debugger = await debuggers.on(
        """
        import threading
        both = threading.Barrier(2)
        logging.getLogger("shop").setLevel("INFO")

        def talker(name):
            @ss.executor(id=name)
            def in_thread(number, ctx):
                print(name, "before")
                both.wait()
                logging.getLogger("shop").info("%s after", name)
            return in_thread

        @ss.executor
        async def begin(message, ctx):
            print("begin", file=sys.stderr)
            ctx.send(1)

        @ss.executor
        async def waiter(number, ctx):
            sys.stdout.writelines(["waiter ", "before\\n"])
            await asyncio.to_thread(print, "waiter after")

        workflow = ss.WorkflowBuilder(begin).add_fan_out(begin, [talker("a"), waiter, talker("b")]).build()
        """,
        isolated=isolated,
    )
    await debugger.go()
    logs = [log_of(debugger.history.catalog.reader.record(at(debugger, step))) for step in (1, 2)]
    assert [[tuple(line) for line in log if line.kind not in ("sent", "ran")] for log in logs] == [
        [("stderr", "begin", "begin")],
        [
            *[("stdout", "a", "a before"), ("info", "a", "a after")],
            *[("stdout", "waiter", "waiter before"), ("stdout", "waiter", "waiter after")],
            *[("stdout", "b", "b before"), ("info", "b", "b after")],
        ],
    ]


async def test_prints_are_still_noted_after_another_run_has_ended(debuggers, tmp_path):
    first, going = await held(debuggers)
    second, still_going = await held(debuggers, one_handler("ctx.stream('waits')\nawait gate('go')\nprint('late')"))
    await asyncio.gather(first.execution.stop(), going)
    (tmp_path / "go").touch()
    await still_going
    assert [note.text for note in second.history.selection.checkpoint_data.record.calls[0].notes] == ["waits", "late\n"]
