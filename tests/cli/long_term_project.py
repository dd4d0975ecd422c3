"""A LangGraph project whose graph does with its long-term store what its input says, one expression in each step."""

import json

from tests.workflow_files import write_workflow

GRAPH = """
import inspect, operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

@dataclass
class Drink:
    name: str

def embed(texts):
    trace(" ".join(texts))
    return [[text.count("cat") + 0.1, text.count("tax") + 0.3] for text in texts]

async def embed_async(texts):
    return embed(texts)

def fail_once():
    if not (HERE / "failed").exists():
        (HERE / "failed").touch()
        raise RuntimeError("once")

class State(TypedDict):
    todo: list[str]
    results: Annotated[list, operator.add]

async def work(state, runtime):
    store = runtime.store
    helpers = {
        "store": store,
        "put": lambda key, text: store.put(("m",), key, {"text": text}),
        "texts": lambda: [each.value["text"] for each in store.search(("m",), limit=1000)],
    }
    result = eval(state["todo"][0], globals() | helpers)
    if inspect.isawaitable(result):
        result = await result
    return {"todo": state["todo"][1:], "results": [result]}

builder = StateGraph(State).add_node(work).add_edge(START, "work")
builder.add_conditional_edges("work", lambda state: "work" if state["todo"] else END)
graph = builder.compile()
other = builder.compile()
own = builder.compile(store=InMemoryStore())
"""
INDEX = {"dims": 2, "embed": "./flow.py:embed", "fields": ["text"]}


def write_project(folder, index=None):
    folder.mkdir(exist_ok=True)
    write_workflow(folder, GRAPH)
    manifest = {"dependencies": ["."], "graphs": {name: f"./flow.py:{name}" for name in ("graph", "other", "own")}}
    if index:
        manifest["store"] = {"index": index}
    (folder / "langgraph.json").write_text(json.dumps(manifest))
    return folder


def todo(*expressions):
    return json.dumps({"todo": expressions})
