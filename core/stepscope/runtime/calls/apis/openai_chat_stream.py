"""Puts a stream of chat completion chunks together, and takes a completion apart again."""

from collections.abc import Iterator

from stepscope.runtime.calls.apis.base import Json, field, list_at, options_in, text_at
from stepscope.runtime.calls.apis.over_http import DONE, StreamAssembler, StreamShape, pieces_of

_SENT_WHOLE = ("role", "id", "type", "name", "format")
"""Some servers repeat these in each chunk."""


class ChatAssembler(StreamAssembler):
    """A chat completion in the making."""

    def __init__(self) -> None:
        super().__init__()
        self.response.update({"object": "chat.completion", "choices": []})
        self._choices: dict[int, Json] = {}
        self._tool_calls: dict[tuple[int, Json], int] = {}
        """For a choice and a tool call's `index`, the call's position in the message."""

    def add(self, event: Json) -> None:
        if event == DONE:
            self.is_whole = True
            self.is_over = True
            return
        for key, value in options_in(event, "object", "choices", "obfuscation").items():
            if value or key not in self.response:
                self.response[key] = value
        for choice in list_at(event, "choices"):
            self._add_choice(choice)
        self.is_whole = bool(self._choices) and all(each["finish_reason"] for each in self._choices.values())

    def _add_choice(self, chunk: Json) -> None:
        index = chunk.get("index") or 0
        if index not in self._choices:
            message = {"role": "assistant", "content": None}
            self._choices[index] = {"index": index, "message": message, "finish_reason": None}
            self.response["choices"] = [self._choices[each] for each in sorted(self._choices)]
        choice = self._choices[index]
        self._merge(choice["message"], options_in(chunk.get("delta"), "tool_calls"), str(index))
        for call in list_at(chunk, "delta", "tool_calls"):
            self._add_tool_call(index, call)
        for key, value in options_in(chunk, "index", "delta", "message").items():
            if key == "logprobs" and value:
                self._merge(choice, {key: value}, str(index))
            elif value or key not in choice:
                choice[key] = value

    def _add_tool_call(self, index: int, delta: Json) -> None:
        calls = self._choices[index]["message"].setdefault("tool_calls", [])
        key = (index, delta.get("index"))
        position = self._tool_calls.get(key)
        # Some servers give all calls one index.
        if position is None or (text_at(delta, "function", "name") and delta.get("id") != calls[position].get("id")):
            position = len(calls)
            self._tool_calls[key] = position
            calls.append({})
            self.has_begun = True
        self._merge(calls[position], options_in(delta, "index"), f"{index}.{position}")

    def _merge(self, target: Json, delta: Json, name: str) -> None:
        for key, value in delta.items():
            if isinstance(value, str) and key not in _SENT_WHOLE:
                self.append(target, key, value, f"{name}.{key}")
            elif isinstance(value, list):
                target[key] = target.get(key) or []
                target[key].extend(value)
            elif isinstance(value, dict):
                target[key] = target.get(key) or {}
                self._merge(target[key], value, name)
            elif value or key not in target:
                target[key] = value


def chat_events(response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
    head = options_in(response, "choices", "usage") | {"object": "chat.completion.chunk"}
    chunks = [
        {**head, "choices": [part]}
        for index, choice in enumerate(list_at(response, "choices"))
        for part in _choice_chunks(choice, index, shape)
    ]
    if usage := field(response, "usage"):
        if field(request, "stream_options", "include_usage"):
            chunks.append({**head, "choices": [], "usage": usage})
        elif shape and chunks:  # as from a server that counts unasked
            chunks[-1]["usage"] = usage
    yield from chunks
    yield DONE


def _choice_chunks(choice: Json, index: int, shape: StreamShape) -> Iterator[Json]:
    message = options_in(field(choice, "message"), "tool_calls")
    texts = [key for key, value in message.items() if isinstance(value, str) and key not in _SENT_WHOLE]
    texts.sort(key=lambda key: key == "content")  # a model reasons first
    deltas: list[Json] = [{key: piece} for key in texts for piece in pieces_of(message[key], shape, f"{index}.{key}")]
    for position, call in enumerate(list_at(choice, "message", "tool_calls")):
        deltas += [{"tool_calls": [{"index": position, **each}]} for each in _call_deltas(call, shape, index, position)]
    first = {"role": "assistant", **options_in(message, *texts), **(deltas[0] if deltas else {})}
    for delta in [first, *deltas[1:]]:
        yield {"index": index, "delta": delta, "finish_reason": None}
    yield {**options_in(choice, "message"), "index": index, "delta": {}}


def _call_deltas(call: Json, shape: StreamShape, index: int, position: int) -> list[Json]:
    pieces = pieces_of(text_at(call, "function", "arguments"), shape, f"{index}.{position}.arguments")
    if not pieces:
        return [options_in(call)]
    first = {**call, "function": {**call["function"], "arguments": pieces[0]}}
    return [first, *({"function": {"arguments": piece}} for piece in pieces[1:])]
