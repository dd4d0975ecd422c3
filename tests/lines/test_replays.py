"""A past step of our own engine, opened line by line."""

import asyncio
import os
import re
import subprocess

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError
from stepscope.history.export import export_run
from stepscope.runners.protocol import UserInput
from stepscope.runtime.lines.recording import LinePrint
from tests.lines.replay_rig import rig  # noqa: F401
from tests.workflow_files import is_alive, one_handler, replace_in, traced, until

# ruff: noqa: F811
SHARES = """
RATES = {"usd": 2}

def share(part):
    return 12 / part

@ss.executor
async def split(n: int, ctx):
    trace("split")
    breakpoint() if (HERE / "stop").exists() else None
    ctx.send([3 * RATES["usd"], 2, n - 1])

@ss.executor
async def divide(parts: list, ctx):
    trace("divide")
    found = []
    for part in parts:
        found.append(share(part))
    ctx.output(found)

workflow = ss.WorkflowBuilder(split).add_edge(split, divide).build()
"""


async def test_a_failed_step_opens_at_its_failing_line_and_prints_keep_the_place(rig):
    await rig.run(SHARES)
    verdict = await rig.open()
    assert (verdict.is_faithful, verdict.code_changes) == (True, [])
    assert (rig.selected_code, rig.locals) == ("return 12 / part", {"part": 0})
    assert traced(rig.folder) == ["split", "divide", "divide"]

    rig.cursor.go_to(rig.code_that_ran.index("return 12 / part"))
    doubled = rig.print_at("return 12 / part", "part * 2")
    await rig.replays.add_print(doubled)
    assert (rig.printed, rig.locals) == ([12, 4, 0], {"part": 6})
    rig.replays.remove_print(doubled)
    assert (rig.printed, rig.locals) == ([], {"part": 6})
    assert len(rig.questions) == 1

    with pytest.raises(StepscopeError, match="is not a Python expression"):
        await rig.replays.add_print(rig.print_at("return 12 / part", "part +"))
    with pytest.raises(StepscopeError, match=r"Line 4 of flow\.py has no code"):
        await rig.replays.add_print(LinePrint(str(rig.file), 4, "1"))
    assert rig.replays.prints == []


async def test_a_print_and_the_place_stay_with_their_statement_when_the_file_is_saved(rig):
    await rig.run(SHARES)
    await rig.open()
    rig.cursor.go_to(rig.code_that_ran.index("return 12 / part"))
    on_shown_text = rig.print_at("return 12 / part", "part")
    rig.file.write_text("# Two more\n# lines\n" + rig.file.read_text())
    await rig.replays.add_print(on_shown_text)
    assert (rig.printed, rig.locals) == ([6, 2, 0], {"part": 6})
    rig.replays.remove_print(rig.print_at("return 12 / part", "part"))
    assert rig.replays.prints == []


async def test_a_replay_is_kept_until_the_code_is_saved_and_then_says_what_changed(rig):
    await rig.run(SHARES)
    (rig.folder / "stop").touch()
    assert (await rig.open(0)).is_faithful
    assert rig.debugger.history.selection.checkpoint == rig.checkpoints[1]
    assert rig.selected_code == 'trace("split")'
    await rig.open(0)
    assert traced(rig.folder).count("split") == 2

    replace_in(rig.file, '"usd": 2', '"usd": 5')
    verdict = await rig.open(0)
    assert verdict.difference == "sent[0][0] of split is 15 in the replay, but was 6 in the run."
    assert verdict.code_changes == ["flow.py was saved after the step ran, so its code may have changed."]
    assert not verdict.is_change_certain

    replace_in(rig.file, "12 / part", "12 / (part or 1)")
    verdict = await rig.open()
    assert verdict.difference.startswith("The replay does not fail. In the run, divide failed with ZeroDivisionError")
    assert verdict.code_changes == ["share, which divide uses, changed."]
    assert verdict.is_change_certain
    assert "return 12 / (part or 1)" in rig.code_that_ran


async def test_consent_is_asked_once_for_each_workflow_and_nothing_runs_without_it(rig):
    await rig.run(SHARES)

    async def refuse(question):
        assert "happens again" in question
        return False

    rig.replays.confirm = refuse
    assert not await rig.replays.open(rig.checkpoints[1])
    assert traced(rig.folder) == ["split", "divide"]
    await rig.on(SHARES)
    await rig.open()
    await rig.on(SHARES)
    await rig.open()
    assert len(rig.questions) == 1


async def test_what_cannot_be_replayed_gets_a_sentence(rig):
    await rig.run(SHARES, 2)
    first, second, last = rig.checkpoints
    with pytest.raises(StepscopeError, match="comes from the run's input"):
        await rig.replays.open(first)
    with pytest.raises(StepscopeError, match=r"No step follows step 2.*finished"):
        await rig.replays.open(last, before=True)
    with pytest.raises(StepscopeError, match=r"divide did not run in step 1.*Choose from: split"):
        await rig.replays.open(second, "divide")
    with pytest.raises(StepscopeError, match="needs its code"):
        await rig.viewer().replays.open(second)
    assert rig.questions == []


CALLS = """
def pay(cents):
    trace("paid")
    return cents

def flaky():
    trace("read")
    if not (HERE / "asked").exists():
        (HERE / "asked").touch()
        raise ConnectionError("busy")
    return 7

@ss.executor
async def begin(n: int, ctx):
    ctx.send(n)

@ss.executor
async def sibling(n: int, ctx):
    ctx.output(await ctx.effect("pay", pay, 1))

@ss.executor(retry=ss.Retry(2, delay=0))
async def work(n: int, ctx):
    paid = await ctx.effect("pay", pay, 5)
    rate = await ctx.read("rate", flaky)
    raise ValueError(f"{paid} at {rate}")

workflow = ss.WorkflowBuilder(begin).add_fan_out(begin, [sibling, work]).build()
"""


async def test_a_failed_step_gets_the_calls_of_its_attempts_and_stops_at_any_other(rig):
    await rig.run(CALLS)
    made = traced(rig.folder)
    assert (await rig.open()).is_faithful
    assert rig.code_that_ran.count('rate = await ctx.read("rate", flaky)') == 2
    assert "did not run: pay, rate" in rig.remarks
    assert re.search(r"In the run, rate raised ConnectionError at flow.py:\d+ in flaky\.", rig.remarks)

    await rig.debugger.workflow.rehydrate(rig.checkpoints[1])
    await rig.go_on()
    assert (await rig.open(executor="work")).is_faithful
    assert {frame.executor for frame in rig.cursor.recording.frames} == {"work"}

    replace_in(rig.file, "pay, 5", "pay, 6")
    verdict = await rig.open(executor="work")
    assert "stops where work calls pay, since that call is not on record. It has 6 where" in verdict.difference
    assert rig.selected_code == 'paid = await ctx.effect("pay", pay, 6)'
    assert traced(rig.folder) == made


ASKING = """
class Check(ss.Executor):
    checkpointed = ("limit",)

    def __init__(self):
        super().__init__("check")
        self.limit = 0

    async def on_checkpoint_restored(self, ctx):
        self.restored = True

    @ss.handler
    async def judge(self, answer: int, ctx):
        ctx.output(answer / self.limit)

port = ss.RequestPort("ask", request=int, response=int)
workflow = ss.WorkflowBuilder(port).add_edge(port, Check()).build()
"""


async def test_a_step_that_takes_an_answer_before_and_after_an_edit(rig):
    await rig.run(ASKING)
    await rig.answer(8)
    assert (await rig.open(executor="check")).is_faithful
    assert (rig.code_that_ran, rig.locals["answer"]) == (["ctx.output(answer / self.limit)"], 8)
    with pytest.raises(StepscopeError, match="Step 1 ran no line of your own code"):
        await rig.open(0)

    await rig.debugger.workflow.rehydrate(rig.checkpoints[1], {"check.limit": UserInput("2")})
    await rig.go_on()
    await rig.answer(6)
    assert (await rig.open(1)).is_faithful
    assert (rig.locals["answer"], rig.locals["self"]["limit"]) == (6, 2)


async def test_recording_does_not_use_up_a_time_out_but_waiting_does(rig):
    body = """
    for _ in range(20_000):
        pass
    await asyncio.sleep(0.01)
    await asyncio.sleep(60)
    """
    await rig.run(one_handler(body).replace("@ss.executor", "@ss.executor(timeout=0.3)"))
    assert (await rig.open()).is_faithful
    assert rig.selected_code == "await asyncio.sleep(60)"


async def test_a_step_that_was_cancelled_is_shown_as_far_as_it_gets(rig):
    await rig.on(one_handler('trace("begun")\nawait asyncio.sleep(600)'))
    await rig.debugger.workflow.start(UserInput("1"))
    running = asyncio.ensure_future(rig.go_on())
    await until(lambda: traced(rig.folder))
    await rig.debugger.workflow.controller.cancel()
    await running
    verdict = await rig.open()
    assert "without ending" in verdict.difference and not verdict.is_compared
    assert rig.selected_code == "await asyncio.sleep(600)"


async def test_a_replay_that_blocks_shows_progress_and_can_be_cancelled_and_a_crash_is_explained(rig):
    body = """
    if (HERE / "crash").exists():
        os._exit(9)
    if (HERE / "block").exists():
        trace(os.getpid())
        time.sleep(600)
    """
    await rig.run(one_handler(body))
    (rig.folder / "block").touch()
    opening = asyncio.ensure_future(rig.replays.open(rig.checkpoints[1]))
    await until(lambda: traced(rig.folder) and "lines" in rig.replays.progress)
    rig.replays.cancel()
    assert await opening is False
    (process,) = map(int, traced(rig.folder))
    assert process != os.getpid() and not is_alive(process)
    assert (rig.replays.progress, rig.debugger.lines.current) == ("", None)

    (rig.folder / "crash").touch()
    with pytest.raises(StepscopeError, match=r"replay of step 1 did not come to an end.*exit status 9"):
        await rig.open(0)


async def test_an_export_is_replayed_with_its_code(rig):
    await rig.run(SHARES)
    rig.store = str(rig.folder / "run.stepscope")
    export_run(rig.debugger.history.catalog.record_store, rig.debugger.workflow.live.run, rig.store)
    await rig.viewer(create=False).workflow.load(parse_target(str(rig.file)))
    assert (await rig.open()).is_faithful


async def test_a_process_that_is_started_ahead_runs_no_code_and_ends_with_the_debugger(rig, monkeypatch):
    started = []
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    await rig.run(f"LOADED = trace('loaded')\n{one_handler('pass')}")
    await rig.open(0)
    await until(lambda: len(started) == 2)
    await rig.debugger.close()
    assert traced(rig.folder) == ["loaded", "loaded"]
    assert not any(is_alive(each.pid) for each in started)
