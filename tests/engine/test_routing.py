import asyncio

import pytest

import stepscope as ss
from tests.engine.parts import chain, driven, fan, rehydrated, relay, show
from tests.support import drain


async def deliveries(manager, run, step):
    checkpoint = await manager.load((await manager.list(run.id))[step].id)
    return [(each.target, each.status, each.reason) for each in checkpoint.deliveries]


async def test_order_follows_the_graph_when_the_first_receiver_finishes_last(memory):
    second_is_done = asyncio.Event()

    def branch(id):
        @ss.executor(id=id)
        async def work(_, ctx):
            await second_is_done.wait() if id == "a" else second_is_done.set()
            ctx.shared.merge("order", id)
            ctx.output(id)
            ctx.send(id + "1")
            ctx.send(id + "2")

        return work

    builder = fan(a := branch("a"), b := branch("b")).add_edge(b, show).add_edge(a, show)
    run = await driven(builder.add_shared("order", [], ss.reducers.append).build(), "", memory)
    assert run.outputs == ["a", "b", "a1", "a2", "b1", "b2"]
    assert (await memory.load(run.head)).shared["order"] == ["a", "b"]


async def test_a_receiver_takes_its_messages_one_at_a_time():
    @ss.executor
    async def slow(text: str, ctx):
        log.append("in")
        await asyncio.sleep(0)
        log.append("out")

    log = []
    await driven(fan(a := relay("a"), b := relay("b")).add_edge(a, slow).add_edge(b, slow).build())
    assert log == ["in", "out", "in", "out"]


async def test_each_receiver_gets_a_copy_made_when_the_message_was_sent():
    @ss.executor
    async def send(_, ctx):
        ctx.send(items := [1])
        items.append(2)

    @ss.executor
    async def spoil(items: list, ctx):
        items.clear()

    assert (await driven(ss.WorkflowBuilder(send).add_fan_out(send, [spoil, show]).build())).outputs == [[1]]


async def test_a_half_filled_join_survives_rehydration_and_an_edit(manager):
    def build():
        sources = [relay("a"), ss.RequestPort("b")]
        return fan(*sources).add_fan_in(sources, show).add_shared("other", 0).build()

    run = await rehydrated(build(), manager, await driven(build(), "", manager), 2, edits={"shared.other": 1})
    assert (await manager.load(run.head)).joins == {"a, b → show": {"a": ["sa"]}}
    await drain(run, ["answer"])
    assert (run.status, run.outputs) == ("finished", [["sa", "answer"]])


async def test_a_join_that_can_never_fill_leaves_the_run_stuck(memory):
    start, a, b = map(relay, "sab")
    builder = chain(start).add_fan_out(start, [a, b], select=lambda text: ["a"]).add_fan_in([a, b], show)
    run = await driven(builder.build(), "", memory)
    assert run.status == "stuck"
    assert "into show" in str(run.error)
    assert "come from b" in str(run.error)
    assert (await deliveries(memory, run, 1))[1] == ("b", "dropped", "['a'] did not choose it")
    assert await deliveries(memory, run, 2) == [("show", "buffered", "held for the fan-in")]


@pytest.mark.parametrize(("text", "output"), [("", "sa"), ("x", "xsb"), ("xyz", "xyzsc")])
async def test_a_switch_takes_the_first_case_that_holds_or_its_default(text, output):
    start, (a, b, c) = relay("s"), (relay(id, last=True) for id in "abc")
    cases = [(lambda text: len(text) < 2, a), (lambda text: len(text) < 3, b)]
    assert (await driven(chain(start).add_switch(start, cases, default=c).build(), text)).outputs == [output]


async def test_every_dropped_message_has_a_reason(memory):
    @ss.executor
    async def number(n: int, ctx): ...

    start = relay("s")
    builder = chain(start, number).add_edge(start, show, lambda text: text == "no").add_edge(start, relay("end"))
    run = await driven(builder.build(), "", memory)
    assert await deliveries(memory, run, 1) == [
        ("number", "dropped", "number accepts int, not this str"),
        ("show", "dropped", "text == 'no' is false"),
        ("end", "delivered", "the edge has no condition"),
    ]
    assert await deliveries(memory, run, 2) == [("", "dropped", "end has no outgoing edge")]


@pytest.mark.parametrize(
    ("connect", "reason"),
    [
        (lambda builder, s: builder.add_edge(s, show, lambda text: 1 / 0), "ZeroDivisionError"),
        (lambda builder, s: builder.add_edge(s, show, lambda text: asyncio.sleep(0)), "cannot be async"),
        (lambda builder, s: builder.add_fan_out(s, [show], lambda text: ["typo"]), "chose 'typo'"),
        (lambda builder, s: builder.add_fan_out(s, [show], lambda text: None), "must return nodes"),
    ],
)
async def test_a_broken_condition_or_selector_fails_the_run(connect, reason):
    run = await driven(connect(chain(start := relay("s")), start).build())
    assert (run.status, run.step) == ("failed", 0)
    assert reason in str(run.error)


@pytest.mark.parametrize(("message", "name"), [(True, "flag"), (1, "number"), ("a", "other")])
async def test_the_handler_of_the_nearest_type_is_chosen(message, name):
    class Sorter(ss.Executor):
        @ss.handler
        async def other(self, _: object, ctx):
            ctx.output("other")

        @ss.handler
        def number(self, _: int, ctx):
            ctx.output("number")

        @ss.handler
        async def flag(self, _: bool, ctx):
            ctx.output("flag")

    assert (await driven(chain(Sorter("sort")).build(), message)).outputs == [name]


async def test_sending_what_the_context_does_not_declare_fails_the_step():
    @ss.executor
    async def liar(_, ctx: ss.Context[int]):
        ctx.send("text")

    assert "liar sends a str, but its Context declares int" in str((await driven(chain(liar).build())).error)
