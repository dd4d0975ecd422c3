"""A shop's support agent on LangGraph, written without a thought of Stepscope, and the model that it talks to."""

import json

from tests.agents.fake_model import FakeModel, Reply
from tests.gui.test_threads import say_next

PROMPTS = '''"""What the models are told."""
from textwrap import dedent

SUPPORT = dedent("""
    You are the shop's support agent. Put things right quickly.
    Look an order up before you speak of it. The customer has written {count} messages.
""").strip()
TRIAGE = (
    "Say which team should answer: "
    "orders or other."
)
'''
AGENT = '''from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from support_prompts import SUPPORT, TRIAGE


@tool
def lookup_order(id: int) -> str:
    """Find an order by its number."""
    return f"Order {id}: a teapot, 89 euros, delivered on Monday."


@tool
def refund(id: int, amount: float) -> str:
    """Pay an order back."""
    return f"Refunded {amount:g} euros."


small = ChatOpenAI(model="gpt-4.1-mini", base_url="URL", api_key="any", max_retries=0)
large = ChatOpenAI(model="gpt-4.1", base_url="URL", api_key="any", temperature=0.7, max_retries=0)


def triage(state: MessagesState):
    small.invoke([("system", TRIAGE), ("user", f"Sort this: {state['messages'][-1].content}")])
    return {}


def agent(state: MessagesState):
    count = sum(message.type == "human" for message in state["messages"])
    prompt = [("system", SUPPORT.format(count=count)), *state["messages"]]
    return {"messages": [large.bind_tools([lookup_order, refund]).invoke(prompt)]}


builder = StateGraph(MessagesState)
builder.add_node(triage).add_node(agent).add_node("tools", ToolNode([lookup_order, refund]))
builder.add_edge(START, "triage").add_edge("triage", "agent").add_edge("tools", "agent")
builder.add_conditional_edges("agent", tools_condition)
graph = builder.compile()
'''


def support_model():
    return FakeModel(
        *("orders", Reply(calls=[("lookup_order", {"id": 1234})]), "It was delivered on Monday."),
        *("orders", Reply(calls=[("refund", {"id": 1234, "amount": 89})]), "I have refunded 89 euros."),
    )


def _saying(text):
    return json.dumps({"messages": [{"role": "user", "content": text}]})


async def first_turn(user, folder, server, size=(1440, 900)):
    (folder / "support_prompts.py").write_text(PROMPTS)
    (folder / "support.py").write_text(AGENT.replace("URL", server.url))
    await user.launch(folder / "support.py", input=_saying("Where is order 1234?"), size=size)
    await user.press("F5")


async def both_turns(user, folder, server, size=(1440, 900)):
    await first_turn(user, folder, server, size)
    await user.sees_status("Finished at step 4")
    await say_next(user, "It arrived broken. Can I have my money back?", 9)
