"""Agents whose calls a person approves: through LangChain's middleware, and in the Agent Inbox's format.

Their model asks for the calls that its input lists as JSON, and then repeats what it was told of each.
"""

import datetime
import json
from typing import Any, Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        told = {each.tool_call_id: each.content for each in messages if each.type == "tool"}
        if told:
            reply = AIMessage("\n".join(text for _, text in sorted(told.items())))
        else:
            calls = enumerate(json.loads(messages[0].content))
            reply = AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in calls])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund(order: int, euros: float, method: Literal["card", "voucher"] = "card", note: str | None = None) -> str:
    """Pay money back."""
    return f"Paid {euros} for {order} by {method}, noting {note}"


def send_mail(to: list[str], body: str) -> str:
    """Send a mail."""
    return f"Sent to {to}: {body}"


def _agent(**options):
    mail = {"allowed_decisions": ["approve", "reject"], "description": "It goes to a customer."}
    middleware = HumanInTheLoopMiddleware({"refund": True, "send_mail": mail}, **options)
    return create_agent(Scripted(), [refund, send_mail], middleware=[middleware])


def batched():
    return _agent()


def per_call():
    return _agent(interrupt_mode="per_call")


class Asking(TypedDict, total=False):
    request: Any
    got: str


def _graph(node):
    return StateGraph(Asking).add_node("ask", node).add_edge(START, "ask").compile()


def anything():
    """Asks whatever it is given."""
    return _graph(lambda state: {"got": repr(interrupt(state["request"]))})


def inbox():
    def ask(state):
        request = {
            "action_request": {"action": "book", "args": {"day": datetime.date(2030, 1, 31), "guests": 2}},
            "config": {"allow_accept": True, "allow_edit": True, "allow_respond": True, "allow_ignore": True},
            "description": "Book a table at **Maaemo**?",
        }
        return {"got": repr(interrupt([request])[0])}

    return _graph(ask)
