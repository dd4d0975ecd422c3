"""The workloads on LangGraph, with its own checkpointers. The store `delta` is SQLite with a DeltaChannel."""

import contextlib
import operator
import sqlite3
import time
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from tests.benchmarks.workloads import WORKERS, chat


def _extended(items, writes):
    return items + [item for write in writes for item in write]


def build(workload, steps, messages=(), *, delta=False):
    more = {
        "history": {"history": Annotated[list, DeltaChannel(_extended) if delta else operator.add]},
        "fan": {"part": Annotated[int, lambda one, other: max(one, other)]},
    }
    graph = StateGraph(TypedDict("State", {"n": int, **more.get(workload, {})})).add_edge(START, "a")

    def unless_done(following):
        return lambda state: END if state["n"] >= steps else following

    def play(state):
        return {"n": state["n"] + 1} | ({"history": [messages[state["n"]]]} if messages else {})

    if workload != "fan":
        graph.add_node("a", play).add_node("b", play)
        return graph.add_conditional_edges("a", unless_done("b")).add_conditional_edges("b", unless_done("a"))
    workers = [f"w{n}" for n in range(WORKERS)]
    graph.add_node("a", lambda state: {}).add_node("join", lambda state: {"n": state["n"] + 3})
    for worker in workers:
        graph.add_node(worker, lambda state: {"part": state["n"]}).add_edge("a", worker)
    return graph.add_edge(workers, "join").add_conditional_edges("join", unless_done("a"))


def measure(store, workload, steps, folder):
    messages = chat(steps) if workload == "history" else []
    settings = {"configurable": {"thread_id": "bench"}, "recursion_limit": steps + 9}
    with contextlib.closing(sqlite3.connect(folder / "runs.db", check_same_thread=False)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        saver = {"none": None, "memory": InMemorySaver()}.get(store, SqliteSaver(db))
        graph = build(workload, steps, messages, delta=store == "delta").compile(checkpointer=saver)
        began = time.perf_counter()
        state = graph.invoke({"n": 0}, settings, durability="sync" if saver else None)
        assert (state["n"], state.get("history", [])) == (steps, messages)
        if workload == "browse":
            began = time.perf_counter()
            found = list(saver.list(settings))
            assert len(found) >= steps
            graph.get_state(found[len(found) // 2].config)
        return time.perf_counter() - began
