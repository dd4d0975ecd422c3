"""Carries a person's edit of a recorded request over to the request that the user's code makes now."""

import json
from collections.abc import Mapping
from difflib import SequenceMatcher

from stepscope.runtime.calls.apis.base import Json, ModelApi
from stepscope.values.secrets import PLACEHOLDER


class RequestEdit:
    """The difference between a recorded request and its edited copy.

    The record lacks the secrets, and may have other ids. So whatever was not edited is sent as the code has it.
    """

    def __init__(self, api: ModelApi, recorded: Json, edited: Json, model: str, secrets: Mapping[str, str]) -> None:
        """`model` is empty unless it was changed. `secrets` has the text of each label in the code's request."""
        self._api = api
        self._recorded = recorded
        self._edited = edited
        self._model = model
        self._secrets = secrets

    def request_for(self, request: Json) -> Json:
        """What to send in place of the code's request."""
        return self._merged(self._recorded, self._edited, request)

    def body_for(self, body: bytes | str) -> bytes:
        """The same for the body of an HTTP request. One that was not edited keeps its bytes, which may be signed."""
        request = json.loads(body)
        edited = self.request_for(request)
        if edited is request:
            return body.encode() if isinstance(body, str) else body
        return json.dumps(edited).encode()

    def url_for(self, url: str) -> str:
        """Where to send it. Gemini and Azure name the model in the path."""
        if not self._model:
            return url
        return self._api.with_model(self._edited, url, self._model)[1]

    def _merged(self, recorded: Json, edited: Json, real: Json) -> Json:
        if _text_of(edited) == _text_of(recorded):
            return real
        if type(recorded) is type(edited) is type(real) is dict:
            return self._merged_fields(recorded, edited, real)
        if type(recorded) is type(edited) is type(real) is list and len(recorded) == len(real):
            return self._merged_items(recorded, edited, real)
        return self._with_secrets(edited)

    def _merged_fields(self, recorded: dict[str, Json], edited: dict[str, Json], real: dict[str, Json]) -> Json:
        merged = {key: value for key, value in real.items() if key in edited or key not in recorded}
        for key, value in edited.items():
            if key in recorded and key in real:
                merged[key] = self._merged(recorded[key], value, real[key])
            else:
                merged[key] = self._with_secrets(value)
        return merged

    def _merged_items(self, recorded: list[Json], edited: list[Json], real: list[Json]) -> Json:
        matcher = SequenceMatcher(None, list(map(_text_of, recorded)), list(map(_text_of, edited)), autojunk=False)
        merged: list[Json] = []
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            new = edited[new_start:new_end]
            if len(new) == end - start:
                merged += map(self._merged, recorded[start:end], new, real[start:end])
            else:
                merged += self._with_secrets(new)
        return merged

    def _with_secrets(self, data: Json) -> Json:
        if isinstance(data, str):
            return PLACEHOLDER.sub(lambda match: self._secrets.get(match[1], match[0]), data)
        if isinstance(data, list):
            return [self._with_secrets(item) for item in data]
        if isinstance(data, dict):
            return {key: self._with_secrets(item) for key, item in data.items()}
        return data


def _text_of(data: Json) -> str:
    """Unlike ==, it tells 1 from true."""
    return json.dumps(data, sort_keys=True)
