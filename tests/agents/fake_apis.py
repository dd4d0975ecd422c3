"""How FakeModel answers in the APIs other than chat completions.

Each function takes a request's path and body, a Reply and the request's number, and gives an Answer.
"""

import base64
import json
import re
import struct
from typing import NamedTuple

_TEXT_FIELDS = ("content", "text", "input", "instructions", "system", "output")


class Answer(NamedTuple):
    """A response, whole and as a stream, with the tokens that it counts."""

    whole: dict
    events: list[dict]
    tokens: tuple[int, int]
    error_event: dict | None = None


def pieces(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def _words(data, key=""):
    if isinstance(data, dict):
        return sum(_words(value, name) for name, value in data.items())
    if isinstance(data, list):
        return sum(_words(each, key) for each in data)
    return len(data.split()) if isinstance(data, str) and key in _TEXT_FIELDS else 0


def _tokens(body, reply):
    return _words(body), len(f"{reply.text or ''} {reply.thought}".split()) + len(reply.calls)


def responses(path, body, reply, number):
    read, written = _tokens(body, reply)
    items = []
    events = []

    def add(item, begun, inner):
        place = {"output_index": len(items)}
        events.append({"type": "response.output_item.added", **place, "item": item | begun})
        events.extend({**place, "item_id": item["id"], **each, "type": f"response.{each['type']}"} for each in inner)
        events.append({"type": "response.output_item.done", **place, "item": item})
        items.append(item)

    def part_events(part_name, text_name, part, **more):
        yield {"type": f"{part_name}.added", "part": part | {"text": ""}}
        yield from ({"type": f"{text_name}.delta", "delta": piece, **more} for piece in pieces(part["text"]))
        yield {"type": f"{text_name}.done", "text": part["text"], **more}
        yield {"type": f"{part_name}.done", "part": part}

    if reply.thought:
        part = {"type": "summary_text", "text": reply.thought}
        inner = [
            each | {"summary_index": 0}
            for each in part_events("reasoning_summary_part", "reasoning_summary_text", part)
        ]
        item = {"id": f"rs_{number}", "type": "reasoning", "summary": [part], "encrypted_content": "when done"}
        add(item, {"summary": [], "encrypted_content": "when begun"}, inner)
        items[-1] = item | {"encrypted_content": "in the end"}
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        inner = [each | {"content_index": 0} for each in part_events("content_part", "output_text", part, logprobs=[])]
        item = {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
        add(item, {"content": [], "status": "in_progress"}, inner)
    for index, (name, given) in enumerate(reply.calls):
        arguments = json.dumps(given)
        inner = [{"type": "function_call_arguments.delta", "delta": piece} for piece in pieces(arguments)]
        inner.append({"type": "function_call_arguments.done", "arguments": arguments, "name": name})
        item = {"id": f"fc_{number}_{index}", "type": "function_call", "call_id": f"call_{number}_{index}"}
        item |= {"name": name, "arguments": arguments, "status": "completed"}
        add(item, {"arguments": "", "status": "in_progress"}, inner)

    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage |= {"input_tokens_details": {"cached_tokens": 1}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": body["model"], "error": None}
    whole |= {"instructions": body.get("instructions"), "tools": body.get("tools", []), "tool_choice": "auto"}
    whole |= {"parallel_tool_calls": True, "status": "completed", "output": items, "usage": usage}
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    events[:0] = [{"type": f"response.{stage}", "response": begun} for stage in ("created", "in_progress")]
    events.append({"type": "response.completed", "response": whole})
    events = [each | {"sequence_number": index} for index, each in enumerate(events)]
    return Answer(whole, events, (read, written), {"type": "error", "code": "server_error", "message": "Overloaded"})


def anthropic(path, body, reply, number):
    read, written = _tokens(body, reply)
    blocks = []
    events = []

    def add(block, begun, deltas):
        place = {"index": len(blocks)}
        events.append({"type": "content_block_start", **place, "content_block": block | begun})
        events.extend({"type": "content_block_delta", **place, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", **place})
        blocks.append(block)

    if reply.thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(reply.thought)]
        deltas.append({"type": "signature_delta", "signature": "c2ln"})
        block = {"type": "thinking", "thinking": reply.thought, "signature": "c2ln"}
        add(block, {"thinking": "", "signature": ""}, deltas)
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)]
        add({"type": "text", "text": reply.text}, {"text": ""}, deltas)
    for index, (name, given) in enumerate(reply.calls):
        deltas = [{"type": "input_json_delta", "partial_json": each} for each in ["", *pieces(json.dumps(given))]]
        add({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": given}, {"input": {}}, deltas)

    usage = {"input_tokens": read - 1, "cache_read_input_tokens": 1, "output_tokens": written}
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body.get("model", "claude")}
    begun = whole | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}
    events.insert(0, {"type": "message_start", "message": begun})
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": written}},
        {"type": "message_stop"},
    ]
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return Answer(whole | ending | {"content": blocks, "usage": usage}, events, (read, written), error)


def gemini(path, body, reply, number):
    read, written = _tokens(body, reply)
    thoughts = len(reply.thought.split())
    usage = {"promptTokenCount": read, "candidatesTokenCount": written - thoughts, "thoughtsTokenCount": thoughts}
    head = {"modelVersion": path.rpartition("/")[2].partition(":")[0], "responseId": f"r{number}"}

    def response(parts, is_last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not is_last:
            return {**head, "candidates": [candidate]}
        counted = usage | {"totalTokenCount": read + written}
        return {**head, "candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": counted}

    texts = [{"text": reply.thought, "thought": True}, {"text": reply.text}]
    texts = [each for each in texts if each["text"]]
    calls = [{"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2ln"} for name, given in reply.calls]
    chunks = [[part | {"text": piece}] for part in texts for piece in pieces(part["text"])] + ([calls] if calls else [])
    events = [response(parts, parts is chunks[-1]) for parts in chunks]
    error = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}
    return Answer(response(texts + calls, True), events, (read, written), error)


def openai_embeddings(path, body, reply, number):
    texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
    vectors = [[float(number), float(len(text))] for text in texts]
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack("<2f", *each)).decode() for each in vectors]
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    usage = {"prompt_tokens": _words(body), "total_tokens": _words(body)}
    return Answer({"object": "list", "model": body["model"], "data": data, "usage": usage}, [], (_words(body), 0))


def gemini_embeddings(path, body, reply, number):
    embeddings = [{"values": [float(number), float(_words(each))]} for each in body.get("requests", [body])]
    return Answer({"embeddings": embeddings} if "requests" in body else {"embedding": embeddings[0]}, [], (0, 0))


_PATHS = {
    r"/(v1|openai|openai/v1)/responses": responses,
    r"/v1/messages|.*:(rawPredict|streamRawPredict)": anthropic,
    r".*:(generateContent|streamGenerateContent)": gemini,
    r"/(v1|openai/deployments/[^/]+)/embeddings": openai_embeddings,
    r".*:(embedContent|batchEmbedContents)": gemini_embeddings,
}


def api_at(path):
    return next((api for pattern, api in _PATHS.items() if re.fullmatch(pattern, path)), None)
