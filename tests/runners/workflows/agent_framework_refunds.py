"""A clerk whose refunds a person approves, in several of Agent Framework's kinds of workflow."""

import os

import agent_framework as af
from agent_framework import orchestrations as kit
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient


@af.tool(approval_mode="always_require")
def refund(order: int, euros: float, note: str = "") -> str:
    """Pay an order back."""
    return f"Refunded {euros:g} for {order}."


@af.function_middleware
async def at_most_100(context, call_next):
    arguments = dict(context.arguments)
    if arguments["euros"] > 100:
        context.arguments = arguments | {"euros": 100}
    await call_next()


def agent(name, client_class=OpenAIChatCompletionClient, **more):
    client = client_class(model="any", base_url=os.environ["TEST_MODEL"], api_key="none")
    return af.Agent(client, f"You are the {name}.", name=name, description=f"The {name}", **more)


def clerk(**more):
    return agent("clerk", tools=[refund], **more)


def alone():
    return af.WorkflowBuilder(start_executor=clerk())


def with_history_at_the_provider():
    return af.WorkflowBuilder(start_executor=clerk(client_class=OpenAIChatClient))


def capped():
    return af.WorkflowBuilder(start_executor=clerk(middleware=[at_most_100]))


def reviewed():
    return kit.SequentialBuilder(participants=[clerk()]).with_request_info()


def handoff():
    members = [clerk(require_per_service_call_history_persistence=True)]
    members.append(agent("auditor", require_per_service_call_history_persistence=True))
    return kit.HandoffBuilder(participants=members).with_start_agent(members[0])


def magentic():
    return kit.MagenticBuilder(participants=[clerk()], manager_agent=agent("manager"), enable_plan_review=True)


@af.step
async def ask_clerk(said, saved):
    session = af.AgentSession.from_dict(saved) if saved else af.AgentSession()
    response = await clerk().run(said, session=session)
    return response.text, response.user_input_requests, session.to_dict()


@af.workflow
async def function(task: str, ctx: af.RunContext) -> str:
    _, requests, saved = await ask_clerk(task, None)
    answers = [await ctx.request_info(each, af.Content, request_id=each.id) for each in requests]
    text, _, _ = await ask_clerk(af.Message("user", answers), saved)
    return text
