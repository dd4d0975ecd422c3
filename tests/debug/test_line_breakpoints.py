"""A live run stops before a line, shows and evaluates its frames, and steps on or is cancelled from there."""

import asyncio
import os
import sys

import pytest

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.breakpoints.stopped_lines import WILL_MOVE, notes_on_line
from stepscope.debug.control.auditing import audit
from stepscope.debug.control.live_breakpoints import IN_OWN_PROCESS, LOST_BY_MOVING
from stepscope.errors import StepscopeError
from stepscope.history.findings import AuditScope
from stepscope.runners.protocol import UserInput
from tests.debug.helpers import NESTED, at, outputs, step
from tests.debug.line_rig import (
    ENGINES,
    NATIVE,
    SCRIPT,
    break_at,
    evaluate,
    line_of,
    next_stop,
    place,
    run_to_a_line,
    status,
    stepped,
)
from tests.workflow_files import COUNTER, one_handler, replace_in, traced, until


@pytest.mark.parametrize("engine", ENGINES)
async def test_a_run_stops_is_changed_is_cancelled_and_goes_on(debuggers, engine):
    debugger = await debuggers.on(ENGINES[engine])
    break_at(debugger, "doubled = n * 2", "n == 2")
    await debugger.workflow.start(UserInput('{"n": 3}'))
    assert debugger.workflow.live.process != os.getpid()
    assert IN_OWN_PROCESS in debugger.notices.current.text
    going = await run_to_a_line(debugger)
    stops = debugger.line_stops
    assert (stops.stopped.executor, place(debugger)) == ("work", "doubled = n * 2")
    lines = debugger.lines.current
    assert (lines.origin, lines.cursor.locals()) == ("live", {"n": 2})
    assert [each.frame.function for each in lines.cursor.stack()][:2] == ["double", "total_of"]
    assert traced(debuggers.folder) == ["0", "1"]

    endless = asyncio.ensure_future(evaluate(debugger, "trace('spinning')\nwhile True: pass"))
    await until(lambda: "spinning" in traced(debuggers.folder))
    await debugger.execution.stop()
    await going
    with pytest.raises(StepscopeError, match="no longer stopped"):
        await endless
    assert (status(debugger), stops.stopped, debugger.lines.current) == ("cancelled", None, None)

    await debugger.workflow.restore(at(debugger, 0))
    going = await run_to_a_line(debugger)
    assert await evaluate(debugger, "total", 1) == 2
    await evaluate(debugger, "n = 20")
    assert debugger.lines.current.cursor.locals() == {"n": 20}
    await debugger.go()
    await going
    assert status(debugger) == "finished"
    assert traced(debuggers.folder) == ["0", "1", "spinning", "0", "1", "20", "total 42"]


async def test_stepping_looking_back_and_the_console(debuggers):
    debugger = await debuggers.on(NATIVE.replace("DEF", "async def").replace("PAUSE", "await asyncio.sleep(0.01)"))
    breakpoint = break_at(debugger, "count = state")
    await debugger.workflow.start(UserInput('{"n": 2}'))
    going = await run_to_a_line(debugger)
    debugger.breakpoints.remove(breakpoint)
    stops = debugger.line_stops
    assert await stepped(debugger, "over", "over") == ["await asyncio.sleep(0.01)", "result = total_of(count)"]
    assert await stepped(debugger, "into", "over", "over", "into", "out") == [
        "total = 0",
        "for n in range(count):",
        "total += double(n)",
        "doubled = n * 2",
        "for n in range(count):",
    ]
    cursor = debugger.lines.current.cursor
    cursor.go_to(0)
    assert "count" not in cursor.locals()
    await debugger.go(1)
    assert (cursor.moment, place(debugger)) == (1, "for n in range(count):")
    stops.show()

    evaluation = await stops.execute("print('seen', count); api_key = 'abcdefgh'; [count + i for i in range(2)]")
    assert (evaluation.printed, evaluation.value) == ("seen 2\n", [2, 3])
    assert await evaluate(debugger, "api_key") == "(masked)"
    assert (await stops.execute("1 / 0")).error == "ZeroDivisionError: division by zero"
    assert (await stops.execute("exit()")).error.startswith("SystemExit")
    assert (await stops.execute("1 +")).error.startswith("SyntaxError")
    assert await stops.complete("len(cou") == ["count"]
    assert "send" in await stops.complete("ctx.se", 1)

    assert await stepped(debugger, "out") == ["ctx.send(result)"]
    await stops.step("over")
    await going
    assert (status(debugger), step(debugger), debugger.lines.current) == ("paused", 1, None)
    await debugger.go()
    assert outputs(debugger) == [[2, "None"]]


async def test_a_replay_and_an_audit_say_that_the_console_changed_a_step(debuggers):
    async def agree(question):
        return True

    debugger = await debuggers.on(COUNTER.replace("self.total += left", "breakpoint()\n        self.total += left"))
    debugger.replays.confirm = agree
    going = await run_to_a_line(debugger)
    assert place(debugger) == "breakpoint()"
    await evaluate(debugger, "len(str(left))")
    await debugger.go()
    await next_stop(debugger, going)
    await evaluate(debugger, "left = 1")
    await debugger.go()
    await going
    assert debugger.history.catalog.reader.record(at(debugger, 1)).calls[0].notes == []
    why = f"Python was run in the console at flow.py:{line_of(debugger, 'breakpoint()')}. That may have changed"
    await debugger.replays.open(at(debugger, 2))
    assert why in debugger.replays.verdict.difference
    scope = AuditScope([debugger.workflow.live.run])
    report = await audit(debuggers.store, debugger.workflow.target, lambda name: scope, isolated=False)
    assert [why in finding.evidence for finding in report.findings] == [True]


async def test_without_a_line_breakpoint_nothing_is_traced(debuggers, isolated):
    debugger = await debuggers.on(NATIVE.replace("DEF", "def").replace("PAUSE", ""), isolated=isolated)
    debugger.breakpoints.set(break_at(debugger, "count = state"), enabled=False)
    await debugger.workflow.start(UserInput('{"n": 2}'))
    await debugger.go()
    assert outputs(debugger) == [[2, "None" if isolated else repr(sys.gettrace())]]
    assert (debugger.workflow.live.process != os.getpid()) == isolated


ADD = "\ndef add(parts):\n    return sum(parts)\n"

PARALLEL = """
import threading

@ss.executor
async def first(n: int, ctx):
    ctx.send(n)

def helper(found):
    found.append("from a thread")

@ss.executor(timeout=0.5)
def left(n: int, ctx):
    found = []
    thread = threading.Thread(target=helper, args=[found])
    thread.start()
    thread.join()
    ctx.output(found)

@ss.executor(timeout=0.5)
async def right(n: int, ctx):
    async with asyncio.timeout(0.5):
        await asyncio.sleep(0.01)
        ctx.output("right")
        await asyncio.sleep(0.01)

def is_wanted(n):
    return n > 0

workflow = ss.WorkflowBuilder(first, default_input=1).add_edge(first, left, is_wanted).add_edge(first, right).build()
"""


async def test_conditions_threads_and_handlers_stop_at_once_and_no_time_out_counts_it(debuggers):
    debugger = await debuggers.on(PARALLEL)
    break_at(debugger, "return n > 0", "missing")
    break_at(debugger, "found.append")
    break_at(debugger, 'ctx.output("right")')
    going = await run_to_a_line(debugger)
    stopped = debugger.line_stops.stopped
    assert (stopped.executor, stopped.function) == ("", "is_wanted")
    assert [*notes_on_line(stopped)] == ["The condition missing raised NameError: name 'missing' is not defined"]
    await debugger.go()
    await until(lambda: {each.executor for each in debugger.console.stopped_lines.values()} == {"left", "right"})
    await debugger.execution.pause()
    await asyncio.sleep(0.7)
    await debugger.line_stops.go_on(every=True)
    await going
    assert outputs(debugger) == [["from a thread"], "right"]
    assert all(call.took < 700_000 for call in debugger.history.selection.checkpoint_data.record.calls)


JOINING = """
    import threading
    def helper():
        trace("in the thread")
    thread = threading.Thread(target=helper)
    thread.start()
    thread.join()
    ctx.output(1)
"""


async def test_every_way_out_of_a_stop_that_the_event_loop_waits_for(debuggers, capfd):
    debugger = await debuggers.on(one_handler(JOINING))
    break_at(debugger, "in the thread")
    await debugger.workflow.start(UserInput("1"))

    async def stop_and_restore():  # which saves the process that a resume would start
        await debugger.execution.stop()
        assert status(debugger) == "cancelled"
        await debugger.workflow.restore(at(debugger, 0))

    ways = [
        stop_and_restore,
        lambda: debugger.workflow.rehydrate(at(debugger, 0)),
        debugger.execution.kill,
        debugger.workflow.close,
    ]
    for leave in ways:
        going = await run_to_a_line(debugger)
        await leave()
        await going
        await until(lambda: debugger.line_stops.stopped is None)
        assert (traced(debuggers.folder), outputs(debugger)) == ([], [])
    assert "Traceback" not in capfd.readouterr().err


async def test_a_breakpoint_that_is_set_later_moves_an_embedded_run_to_a_process(debuggers):
    debugger = await debuggers.on(COUNTER)
    await debugger.go(1)
    breakpoint = break_at(debugger, "self.calls += 1")
    assert (debugger.notices.current.text, debugger.notices.current.details) == (WILL_MOVE, (LOST_BY_MOVING,))
    going = await run_to_a_line(debugger)
    assert IN_OWN_PROCESS in debugger.notices.current.text
    assert debugger.notices.current.details == (LOST_BY_MOVING,)
    assert await evaluate(debugger, "self.total") == 7
    debugger.breakpoints.remove(breakpoint)
    await debugger.go()
    await going

    (debuggers.folder / "trace").unlink()
    (debuggers.folder / "hold 4").touch()
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: traced(debuggers.folder).count("count 4"))
    assert debugger.workflow.live.process == os.getpid()
    break_at(debugger, "self.calls += 1")
    (debuggers.folder / "go").touch()
    await next_stop(debugger, going)
    assert await evaluate(debugger, "left") == 3


async def test_a_breakpoint_that_is_set_while_a_handler_spins_stops_it(debuggers):
    body = "trace('began')\nturns = 0\nwhile turns >= 0:\n    turns += 1\n    time.sleep(0.001)\nctx.output(turns)"
    debugger = await debuggers.on(one_handler(body), isolated=True)
    await debugger.workflow.start(UserInput("1"))
    going = asyncio.ensure_future(debugger.go())
    await until(lambda: traced(debuggers.folder))
    replace_in(debuggers.folder / "flow.py", "import stepscope", "# saved\n# meanwhile\nimport stepscope")
    break_at(debugger, "time.sleep(0.001)")
    await next_stop(debugger, going)
    assert place(debugger) == "time.sleep(0.001)"
    assert "first lines were not recorded" in debugger.lines.current.cursor.recording.remarks[0]
    await evaluate(debugger, "turns = -5")
    await debugger.go()
    await going
    assert outputs(debugger) == [-5]


async def test_a_script_stops_on_its_main_thread_and_is_not_told_of_a_stop(debuggers):
    debugger = await debuggers.on(SCRIPT)
    break_at(debugger, "wanted = 2")
    going = await run_to_a_line(debugger)
    assert debugger.lines.current.origin == "live"
    assert await evaluate(debugger, "__import__('threading').current_thread().name") == "MainThread"
    assert await stepped(debugger, "over") == ["try:"]
    await evaluate(debugger, "wanted = 1")
    assert await stepped(debugger, "over", "over") == ['first = graph.invoke({"n": wanted})', "graph.invoke(first)"]
    assert traced(debuggers.folder) == ["0", "total 0"]
    break_at(debugger, "return 'end'")
    await debugger.go()
    await next_stop(debugger, going)
    assert debugger.line_stops.stopped.function == "route"
    await debugger.execution.stop()
    await going
    await debugger.workflow.restore(at(debugger, 0))
    assert "told" not in traced(debuggers.folder)


async def test_comprehensions_stop_once_or_by_their_variable_and_so_does_a_linked_module(debuggers):
    real = debuggers.folder / "elsewhere.py"
    real.write_text("def total(n):\n    return sum(\n        [i for i in range(n)]\n    )\n")
    (debuggers.folder / "linked.py").symlink_to(real)
    body = "doubles = sum([k * 2 for k in range(9)])\nctx.output(linked.total(3))"
    debugger = await debuggers.on("import linked\n" + one_handler(body))
    break_at(debugger, "k * 2 for k", "k == message + 2")
    debugger.breakpoints.set(Breakpoint("line", str(real), line=2))
    debugger.breakpoints.set(Breakpoint("line", str(real), line=3))
    await debugger.workflow.start(UserInput("1"))
    going = await run_to_a_line(debugger)
    assert (debugger.line_stops.stopped.problem, debugger.lines.current.cursor.locals()["k"]) == ("", 3)
    for _ in range(2):
        await debugger.go()
        await next_stop(debugger, going)
        assert debugger.line_stops.stopped.function == "total"
    await debugger.go()  # and not again for each item
    await going
    assert (status(debugger), outputs(debugger)) == ("finished", [3])
    assert not debugger.execution.checks_each_step


async def test_a_sub_workflow_stops_and_an_effect_in_a_thread_can_be_stepped_into(debuggers):
    debugger = await debuggers.on(
        NESTED.replace("ctx.output(sum(parts))", "ctx.output(await ctx.effect('add', add, parts))") + ADD
    )
    break_at(debugger, "await ctx.effect")
    going = await run_to_a_line(debugger)
    assert debugger.line_stops.stopped.executor == "review/total"
    assert await stepped(debugger, "into") == ["return sum(parts)"]
    await debugger.line_stops.step("out")
    await going
    assert (status(debugger), step(debugger)) == ("paused", 5)
