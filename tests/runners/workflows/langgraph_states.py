"""Graphs with all kinds of state, and with routers that read it."""

import datetime as dt
import operator
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from langchain_core.messages import AnyMessage, BaseMessage
from langgraph import channels
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.managed import RemainingSteps
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


def shown(value):
    """With its classes, which JSON would lose."""
    if isinstance(value, BaseMessage):
        return f"{value.type}:{value.content}"
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return repr(value)


def reporting(schema, first=None, **schemas):
    """Its second node says what it was given."""

    def report(state):
        values = state if isinstance(state, dict) else vars(state)
        return {"said": {key: shown(value) for key, value in values.items() if key != "said"}}

    nodes = [("first", lambda state: first or {}), ("report", report)]
    return StateGraph(schema, **schemas).add_sequence(nodes).add_edge(START, "first")


class Guide(BaseModel):
    name: str
    home_town: str = Field("Porto", alias="homeTown")

    @field_validator("name")
    @classmethod
    def capitalized(cls, name):
        if not name:
            raise ValueError("a guide needs a name")
        return name.title()


class Limits(TypedDict, total=False):
    days: int
    guide: Guide


def one_more(guides, guide):
    return [*guides, guide]


def count_words(total: int, text: str) -> int:
    return total + len(text.split())


def extend(values, writes):
    return [*values, *(item for write in writes for item in write)]


# Early versions have no DeltaChannel.
VISITS = channels.DeltaChannel(extend) if hasattr(channels, "DeltaChannel") else operator.add


class Trip(TypedDict, total=False):
    lead: Guide | None
    helpers: list[Guide]
    budget: float
    day: dt.date
    limits: Limits
    crew: Annotated[list[Guide], one_more]
    words: Annotated[int, count_words]
    tags: Annotated[list[str], lambda tags, text: [*tags, *text.split(",")]]
    counts: Annotated[list[int], operator.add]
    visits: Annotated[list[Guide], VISITS]
    chat: Annotated[list[AnyMessage], add_messages]
    notes: Annotated[list[BaseMessage], operator.add]
    said: dict


def trip():
    return reporting(Trip, {"lead": None, "helpers": [], "limits": {}})


def guided_trip():
    return reporting(Trip, {"lead": Guide(name="ines"), "chat": ["hello"]})


class Budget(TypedDict):
    budget: float


def trip_from_a_budget():
    return reporting(Trip, input_schema=Budget)


class Reported(Limits, total=False):
    said: dict


def nested_trip():
    return StateGraph(Reported).add_node("inner", reporting(Reported).compile()).add_edge(START, "inner")


class Order(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    count: int = Field(1, gt=0)
    most: int = 10
    tags: list[str] = []
    user_name: str = Field("nobody", alias="userName")
    log: Annotated[list[str], operator.add]
    said: dict = {}

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, tags):
        return tags.split(",") if isinstance(tags, str) else tags

    @model_validator(mode="after")
    def not_too_many(self):
        if self.count > self.most:
            raise ValueError("count is over most")
        return self


def order():
    return reporting(Order)


@dataclass
class Span:
    low: int = 0
    high: int = 5
    said: dict = field(default_factory=dict)

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low is over high")


def span():
    return reporting(Span)


# Routers


class Flow(TypedDict, total=False):
    n: int
    other: int
    items: list[str]
    log: Annotated[list, operator.add]


def builder_of(*names, schema=Flow, **options):
    builder = StateGraph(schema, **options)
    for name in names:
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    return builder.add_edge(START, names[0])


def by_size(state):
    return END if state["n"] == 0 else "big" if 100 // (state["n"] + 1) < 10 else "small"


def switch():
    return builder_of("look", "big", "small").add_conditional_edges("look", by_size)


def switch_that_stops():
    return switch().compile(interrupt_before=["small"])


def deferred():
    builder = builder_of("look", "small").add_node("big", lambda state: {"log": ["big"]}, defer=True)
    return builder.add_conditional_edges("look", by_size)


def parallel():
    builder = builder_of("look", "beside", "big", "small").add_edge(START, "beside").add_edge("beside", "small")
    return builder.add_conditional_edges("look", by_size)


@dataclass
class Settings:
    threshold: int = 10


class Counted(Flow):
    remaining: RemainingSteps


def with_context():
    async def choose(state, runtime: Runtime[Settings]):
        return state["remaining"] > 5 and state["n"] > runtime.context.threshold

    builder = builder_of("look", "big", "small", schema=Counted, context_schema=Settings)
    return builder.add_conditional_edges("look", choose, {True: "big", False: "small"})


def sending(work):
    builder = builder_of("plan").add_node("work", work)
    return builder.add_conditional_edges("plan", lambda state: [Send("work", item) for item in state["items"]])


def sends():
    return sending(lambda item: {"log": [item]})


def sends_that_ask():
    return sending(lambda item: {"log": [f"{item}: {interrupt(item)}"]})


def typed_send():
    def work(limits: Limits):
        return {"log": [shown(limits.get("guide"))]}

    return builder_of("plan").add_node(work).add_conditional_edges("plan", lambda state: Send("work", {"days": 1}))


def goto():
    def choose(state) -> Command[Literal["work"]]:
        return Command(goto=[Send("work", item) for item in state["items"]])

    builder = StateGraph(Flow).add_node(choose).add_edge(START, "choose")
    builder.add_node("work", lambda item: {"log": [item]}).add_node("big", lambda state: {"log": ["big"]})
    return builder


def goto_and_router():
    return goto().add_conditional_edges("choose", lambda state: "big" if state["n"] > 10 else END)


def nested_switch():
    return StateGraph(Flow).add_node("inner", switch().compile()).add_edge(START, "inner")
