"""A copy of a model's request that a person is editing."""

import json
from copy import deepcopy

from stepscope.debug.calls.view import CallView
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, Prompt, PromptMessage, field
from stepscope.values.changes import RawPath
from stepscope.values.display import counted, shorten
from stepscope.values.schemas import parse_json

_SET_BY_CODE = ("stream", "stream_options")
"""The code reads the answer in the form that it asked for, so these cannot be edited."""

_SHOWN_CHARACTERS = 40


class RequestDraft:
    """A request that is being edited, by its parts or as a whole. A change that is refused leaves it as it was."""

    def __init__(self, original: CallView) -> None:
        self._original = original
        self.request: Json = deepcopy(original.request)
        self._url = original.url

    @property
    def prompt(self) -> Prompt:
        return self._original.api.read_request(self.request, self._url)

    @property
    def model(self) -> str:
        return self.prompt.model or self._original.name

    @property
    def options(self) -> dict[str, Json]:
        return _editable_options(self.prompt, self.request)

    @property
    def new_model(self) -> str:
        """Empty unless it was changed."""
        return "" if self.model == self._original.name else self.model

    def set_text(self, path: RawPath, text: str) -> None:
        """`path` is a PromptMessage's `text_path`."""
        field(self.request, *path[:-1])[path[-1]] = text

    def set_model(self, name: str) -> None:
        name = name.strip()
        if not name:
            raise ValueRefused("The model needs a name.")
        if name != self.model:
            self.request, self._url = self._original.api.with_model(self.request, self._url, name)

    def set_options(self, text: str) -> None:
        """`text` is a JSON object, which takes the place of all options."""
        options = _parsed_object(text or "{}", "The options")
        old = self.options
        request = {name: value for name, value in self.request.items() if name in options or name not in old}
        request |= options
        known = {*self._original.api.read_request(request, self._url).options, *_SET_BY_CODE}
        for name, value in options.items():
            if name not in known and value != self.request.get(name):
                raise ValueRefused(f'"{name}" is not an option. Edit it in its own field, or in the JSON.')
        self._set_request(request)

    def set_json(self, text: str) -> None:
        self._set_request(_parsed_object(text, "The request"))

    def _set_request(self, request: dict[str, Json]) -> None:
        for name in _SET_BY_CODE:
            if request.get(name) != self._original.request.get(name):
                raise ValueRefused(f'"{name}" cannot be changed: the code depends on the form of the answer.')
        model = request.get("model")
        is_other_model = model != self.request.get("model")
        if is_other_model and not (isinstance(model, str) and model.strip()):
            raise ValueRefused('"model" must be the name of a model.')
        self.request = request
        if is_other_model:
            self.set_model(request["model"])

    def changes(self) -> list[str]:
        """What differs from the recorded request, each in a few words."""
        old = self._original.prompt
        new = self.prompt
        found = [f"model {self.model}"] if self.new_model else []
        if _contents(old.instructions) != _contents(new.instructions):
            found.append("instructions")
        found += _message_changes(old.messages, new.messages)
        if old.tools != new.tools:
            found.append("tools")
        found += _option_changes(_editable_options(old, self._original.request), self.options)
        if not found and self.request != self._original.request:
            found.append("the request's JSON")
        return found


def _editable_options(prompt: Prompt, request: Json) -> dict[str, Json]:
    return {name: value for name, value in prompt.options.items() if name in request and name not in _SET_BY_CODE}


def _parsed_object(text: str, what: str) -> dict[str, Json]:
    try:
        data = parse_json(text)
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except (ValueRefused, ValueError) as error:
        raise ValueRefused(f"{what}: {error}") from None
    if not isinstance(data, dict):
        raise ValueRefused(f"{what} must be a JSON object, in braces.")
    return data


def _contents(messages: list[PromptMessage]) -> list[PromptMessage]:
    return [message._replace(text_path=None) for message in messages]


def _message_changes(old: list[PromptMessage], new: list[PromptMessage]) -> list[str]:
    if len(old) != len(new):
        return [f"{counted(abs(len(new) - len(old)), 'message')} {'more' if len(new) > len(old) else 'fewer'}"]
    pairs = enumerate(zip(_contents(old), _contents(new), strict=True), 1)
    return [f"message {number} ({after.role})" for number, (before, after) in pairs if before != after]


def _option_changes(old: dict[str, Json], new: dict[str, Json]) -> list[str]:
    found = [f"no {name}" for name in old if name not in new]
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            found += _option_changes(old[name], value)
        elif name not in old or old[name] != value:
            found.append(f"{name} {shorten(json.dumps(value, ensure_ascii=False), _SHOWN_CHARACTERS)}")
    return found
