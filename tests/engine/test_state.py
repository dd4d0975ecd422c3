import copy
import operator
import threading
from dataclasses import dataclass, field

import pytest

import stepscope as ss
from tests.engine.parts import chain, driven, fan, loop, rehydrated, relay, resumed
from tests.support import checkpoint_at, drain


class Counter(ss.Executor):
    def __init__(self, **options):
        super().__init__("count", **options)
        self.seen = []

    def note(self, n, ctx):
        self.seen.append(n)
        return self.seen

    @ss.handler
    async def count(self, n: int, ctx):
        seen = self.note(n, ctx)
        ctx.send(n + 1) if n < 3 else ctx.output(seen)


class InContext(Counter):
    def note(self, n, ctx):
        ctx.state.append("seen", n)
        return ctx.state["seen"]


class InAttribute(Counter):
    checkpointed = ("seen",)


class InHooks(Counter):
    async def on_checkpointing(self, ctx):
        ctx.state["seen"] = self.seen

    async def on_checkpoint_restored(self, ctx):
        self.seen = ctx.state["seen"]


class InPlainHooks(Counter):
    def on_checkpointing(self, ctx):
        ctx.state["seen"] = self.seen

    def on_checkpoint_restored(self, ctx):
        self.seen = ctx.state["seen"]


@dataclass
class InDataclass(Counter):
    id: str = "count"
    seen: list[int] = field(default_factory=list)
    checkpointed = ("seen",)


@dataclass(frozen=True)
class Frozen(Counter):
    id: str = "count"
    seen: list[int] = field(default_factory=list)


DECLARED = [InContext, InAttribute, InHooks, InPlainHooks]


@pytest.mark.parametrize("cls", [*DECLARED, InDataclass])
async def test_every_form_of_state_lands_in_the_same_place_and_comes_back(memory, cls):
    run = await driven(loop(cls()), 1, memory)
    second = await checkpoint_at(memory, run, 2)
    assert (await memory.load(second)).state == {"count": {"seen": [1, 2]}}
    await run.restore(second)
    for each in (run, await rehydrated(loop(cls()), memory, run, 2)):
        await drain(each)
        assert each.outputs == [[1, 2, 3]]


@pytest.mark.parametrize("cls", [*DECLARED, InDataclass, Counter, Frozen])
async def test_a_second_start_begins_as_constructed(cls):
    first = await driven(workflow := loop(cls()), 1)
    assert (await driven(workflow, 2)).outputs == [[2, 3]]
    with pytest.raises(ss.StepscopeError, match="serve another run"):
        await first.restore(first.head)


@pytest.mark.parametrize("cls", DECLARED)
async def test_a_retry_rolls_declared_state_back(cls):
    failures = [OSError(), OSError()]

    class Flaky(cls):
        def note(self, n, ctx):
            seen = super().note(n, ctx)
            if n == 2 and failures:
                raise failures.pop()
            return seen

    assert (await driven(loop(Flaky(retry=ss.Retry(3, delay=0))), 1)).outputs == [[1, 2, 3]]


async def test_an_overridden_reset_replaces_the_constructor(memory):
    class Marked(Counter):
        def reset(self):
            self.seen = ["reset"]

    run = await driven(loop(Marked()), 1, memory)
    await run.restore(await checkpoint_at(memory, run, 2))
    await drain(run)
    assert run.outputs == [["reset", 3]]


async def test_a_workflow_object_serves_one_live_run():
    run = await ss.start(workflow := loop(InAttribute()), 1)
    with pytest.raises(ss.StepscopeError, match=f"serving run {run.id}"):
        await ss.start(workflow, 1)
    await run.close()
    assert (await driven(workflow, 3)).outputs == [[3]]


async def test_every_executor_is_closed_once_even_if_one_raises(memory):
    closed = []

    class Closing(ss.Executor):
        @ss.handler
        async def take(self, _, ctx): ...

        def on_close(self):
            closed.append(self.id)
            if self.id == "a":
                raise OSError("stuck")

    run = await driven(chain(Closing("a"), Closing("b")).build(), None, memory)
    with pytest.raises(ss.StepscopeError, match="a failed while closing: OSError: stuck"):
        await run.close()
    await run.close()
    assert closed == ["a", "b"]


async def test_a_checkpointed_attribute_cannot_be_written_through_the_context():
    class Both(InContext):
        checkpointed = ("seen",)

    assert "change self.seen" in str((await driven(loop(Both()), 1)).error)


def doing(id, action):
    @ss.executor(id=id)
    async def act(message, ctx):
        action(ctx)
        ctx.output(ctx.shared["key"])
        ctx.send(message)

    return act


def setting(value):
    return lambda ctx: ctx.shared.update(key=value)


async def test_a_shared_write_is_seen_by_its_writer_at_once_and_by_others_next_step():
    writer, reader, later = doing("w", setting(1)), doing("r", id), doing("later", id)
    assert (await driven(fan(writer, reader).add_edge(reader, later).add_shared("key", 0).build())).outputs == [1, 0, 1]


@pytest.mark.parametrize(
    "second", [setting([]), lambda ctx: ctx.shared["key"].append(1), lambda ctx: ctx.shared.merge("key", [1])]
)
async def test_two_writers_of_one_key_fail_the_step_until_the_code_is_mended(memory, second):
    def build(second):
        return fan(doing("a", setting([0])), doing("b", second)).add_shared("key", [], operator.add).build()

    run = await driven(build(second), "", memory)
    assert "a and b wrote the shared key 'key'" in str(run.error)
    assert (await resumed(build(id), memory, run)).outputs == [[0], []]


@pytest.mark.parametrize(
    ("reducer", "initial", "values", "expected"),
    [
        (operator.add, [0], [[1], [2]], [0, 1, 2]),
        (operator.add, 1, [2, 3], 6),
        (ss.reducers.append, [], [[1], 2], [[1], 2]),
        (ss.reducers.merge, {"a": 0}, [{"a": 1, "b": 1}, {"b": 2}], {"a": 1, "b": 2}),
        (ss.reducers.keep_last(2), [0], [1, 2, 3], [2, 3]),
    ],
)
async def test_reducers_merge_in_graph_order(memory, reducer, initial, values, expected):
    writers = [
        doing(f"w{n}", lambda ctx, value=value: ctx.shared.merge("key", value)) for n, value in enumerate(values)
    ]
    run = await driven(fan(*writers).add_shared("key", initial, reducer).build(), "", memory)
    assert (await memory.load(run.head)).shared["key"] == expected


async def test_appending_to_a_shared_dict_is_refused_after_an_append_within_it():
    failures = [OSError()]

    @ss.executor(retry=ss.Retry(2, delay=0))
    async def write(text: str, ctx):
        if text == "sb" and failures:
            raise failures.pop()
        ctx.shared["key"]["items"].append(1) if text == "sa" else ctx.shared.append("key", 2)

    builder = fan(a := relay("a"), b := relay("b")).add_edge(a, write).add_edge(b, write)
    assert "holds a dict" in str((await driven(builder.add_shared("key", {"items": []}).build())).error)


async def test_a_key_left_out_of_checkpoints_holds_anything_and_starts_again(memory):
    @ss.executor
    async def use(n: int, ctx):
        ctx.output(ctx.shared["lock"] is None)
        ctx.shared["lock"] = threading.Lock()
        if n:
            ctx.send(n - 1)

    run = await driven(chain(use, use).add_shared("lock", checkpointed=False).build(), 1, memory)
    assert (run.outputs, (await memory.load(run.head)).shared) == ([True, False], {})
    await run.restore(await checkpoint_at(memory, run, 1))
    await drain(run)
    assert run.outputs == [True, True]


@pytest.mark.parametrize("replacement", [True, 1.0, (1,), {"$": "tuple", "v": [1]}])
async def test_replacing_an_item_of_a_long_list_with_a_look_alike_is_a_write(memory, replacement):
    @ss.executor
    async def change(first: bool, ctx):
        if first:
            ctx.state["items"] = [(1,) if isinstance(replacement, dict) else 1] * 100
            ctx.send(False)
        else:
            ctx.state["items"][50] = replacement
            ctx.state["items"].append(2)

    items = (await memory.load((await driven(loop(change), True, memory)).head)).state["change"]["items"]
    assert (type(items[50]), items[50], items[100]) == (type(replacement), replacement, 2)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
async def test_a_copied_executor_is_an_executor_of_its_own(duplicate):
    await ss.start(loop(original := InAttribute()), 1)
    twin = duplicate(original)
    twin.seen = [0]
    assert (await driven(loop(twin), 3)).outputs == [[0, 3]]


async def test_a_refused_item_of_a_growing_list_is_named_by_its_place_in_the_whole():
    @ss.executor
    async def grow(n: int, ctx):
        ctx.state.setdefault("log", []).append(n or threading.Lock())
        ctx.send(n - 1)

    assert "'log' of grow, at [2], is a" in str((await driven(loop(grow), 2)).error)
