"""The calls in each part of an Agent Framework workflow are shown under their step, and are not made twice."""

from tests.calls import agent_framework_rig
from tests.calls.agent_framework_rig import World

rig = agent_framework_rig.rig

AGENTS = """
def pay(amount: int) -> str:
    World.note("pay")
    return "paid"

async def say(text):
    return (await af.Agent(Model()).run(text)).text

async def settle(text):
    return (await af.Agent(Model(("pay", {"amount": 9})), tools=[pay]).run(text)).text
"""

FUNCTION = f"""{AGENTS}
@af.step
async def draft(text: str) -> str:
    return await say(text)

@af.workflow
async def flow(text: str) -> list:
    said = [await settle(text)]
    said.append(await draft(text))
    said.append(await say(text))
    said.append(await draft(text))
    said.append(await say(text))
    return said
"""


async def test_a_functions_calls_and_those_of_its_steps(rig):
    outputs = await rig.start(FUNCTION)
    assert outputs == [["heard paid", *["heard go"] * 4]]
    made = {
        1: ["flow parrot made", "flow pay made", "flow parrot made"],
        2: ["draft parrot made"],
        3: ["flow parrot made"],
        4: ["draft parrot made"],
        5: ["flow parrot made"],
    }
    assert rig.uses() == made
    assert [each.record.step for each in rig.calls()] == [1, 1, 1, 2, 3, 4, 5]
    World.take()
    await rig.runner.restore(rig.checkpoints()[3], {})
    assert (await rig.outputs(), World.take()) == (outputs, [])
    await rig.check_reuse_from_everywhere(outputs)
    await rig.fork()
    assert rig.uses() == {step: [each.replace("made", "reused") for each in uses] for step, uses in made.items()}


async def test_redo_makes_only_the_calls_that_a_function_makes_after_the_checkpoint(rig):
    outputs = await rig.start(FUNCTION)
    World.take()
    for step, checkpoint in enumerate(rig.checkpoints()[1:-1], 1):
        assert (await rig.fork("redo", at=checkpoint), World.take()) == (outputs, ["model"] * (5 - step))


async def test_a_function_keeps_the_typed_answer_of_its_branch(rig):
    await rig.start(FUNCTION)
    outputs = await rig.fork(typed={rig.model_calls()[3]: "typed"})
    assert outputs[0][2] == "typed"
    assert await rig.fork(at=rig.checkpoints(rig.state.run)[-2]) == outputs


async def test_a_function_calls_anew_after_an_answer_as_it_does_without_the_debugger(rig):
    rig.answer = "yes"
    outputs = await rig.start(f"""{AGENTS}
@af.step
async def draft(text: str) -> str:
    return await say(text)

@af.workflow
async def flow(text: str, ctx: af.RunContext) -> list:
    return [await settle(text), await draft(text), await ctx.request_info("Send?", str), await draft("more")]
""")
    assert outputs == [["heard paid", "heard go", "yes", "heard more"]]
    assert World.take().count("pay") == 2
    assert sum(uses.count("flow pay made") for uses in rig.uses().values()) == 2
    await rig.check_reuse_from_everywhere(outputs)


async def test_a_step_that_raised_runs_again_but_does_not_pay_again(rig):
    outputs = await rig.start(f"""{AGENTS}
@af.step
async def first(text: str) -> str:
    raise KeyError(await settle(text))

@af.step
async def second(text: str) -> str:
    return await say(text)

@af.workflow
async def flow(text: str) -> list:
    try:
        return await first(text)
    except KeyError:
        return await asyncio.gather(second("a"), second("b"), say("c"))
""")
    assert outputs == [["heard a", "heard b", "heard c"]]
    await rig.check_reuse_from_everywhere(outputs)


ROUTED = f"""{AGENTS}
@af.executor(id="start")
async def start(text: str, ctx: af.WorkflowContext[str]) -> None:
    await ctx.send_message(text)

@af.executor(id="end")
async def end(text: str, ctx: af.WorkflowContext[str, str]) -> None:
    await ctx.yield_output(await settle(text))

async def is_urgent(text):
    return "heard" in await say(f"Is {{text}} urgent?")

inner = af.WorkflowBuilder(start_executor=start).add_edge(start, end, is_urgent).build()
"""


async def test_a_conditions_call_is_its_senders(rig):
    outputs = await rig.start(ROUTED + "flow = inner")
    assert rig.uses() == {1: ["start parrot made"], 2: ["end parrot made", "end pay made", "end parrot made"]}
    await rig.check_reuse_from_everywhere(outputs)
    routed = rig.checkpoints()[1]
    assert (await rig.fork("refresh", at=routed), World.take()) == (outputs, ["model", "model"])

    rig.edit("urgent?", "pressing?")
    assert (await rig.fork(at=routed), World.take()) == (outputs, ["model"])
    assert rig.uses()[2][0] == "end parrot made"
    assert (await rig.fork(at=routed), World.take()) == (outputs, [])


async def test_the_calls_of_a_sub_workflow(rig):
    outputs = await rig.start(ROUTED + "flow = alone(af.WorkflowExecutor(inner, 'child', allow_direct_output=True))")
    assert outputs == ["heard paid"]
    assert [uses[0] for uses in rig.uses().values()] == ["child/start parrot made", "child/end parrot made"]
    await rig.check_reuse_from_everywhere(outputs)


async def test_a_tool_that_asks_through_the_workflow_still_asks(rig):
    rig.answer = "yes"
    outputs = await rig.start("""
        @af.executor(id="start")
        async def start(text: str, ctx: af.WorkflowContext[str]) -> None:
            await ctx.send_message(text)

        class Clerk(af.Executor):
            @af.handler
            async def handle(self, text: str, ctx: af.WorkflowContext) -> None:
                async def confirm() -> str:
                    World.note("confirm")
                    await ctx.request_info("Send?", str)
                    return "asked"

                await af.Agent(Model(("confirm", {})), tools=[confirm]).run(text)

            @af.response_handler
            async def answered(self, request: str, answer: str, ctx: af.WorkflowContext[str, str]) -> None:
                await ctx.yield_output(answer)

        flow = af.WorkflowBuilder(start_executor=start).add_edge(start, Clerk("clerk")).build()
    """)
    assert outputs == ["yes"]
    await rig.check_reuse_from_everywhere(outputs)


async def test_a_tool_that_interrupts_a_function_still_does(rig):
    rig.answer = "yes"
    outputs = await rig.start("""
        @af.tool
        async def confirm() -> str:
            return await af.get_run_context().request_info("Send?", str)

        @af.step
        async def check(text: str) -> str:
            return (await confirm.invoke())[0].text

        @af.workflow
        async def flow(text: str) -> str:
            return await check(text)
    """)
    assert outputs == ["yes"]
    rig.answer = "no"
    assert await rig.fork() == ["no"]
