"""The calls of Agent Framework's tools are recorded, and going back does not make them twice."""

import asyncio

import pytest

from tests.calls import agent_framework_rig
from tests.calls.agent_framework_rig import FrameworkRig, World

rig = agent_framework_rig.rig

PAYS = """
@af.tool
def pay(amount: int, context: af.FunctionInvocationContext) -> str:
    World.note(f"pay {amount}")
    return f"paid {amount}"

flow = asking(af.Agent(Model(("pay", {"amount": 9})), tools=[pay]))
"""


def with_tool(definition, calls='("work", {})', before=""):
    return f"{before}\n{definition}\nflow = asking(af.Agent(Model({calls}), tools=[work]))"


async def test_reuse_refresh_redo_and_restore(rig):
    assert await rig.start(PAYS) == ["heard paid 9"]
    assert World.take() == ["model", "pay 9", "model"]
    (call,) = rig.tool_calls()
    assert (call.name, call.request, call.response) == ("pay", {"amount": 9}, "paid 9")
    assert "@af.tool" in rig.target.read_text().splitlines()[call.record.line - 1]
    assert rig.uses() == {1: ["ask parrot made", "ask pay made", "ask parrot made"]}

    assert (await rig.restore(), World.take()) == (["heard paid 9"], [])
    assert (await rig.fork(), World.take()) == (["heard paid 9"], [])
    assert rig.uses() == {1: ["ask parrot reused", "ask pay reused", "ask parrot reused"]}
    assert (await rig.fork("refresh"), World.take()) == (["heard paid 9"], ["model", "model"])
    assert (await rig.fork("redo"), World.take()) == (["heard paid 9"], ["model", "pay 9", "model"])


async def test_changed_code_asks(rig):
    await rig.start(PAYS)
    World.take()
    rig.edit('f"paid', 'f"sent')
    assert "the tool's code has changed" in await rig.fork()
    assert World.take() == []
    assert (await rig.respond("retry"), World.take()) == (["heard sent 9"], ["pay 9", "model"])


async def test_a_typed_result_gets_the_declared_type_and_is_parsed(rig):
    await rig.start("""
        from pydantic import BaseModel

        class Stock(BaseModel):
            left: int

        @af.tool(result_parser=lambda stock: f"{stock.left} left")
        def work() -> Stock:
            World.note("work")
            return Stock(left=3)

        flow = asking(af.Agent(Model(("work", {})), tools=[work]))
    """)
    World.take()
    assert (await rig.fork(), World.take()) == (["heard 3 left"], [])
    assert (await rig.fork(typed={rig.tool_calls()[0]: '{"left": 0}'}), World.take()) == (["heard 0 left"], ["model"])
    rig.edit("} left", "} in stock")
    assert (await rig.fork(), World.take()) == (["heard 3 in stock"], ["model"])


@pytest.mark.parametrize(
    "result",
    [
        "None",
        "{'day': __import__('datetime').date(2030, 1, 2), 'tags': {1, 2}}",
        "object()",
        "__import__('threading').Lock()",
        "[af.Content.from_text('look'), af.Content.from_data(b'png', 'image/png', raw_representation=World)]",
    ],
)
async def test_the_model_is_told_the_same_of_any_result(rig, result):
    outputs = await rig.start(with_tool(f"def work():\n    World.note('work')\n    return {result}"))
    await rig.check_reuse_from_everywhere(outputs)


async def test_a_result_that_cannot_be_stored_is_not_made_up(rig):
    tool = "@af.tool(result_parser=lambda rows: next(rows))\ndef work():\n    return (each for each in ['row'])"
    assert await rig.start(with_tool(tool)) == ["heard row"]
    assert "its result, a generator, cannot be stored" in await rig.restore()
    assert await rig.respond("retry") == ["heard row"]


async def test_a_failed_call_is_shown_and_made_again(rig):
    outputs = await rig.start(with_tool("def work():\n    World.note('work')\n    raise KeyError('sold out')"))
    assert rig.tool_calls()[0].outcome.error == "KeyError: 'sold out'"
    World.take()
    assert (await rig.fork(), World.take()) == (outputs, ["work"])


async def test_parallel_calls_keep_their_own_results_and_all_their_writes(rig):
    outputs = await rig.start("""
        async def add(item: str, after: int, context: af.FunctionInvocationContext) -> int:
            while World.log.count("jam") < after:
                await asyncio.sleep(0.001)
            World.note(item)
            context.session.state.setdefault("cart", []).append(item)
            return len(context.session.state["cart"])

        calls = [("add", {"item": item, "after": after}) for item, after in [("tea", 2), ("jam", 0), ("jam", 0)]]
        agent = af.Agent(Model(*calls), tools=[add])

        @af.executor(id="shop")
        async def shop(text: str, ctx: af.WorkflowContext[str, list]) -> None:
            session = agent.create_session()
            await ctx.yield_output([(await agent.run(text, session=session)).text, session.state["cart"]])

        flow = alone(shop)
    """)
    assert outputs == [["heard 3, 1, 2", ["jam", "jam", "tea"]]]
    await rig.check_reuse_from_everywhere(outputs)


WRITES = """
import os

class Clerk(af.Executor):
    def __init__(self):
        super().__init__("clerk")
        self.paid = 0

    @af.handler
    async def handle(self, text: str, ctx: af.WorkflowContext[str, object]) -> None:
        receipts = []
        ctx.set_state("budget", int(os.environ.get("BUDGET", 100)))

        async def pay(amount: int) -> str:
            World.note("pay")
            self.paid += amount
            receipts.append(amount)
            ctx.set_state("budget", ctx.get_state("budget") - amount)
            await ctx.yield_output("paying")
            await ctx.send_message("paid")
            return "done"

        await af.Agent(Model(("pay", {"amount": 9})), tools=[pay]).run(text)
        await ctx.yield_output([self.paid, receipts])

@af.executor(id="report")
async def report(text: str, ctx: af.WorkflowContext[str, object]) -> None:
    await ctx.yield_output([text, ctx.get_state("budget")])

clerk = Clerk()
flow = af.WorkflowBuilder(start_executor=clerk).add_edge(clerk, report).build()
"""


async def test_what_a_tool_writes_and_sends_is_not_lost(rig, monkeypatch):
    outputs = await rig.start(WRITES)
    assert outputs == ["paying", [9, [9]], ["paid", 91]]
    await rig.check_reuse_from_everywhere(outputs)

    monkeypatch.setenv("BUDGET", "50")
    assert "it changed 'budget' in the workflow's state, which has another value now" in await rig.fork()
    assert (await rig.respond("retry"))[-1] == ["paid", 41]


async def test_a_method_as_a_tool_and_a_tool_within_it(rig):
    outputs = await rig.start("""
        class Clerk(af.Executor):
            paid = 0

            def price(self):
                return 9

            @af.tool
            async def pay(self, context: af.FunctionInvocationContext) -> str:
                self.paid += self.price()
                await note.invoke(context=af.FunctionInvocationContext(note, {}, kwargs=context.kwargs))
                return "paid"

            @af.handler
            async def handle(self, text: str, ctx: af.WorkflowContext[str, list]) -> None:
                agent = af.Agent(Model(("pay", {})), tools=[self.pay])
                await agent.run(text, function_invocation_kwargs={"flow": ctx})
                await ctx.yield_output([self.paid, ctx.get_state("noted")])

        @af.tool
        def note(context: af.FunctionInvocationContext) -> None:
            World.note("note")
            context.kwargs["flow"].set_state("noted", True)

        flow = alone(Clerk("clerk"))
    """)
    assert outputs == [[9, True]]
    await rig.check_reuse_from_everywhere(outputs)
    rig.edit("return 9", "return 8")
    assert "code has changed" in await rig.fork()


@pytest.mark.parametrize(
    "tool",
    [
        "work = inner.as_tool(name='work')",
        "async def work(task: str):\n    return (await inner.run(task)).text",
        "async def work(task: str):\n    return (await asking(inner).run(task)).get_outputs()[0]",
    ],
)
async def test_an_agent_within_a_tool_runs_again_and_shows_a_changed_prompt(rig, tool):
    inner = (
        "def pay():\n    World.note('pay')\n    return 'paid'\n"
        "inner = af.Agent(Model(('pay', {})), 'Be brief.', name='inner', tools=[pay])"
    )
    outputs = await rig.start(with_tool(tool, '("work", {"task": "pay"})', inner))
    assert (outputs, rig.tokens()) == (["heard heard paid"], (400, 40))
    await rig.check_reuse_from_everywhere(outputs)
    rig.edit("Be brief.", "Be kind.")
    assert (await rig.fork(), World.take()) == (outputs, ["model", "model"])


async def test_a_tool_that_ends_the_turn_or_adds_tools_still_does(rig):
    outputs = await rig.start("""
        def stop() -> str:
            raise af.MiddlewareTermination(result="stopped")

        def unlock(context: af.FunctionInvocationContext) -> str:
            context.add_tools(stop)
            return "unlocked"

        class Passes(af.FunctionMiddleware):
            async def process(self, context, call_next):
                await call_next()

        @af.executor(id="both")
        async def both(text: str, ctx: af.WorkflowContext[str, int]) -> None:
            for tool in (stop, unlock):
                agent = af.Agent(Model((tool.__name__, {})), tools=[tool], middleware=[Passes()])
                await ctx.yield_output(len((await agent.run(text)).messages))

        flow = alone(both)
    """)
    assert outputs == [2, 3]
    assert [each.prompt.tools[-1].name for each in rig.model_calls()] == ["stop", "unlock", "stop"]
    await rig.check_reuse_from_everywhere(outputs)


async def test_a_tool_that_asks_for_input_asks_again(rig):
    rig.answer = "yes"
    await rig.start("""
        from agent_framework.exceptions import UserInputRequiredException

        def work() -> str:
            raise UserInputRequiredException([af.Content.from_oauth_consent_request("https://consent.example")])

        @af.executor(id="ask")
        async def ask(text: str, ctx: af.WorkflowContext[str, list]) -> None:
            response = await af.Agent(Model(("work", {})), tools=[work]).run(text)
            await ctx.yield_output([each.consent_link for each in response.user_input_requests])

        flow = alone(ask)
    """)
    await rig.check_reuse_from_everywhere([["https://consent.example"]])


async def test_approval_is_asked_again_but_nothing_is_paid_twice(rig):
    rig.answer = True
    source = PAYS.replace("@af.tool", '@af.tool(approval_mode="always_require")')
    await rig.start(source.replace("asking(", "alone(").replace("tools=", 'name="clerk", tools='))
    assert World.take() == ["model", "pay 9", "model"]
    for checkpoint in rig.checkpoints()[:-1]:
        assert "heard paid 9" in str(await rig.fork(at=checkpoint))
    assert World.take() == []
    rig.answer = False
    assert "heard paid 9" not in str(await rig.fork())
    assert World.take() == ["model"]


async def test_a_reused_call_counts_once_towards_the_limit(rig):
    outputs = await rig.start("""
        @af.tool(max_invocations=2)
        async def work(n: int) -> int:
            World.note("work")
            return n

        @af.executor(id="ask")
        async def ask(text: str, ctx: af.WorkflowContext[str, list]) -> None:
            answer = await af.Agent(Model(*[("work", {"n": n}) for n in range(3)]), tools=[work]).run(text)
            await ctx.yield_output([answer.text, work.invocation_count])

        flow = alone(ask)
    """)
    assert outputs == [["heard 0, 1, Error: Function failed.", 2]]
    await rig.check_reuse_from_everywhere(outputs)
    assert (await rig.restore(), World.take()) == (outputs, [])


HANGS = """
async def work() -> str:
    World.note("work")
    if World.log.count("hang"):
        await asyncio.Event().wait()
    return "worked"
"""


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(
    ("answer", "said", "log"), [("retry", "worked", ["work", "model"]), ({"result": "told"}, "told", ["model"])]
)
async def test_a_tool_that_was_cut_off_is_in_doubt(rig, is_resumed, answer, said, log):
    World.note("hang")
    await rig.start(with_tool(HANGS), steps=0)
    running = asyncio.create_task(rig.runner.advance(None))
    while "work" not in World.log:
        await asyncio.sleep(0.001)
    await rig.runner.cancel()
    await running
    World.take()
    assert "may or may not have taken effect" in await rig.fork()
    if is_resumed:
        run = rig.state.run
        await rig.runner.close()
        rig.runner = FrameworkRig(rig.folder).runner
        await rig.runner.load(f"{rig.target}:flow")
        await rig.runner.resume(run, None)
    assert (await rig.respond(answer), World.take()) == ([f"heard {said}"], log)
