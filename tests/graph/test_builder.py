import enum
from dataclasses import dataclass

import pytest

import stepscope as ss
from tests.engine.parts import chain, driven, relay, show
from tests.support import drain


@ss.executor
async def count(n: int, ctx: ss.Context[int, int]):
    ctx.output(n)


class Plain(ss.Executor):
    @ss.handler
    async def take(self, n: int, ctx): ...


def test_all_problems_are_reported_together():
    builder = ss.WorkflowBuilder(count, default_input="one").add_edge(count, relay("a")).add_edge(relay("a"), show)
    with pytest.raises(ss.BuildError) as refusal:
        builder.add_edge(relay("island"), show).build()
    parts = ["duplicate id", "island is unreachable", "count sends int, but a accepts str", "default_input"]
    assert all(part in problem for part, problem in zip(parts, refusal.value.problems, strict=True))


def test_types_are_checked_through_joins_ports_and_children():
    child = ss.SubWorkflow("child", chain(count).build())
    builder = chain(count, child, ss.RequestPort("ask", request=str)).add_fan_in([count, child], Plain("plain"))
    with pytest.raises(ss.BuildError, match=r"(?s)child sends int, but ask accepts str.*makes a list\[int\]"):
        builder.build()


class Twice(Plain):
    @ss.handler
    async def again(self, n: int, ctx): ...


class Clashing(ss.Executor):
    @ss.handler
    async def reset(self, n: int, ctx): ...


class Misdeclared(Plain):
    checkpointed = "tries"


@dataclass
class Record(Plain):
    id: str


@dataclass
class Nameless(Plain):
    size: int = 1


async def unresolved(n: "Missing", ctx): ...  # noqa: F821


async def generator(n, ctx):
    yield n


def twice_in_one_parent():
    inner = chain(Plain("plain")).build()
    return chain(ss.SubWorkflow("a", inner), ss.SubWorkflow("b", inner))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: chain(Plain), "Pass an instance"),
        (lambda: chain(generator), "decorate a function"),
        (lambda: chain(ss.Executor("bare")), "has no handler"),
        (lambda: chain(Twice("x")), "both take int"),
        (lambda: chain(Clashing("x")), "x.reset cannot be a handler"),
        (lambda: chain(Misdeclared("x")), "must be a tuple"),
        (lambda: chain(Record("a/b")), "cannot be an id"),
        (lambda: chain(Nameless()), "has no id"),
        (lambda: chain(ss.executor(unresolved)), "'Missing' is not defined"),
        (lambda: chain(ss.executor(generator)), "is a generator"),
        (lambda: chain(ss.executor(lambda message: None)), "must take a message and a context"),
        (lambda: chain(count, show).add_edge(count, show), "added 2 times"),
        (lambda: chain(count).add_edge(count, show, unresolved), "plain function"),
        (lambda: chain(count).add_fan_out(count, show), "needs a list"),
        (lambda: chain(count).add_switch(count, [show]), "pairs"),
        (lambda: chain(count).add_shared("a").add_shared("a"), "declared twice"),
        (lambda: chain(count).rename_executor("old", to=count), "cannot be an id"),
        (lambda: chain(ss.SubWorkflow("child", chain(count))), "Call its build"),
        (lambda: chain(Plain("x", retry=ss.Retry(on=[OSError]))), "exception class"),
        (lambda: chain(Plain("x", retry=ss.Retry(0))), "attempts >= 1"),
        (lambda: chain(Plain("x", timeout=0)), "positive number"),
        (twice_in_one_parent, "same object"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(make, reason):
    with pytest.raises(ss.StepscopeError, match=reason):
        make().build()


async def test_the_default_input_is_converted_and_a_missing_input_is_refused():
    @ss.executor
    async def take(pair: tuple[int, int], ctx):
        ctx.output(pair)

    run = await ss.start(ss.WorkflowBuilder(take, default_input=[1, 2]).build())
    await drain(run)
    assert run.outputs == [(1, 2)]
    with pytest.raises(ss.StepscopeError, match=r"needs an input of type tuple\[int, int\]"):
        await ss.start(chain(take).build())


async def test_a_member_of_a_string_enum_serves_as_an_id(manager):
    run = await driven(chain(ss.RequestPort(enum.StrEnum("Id", ["ask"]).ask), show).build(), 1, manager, [2])
    assert run.outputs == [2]
