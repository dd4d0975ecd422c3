"""A shop's agent made with `create_agent`. A person approves each refund."""

import json
import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI


def lookup_order(order: int) -> str:
    """Find an order by its number."""
    return json.dumps({"order": order, "item": "teapot", "euros": 89, "delivered": "Monday", "tags": ["fragile"]})


def refund(order: int, euros: float) -> str:
    """Pay an order back."""
    return f"Refunded {euros:g} euros for order {order}."


def replace_item(order: int) -> str:
    """Send the item again."""
    return f"Order {order} is on its way again."


agent = create_agent(
    ChatOpenAI(model="gpt-4.1", base_url=os.environ["TEST_MODEL"], api_key="none"),
    [lookup_order, refund, replace_item],
    system_prompt="You are the support agent. Put things right quickly.",
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
)
