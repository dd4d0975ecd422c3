from dataclasses import dataclass

import stepscope as ss
from tests.engine.parts import chain, driven, only, rehydrated, relay, show
from tests.support import checkpoint_at, drain


def child(*nodes):
    return ss.SubWorkflow("child", chain(*nodes).build())


async def test_restoring_inside_a_child_runs_only_what_follows(manager):
    ran = []
    run = await driven(chain(child(*(relay(id, ran) for id in "abc"), ss.RequestPort("ask"))).build(), "", manager)
    await run.restore(await checkpoint_at(manager, run, 2))
    asked = only(ss.RequestInfo, await drain(run))
    assert ran == ["a", "b", "c", "c"]
    assert [(event.request.port, event.request.data) for event in asked] == [("child/ask", "abc")]


async def test_a_childs_state_goes_back_with_its_parent(manager):
    class Count(ss.Executor):
        checkpointed = ("calls",)
        calls = 0

        @ss.handler
        async def count(self, _, ctx):
            self.calls += 1
            ctx.output(self.calls)

    node = child(counter := Count("count"))
    run = await driven(chain(node).add_edge(node, node, lambda calls: calls < 3).build(), 0, manager)
    assert counter.calls == 3
    await run.restore(await checkpoint_at(manager, run, 1))
    assert counter.calls == (await manager.load(run.head)).state["child/count"]["calls"] == 1


async def test_a_childs_second_question_is_announced_once_after_rehydrating_at_its_first(manager):
    def build():
        return chain(child(ss.RequestPort("q1"), relay("x"), ss.RequestPort("q2"), show), relay("!", last=True)).build()

    run = await rehydrated(build(), manager, await driven(build(), "", manager), 1)
    asked = only(ss.RequestInfo, await drain(run, ["one", "two"]))
    assert [event.request.port for event in asked] == ["child/q1", "child/q2"]
    assert run.outputs == ["two!"]


async def test_children_nest_deeply_and_advance_one_step_at_a_time(manager):
    workflow = chain(relay("a", last=True)).build()
    for _ in range(30):
        workflow = chain(ss.SubWorkflow("in", workflow), relay("b", last=True)).build()
    run = await driven(workflow, "", manager)
    assert (run.step, run.outputs) == (31, ["a" + "b" * 30])
    assert (await manager.list(run.id))[1].executors == ("in/" * 30 + "a",)


async def test_a_child_has_its_own_shared_state(memory):
    @ss.executor
    async def write(text: str, ctx):
        ctx.shared["key"] = ctx.shared.get("key", "") + text
        ctx.send(text + "!")

    run = await driven(chain(write, child(write)).build(), "x", memory)
    assert (await memory.load(run.head)).shared == {"key": "x", "child/key": "x!"}


async def test_two_children_from_one_function_each_keep_their_own_local_class(memory):
    def make_child(id):
        @dataclass
        class Note:
            text: str

        @ss.executor
        async def wrap(text: str, ctx):
            ctx.send(Note(text))

        @ss.executor
        async def unwrap(note: Note, ctx):
            ctx.output(note.text + id)

        return ss.SubWorkflow(id, chain(wrap, unwrap).build())

    def build():
        return chain(make_child("a"), make_child("b"), show).build()

    run = await driven(build(), "", memory)
    for step in (1, 3):
        await drain(fork := await rehydrated(build(), memory, run, step))
        assert fork.outputs == run.outputs == ["ab"]
