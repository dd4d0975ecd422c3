import makers
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

make_values = makers.value_maker()


class State(TypedDict, total=False):
    n: int
    values: list


def keep(state):
    return {"values": make_values()}


def describe(state):
    interrupt("Go on?")
    makers.write_descriptions(state["values"])


graph = StateGraph(State).add_sequence([keep, describe]).add_edge(START, "keep").compile()
