import asyncio
import datetime as dt
import threading
import time
from dataclasses import dataclass

import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from tests.support import checkpoint_at, drain


@dataclass
class Receipt:
    number: int


class World:
    """What lies outside: it is the same whatever a run goes back to."""

    def __init__(self):
        self.mails, self.keys, self.troubles = [], [], []

    async def send(self, text) -> Receipt:
        self.mails.append(text)
        if self.troubles:
            trouble = self.troubles.pop(0)
            if trouble == "hang":
                await asyncio.Event().wait()
            raise trouble
        return Receipt(len(self.mails))

    async def send_keyed(self, text, idempotency_key) -> Receipt:
        self.keys.append(idempotency_key)
        return await self.send(text)


@pytest.fixture
def world():
    return World()


def single(work, **options):
    """draft, then `work`, whose result is the output."""

    @ss.executor
    async def draft(text: str, ctx):
        ctx.send(text)

    @ss.executor(**options)
    async def post(text: str, ctx):
        ctx.output(await work(ctx, text))

    return ss.WorkflowBuilder(draft, default_input="hi").add_edge(draft, post).build()


def mailing(send, **options):
    return single(lambda ctx, text: ctx.effect("mail", send, text), **options)


async def played(workflow, manager, answers=(), **options):
    run = await ss.start(workflow, checkpoints=manager, **options)
    await drain(run, answers)
    return run


async def forked(workflow, manager, run, step=1, answers=(), **options):
    fork = await ss.rehydrate(workflow, await checkpoint_at(manager, run, step), checkpoints=manager, **options)
    await drain(fork, answers)
    return fork


async def resumed(workflow, manager, run, answers=()):
    await run.close()
    run = await ss.resume(workflow, run.id, checkpoints=manager)
    return run, await drain(run, answers)


async def cancelled_in_its_call(workflow, manager, world):
    world.troubles.append("hang")
    run = await ss.start(workflow, checkpoints=manager)
    driving = asyncio.ensure_future(drain(run))
    while not world.mails:
        await asyncio.sleep(0.001)
    await run.cancel()
    await driving
    return run


async def test_going_back_reuses_a_call_and_a_new_start_makes_it_again(manager, world):
    run = await played(mailing(world.send), manager)
    await run.restore(await checkpoint_at(manager, run, 0))
    await drain(run)
    fork = await forked(mailing(world.send), manager, run)
    assert (run.outputs, fork.outputs, world.mails) == ([Receipt(1)], [Receipt(1)], ["hi"])
    assert (await played(mailing(world.send), manager)).outputs == [Receipt(2)]


async def test_redo_makes_the_call_under_a_new_key_and_holds_after_a_resume(manager, world):
    run = await played(mailing(world.send_keyed), manager)
    origin = await checkpoint_at(manager, run, 1)
    fork = await ss.rehydrate(mailing(world.send_keyed), origin, checkpoints=manager, effects="redo")
    fork, _ = await resumed(mailing(world.send_keyed), manager, fork)
    assert (fork.outputs, len(set(world.keys))) == ([Receipt(2)], 2)
    await run.restore(origin, effects="redo")
    await drain(run)
    assert (run.outputs, len(set(world.keys))) == ([Receipt(3)], 3)
    with pytest.raises(ss.StepscopeError, match="'reuse', 'refresh' or 'redo', not 'again'"):
        await run.restore(origin, effects="again")


async def test_equal_calls_are_told_apart_by_their_number_on_the_branch(manager, world):
    def build():
        @ss.executor
        async def nag(left: int, ctx):
            receipts = await asyncio.gather(*(ctx.effect("mail", world.send, "pay") for _ in range(2)))
            ctx.output([each.number for each in receipts])
            if left:
                ctx.send(left - 1)

        return ss.WorkflowBuilder(nag, default_input=1).add_edge(nag, nag).build()

    run = await played(build(), manager)
    fork = await forked(build(), manager, run, edits={"message": 1})
    assert (run.outputs, fork.outputs) == ([[1, 2], [3, 4]], [[1, 2], [3, 4], [5, 6]])


async def test_equal_calls_for_several_messages_of_one_step_are_each_made_once(manager, world):
    def build():
        @ss.executor
        async def deal(count: int, ctx):
            for _ in range(count):
                ctx.send("pay")

        @ss.executor
        async def nag(text: str, ctx):
            ctx.output([(await ctx.effect("mail", world.send, text)).number, len(ctx.effect_keys("mail"))])

        return ss.WorkflowBuilder(deal, default_input=3).add_edge(deal, nag).build()

    run = await played(build(), manager)
    fork = await forked(build(), manager, run, step=0, edits={"message": 4})
    assert (run.outputs, fork.outputs[3:], len(world.mails)) == ([[1, 1], [2, 2], [3, 3]], [[4, 4]], 4)


async def test_a_retry_reuses_what_returned_and_repeats_what_raised_under_the_same_key(manager, world):
    first = World()
    world.troubles.append(OSError("refused"))

    async def both(ctx, text):
        return [await ctx.effect("log", first.send, text), await ctx.effect("mail", world.send_keyed, text)]

    run = await played(single(both, retry=ss.Retry(2, delay=0)), manager)
    assert (run.outputs, len(first.mails)) == ([[Receipt(1), Receipt(2)]], 1)
    assert len(world.keys) == 2 and len(set(world.keys)) == 1


async def test_a_call_that_a_handler_repeats_after_it_raised_is_one_call(manager, world):
    world.troubles.append(OSError("refused"))

    async def twice(ctx, text):
        try:
            return await ctx.effect("mail", world.send, text)
        except OSError:
            return await ctx.effect("mail", world.send, text)

    run = await played(single(twice), manager)
    assert (await forked(single(twice), manager, run)).outputs == [Receipt(2)]
    assert len(world.mails) == 2


async def test_an_interrupted_keyed_call_is_repeated_with_its_key(manager, world):
    run = await cancelled_in_its_call(mailing(world.send_keyed), manager, world)
    run, _ = await resumed(mailing(world.send_keyed), manager, run)
    assert (run.status, len(world.keys), len(set(world.keys))) == ("finished", 2, 1)


@pytest.mark.parametrize(("answer", "mails", "receipt"), [("retry", 2, 2), ({"result": {"number": 9}}, 1, 9)])
async def test_an_interrupted_call_without_a_key_is_put_to_a_person(manager, world, answer, mails, receipt):
    run = await cancelled_in_its_call(mailing(world.send), manager, world)
    run, _ = await resumed(mailing(world.send), manager, run)
    (request,) = run.requests
    assert (run.status, run.step, world.mails) == ("waiting", 1, ["hi"])
    assert (request.port, request.data["call"], request.data["args"]) == ("post", "mail", ["hi"])
    run, events = await resumed(mailing(world.send), manager, run)
    assert [event.request.id for event in events] == [request.id]
    for wrong in ("again", {"result": "sent"}, {"outcome": 1}):
        with pytest.raises(ss.StepscopeError):
            await run.respond(request.id, wrong)
    await run.respond(request.id, answer)
    await drain(run)
    assert (run.status, run.outputs, len(world.mails)) == ("finished", [Receipt(receipt)], mails)
    assert (await forked(mailing(world.send), manager, run)).outputs == [Receipt(receipt)]


async def test_a_doubt_is_decided_without_the_code_and_a_retry_that_is_cut_off_asks_again(manager, world):
    world.troubles += [TimeoutError("no reply"), TimeoutError("no reply")]
    run = await played(mailing(world.send), manager)
    (first,) = await manager.requests()
    assert "TimeoutError: no reply" in first.data["doubt"]
    await manager.respond(first.id, "retry")
    await drain(run)
    (second,) = run.requests
    await run.close()
    await manager.respond(second.id, {"result": {"number": 7}})
    run, _ = await resumed(mailing(world.send), manager, run)
    assert (run.outputs, len(world.mails), await manager.requests()) == ([Receipt(7)], 2, [])


async def test_a_told_result_that_its_type_refuses_is_asked_for_again(manager):
    @dataclass
    class Even:
        number: int

        def __post_init__(self):
            if self.number % 2:
                raise ValueError("odd")

    async def send(text) -> Even:
        raise TimeoutError

    run = await played(mailing(send), manager, [{"result": {"number": 1}}, {"result": {"number": 2}}])
    assert run.outputs == [Even(2)]


async def test_a_timed_out_call_waits_with_its_step_uncommitted_and_its_siblings_kept(manager, world):
    ran = []
    world.troubles.append("hang")

    class Post(ss.Executor):
        checkpointed = ("tries",)
        tries = 0

        @ss.handler
        async def post(self, text: str, ctx):
            self.tries += 1
            ctx.output([self.tries, await ctx.effect("mail", world.send, text)])

    @ss.executor
    async def begin(text: str, ctx):
        ctx.send(text)

    @ss.executor
    async def sibling(text: str, ctx):
        ran.append(text)

    post = Post("post", timeout=0.5, retry=ss.Retry(5, delay=0))
    run = await played(
        ss.WorkflowBuilder(begin, default_input="hi").add_fan_out(begin, [post, sibling]).build(), manager
    )
    assert (run.status, run.step, len(world.mails)) == ("waiting", 1, 1)
    await run.respond(run.requests[0].id, "retry")
    await drain(run)
    assert (run.outputs, ran) == ([[1, Receipt(2)]], ["hi"])


async def test_a_handler_cannot_talk_its_way_past_a_doubt(manager, world):
    world.troubles.append("hang")

    async def stubborn(ctx, text):
        for _ in range(3):
            try:
                return await asyncio.wait_for(ctx.effect("mail", world.send, text), 0.05)
            except BaseException:
                continue
        return "gave up"

    run = await played(single(stubborn), manager)
    assert (run.status, run.outputs, world.mails) == ("waiting", [], ["hi"])


async def test_a_thread_that_finishes_after_its_time_out_settles_the_doubt(manager):
    mails, go = [], threading.Event()

    def send(text):
        go.wait()
        mails.append(text)
        return "sent"

    run = await played(mailing(send, timeout=0.2), manager)
    go.set()
    while not record_store_of(manager).store.read("outcome"):
        await asyncio.sleep(0.005)
    await run.respond(run.requests[0].id, "retry")
    await drain(run)
    assert (run.outputs, mails) == (["sent"], ["hi"])


async def test_a_connection_that_was_never_made_is_a_failure_and_no_doubt(manager, world):
    class ConnectTimeout(TimeoutError):
        pass

    world.troubles.append(ConnectTimeout())
    run = await played(mailing(world.send), manager)
    assert (run.status, run.requests) == ("failed", [])


@pytest.mark.parametrize(("answer", "mails"), [("retry", ["hi", "hello"]), ({"result": {"number": 1}}, ["hi"])])
async def test_the_same_call_with_other_arguments_is_put_to_a_person(manager, world, answer, mails):
    run = await played(mailing(world.send), manager)
    fork = await forked(mailing(world.send), manager, run, edits={"message": "hello"})
    (request,) = fork.requests
    assert (request.data["args"], request.data["earlier"]["args"]) == (["hello"], ["hi"])
    assert request.data["earlier"]["result"] == Receipt(1)
    await fork.respond(request.id, answer)
    await drain(fork)
    assert (fork.status, world.mails) == ("finished", mails)


async def test_nobody_is_asked_about_other_arguments_after_redo_or_for_a_revisable_call(manager, world):
    run = await played(mailing(world.send), manager)
    assert (
        await forked(mailing(world.send), manager, run, edits={"message": "b"}, effects="redo")
    ).status == "finished"
    revisable = ss.revisable(lambda text: text)
    run = await played(mailing(revisable), manager)
    assert (await forked(mailing(revisable), manager, run, edits={"message": "b"})).outputs == ["b"]


async def test_two_runs_of_one_tree_make_a_call_once(manager):
    mails = []

    async def send(text):
        mails.append(text)
        await asyncio.sleep(0.15)
        return "sent"

    run = await ss.start(mailing(send), checkpoints=manager)
    fork = await ss.rehydrate(mailing(send), run.head, checkpoints=manager)
    await asyncio.gather(drain(run), drain(fork))
    assert (run.outputs, fork.outputs, mails) == (["sent"], ["sent"], ["hi"])


async def test_a_child_sends_one_mail_for_each_start(manager, world):
    def build():
        @ss.executor
        async def mail(text: str, ctx):
            await ctx.effect("mail", world.send, text)
            ctx.send(text)

        @ss.executor
        async def done(agreed: bool, ctx):
            ctx.output(agreed)

        ask = ss.RequestPort("ask", request=str, response=bool)
        child = ss.WorkflowBuilder(mail).add_edge(mail, ask).add_edge(ask, done).build()
        return ss.WorkflowBuilder(ss.SubWorkflow("child", child), default_input="hi").build()

    run = await played(build(), manager)
    fork = await forked(build(), manager, run, step=0, answers=[True])
    assert (fork.status, len(world.mails)) == ("finished", 1)
    await played(build(), manager)
    assert len(world.mails) == 2


async def test_a_renamed_executor_keeps_its_calls(manager, world):
    def build(id):
        @ss.executor(id=id)
        async def post(text: str, ctx):
            ctx.output(await ctx.effect("mail", world.send, text))

        builder = ss.WorkflowBuilder(post, default_input="hi")
        return builder.rename_executor("post", to=id).build() if id != "post" else builder.build()

    run = await played(build("post"), manager)
    fork = await ss.rehydrate(build("mailer"), f"{run.id}-0", checkpoints=manager)
    fork, _ = await resumed(build("mailer"), manager, fork)
    assert (fork.outputs, world.mails) == ([Receipt(1)], ["hi"])


async def test_a_read_is_reused_until_it_is_too_old_or_refreshed(manager, world, monkeypatch):
    def reading(max_age=None):
        async def both(ctx, text):
            await ctx.effect("mail", mails.send, text)
            return await ctx.read("page", world.send, text, max_age=max_age)

        return single(both)

    mails = World()
    run = await played(reading(), manager)
    assert (await forked(reading(60), manager, run)).outputs == [Receipt(1)]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await forked(reading(), manager, run)).outputs == [Receipt(1)]
    assert (await forked(reading(60), manager, run)).outputs == [Receipt(2)]
    assert (await forked(reading(), manager, run, effects="refresh")).outputs == [Receipt(3)]
    assert mails.mails == ["hi"]


async def test_an_interrupted_read_is_never_in_doubt(manager, world):
    def build():
        return single(lambda ctx, text: ctx.read("page", world.send, text))

    run, _ = await resumed(build(), manager, await cancelled_in_its_call(build(), manager, world))
    assert run.outputs == [Receipt(2)]


async def test_all_runs_share_a_cached_call_whatever_the_order_of_its_keys(manager, world):
    async def outputs(request, max_age=None, **options):
        async def twice(ctx, _):
            return [(await ctx.cached("model", world.send, request, max_age=max_age)).number for _ in range(2)]

        return (await played(single(twice), manager, **options)).outputs[0]

    assert await outputs({"a": 1, "b": {2: 3, 4: 5}}) == [1, 2]
    assert await outputs({"b": {4: 5, 2: 3}, "a": 1}) == [1, 2]
    assert await outputs({"a": 2}) == [3, 4]
    assert await outputs({"a": 2}, max_age=0) == [5, 6]
    assert await outputs({"a": 2}, effects="refresh") == [7, 8]
    assert await outputs({"a": 2}) == [7, 8]


async def test_time_random_numbers_and_ids_are_the_same_when_a_step_runs_again(manager):
    def build():
        @ss.executor
        def draw(left: int, ctx):
            ctx.output([ctx.now(), ctx.random(), ctx.random(), ctx.uuid()])
            if left:
                ctx.send(left - 1)

        return ss.WorkflowBuilder(draw, default_input=1).add_edge(draw, draw).build()

    run = await played(build(), manager)
    first, second = run.outputs
    assert first[0].tzinfo is dt.UTC and len({*first[1:], *second[1:]}) == 6
    assert (await forked(build(), manager, run, step=0)).outputs == run.outputs
    assert (await forked(build(), manager, run, step=0, effects="redo")).outputs[0][1] != first[1]
    assert (await played(build(), manager)).outputs[0][3] != first[3]


async def test_secrets_are_recorded_as_their_names(manager, monkeypatch):
    monkeypatch.setenv("MAIL_TOKEN", "tok-0123456789")
    monkeypatch.setenv("ODD_NAME", "odd-0123456789")
    seen = []

    def echo(headers):
        seen.append(headers)
        return headers["auth"]

    def refuse(secret):
        raise OSError(f"bad key {secret}")

    async def careless(ctx, text):
        import os

        token, odd = os.environ["MAIL_TOKEN"], ss.secret("ODD_NAME")
        assert await ctx.effect("mail", echo, {"auth": f"Bearer {token}"}) == "Bearer tok-0123456789"
        ctx.stream(token[:5])
        ctx.stream(token[5:])
        await ctx.read("page", refuse, odd)

    run = await played(single(careless), manager)
    assert "bad key ${ODD_NAME}" in str(run.error)
    monkeypatch.setenv("MAIL_TOKEN", "new-0123456789")
    run, _ = await resumed(single(careless), manager, run)
    assert ("bad key" in str(run.error), seen) == (True, [{"auth": "Bearer tok-0123456789"}])
    stored = b"".join(record.body for record in record_store_of(manager).everything())
    assert b"0123456789" not in stored and b"Bearer ${MAIL_TOKEN}" in stored
    with pytest.raises(ss.StepscopeError, match="NO_SUCH_KEY is not set"):
        ss.secret("NO_SUCH_KEY")


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda ctx: ctx.effect(print, "hi"), "takes a name, a function and its arguments"),
        (lambda ctx: ctx.effect("mail", print, threading.Lock()), "argument of the call 'mail' of post is a _thread"),
        (lambda ctx: ctx.read("page", print, max_age="1h"), "max_age must be a number of seconds"),
        (lambda ctx: ctx.read("page", threading.Lock), "result of the call 'page' of post is a _thread.lock"),
    ],
)
async def test_a_mistaken_call_is_named(manager, work, message):
    run = await played(single(lambda ctx, text: work(ctx)), manager)
    assert run.status == "failed" and message in str(run.error)


async def test_an_effect_that_is_not_awaited_is_named(manager):
    forgotten = []

    async def forgetful(ctx, text):
        forgotten.append(ctx.effect("mail", print))

    run = await played(single(forgetful), manager)
    forgotten.pop().close()  # or Python would warn of it, in whichever test it is collected
    assert run.status == "failed" and "ended before ctx.effect('mail') did" in str(run.error)


async def test_an_effect_whose_result_cannot_be_stored_is_not_repeated_unasked(manager):
    mails = []

    def send(text):
        mails.append(text)
        return threading.Lock()

    run = await played(mailing(send), manager)
    assert "cannot be stored" in str(run.error)
    run, _ = await resumed(mailing(send), manager, run)
    assert (run.status, mails) == ("waiting", ["hi"])


@pytest.mark.parametrize(("kind", "mails", "status"), [("attempt", 1, "finished"), ("outcome", 1, "waiting")])
async def test_a_call_that_cannot_be_recorded_fails_the_run_even_if_the_handler_catches_it(
    manager, world, monkeypatch, kind, mails, status
):
    async def careless(ctx, text):
        try:
            await ctx.effect("mail", world.send, text)
        except Exception:
            return "never mind"

    store = record_store_of(manager).store
    append = store.append

    def full(records, blobs, lease):
        if any(record.kind == kind for record in records):
            raise OSError("No space left")
        append(records, blobs, lease)

    with monkeypatch.context() as patch:
        patch.setattr(store, "append", full)
        run = await played(single(careless), manager)
    assert "No space left" in str(run.error)
    run, _ = await resumed(single(careless), manager, run)
    assert (run.status, len(world.mails)) == (status, mails)


async def test_calls_and_contents_last_as_long_as_any_run_of_their_tree(manager, world, tmp_path):
    async def work(ctx, text):
        id = ctx.put_content(text * 5000)
        assert ctx.get_content(id) == text * 5000 and ctx.put_content(b"hi" * 5000) != id
        return [id, await ctx.cached("model", world.send, text), await ctx.effect("mail", world.send, text)]

    run = await played(single(work), manager)
    await run.close()
    fork = await ss.rehydrate(single(work), f"{run.id}-0", checkpoints=manager)
    async for _ in fork.watch():
        break
    await fork.close()
    await manager.export(fork.id, tmp_path / "fork.db")
    assert (await manager.prune(keep=[fork.head])).runs == 1
    async with ss.CheckpointManager.sqlite(tmp_path / "fork.db") as export:
        for each in (manager, export):
            assert await each.content(fork.id, run.outputs[0][0]) == "hi" * 5000
            again, _ = await resumed(single(work), each, fork)
            assert (again.outputs, len(world.mails)) == (run.outputs, 2)
            await again.close()
    await manager.prune(keep_runs=0)
    store = record_store_of(manager).store
    assert ([record.kind for record in store.since(0, 100)], store.blob_ids()) == (["prune"], [])


async def test_a_branch_knows_the_keys_of_its_own_effects_only(manager, world):
    def build():
        @ss.executor
        async def note(text: str, ctx):
            if text:
                await ctx.effect("mail", world.send_keyed, text)
            ctx.output(ctx.effect_keys("mail"))
            ctx.send(ctx.history)

        @ss.executor
        async def look(history: str, ctx):
            ctx.output([history, *ctx.effect_keys("mail")])

        return ss.WorkflowBuilder(note, default_input="hi").add_edge(note, look).build()

    run = await played(build(), manager)
    assert run.outputs == [world.keys, [run.id, *world.keys]]
    assert (await forked(build(), manager, run, step=0, edits={"message": ""})).outputs == [[], [run.id]]
