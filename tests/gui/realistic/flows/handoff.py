"""Agent Framework's handoff: a front desk, and two specialists that it hands customers to."""

import os

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import HandoffBuilder


@tool
def track_parcel(order: int) -> str:
    """Say where an order's parcel is."""
    return f"The parcel of order {order} is in Bergen."


@tool
def pay_back(order: int) -> str:
    """Refund an order."""
    return f"Order {order} is refunded."


def agent(name, *tools):
    client = OpenAIChatCompletionClient(model="gpt-4.1", base_url=os.environ["TEST_MODEL"], api_key="none")
    options = {"name": name, "tools": list(tools), "require_per_service_call_history_persistence": True}
    return Agent(client, f"You are the {name}.", **options)


def is_done(messages):
    return any("Thanks" in message.text for message in messages)


def build():
    desk = agent("front_desk")
    shipping = agent("shipping", track_parcel)
    refunds = agent("refunds", pay_back)
    builder = HandoffBuilder(name="shop", participants=[desk, shipping, refunds], termination_condition=is_done)
    builder.with_start_agent(desk).add_handoff(desk, [shipping, refunds])
    return builder.add_handoff(shipping, [refunds, desk]).add_handoff(refunds, [desk]).build()
