"""Calls in doubt among other things that go on: fallbacks, siblings, ports and other runs."""

import asyncio
import contextlib
import itertools

import pytest

import stepscope as ss
from tests.engine.test_effects import World, forked, mailing, played, resumed, single
from tests.support import drain


class ConnectTimeout(Exception):
    pass


class ReadTimeout(Exception):
    pass


def during(earlier, error):
    error.__context__ = earlier
    return error


def because_of(cause, error):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (during(ConnectTimeout(), ReadTimeout()), "waiting"),
        (during(ReadTimeout(), ConnectTimeout()), "waiting"),
        (during(because_of(ConnectTimeout(), OSError()), because_of(ReadTimeout(), OSError())), "waiting"),
        (ExceptionGroup("", [KeyError(), ExceptionGroup("", [ReadTimeout()])]), "waiting"),
        (ExceptionGroup("", [ConnectTimeout(), ReadTimeout()]), "waiting"),
        (ExceptionGroup("", [ConnectTimeout(), KeyError()]), "failed"),
        (because_of(because_of(TimeoutError(), ConnectTimeout()), ReadTimeout()), "failed"),
        (during(during(because_of(TimeoutError(), ConnectTimeout()), OSError()), ConnectTimeout()), "failed"),
    ],
)
async def test_a_failure_to_connect_excuses_no_other_time_out(memory, error, status):
    world = World()
    world.troubles.append(error)
    assert (await played(mailing(world.send), memory)).status == status


@pytest.mark.parametrize(
    ("handled", "raised", "status"), [(ConnectTimeout, ReadTimeout, "waiting"), (ReadTimeout, KeyError, "failed")]
)
async def test_what_the_handler_is_handling_says_nothing_about_a_call(memory, handled, raised, status):
    world = World()
    world.troubles.append(raised())

    async def fall_back(ctx, text):
        try:
            raise handled
        except handled:
            return await ctx.effect("mail", world.send, text)

    assert (await played(single(fall_back), memory)).status == status


@pytest.mark.parametrize(("answer", "mails"), [("retry", 2), ({"result": {"number": 1}}, 1)])
async def test_a_call_whose_arguments_always_differ_is_not_asked_about_for_ever(manager, answer, mails):
    world, clock = World(), itertools.count()
    workflow = single(lambda ctx, text: ctx.effect("mail", world.send, f"at {next(clock)}"))
    fork = await forked(workflow, manager, await played(workflow, manager), answers=[answer])
    assert (fork.status, len(world.mails)) == ("waiting", 1)
    assert "whatever they are" in fork.requests[0].data["doubt"]
    fork, _ = await resumed(workflow, manager, fork, [answer])
    assert (fork.status, len(world.mails)) == ("finished", mails)


async def test_leave_to_make_such_a_call_is_for_one_call(memory):
    world, clock = World(), itertools.count()
    workflow = single(lambda ctx, text: ctx.effect("mail", world.send, f"at {next(clock)}"))
    run = await played(workflow, memory)
    world.troubles.append(ReadTimeout())
    fork = await forked(workflow, memory, run, answers=["retry"] * 3)
    assert (fork.status, len(world.mails)) == ("waiting", 2)


async def test_a_key_of_none_is_no_key_and_one_given_by_position_is_kept(memory):
    world = World()

    async def work(ctx, text):
        await ctx.effect("a", world.send_keyed, text, idempotency_key=None)
        await ctx.effect("b", world.send_keyed, text, "mine")
        await ctx.effect("c", world.send_keyed, text, None)

    assert (await played(single(work), memory)).error is None
    assert [len(key) for key in world.keys] == [32, 4, 32]


async def test_a_secret_in_the_name_of_a_call_is_not_recorded(memory, monkeypatch, tmp_path):
    monkeypatch.setenv("HOOK_TOKEN", "hunter2hunter2")
    run = await played(single(lambda ctx, text: ctx.effect(f"/hook/{ss.secret('HOOK_TOKEN')}", len, text)), memory)
    await memory.export_log(run.id, tmp_path / "log.jsonl")
    log = (tmp_path / "log.jsonl").read_text()
    assert "/hook/${HOOK_TOKEN}" in log and "hunter2" not in log


async def test_a_call_that_makes_an_error_of_its_cancellation_is_in_doubt(memory):
    mails = []

    async def send(text):
        mails.append(text)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        raise ConnectionError("aborted")

    run = await played(mailing(send, timeout=0.2, retry=ss.Retry(3, delay=0)), memory)
    assert (run.status, mails) == ("waiting", ["hi"])


@pytest.mark.parametrize("caught", [(), (BaseException,)])
async def test_a_doubt_within_a_task_group_is_put_to_a_person(memory, caught):
    world = World()
    world.troubles += ["hang", ReadTimeout()]

    async def work(ctx, text):
        try:
            async with asyncio.TaskGroup() as group:
                for to in "ab":
                    group.create_task(ctx.effect("mail", world.send, to))
        except caught:
            return "went on"

    run = await played(single(work), memory)
    assert (run.status, len(run.requests), run.outputs) == ("waiting", 2, [])


async def test_a_call_within_a_reused_one_is_not_taken_for_a_later_call(memory):
    world, ids = World(), []

    async def work(ctx, text):
        async def announce():
            ctx.uuid()
            await ctx.effect("mail", world.send, text)

        await ctx.effect("announce", announce)
        ids.append(ctx.uuid())
        if len(ids) == 1:
            raise KeyError
        await ctx.effect("mail", world.send, text)

    await played(single(work, retry=ss.Retry(2, delay=0)), memory)
    assert (world.mails, ids[0]) == (["hi", "hi"], ids[1])


def fanned_out(*workers):
    @ss.executor
    async def begin(text: str, ctx):
        ctx.send(text)

    return ss.WorkflowBuilder(begin, default_input="hi").add_fan_out(begin, workers)


def mailer(id, send):
    async def mail(text: str, ctx):
        await ctx.effect("mail", send, f"{id} {text}")

    return ss.executor(mail, id=id)


async def test_doubts_of_siblings_are_decided_one_by_one_across_resumes(manager):
    world = World()
    world.troubles += [ReadTimeout(), ReadTimeout()]
    workflow = fanned_out(*(mailer(id, world.send) for id in "abc")).build()
    run = await played(workflow, manager, ["retry"])
    run, _ = await resumed(workflow, manager, run)
    assert [request.port for request in run.requests] == ["b"]
    run, _ = await resumed(workflow, manager, run, [{"result": {"number": 2}}])
    assert (run.status, world.mails) == ("finished", ["a hi", "b hi", "c hi", "a hi"])


@pytest.mark.parametrize("is_resumed", [False, True])
async def test_an_answer_that_comes_during_a_doubt_waits_for_the_next_step(manager, is_resumed):
    world = World()
    world.troubles.append(ReadTimeout())
    ports, mail = [ss.RequestPort(id, request=str, response=str) for id in "pq"], mailer("m", world.send)
    workflow = fanned_out(*ports).add_edge(ports[0], mail).add_edge(ports[1], mail).build()
    run = await played(workflow, manager)
    first, second = run.requests
    await run.respond(second.id, "q")
    await drain(run)
    await run.respond(first.id, "p")
    await run.respond(run.requests[0].id, "retry")
    if is_resumed:
        run, _ = await resumed(workflow, manager, run)
    await drain(run)
    assert (run.status, world.mails) == ("finished", ["m q", "m q", "m p"])


async def test_two_runs_that_were_cut_off_do_not_wait_for_each_other(manager):
    mails = []

    async def send(text):
        mails.append(text)
        await asyncio.Event().wait()

    def build(held_back, gate):
        def worker(id):
            async def mail(text: str, ctx):
                if id == held_back:
                    await gate.wait()
                await ctx.effect("mail", send, id)

            return ss.executor(mail, id=id)

        return fanned_out(worker("a"), worker("b")).build()

    one = await ss.start(build("a", asyncio.Event()), checkpoints=manager)
    runs = [one, await ss.rehydrate(build("b", asyncio.Event()), one.head, checkpoints=manager)]
    driving = asyncio.gather(*map(drain, runs))
    while len(mails) < 2:
        await asyncio.sleep(0.001)
    for run in runs:
        await run.close()
    await driving

    both = asyncio.Barrier(2)
    runs = [await ss.resume(build(id, both), run.id, checkpoints=manager) for id, run in zip("ab", runs, strict=True)]
    await asyncio.gather(*map(drain, runs))
    assert ([len(run.requests) for run in runs], len(mails)) == ([2, 2], 2)
