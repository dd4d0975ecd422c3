"""The form of a graph's input, and the way from a person's JSON to it."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from stepscope.adapters.common.workflow import BLANK_MESSAGE
from stepscope.adapters.langgraph.messages import is_blank, is_conversation_type, messages_from
from stepscope.adapters.langgraph.state import StateSchema, convert, required_keys
from stepscope.errors import ValueRefused
from stepscope.values.annotations import bare, class_of, could_match, field_annotations, matches
from stepscope.values.conversion import DeclaredType, TypedText, aliases_of
from stepscope.values.schemas import Schema, did_you_mean
from stepscope.values.tree import MISSING


class GraphInput:
    """The input of a graph: its schema, and its conversion. Any key of a TypedDict may be left out, as in LangGraph.

    The input is an update of the state, so a key that has a reducer takes whatever that reducer takes.
    """

    def __init__(self, graph: Any, state: StateSchema, name: str) -> None:
        self._name = name
        self._state = state
        self._declared: Any = getattr(getattr(graph, "builder", None), "input_schema", None)
        hints = {}
        if isinstance(self._declared, type):
            hints = field_annotations(self._declared)
        self._types = {key: bare(hint) for key, hint in hints.items() if key in state.types}
        self._chat_keys = [key for key in self._types if key == "messages" or is_conversation_type(state.types[key])]

    @property
    def _is_chat(self) -> bool:
        """Then it needs a first message, so that no model is called on an empty conversation."""
        return next(iter(self._types), "") == "messages"

    @property
    def _text_key(self) -> str | None:
        """The conversation that an input of plain text goes to."""
        if "messages" in self._chat_keys:
            return "messages"
        return next(iter(self._chat_keys), None)

    def _required_keys(self, held: Mapping[str, Any]) -> list[str]:
        return [key for key in required_keys(self._declared) if key in self._types and key not in held]

    def _schema_of(self, key: str) -> Schema:
        if key in self._chat_keys:
            return {"type": "array", "items": {"type": "string"}, "minItems": int(self._is_chat and key == "messages")}
        annotation = self._types[key]
        update_type = self._state.update_type(key)
        if update_type is not None and not could_match(annotation, update_type):
            annotation = update_type
        return dict(DeclaredType(annotation).schema)

    @property
    def schema(self) -> Schema:
        if not self._types:
            return {}
        parts = {key: self._schema_of(key) for key in self._types}
        definitions = {name: item for part in parts.values() for name, item in part.pop("$defs", {}).items()}
        more = {"$defs": definitions} if definitions else {}
        if list(parts) == ["messages"]:
            required = ["messages"]
        else:
            required = self._required_keys(self._state.initial_values())
        return {"type": "object", "properties": parts, "required": required, **more}

    def _default(self, held: Mapping[str, Any]) -> dict[str, Any]:
        required = self._required_keys(held)
        if self._is_chat:
            raise ValueRefused(f"{self._name} needs an input: the text of a first message.")
        if not self._types:
            raise ValueRefused(f"{self._name} needs an input.")
        if required or getattr(self._declared, "__required_keys__", None):
            keys = ", ".join(required) or f"some of the keys {', '.join(self._types)}"
            raise ValueRefused(f"{self._name} needs an input: a JSON object with {keys}.")
        return {}

    def convert(self, given: Any, earlier: Mapping[str, Any]) -> Any:
        """`earlier` is the state in which the last turn ended, if there was one."""
        held = {**self._state.initial_values(), **earlier}
        if given is MISSING:
            return self._default(held)
        data = DeclaredType(Any).convert(given)
        if self._text_key and isinstance(given, TypedText) and isinstance(data, (int, float)):
            data = given.text
        if self._text_key and isinstance(data, str):
            data = {self._text_key: [data]}
        if not self._types:
            return data
        try:
            return self._converted(data, held)
        except ValueRefused as error:
            raise ValueRefused(f"The input does not fit {self._name}. {error}") from None

    def _converted(self, data: Any, held: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValueRefused(f"Expected a JSON object with some of the keys {', '.join(self._types)}.")
        names = {alias: name for name, alias in aliases_of(self._declared).items() if alias not in self._types}
        data = {names.get(key, key): item for key, item in data.items()}
        if missing := [key for key in self._required_keys(held) if key not in data]:
            raise ValueRefused(f"It needs {', '.join(missing)}.")
        if is_blank(data.get(self._text_key)):
            raise ValueRefused(BLANK_MESSAGE)
        updates = {}
        after = dict(held)
        for key, item in data.items():
            self._check_key(key)
            try:
                updates[key] = self._update_for(key, item, held)
                after[key] = self._state.reduced(key, held, updates[key])
            except ValueRefused as error:
                raise ValueRefused(f"At {key}: {error}") from None
        self._state.check(held, after)
        return updates

    def _check_key(self, key: str) -> None:
        if key in self._types:
            return
        if key in self._state.types:
            raise ValueRefused(f"Its input schema has no key {key!r}, so LangGraph would ignore that.")
        raise ValueRefused(f"The state has no key {key!r}.{did_you_mean(key, self._types)}")

    def _update_for(self, key: str, data: Any, held: Mapping[str, Any]) -> Any:
        """JSON goes in as it is where the graph itself makes objects of it, and otherwise as the declared type."""
        state = self._state
        if state.is_converted_by_model(key) and state.is_replaced_by_updates(key):
            if not state.accepts(key, data):
                with contextlib.suppress(ValueRefused):  # else the model says why not
                    return convert(self._types[key], data)
            return data
        if key in self._chat_keys:
            return self._chat_update(key, data, held)
        if state.is_replaced_by_updates(key):
            return convert(self._types[key], data)
        return self._update_for_reducer(key, data, held)

    def _update_for_reducer(self, key: str, data: Any, held: Mapping[str, Any]) -> Any:
        """A reducer may take the key's own type, one item of it, or anything else."""
        declared = self._state.update_type(key)
        held_type = self._types[key]
        annotations = [held_type] if declared is None else [declared, held_type]
        updates = []
        refusals = []
        for annotation in annotations:
            try:
                updates.append(convert(annotation, data))
            except ValueRefused as error:
                refusals.append(error)
        guesses = [data]
        if class_of(held_type) in (list, set, Sequence) and get_args(held_type):
            with contextlib.suppress(ValueRefused):
                guesses.append(convert(get_args(held_type)[0], data))
        for update in (*updates, *guesses):
            if self._is_taken_by_reducer(key, update, held):
                return update
        if not updates:
            raise refusals[0]
        return updates[0]

    def _chat_update(self, key: str, data: Any, held: Mapping[str, Any]) -> Any:
        if not is_conversation_type(self._types[key]) or self._is_taken_by_reducer(key, data, held):
            return data
        return messages_from(data)

    def _is_taken_by_reducer(self, key: str, update: Any, held: Mapping[str, Any]) -> bool:
        """Whether the key holds what it should after the update, or else did not before it either."""
        try:
            value = self._state.reduced(key, held, update)
        except ValueRefused:
            return False
        return self._fits(key, value) or (bool(held.get(key)) and not self._fits(key, held[key]))

    def _fits(self, key: str, value: Any) -> bool:
        if self._state.is_converted_by_model(key):
            return self._state.accepts(key, value)
        return matches(value, self._state.types[key])
