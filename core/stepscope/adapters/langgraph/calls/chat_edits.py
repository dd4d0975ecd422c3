"""Carries a person's edit of a recorded request over to the call of a LangChain chat model."""

from typing import Any

from langchain_core.messages import convert_to_messages

from stepscope.adapters.langgraph.calls.chat_requests import name_field, name_of
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, list_at


def with_edit(model: Any, given: dict[str, Any], request: Json, edited: Json) -> tuple[Any, dict[str, Any]]:
    """A copy of the model, and its arguments. What was not edited stays the object that the code gave."""
    arguments = dict(given)
    fields = {}
    for name in (request.keys() | edited.keys()) - {"messages"}:
        value = edited.get(name)
        if value == request.get(name):
            continue
        if name == "model":
            fields[_field_for_name(model)] = value
        elif name in vars(model) and given.get(name) is None:
            fields[name] = value
        elif value is None:
            del arguments[name]
        else:
            arguments[name] = value
    arguments["messages"] = _messages(given["messages"], request["messages"], list_at(edited, "messages"))
    return model.model_copy(update=fields), arguments


def _field_for_name(model: Any) -> str:
    field = name_field(model)
    if field is None:
        raise ValueRefused(f"{name_of(model)} has no setting for the name of a model, so that cannot be changed.")
    return field


def _messages(originals: list[Any], recorded: list[Json], edited: list[Json]) -> list[Any]:
    return [originals[recorded.index(each)] if each in recorded else convert_to_messages([each])[0] for each in edited]
