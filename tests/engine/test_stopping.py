"""Limits, cancellation, retries, time-outs, and whatever else ends a step early."""

import asyncio
import threading

import pytest

import stepscope as ss
from stepscope.history.stores.memory import MemoryStore
from tests.engine.parts import chain, driven, fan, loop, only, relay, resumed, show
from tests.support import drain


async def test_an_endless_loop_stops_at_its_limit_and_resumes_with_a_higher_one(manager):
    run = await driven(loop(relay("a")), "", manager, max_supersteps=5)
    assert (run.status, run.step) == ("limit_reached", 5)
    run = await resumed(loop(relay("a")), manager, run, max_supersteps=8)
    assert (run.status, run.step) == ("limit_reached", 8)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("by_task", [False, True])
async def test_cancelling_stops_the_handler_and_the_run_resumes(manager, nested, by_task):
    ran, began = [], asyncio.Event()

    def build():
        @ss.executor
        async def second(text: str, ctx):
            if not began.is_set():
                began.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    ran.append("stopped")
            ctx.send(text + "2")

        workflow = chain(relay("1", ran), second, relay("3", ran, last=True)).build()
        return chain(ss.SubWorkflow("child", workflow), show).build() if nested else workflow

    run = await ss.start(build(), "", checkpoints=manager)
    watching = asyncio.create_task(drain(run))
    await began.wait()
    assert run.status == "running"
    watching.cancel() if by_task else await run.cancel()
    await asyncio.wait([watching])
    assert (run.status, ran) == ("cancelled", ["1", "stopped"])
    assert ((await resumed(build(), manager, run)).outputs, ran) == (["123"], ["1", "stopped", "3"])


@pytest.mark.parametrize("siblings", [[], [show]])
async def test_a_handler_that_cancels_its_own_task_ends_the_run(siblings):
    @ss.executor
    async def give_up(_, ctx):
        calls.append(1)
        if len(calls) == 1:
            asyncio.current_task().cancel()
        await asyncio.sleep(0)

    calls = []
    assert ((await driven(fan(give_up, *siblings).build())).status, calls) == ("cancelled", [1])


class Unusual(BaseException):
    pass


@pytest.mark.parametrize("error", [SystemExit(3), asyncio.CancelledError(), Unusual(), StopIteration()])
@pytest.mark.parametrize("threaded", [False, True])
async def test_whatever_a_handler_raises_fails_the_run_and_loses_its_writes(memory, error, threaded):
    def plain(_, ctx):
        ctx.state["key"] = ctx.shared["key"] = 1
        ctx.output(1)
        raise error

    async def coroutine(_, ctx):
        plain(_, ctx)

    run = await driven(chain(ss.executor(id="bad")(plain if threaded else coroutine)).build(), "", memory)
    assert (run.status, run.error.executor, run.outputs, run.step) == ("failed", "bad", [], 0)


async def test_an_unexpected_error_fails_the_run_even_when_nobody_is_waiting():
    class Broken(MemoryStore):
        def append(self, records, *rest):
            if calls and any(record.kind == "checkpoint" for record in records):
                raise Unusual("in the store")
            return super().append(records, *rest)

    @ss.executor
    async def talk(_, ctx):
        calls.append(1)
        ctx.stream("hello")
        await heard.wait()

    calls, heard = [], asyncio.Event()
    run = await ss.start(chain(talk).build(), checkpoints=ss.CheckpointManager(Broken()))
    async for _ in run.watch():
        heard.set()
        await asyncio.sleep(0.01)
    assert (run.status, calls) == ("failed", [1])
    assert "Unusual('in the store')" in str(run.error)
    assert "in append" in run.error.traceback


async def test_retries_back_off_up_to_the_longest_delay_and_then_fail(monkeypatch):
    async def sleep(seconds):
        waits.extend([seconds] if seconds else [])

    @ss.executor(retry=ss.Retry(attempts=5, delay=1, backoff=3, max_delay=10, on=OSError))
    async def fetch(retried: bool, ctx):
        raise OSError() if retried else KeyError()

    monkeypatch.setattr(asyncio, "sleep", sleep)
    for retried, expected in ((True, [1, 3, 9, 10]), (False, [])):
        waits = []
        assert ((await driven(chain(fetch).build(), retried)).status, waits) == ("failed", expected)


async def test_each_attempt_has_its_own_time_out():
    @ss.executor(timeout=0.01, retry=ss.Retry(2, delay=0))
    async def hang(_, ctx):
        attempts.append(1)
        await asyncio.Event().wait()

    attempts = []
    run = await driven(chain(hang).build())
    assert (str(run.error), attempts) == ("hang failed: TimeoutError: timed out after 0.01 s", [1, 1])


async def test_a_timed_out_thread_loses_its_context_and_blocks_restoring_until_it_ends():
    release, refusals = threading.Event(), asyncio.Queue()
    running = asyncio.get_running_loop()

    @ss.executor(timeout=0.01)
    def block(_, ctx):
        release.wait()
        try:
            ctx.output("late")
        except ss.StepscopeError as error:
            running.call_soon_threadsafe(refusals.put_nowait, (threading.current_thread(), str(error)))

    run = await driven(workflow := chain(block).build())
    assert "timed out" in str(run.error)
    for attempt in (run.restore(run.head), ss.start(workflow)):
        with pytest.raises(ss.StepscopeError, match="thread of block is still running"):
            await attempt
    release.set()
    thread, refusal = await refusals.get()
    thread.join()
    await run.restore(run.head)
    assert ("is closed" in refusal, run.status, run.outputs) == (True, "paused", [])


async def test_a_handler_that_ignores_cancellation_has_no_effect_and_blocks_restoring():
    began, release = asyncio.Event(), asyncio.Event()

    @ss.executor
    async def stubborn(_, ctx):
        ctx.output("lost")
        began.set()
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()

    run = await ss.start(chain(stubborn).build())
    watching = asyncio.create_task(drain(run))
    await began.wait()
    cancelling = asyncio.create_task(run.cancel())
    await watching
    with pytest.raises(ss.StepscopeError, match="still running"):
        await run.restore(run.head)
    release.set()
    await cancelling
    assert (run.status, run.outputs) == ("cancelled", [])


@pytest.mark.parametrize("threaded", [False, True])
async def test_events_and_text_arrive_in_order_before_their_step_ends(threaded):
    def plain(_, ctx):
        ctx.stream("a")
        ctx.emit("progress", (1, 2))
        ctx.output("done")

    async def coroutine(_, ctx):
        plain(_, ctx)

    events = await drain(await ss.start(chain(ss.executor(id="x")(plain if threaded else coroutine)).build()))
    expected = [ss.TextStreamed("x", "a"), ss.CustomEvent("x", "progress", (1, 2)), ss.WorkflowOutput("done", "x")]
    assert events[:-1] == expected


async def test_leaving_the_loop_pauses_the_run_and_loses_no_event(memory):
    run = await ss.start(workflow := chain(relay("a"), show).build(), "", checkpoints=memory)
    async for _ in run.watch():
        break
    await asyncio.sleep(0)
    assert (run.status, run.step) == ("paused", 1)
    with pytest.raises(ss.LeaseRefused, match="still open in this process"):
        await resumed(workflow, memory, run)
    assert [event.data for event in only(ss.WorkflowOutput, await drain(run))] == ["a"]


def test_a_run_can_go_on_under_another_event_loop():
    run = asyncio.run(ss.start(chain(show).build(), 1))
    asyncio.run(drain(run))
    assert run.outputs == [1]


async def test_a_run_left_at_its_last_output_is_finished(memory):
    run = await ss.start(chain(show).build(), 1, checkpoints=memory)
    await anext(run.watch())
    assert run.status == (await memory.runs())[0].status == "finished"


async def test_awaiting_a_send_says_to_remove_the_await():
    @ss.executor
    async def relay(text: str, ctx):
        await ctx.send(text)

    async with await ss.start(ss.WorkflowBuilder(relay).build(), "x") as run:
        await drain(run)
    assert "remove await" in str(run.error)
