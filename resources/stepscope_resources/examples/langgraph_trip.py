"""Plain LangGraph, with no word of Stepscope. It prices three cities at once, and a subgraph asks before it books."""

import operator
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Send, interrupt

FARES = {"Lisbon": 420, "Oslo": 610, "Rome": 380}


class Trip(TypedDict, total=False):
    budget: int
    messages: Annotated[list[AnyMessage], add_messages]
    quotes: Annotated[list[tuple[int, str]], operator.add]
    choice: str


class Booking(TypedDict, total=False):
    choice: str
    messages: Annotated[list[AnyMessage], add_messages]


class City(TypedDict):
    city: str


def plan(state: Trip) -> Trip:
    budget = state.get("budget", 300)
    return {"budget": budget, "messages": [HumanMessage(f"A weekend away for {budget} euros, please.")]}


def cities(state: Trip) -> list[Send]:
    return [Send("quote", City(city=city)) for city in FARES]


def quote(state: City) -> Trip:
    return {"quotes": [(FARES[state["city"]], state["city"])]}


def compare(state: Trip) -> Trip:
    fare, city = min(state["quotes"])
    return {"choice": city, "messages": [AIMessage(f"{city} is cheapest, at {fare} of your {state['budget']} euros.")]}


def affordable(state: Trip) -> Literal["book", "stretch"]:
    return "book" if FARES[state["choice"]] <= state["budget"] else "stretch"


def stretch(state: Trip) -> Trip:
    return {"budget": state["budget"] + 50, "messages": [HumanMessage("I could add 50.")]}


def confirm(state: Booking) -> Booking:
    agreed = interrupt(f"Book {state['choice']}?", response_schema=bool)
    return {"choice": state["choice"] if agreed else "", "messages": [HumanMessage("Yes." if agreed else "No.")]}


def reserve(state: Booking) -> Booking:
    return {"messages": [AIMessage(f"{state['choice']} is booked." if state["choice"] else "Nothing is booked.")]}


def build() -> Any:
    booking = StateGraph(Booking).add_sequence([confirm, reserve]).add_edge(START, "confirm").compile()
    return (
        StateGraph(Trip)
        .add_node(plan)
        .add_node("quote", quote, input_schema=City)
        .add_node(compare)
        .add_node(stretch)
        .add_node("book", booking)
        .add_edge(START, "plan")
        .add_conditional_edges("plan", cities, ["quote"])
        .add_edge("quote", "compare")
        .add_conditional_edges("compare", affordable)
        .add_edge("stretch", "compare")
        .add_edge("book", END)
        .compile(name="trip")
    )
