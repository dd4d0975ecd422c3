"""The APIs that turn texts into vectors: OpenAI's and Gemini's."""

import base64
import struct

from stepscope.errors import ValueRefused
from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.apis.base import (
    Json,
    Prompt,
    PromptMessage,
    count_at,
    field,
    list_at,
    options_in,
    text_at,
    text_of_parts,
)
from stepscope.runtime.calls.apis.gemini import MODEL_IN_URL
from stepscope.runtime.calls.apis.over_http import AZURE_DEPLOYMENT, HttpApi
from stepscope.runtime.calls.apis.typed import parsed_or_text
from stepscope.values.changes import RawPath

_SHOWN_NUMBERS = 4
_LARGEST_FLOAT32 = 3.4e38


class OpenAIEmbeddings(HttpApi):
    """The format of POST /embeddings. A vector is a list, or 32-bit floats in base64."""

    name = "openai-embeddings"
    path_pattern = r"/embeddings/?$"
    model_pattern = AZURE_DEPLOYMENT

    def is_call(self, request: Json, path: str) -> bool:
        return "input" in request and bool(self.model_in(request, path))

    def read_request(self, request: Json, url: str) -> Prompt:
        inputs = list_at(request, "input")
        if inputs and not isinstance(inputs[0], int):
            messages = [_input(each, ("input", index)) for index, each in enumerate(inputs)]
        else:
            messages = [_input(field(request, "input"), ("input",))]
        return Prompt(self.model_in(request, url), [], [], messages, options_in(request, "model", "input"))

    def read_response(self, response: Json) -> list[PromptMessage]:
        return _answer_with([_numbers(field(each, "embedding")) for each in list_at(response, "data")])

    def usage_in(self, response: Json) -> TokenUsage | None:
        usage = field(response, "usage")
        return TokenUsage(count_at(usage, "prompt_tokens") or count_at(usage, "total_tokens")) if usage else None

    def response_for(self, typed: str, request: Json) -> Json:
        if list_at(whole := parsed_or_text(typed), "data"):
            return whole
        vectors: list[Json] = _typed_vectors(typed, len(self.read_request(request, "").messages))
        if field(request, "encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(each)}f", *each)).decode() for each in vectors]
        data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        return {"object": "list", "model": text_at(request, "model"), "data": data, "usage": usage}


class GeminiEmbeddings(HttpApi):
    """The format of :embedContent and :batchEmbedContents, and of :predict for an embedding model on Vertex AI."""

    name = "gemini-embeddings"
    path_pattern = r":(embedContent|batchEmbedContents|predict)$"
    model_pattern = MODEL_IN_URL

    def is_call(self, request: Json, path: str) -> bool:
        if path.endswith(":predict"):
            return "embedding" in self.model_in(request, path) and "instances" in request
        return "content" in request or "requests" in request

    def with_model(self, request: Json, url: str, model: str) -> tuple[Json, str]:
        model = model.removeprefix("models/")
        request, url = super().with_model(request, url, model)
        named = {"model": f"models/{model}"}
        if "requests" in request:
            return request | {"requests": [options_in(each) | named for each in list_at(request, "requests")]}, url
        return request | named if "model" in request else request, url

    def read_request(self, request: Json, url: str) -> Prompt:
        places: list[RawPath] = [("requests", index) for index in range(len(list_at(request, "requests")))]
        places += [()] if field(request, "content") else []
        messages = []
        for place in places:
            path = (*place, "content", "parts")
            text, text_path = text_of_parts(field(request, *path), path)
            messages.append(PromptMessage("user", text, text_path=text_path))
        for index, instance in enumerate(list_at(request, "instances")):
            messages.append(_input(field(instance, "content"), ("instances", index, "content")))
        options = options_in(field(request, "requests", 0) or request, "model", "content", "instances")
        return Prompt(self.model_in(request, url), [], [], messages, options)

    def read_response(self, response: Json) -> list[PromptMessage]:
        return _answer_with([list_at(each, "values") for each in _gemini_embeddings(response)])

    def usage_in(self, response: Json) -> TokenUsage | None:
        counted = sum(count_at(each, "statistics", "token_count") for each in _gemini_embeddings(response))
        counted = counted or count_at(response, "usageMetadata", "promptTokenCount")
        return TokenUsage(counted) if counted else None

    def response_for(self, typed: str, request: Json) -> Json:
        if _gemini_embeddings(whole := parsed_or_text(typed)):
            return whole
        embeddings = [{"values": each} for each in _typed_vectors(typed, len(self.read_request(request, "").messages))]
        if field(request, "instances"):
            return {"predictions": [{"embeddings": each} for each in embeddings]}
        return {"embeddings": embeddings} if field(request, "requests") else {"embedding": embeddings[0]}


def _gemini_embeddings(response: Json) -> list[Json]:
    predicted = [field(each, "embeddings") for each in list_at(response, "predictions")]
    single = field(response, "embedding")
    return [single] if single else list_at(response, "embeddings") or predicted


def _input(given: Json, path: RawPath) -> PromptMessage:
    if isinstance(given, str):
        return PromptMessage("user", given, text_path=path)
    return PromptMessage("user", f"[{len(list_at(given))} tokens]")


def _numbers(vector: Json) -> list[Json]:
    if not isinstance(vector, str):
        return list_at(vector)
    try:
        return [number for (number,) in struct.iter_unpack("<f", base64.b64decode(vector))]
    except (ValueError, struct.error):
        return []


def _answer_with(vectors: list[list[Json]]) -> list[PromptMessage]:
    lines = []
    for vector in vectors:
        shown = [f"{each:.4g}" if isinstance(each, float) else str(each) for each in vector[:_SHOWN_NUMBERS]]
        more = ", ..." if len(vector) > _SHOWN_NUMBERS else ""
        lines.append(f"[{len(vector)} numbers: {', '.join(shown)}{more}]")
    return [PromptMessage("assistant", "\n".join(lines))] if lines else []


def _typed_vectors(typed: str, count: int) -> list[list[float]]:
    data = parsed_or_text(typed)
    vectors = [data] if _is_vector(data) else list_at(data)
    if not vectors or len(vectors) != count or not all(map(_is_vector, vectors)):
        raise ValueRefused(f"It must have a list of numbers for each of the {count} texts, as in [[0.1, 0.2]].")
    return vectors


def _is_vector(data: Json) -> bool:
    numbers = list_at(data)
    return bool(numbers) and all(type(each) in (int, float) and abs(each) < _LARGEST_FLOAT32 for each in numbers)
