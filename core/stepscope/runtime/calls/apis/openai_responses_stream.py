"""Puts the events of OpenAI's Responses API together, and takes a response apart again."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.runtime.calls.apis.base import Json, field, list_at, options_in, text_at
from stepscope.runtime.calls.apis.over_http import DONE, StreamAssembler, StreamShape, pieces_of


class _StreamedText(NamedTuple):
    """How the text of one type of item or part is streamed."""

    event: str
    """The name of its events, without `.delta` or `.done`."""
    key: str


_TEXTS = {
    "function_call": _StreamedText("response.function_call_arguments", "arguments"),
    "custom_tool_call": _StreamedText("response.custom_tool_call_input", "input"),
    "output_text": _StreamedText("response.output_text", "text"),
    "refusal": _StreamedText("response.refusal", "refusal"),
    "reasoning_text": _StreamedText("response.reasoning_text", "text"),
    "summary_text": _StreamedText("response.reasoning_summary_text", "text"),
}
_TEXT_KEYS = dict(_TEXTS.values())
_PART_EVENTS = {"summary": "response.reasoning_summary_part", "content": "response.content_part"}
"""For each list of parts that an item may have."""
_ANNOTATION_EVENT = "response.output_text.annotation"


class ResponseAssembler(StreamAssembler):
    """A response in the making. The last event has all of it, but an item may differ from one event to the next."""

    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, Json] = {}
        self._first: Json = {}

    def add(self, event: Json) -> None:
        if event == DONE:
            return
        name, _, stage = event["type"].rpartition(".")
        if name == "response" and "response" in event:
            self._add_response(event["response"], stage)
        elif name == "response.output_item":
            self._add_item(event["output_index"], event["item"], stage)
        elif name in _TEXT_KEYS:
            if stage == "delta":
                self.append(self._holder_of(event), _TEXT_KEYS[name], event["delta"], _name_of(event))
        elif name not in (*_PART_EVENTS.values(), _ANNOTATION_EVENT) and "output_index" in event:
            self.shape.setdefault(f"{event['output_index']}.other", []).append(event)

    def _add_response(self, response: Json, stage: str) -> None:
        self.response = {**response, "output": response.get("output") or list(self._items.values())}
        self._first = self._first or response
        if stage not in ("completed", "incomplete"):
            return
        self.is_whole = True
        self.is_over = True
        first = options_in(self._first, "tools")  # which may hold keys
        self.shape["first"] = {key: value for key, value in first.items() if value != self.response.get(key)}
        for index, item in self._items.items():
            if item != field(self.response, "output", index):
                self.shape[f"{index}.done"] = item

    def _add_item(self, index: int, item: Json, stage: str) -> None:
        if stage == "added":
            self.shape[f"{index}.added"] = item
            self.has_begun = self.has_begun or "call_id" in item
        self._items[index] = {**item, **{key: [*item[key]] for key in _PART_EVENTS if item.get(key)}}
        self.response["output"] = list(self._items.values())

    def _holder_of(self, event: Json) -> Json:
        """The item or the part whose text an event continues."""
        item = self._items.setdefault(event.get("output_index", 0), {"type": "message", "role": "assistant"})
        for key in _PART_EVENTS:
            if (index := event.get(f"{key}_index")) is not None:
                item[key] = item.get(key) or []
                if index >= len(item[key]):
                    item[key].append({})
                return item[key][index]
        return item


def _name_of(place: Json) -> str:
    parts = [f"{key}{place[f'{key}_index']}" for key in _PART_EVENTS if f"{key}_index" in place]
    return ".".join([str(place.get("output_index", 0)), *parts])


def response_events(response: Json, shape: StreamShape) -> Iterator[Json]:
    first = {**response, "status": "in_progress", "output": [], "usage": None, **shape.get("first", {})}
    yield {"type": "response.created", "response": first}
    yield {"type": "response.in_progress", "response": first}
    for index, item in enumerate(list_at(response, "output")):
        yield from _item_events(shape.get(f"{index}.done", item), index, shape)
    stage = "incomplete" if field(response, "status") == "incomplete" else "completed"
    yield {"type": f"response.{stage}", "response": response}


def _item_events(item: Json, index: int, shape: StreamShape) -> Iterator[Json]:
    place = {"output_index": index, "item_id": text_at(item, "id")}
    added = shape.get(f"{index}.added") or _emptied(item)
    yield {"type": "response.output_item.added", "output_index": index, "item": added}
    yield from list_at(shape, f"{index}.other")
    yield from _text_events(item, place, shape)
    for key, name in _PART_EVENTS.items():
        for number, part in enumerate(list_at(item, key)):
            part_place = {**place, f"{key}_index": number}
            yield {"type": f"{name}.added", **part_place, "part": _emptied(part)}
            yield from _text_events(part, part_place, shape)
            yield {"type": f"{name}.done", **part_place, "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _emptied(holder: Json) -> Json:
    """An item or a part as it is when it begins."""
    empty = options_in(holder, "encrypted_content")
    empty |= {key: [] for key in (*_PART_EVENTS, "annotations") if list_at(holder, key)}
    if streamed := _TEXTS.get(text_at(holder, "type")):
        empty[streamed.key] = ""
    if "status" in empty:
        empty["status"] = "in_progress"
    return empty


def _text_events(holder: Json, place: Json, shape: StreamShape) -> Iterator[Json]:
    kind = text_at(holder, "type")
    if kind not in _TEXTS:
        return
    name, key = _TEXTS[kind]
    more: dict[str, Json] = {"logprobs": []} if kind == "output_text" else {}
    for piece in pieces_of(text_at(holder, key), shape, _name_of(place)):
        yield {"type": f"{name}.delta", **place, "delta": piece, **more}
    for number, annotation in enumerate(list_at(holder, "annotations")):
        yield {"type": f"{_ANNOTATION_EVENT}.added", **place, "annotation_index": number, "annotation": annotation}
    more |= {each: holder[each] for each in ("name", "logprobs") if each in holder}
    yield {"type": f"{name}.done", **place, key: text_at(holder, key), **more}
