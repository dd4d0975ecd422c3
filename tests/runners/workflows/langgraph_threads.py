"""Graphs whose threads are written by LangGraph's own savers, to be viewed. Any supported LangGraph imports this."""

import contextlib
import operator
import os
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt


@contextlib.contextmanager
def saver_at(location, **options):
    if "://" in str(location):
        from langgraph.checkpoint.postgres import PostgresSaver as Saver
    else:
        from langgraph.checkpoint.sqlite import SqliteSaver as Saver
    with Saver.from_conn_string(str(location), **options) as saver:
        saver.setup()
        yield saver


def thread(id, **configurable):
    return {"configurable": {"thread_id": id, **configurable}}


class Log(TypedDict):
    log: Annotated[list, operator.add]


def logs(name):
    return lambda state: {"log": [name]}


def chat(schema=MessagesState):
    def reply(state, config):
        user = config["configurable"].get("user_id", "nobody")
        return {"messages": [AIMessage(f"{user} said {state['messages'][-1].content}")]}

    return StateGraph(schema).add_node(reply).add_edge(START, "reply")


def transcript():
    from langgraph.channels.transcript import TranscriptChannel

    return chat(TypedDict("Transcript", {"messages": Annotated[list, TranscriptChannel]}))


def payment():
    """`pay/charge` fails while the card is declined, beside a node that does not."""

    def charge(state):
        if os.environ.get("CARD") != "good":
            raise ValueError("card 'gold' declined")
        return {"log": ["charged"]}

    pay = StateGraph(Log).add_node(charge).add_edge(START, "charge").compile()
    builder = StateGraph(Log).add_node("audit", logs("audit")).add_node("pay", pay)
    return builder.add_edge(START, "audit").add_edge(START, "pay")


def rescued():
    """The error handler of `charge` asks. Once the card is good, `charge` shows whether it is tried again."""

    def charge(state):
        if os.environ.get("CARD") != "good":
            raise ValueError("declined")
        return {"log": ["charged"]}

    def rescue(state):
        return Command(update={"log": [interrupt("Now what?")]})

    builder = StateGraph(Log).add_node("audit", logs("audit")).add_node(charge, error_handler=rescue)
    return builder.add_edge(START, "audit").add_edge(START, "charge")


def review():
    """A fan-in of nodes with pluses in their names, Sends, and a question beside another node."""
    builder = StateGraph(Log)
    for name in ("C++", "Go", "merge", "file"):
        builder.add_node(name, logs(name))
    builder.add_node("square", lambda n: {"log": [n * n]})
    builder.add_node("sign", lambda state: {"log": [interrupt("Sign?")]})
    builder.add_edge(START, "C++").add_edge(START, "Go").add_edge(["C++", "Go"], "merge")
    builder.add_conditional_edges("merge", lambda state: [Send("square", 2), Send("square", 3)])
    return builder.add_edge("square", "file").add_edge("square", "sign")


def delegating():
    """Its subgraph cannot be known before the node has run, as with an agent that a tool calls."""
    helpers = {"chat": chat().compile()}

    def delegate(state):
        return helpers.get("chat").invoke(state)

    return StateGraph(MessagesState).add_node(delegate).add_edge(START, "delegate")


def agent():
    """Its state is kept as changes. Only its own reducer knows that `total` is a sum."""
    from langgraph.channels.delta import DeltaChannel
    from langgraph.types import Overwrite

    def add_all(messages, writes):
        for write in writes:
            messages = add_messages(messages, write)
        return messages

    def update_files(files, writes):
        for write in writes:
            files = {name: text for name, text in (files | write).items() if text is not None}
        return files

    fields = {
        "messages": Annotated[list, DeltaChannel(add_all, snapshot_frequency=7)],
        "files": Annotated[dict, DeltaChannel(update_files)],
        "total": Annotated[int, DeltaChannel(lambda total, writes: total + sum(writes))],
    }

    def draft(state):
        said = state["messages"][-1].content
        if said == "forget":
            return {"messages": Overwrite([HumanMessage("hello again", id="again")]), "total": 1}
        drafts = [AIMessage("…", id=f"answer to {said}"), AIMessage("scratch", id="scratch")]
        return {"messages": drafts, "files": {said: "kept", "scratch": "…"}, "total": 10}

    def polish(state):
        ids = [each.id for each in state["messages"]]
        if "scratch" not in ids:
            return {}
        final = AIMessage(f"{len(ids)} messages, total {state['total']}", id=ids[-2])
        return {"messages": [final, RemoveMessage("scratch")], "files": {"scratch": None}}

    builder = StateGraph(TypedDict("Agent", fields)).add_node(draft).add_node(polish)
    return builder.add_edge(START, "draft").add_edge("draft", "polish")


def write_threads(saver):
    """Oldest first: one that failed, one that waits, one that was answered, and a chat of two turns."""
    with contextlib.suppress(ValueError):
        payment().compile(saver).invoke({"log": []}, thread("order-1"))
    for id in ("review-1", "review-2"):
        # Else a shallow saver may delete the question, with the writes of a checkpoint that it stores late.
        review().compile(saver).invoke({"log": []}, thread(id), durability="sync")
    review().compile(saver).invoke(Command(resume="yes"), thread("review-2"))
    for user, text in (("u7", "hi"), ("u8", "bye")):
        chat().compile(saver).invoke({"messages": [("user", text)]}, thread("chat", user_id=user))
