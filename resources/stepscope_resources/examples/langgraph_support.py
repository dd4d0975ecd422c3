"""A shop's support agent, in plain LangGraph. Asked for a new lamp, it often refunds instead: find out why.

It needs no key. It has a stand-in for a model, and uses the one that STEPSCOPE_MODEL names.
"""

import os
from typing import Annotated, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition

from stepscope_resources.examples._support_model import StandIn

ROLE = "You are the support agent of a lamp shop. Look an order up before you speak of it."
POLICY = "Put things right quickly."
COMPLAINT = "Order 1234 arrived broken. Can I get a new one?"
ORDERS = {1234: {"item": "desk lamp", "euros": 89.0, "status": "delivered on Monday"}}


class Case(TypedDict, total=False):
    policy: str
    messages: Annotated[list[AnyMessage], add_messages]


@tool
def lookup_order(id: int) -> str:
    """What an order is for, its price and where it is."""
    if id not in ORDERS:
        return f"There is no order {id}."
    return "{item}, {euros} euros, {status}".format_map(ORDERS[id])


@tool
def refund(id: int, euros: float) -> str:
    """Pay the customer back."""
    print(f"Paid {euros} euros for order {id}.")
    return f"Refunded {euros} euros."


@tool
def replace_item(id: int) -> str:
    """Send the item again."""
    print(f"Shipped order {id} again.")
    return "A new one arrives on Friday."


def chat_model() -> BaseChatModel:
    """A real one's endpoint and key come from OPENAI_BASE_URL and OPENAI_API_KEY."""
    name = os.environ.get("STEPSCOPE_MODEL", "").strip()
    if not name:
        return StandIn()
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=name, max_completion_tokens=200)


TOOLS = [lookup_order, refund, replace_item]
model = chat_model().bind_tools(TOOLS)


def open_case(state: Case) -> Case:
    case = Case(policy=state.get("policy", POLICY))
    if not state.get("messages"):
        case["messages"] = [HumanMessage(COMPLAINT)]
    return case


def agent(state: Case) -> Case:
    instructions = SystemMessage(f"{ROLE} {state['policy']}")
    return {"messages": [model.invoke([instructions, *state["messages"]])]}


builder = StateGraph(Case)
builder.add_node(open_case)
builder.add_node(agent)
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "open_case")
builder.add_edge("open_case", "agent")
builder.add_conditional_edges("agent", tools_condition)
builder.add_edge("tools", "agent")
graph = builder.compile(name="support")
