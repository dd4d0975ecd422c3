"""A graph's state as its schemas declare it: the type and the reducer of each key, and the validators of the whole."""

import copy
import dataclasses
import typing
from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

from langchain_core.messages import AnyMessage, BaseMessage
from langgraph.channels import AnyValue, EphemeralValue, LastValue, UntrackedValue
from langgraph.channels.base import BaseChannel
from langgraph.graph import add_messages
from pydantic import ValidationError
from typing_extensions import is_typeddict

from stepscope.adapters.langgraph.channels import is_state
from stepscope.adapters.langgraph.messages import is_conversation_type, is_message_type, messages_from
from stepscope.errors import ValueRefused
from stepscope.values.annotations import alternatives, bare, classes_in, field_annotations
from stepscope.values.conversion import DeclaredType, problems_in
from stepscope.values.schemas import did_you_mean
from stepscope.values.user_types import is_model, pydantic_fields


class StateProblem(NamedTuple):
    """What a schema has against some values. `key` is empty if it is about the whole."""

    key: str
    text: str


def convert(annotation: Any, given: Any) -> Any:
    """A person's value as a declared type. Raises ValueRefused."""
    data = DeclaredType(Any).convert(given)
    if data is None and type(None) in alternatives(annotation):
        return None
    if is_conversation_type(annotation):
        return add_messages([], messages_from(given))  # which gives each an id
    if is_message_type(annotation) and not isinstance(data, list):
        return convert(list[AnyMessage], given)[0]
    if is_typeddict(annotation) and isinstance(data, dict) and _holds_messages(annotation):
        return _converted_by_key(annotation, data)
    value = DeclaredType(annotation, by_name=True).convert(given)
    # LangGraph converts nothing, so 10 stays 10 where a float is declared.
    return data if _has_only_json_types(value) and value == data else value


def _has_only_json_types(value: Any) -> bool:
    if type(value) is list:
        return all(map(_has_only_json_types, value))
    if type(value) is dict:
        return all(type(key) is str and _has_only_json_types(item) for key, item in value.items())
    return value is None or type(value) in (str, int, float, bool)


def _holds_messages(record: Any) -> bool:
    return any(issubclass(cls, BaseMessage) for cls in classes_in(map(bare, field_annotations(record).values())))


def _converted_by_key(record: Any, data: dict[str, Any]) -> dict[str, Any]:
    hints = field_annotations(record)
    converted = {}
    for key, item in data.items():
        if key not in hints:
            raise ValueRefused(f"There is no field {key!r}.{did_you_mean(key, hints)}")
        try:
            converted[key] = convert(bare(hints[key]), item)
        except ValueRefused as error:
            raise ValueRefused(f"{key}: {error}") from None
    return converted


class StateSchema:
    """The keys of one graph's state, from all of its schemas. A graph that is not a StateGraph declares none."""

    def __init__(self, graph: Any) -> None:
        builder = getattr(graph, "builder", None)
        self._keys_of: Mapping[Any, Mapping[str, Any]] = getattr(builder, "schemas", {})
        self._main: Any = getattr(builder, "state_schema", None)
        self._channels: dict[str, Any] = {
            key: channel
            for keys in self._keys_of.values()
            for key in keys
            if is_state(key) and isinstance(channel := graph.channels.get(key), BaseChannel)
        }
        hints: dict[str, Any] = {}
        for schema in [*self._keys_of, self._main]:
            if isinstance(schema, type):
                hints |= field_annotations(schema)
        self.types = {key: bare(hints.get(key, channel.ValueType)) for key, channel in self._channels.items()}
        for key in self.types:
            if self.has_add_messages(key):  # whatever is declared, which often is only `list`
                self.types[key] = list[AnyMessage]
        # LangGraph makes an instance of a schema only for a node that reads it.
        read = dict.fromkeys(spec.input_schema for spec in getattr(builder, "nodes", {}).values())
        self._validating = [cls for cls in read if is_instantiated(cls)]

    def saved_keys(self) -> list[str]:
        return [key for key in self.types if not self.is_untracked(key)]

    def is_untracked(self, key: str) -> bool:
        return isinstance(self._channels.get(key), UntrackedValue)

    def reducer_of(self, key: str) -> Any:
        """The function that takes what the key holds and one update, or None."""
        return getattr(self._channels[key], "operator", None)

    def has_add_messages(self, key: str) -> bool:
        reducer = self.reducer_of(key)
        return getattr(reducer, "func", reducer) is add_messages

    def is_replaced_by_updates(self, key: str) -> bool:
        return isinstance(self._channels[key], (LastValue, EphemeralValue, UntrackedValue, AnyValue))

    def update_type(self, key: str) -> Any:
        """What the key's reducer says that it takes, or None."""
        reducer = self.reducer_of(key)
        try:
            name = list(signature(reducer).parameters)[1]
            return typing.get_type_hints(reducer).get(name)
        except (TypeError, ValueError, NameError, IndexError):
            return None

    def initial_values(self) -> dict[str, Any]:
        """Those that keys with a reducer have before anything is written."""
        return {key: copy.copy(each.get()) for key, each in self._channels.items() if each.is_available()}

    def reduced(self, key: str, held: Mapping[str, Any], update: Any) -> Any:
        """What the key would hold after an update. Raises ValueRefused."""
        channel = self._channels[key]
        # Copies, since a reducer may change what it is given.
        channel = channel.from_checkpoint(_copy_of(held[key])) if key in held else channel.copy()
        try:
            channel.update([_copy_of(update)])
            return channel.get() if channel.is_available() else update
        except Exception as error:
            raise ValueRefused(f"Its reducer raised {error!r}.") from None

    def is_converted_by_model(self, key: str) -> bool:
        """Whether pydantic converts what the key holds for each node, so that the key may hold other types."""
        is_pydantic = self._main in self._validating and hasattr(self._main, "__pydantic_validator__")
        return is_pydantic and key in self._keys_of[self._main]

    def accepts(self, key: str, value: Any) -> bool:
        return all(problem.key != key for problem in self.problems({key: value}))

    def problems(self, values: Mapping[str, Any]) -> list[StateProblem]:
        """What the nodes' schemas would raise for these values. A key that is missing may be written later."""
        found = []
        for cls in self._validating:
            fields = {key: _copy_of(values[key]) for key in self._keys_of[cls] if key in values}
            if not hasattr(cls, "__pydantic_validator__") and not fields.keys() >= set(required_keys(cls)):
                continue
            try:
                cls(**fields)
            except ValidationError as error:
                found += [
                    StateProblem(str(each["loc"][0]) if each["loc"] else "", problems_in([each]))
                    for each in error.errors()
                    if not (each["type"] == "missing" and len(each["loc"]) == 1)
                ]
            except Exception as error:
                found.append(StateProblem("", f"{cls.__name__} raised {error!r}"))
        return found

    def check(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
        """Raise ValueRefused if a change of the values gives a schema something new to refuse."""
        problems = self.problems(after)
        known = self.problems(before) if problems else []
        if new := [each.text for each in problems if each not in known]:
            raise ValueRefused(f"The state's schema refuses it. {'; '.join(dict.fromkeys(new))}.")


def _copy_of(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # it holds a lock or a client
        return value


def is_instantiated(schema: Any) -> bool:
    """Whether LangGraph gives a node an instance of the schema, rather than a dict."""
    return isinstance(schema, type) and (is_model(schema) or dataclasses.is_dataclass(schema))


def required_keys(schema: Any) -> list[str]:
    """Those without which no instance of a model or a dataclass can be made."""
    if not is_instantiated(schema):
        return []
    if hasattr(schema, "__pydantic_validator__"):
        return [name for name, field in pydantic_fields(schema).items() if field.is_required()]
    none = dataclasses.MISSING
    return [each.name for each in dataclasses.fields(schema) if each.default is each.default_factory is none]
