"""Workflows that know nothing of Stepscope. Run as a script, it prints what they give without it."""

import asyncio
import inspect
import json
import os
import sys
from dataclasses import dataclass, is_dataclass
from typing import Never

from agent_framework import (
    Agent,
    Case,
    Default,
    Executor,
    Message,
    SubWorkflowRequestMessage,
    SubWorkflowResponseMessage,
    SwitchCaseEdgeGroup,
    SwitchCaseEdgeGroupCase,
    SwitchCaseEdgeGroupDefault,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
    executor,
    handler,
    response_handler,
    tool,
)


def step(id, change=lambda n: n):
    async def apply(n: int, ctx: WorkflowContext[int]) -> None:
        await ctx.send_message(change(n))

    return executor(apply, id=id)


def result(id):
    async def give(n: int, ctx: WorkflowContext[Never, list]) -> None:
        await ctx.yield_output([id, n])

    return executor(give, id=id)


def gather(id):
    async def give(parts: list[int], ctx: WorkflowContext[Never, list]) -> None:
        await ctx.yield_output(parts)

    return executor(give, id=id)


class Counting(Executor):
    def __init__(self, id):
        super().__init__(id)
        self.seen = []

    @handler
    async def note(self, n: int, ctx: WorkflowContext[int, list]) -> None:
        self.seen.append(n)
        await (ctx.yield_output(list(self.seen)) if n == 1 else ctx.send_message(n))

    async def on_checkpoint_save(self):
        return {"seen": self.seen}

    async def on_checkpoint_restore(self, state):
        self.seen = state["seen"]


def collatz():
    look, even, odd = Counting("look"), step("even", lambda n: n // 2), step("odd", lambda n: 3 * n + 1)
    return (
        WorkflowBuilder(start_executor=look)
        .add_edge(look, even, lambda n: n % 2 == 0)
        .add_edge(look, odd, lambda n: n % 2 == 1)
        .add_edge(even, look)
        .add_edge(odd, look)
    )


def uneven_join():
    split, short, long, longer = step("split"), step("short", abs), step("long", lambda n: n + 1), step("longer", int)
    builder = WorkflowBuilder(start_executor=split).add_fan_out_edges(split, [short, long]).add_edge(long, longer)
    return builder.add_fan_in_edges([longer, short], gather("join"))


def awaits_cases():
    """Older versions take no async condition in a switch."""
    cases = [SwitchCaseEdgeGroupCase(bool, "case"), SwitchCaseEdgeGroupDefault("default")]
    return "Awaitable" in str(inspect.signature(SwitchCaseEdgeGroup("source", cases).selection_func))


def switch_and_selection():
    async def several(n: int, ctx: WorkflowContext[int]) -> None:
        for each in range(n):
            await ctx.send_message(each)

    def is_small(n):
        return asyncio.sleep(0, n < 2) if awaits_cases() else n < 2

    start, large, targets = executor(several, id="several"), step("large"), [result("two"), result("three")]
    return (
        WorkflowBuilder(start_executor=start)
        .add_switch_case_edge_group(start, [Case(is_small, result("small")), Default(large)])
        .add_multi_selection_edge_group(large, targets, lambda n, ids: ids[: n - 1])
    )


@dataclass
class Order:
    item: str
    count: int = 1


def shared_state():
    @executor
    async def take(order: Order, ctx: WorkflowContext[str]) -> None:
        ctx.set_state("orders", [order])
        await ctx.send_message("priced", target_id="price")

    @executor
    async def price(word: str, ctx: WorkflowContext[Never, dict]) -> None:
        await ctx.yield_output({word: ctx.get_state("orders")})

    @executor
    async def never(word: str, ctx: WorkflowContext[Never, dict]) -> None:
        await ctx.yield_output({"wrong": word})

    return WorkflowBuilder(start_executor=take).add_fan_out_edges(take, [price, never])


class Asking(Executor):
    @handler
    async def ask(self, n: int, ctx: WorkflowContext[int]) -> None:
        await ctx.request_info(f"{self.id} {n}?", int)

    @response_handler
    async def answered(self, question: str, answer: int, ctx: WorkflowContext[int]) -> None:
        await ctx.send_message(answer)


def questions_at_once():
    split, askers, quiet = step("split"), [Asking("a"), Asking("b")], step("quiet")
    builder = WorkflowBuilder(start_executor=split).add_fan_out_edges(split, [*askers, quiet])
    return builder.add_fan_in_edges([*askers, quiet], gather("join"))


def child(*middle):
    async def give(n: int, ctx: WorkflowContext[Never, int]) -> None:
        await ctx.yield_output(n)

    chain = [step("draft", lambda n: n + 1), *middle, executor(give, id="give")]
    return WorkflowBuilder(start_executor=chain[0]).add_chain(chain).build()


def nested_questions():
    inner = WorkflowExecutor(child(Asking("first"), Asking("second")), "inner", propagate_request=True)
    review = WorkflowExecutor(child(inner), "review", propagate_request=True)
    return WorkflowBuilder(start_executor=review).add_edge(review, result("done"))


def children_at_once():
    quick = WorkflowExecutor(child(), "quick")
    slow = WorkflowExecutor(child(step("a"), step("b")), "slow")
    asking = WorkflowExecutor(child(Asking("critic")), "asking", propagate_request=True)
    split, children = step("split"), [quick, slow, asking]
    builder = WorkflowBuilder(start_executor=split).add_fan_out_edges(split, children)
    return builder.add_fan_in_edges(children, gather("join"))


class Intercepting(Executor):
    @handler
    async def start(self, n: int, ctx: WorkflowContext[int]) -> None:
        await ctx.send_message(n)

    @handler
    async def answer(
        self, request: SubWorkflowRequestMessage, ctx: WorkflowContext[SubWorkflowResponseMessage]
    ) -> None:
        await ctx.send_message(request.create_response(len(request.source_event.data)), request.executor_id)


def parent_answers():
    parent, review = (
        Intercepting("parent"),
        WorkflowExecutor(child(Asking("critic")), "review", allow_direct_output=True),
    )
    return WorkflowBuilder(start_executor=parent).add_edge(parent, review).add_edge(review, parent)


class Summing(Counting):
    @handler
    async def note(self, n: int, ctx: WorkflowContext[int]) -> None:
        self.seen.append(n)
        await ctx.send_message(sum(self.seen))


def child_called_thrice():
    async def several(n: int, ctx: WorkflowContext[int]) -> None:
        for each in range(n):
            await ctx.send_message(each)

    start, review = executor(several, id="several"), WorkflowExecutor(child(Summing("sum")), "review")
    return WorkflowBuilder(start_executor=start).add_edge(start, review).add_edge(review, result("done"))


def agent(name, **more):
    from agent_framework.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model="any", base_url=os.environ["TEST_MODEL"], api_key="none")
    return Agent(client, f"You are the {name}.", name=name, **more)


def sequential_agents():
    from agent_framework.orchestrations import SequentialBuilder

    return SequentialBuilder(participants=[agent("writer"), agent("critic")])


def concurrent_agents():
    from agent_framework.orchestrations import ConcurrentBuilder

    return ConcurrentBuilder(participants=[agent("poet"), agent("lawyer")])


def group_chat():
    from agent_framework.orchestrations import GroupChatBuilder

    def in_turn(state):
        return list(state.participants)[state.current_round % 2]

    return GroupChatBuilder(participants=[agent("pro"), agent("con")], selection_func=in_turn, max_rounds=3)


def handoff():
    from agent_framework.orchestrations import HandoffBuilder

    agents = [agent(name, require_per_service_call_history_persistence=True) for name in ("desk", "expert")]
    builder = HandoffBuilder(participants=agents, termination_condition=lambda messages: len(messages) >= 4)
    return builder.with_start_agent(agents[0])


def reviewed_agent():
    return sequential_agents().with_request_info(agents=["writer"])


def magentic():
    from agent_framework import orchestrations as kit

    class Manager(kit.MagenticManagerBase):
        async def plan(self, context):
            return Message("assistant", ["Ask the writer."])

        replan = plan

        async def create_progress_ledger(self, context):
            answers = context.round_count > 2, False, True, "writer", "Write."
            return kit.MagenticProgressLedger(*(kit.MagenticProgressLedgerItem("", each) for each in answers))

        async def prepare_final_answer(self, context):
            return Message("assistant", [context.chat_history[-1].text])

    return kit.MagenticBuilder(participants=[agent("writer")], manager=Manager(), enable_plan_review=True)


def approved_tool():
    @tool(approval_mode="always_require")
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    return WorkflowBuilder(start_executor=agent("adder", tools=[add]))


def as_json(value):
    if hasattr(value, "messages"):
        return [[message.role, message.text] for message in value.messages]
    return vars(value) if is_dataclass(value) else [value.role, value.text]


def answer_to(event, answers):
    if hasattr(event.data, "to_function_approval_response"):
        return event.data.to_function_approval_response(answers["*"])
    if hasattr(event.response_type, "approve"):
        return event.response_type.approve()
    if hasattr(event.data, "create_response"):
        return event.data.create_response(answers["*"])
    return answers[json.dumps(event.data)]


async def alone(name, input, answers):
    workflow = globals()[name]().build()
    events = await workflow.run(Order(**input) if isinstance(input, dict) else input)
    outputs = events.get_outputs()
    while asked := events.get_request_info_events():
        events = await workflow.run(responses={each.request_id: answer_to(each, answers) for each in asked})
        outputs += events.get_outputs()
    return outputs


if __name__ == "__main__":
    cases = json.loads(sys.argv[1])
    print(json.dumps({name: asyncio.run(alone(name, *case)) for name, case in cases.items()}, default=as_json))
