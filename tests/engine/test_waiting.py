"""Each call of a handler behaves exactly as the same code does in an asyncio task of its own."""

import asyncio
import contextvars
import time

import anyio
import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.reader import Reader
from tests.support import drain


def side_by_side(*handlers):
    @ss.executor
    async def begin(n: int, ctx):
        ctx.send(n)

    workers = [ss.executor(handler, id=f"w{n}") for n, handler in enumerate(handlers)]
    return ss.WorkflowBuilder(begin, default_input=0).add_fan_out(begin, workers).build()


async def with_asyncio_timeout(n: int, ctx):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await asyncio.Event().wait()
    ctx.output("ok")


async def with_a_failing_task_group(n: int, ctx):
    async def fail():
        raise KeyError

    with pytest.raises(ExceptionGroup):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
            await asyncio.Event().wait()
    ctx.output("ok")


async def with_anyio(n: int, ctx):
    async with anyio.create_task_group() as group:
        group.start_soon(anyio.sleep_forever)
        with anyio.move_on_after(0.01):
            await anyio.sleep_forever()
        group.cancel_scope.cancel()
    ctx.output("ok")


async def as_one_task(n: int, ctx):
    task = asyncio.current_task()
    await asyncio.sleep(0)
    assert asyncio.current_task() is task and "Task" in repr(task)
    ctx.output("ok")


async def cancelling_itself_and_recovering(n: int, ctx):
    asyncio.current_task().cancel()
    sleeping = asyncio.ensure_future(asyncio.Event().wait())
    with pytest.raises(asyncio.CancelledError):
        await sleeping
    asyncio.current_task().uncancel()
    assert sleeping.cancelled()
    ctx.output("ok")


async def letting_a_child_start(n: int, ctx):
    started = []

    async def child():
        started.append(True)

    task = asyncio.create_task(child())
    await asyncio.sleep(0)
    assert started
    await task
    ctx.output("ok")


async def in_a_scope_that_is_cancelled_at_once(n: int, ctx):
    with anyio.CancelScope() as scope:
        scope.cancel()
        await anyio.lowlevel.checkpoint()
    assert scope.cancelled_caught
    ctx.output("ok")


HABITS = (
    with_asyncio_timeout,
    with_a_failing_task_group,
    with_anyio,
    as_one_task,
    cancelling_itself_and_recovering,
    letting_a_child_start,
    in_a_scope_that_is_cancelled_at_once,
)


@pytest.mark.parametrize("handlers", [*([each] for each in HABITS), HABITS])
async def test_time_outs_groups_and_cancellations_stay_within_their_handler(handlers):
    run = await ss.start(side_by_side(*handlers))
    await drain(run)
    assert (run.error, run.outputs) == (None, ["ok"] * len(handlers))


async def test_siblings_can_await_one_future():
    future = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_later(0.01, future.set_result, "ready")

    async def wait(n: int, ctx):
        ctx.output(await future)

    run = await ss.start(side_by_side(wait, wait, wait))
    await drain(run)
    assert run.outputs == ["ready"] * 3


async def test_a_context_variable_reaches_no_sibling_no_later_step_and_not_the_watcher():
    variable = contextvars.ContextVar("variable", default="unset")

    async def meddle(n: int, ctx):
        ctx.output(variable.get())
        variable.set("set")

    async def keep(n: int, ctx):
        token = variable.set("mine")
        await asyncio.sleep(0.001)
        ctx.output(variable.get())
        variable.reset(token)

    run = await ss.start(side_by_side(meddle, keep, meddle))
    await drain(run)
    await run.restore(f"{run.id}-0")
    await drain(run)
    assert (run.outputs, variable.get()) == (["unset", "mine", "unset"], "unset")


async def test_each_message_and_each_attempt_has_a_task_and_a_context_of_its_own():
    variable = contextvars.ContextVar("variable", default="unset")
    tasks = []
    seen = []

    @ss.executor
    async def begin(n: int, ctx):
        ctx.send(1)
        ctx.send(2)

    @ss.executor(retry=ss.Retry(2, delay=0))
    async def work(n: int, ctx):
        seen.append((n, variable.get(), all(task.done() for task in tasks)))
        tasks.append(asyncio.current_task())
        variable.set("set")
        if len(tasks) == 1:
            raise ConnectionError

    run = await ss.start(ss.WorkflowBuilder(begin).add_edge(begin, work).build(), 0)
    await drain(run)
    assert seen == [(1, "unset", True), (1, "unset", True), (2, "unset", True)]
    assert len(set(tasks)) == 3


async def test_a_step_that_is_cancelled_from_outside_before_it_begins_cancels_the_run():
    run = await ss.start(side_by_side(as_one_task))
    driving = asyncio.ensure_future(drain(run))
    await asyncio.sleep(0)
    (step,) = asyncio.all_tasks() - {driving, asyncio.current_task()}
    step.cancel()
    await driving
    assert (run.status, run.step) == ("cancelled", 0)


async def test_a_run_that_never_waits_lets_other_tasks_run_and_stop_it():
    @ss.executor
    async def spin(n: int, ctx):
        ctx.send(n + 1)

    run = await ss.start(ss.WorkflowBuilder(spin).add_edge(spin, spin).build(), 0, max_supersteps=10**9)
    driving = asyncio.ensure_future(drain(run))
    while run.step < 500:
        await asyncio.sleep(0)
    driving.cancel()
    await asyncio.wait([driving])
    await asyncio.sleep(0)
    assert (run.status, asyncio.all_tasks()) == ("cancelled", {asyncio.current_task()})


@pytest.mark.parametrize("siblings", [0, 1])
async def test_a_handler_that_cancels_its_run_stops_its_siblings_and_not_the_watcher(siblings):
    ran = []

    async def stop(n: int, ctx):
        await run.cancel()

    async def sibling(n: int, ctx):
        ran.append(n)

    run = await ss.start(side_by_side(stop, *[sibling] * siblings))
    driving = asyncio.ensure_future(drain(run))
    await asyncio.wait([driving])
    assert (driving.cancelled(), run.status, ran) == (False, "cancelled", [])


async def test_a_cancellation_keeps_its_message():
    async def cancelled(n: int, ctx):
        asyncio.current_task().cancel("enough")
        with pytest.raises(asyncio.CancelledError, match="enough"):
            await asyncio.Event().wait()
        asyncio.current_task().uncancel()

    run = await ss.start(side_by_side(cancelled))
    await drain(run)
    assert (run.error, run.status) == (None, "finished")


@pytest.mark.skipif(not hasattr(asyncio, "eager_task_factory"), reason="Eager tasks came with Python 3.12.")
async def test_a_loop_may_begin_its_tasks_eagerly():
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    run = await ss.start(side_by_side(*HABITS))
    await drain(run)
    assert (run.error, run.outputs) == (None, ["ok"] * len(HABITS))


def announcing(calls):
    @ss.executor
    async def work(n: int, ctx):
        calls.append(n)
        if n < 2:
            ctx.send(n + 1)
        ctx.emit("done")

    return ss.WorkflowBuilder(work).add_edge(work, work).build()


@pytest.mark.parametrize(("stop", "status"), [("close", "paused"), ("cancel", "cancelled")])
async def test_a_step_whose_handlers_have_ended_is_kept_when_the_run_is_stopped_at_once(manager, stop, status):
    calls = []
    run = await ss.start(announcing(calls), 1, checkpoints=manager)
    assert isinstance(await anext(run.watch()), ss.CustomEvent)
    await getattr(run, stop)()
    assert (run.status, run.step) == (status, 1)
    await drain(await ss.resume(announcing(calls), run.id, checkpoints=manager))
    assert calls == [1, 2]


async def test_a_handler_that_has_ended_is_not_called_again_after_its_step_was_cancelled_from_outside(manager):
    calls = []
    run = await ss.start(announcing(calls), 1, checkpoints=manager)
    await anext(run.watch())
    (step,) = asyncio.all_tasks() - {asyncio.current_task()}
    step.cancel()
    await asyncio.wait([step])
    assert (run.status, run.step) == ("cancelled", 0)
    await drain(await ss.resume(announcing(calls), run.id, checkpoints=manager))
    assert calls == [1, 2]


async def test_a_handler_can_close_its_own_run():
    seen = []

    class Quitter(ss.Executor):
        @ss.handler
        async def quit(self, n: int, ctx):
            await run.close()
            seen.append("went on")

        def on_close(self):
            seen.append("closed")

    run = await ss.start(ss.WorkflowBuilder(Quitter("quitter")).build(), 0)
    await drain(run)
    assert (run.status, seen) == ("cancelled", ["closed", "went on"])


async def test_a_calls_duration_leaves_out_the_wait_for_its_task_to_start(manager, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "perf_counter_ns", lambda: clock[0])

    async def block_for_a_second(n: int, ctx):
        clock[0] += 10**9

    run = await ss.start(side_by_side(block_for_a_second, block_for_a_second), checkpoints=manager)
    await drain(run)
    calls = Reader(record_store_of(manager)).record(run.head).calls
    assert [(call.began, call.took) for call in calls] == [(0, 10**6), (10**6, 10**6)]
