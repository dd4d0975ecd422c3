"""Records the calls of an embedding client, unless one leads to an HTTP request that is recorded instead."""

from functools import partial
from typing import Any

from agent_framework import Embedding, GeneratedEmbeddings

from stepscope.adapters.agent_framework.calls import chat_format
from stepscope.adapters.agent_framework.calls.values import CallCodec
from stepscope.runtime.calls.apis.base import Json
from stepscope.runtime.calls.apis.embeddings import OpenAIEmbeddings
from stepscope.runtime.calls.intercepted import CallDescription, RecordedResult
from stepscope.runtime.calls.scope import current_scope


async def recorded_embeddings(client: Any, ask: "partial[Any]", values: Any) -> Any:
    """What `ask` gives for the values. The record's result has the vectors, and its details all else."""
    scope = current_scope()
    assert scope is not None
    codec = CallCodec(scope.codec)
    options = ask.keywords.get("options")
    model = chat_format.model_of(client, options or {})
    request = chat_format.without_keys(dict(options or {})) | {"model": model, "input": values}
    arguments = {"request": codec.encode(request), "url": ""}
    identity = [chat_format.method_of(client, ask.func), arguments]
    description = CallDescription("model", model, arguments, identity, api=OpenAIEmbeddings.name, is_provisional=True)
    call = await scope.begin_async(description)
    if call.recorded is not None:
        return _rebuilt(codec, call.recorded, request, options)
    with call.running():
        if call.edit is None:
            made = await ask(values)
        else:
            edited = call.edit.request_for(request)
            changed = {name: item for name, item in edited.items() if name != "input" and item != request.get(name)}
            made = await ask(edited["input"], options={**(options or {}), **changed})
        if not isinstance(made, GeneratedEmbeddings):  # a stand-in of the user's own, which could not be rebuilt
            call.forget()
        if not call.is_forgotten:
            data = [{"index": index, "embedding": each.vector} for index, each in enumerate(made)]
            whole = vars(made) | {"options": None}  # they may hold a key
            details = {"whole": whole, "each": [vars(each) | {"vector": None} for each in made]}
            call.finish(codec.encode({"data": data}), codec.encode(details), chat_format.usage_in(made.usage))
    return made


def _rebuilt(codec: CallCodec, recorded: RecordedResult, request: Json, options: Any) -> Any:
    if recorded.error is not None:
        raise recorded.error
    response = codec.decode(recorded.value)
    if recorded.typed is not None:
        response = OpenAIEmbeddings().response_for(recorded.typed, request)
    rebuilt: Any = GeneratedEmbeddings([Embedding(each["embedding"]) for each in response["data"]])
    if recorded.details is not None:
        details = codec.decode(recorded.details)
        vars(rebuilt).update(details["whole"])
        for embedding, fields in zip(rebuilt, details["each"], strict=True):
            vars(embedding).update(fields, vector=embedding.vector)
    rebuilt.options = options
    return rebuilt
