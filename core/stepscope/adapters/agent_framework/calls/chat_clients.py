"""Records the calls of a chat client. If one leads to an HTTP request that is followed, that is recorded instead."""

import inspect
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from agent_framework import ChatResponse, ChatResponseUpdate, Content, ResponseStream

from stepscope.adapters.agent_framework.calls import chat_format
from stepscope.adapters.agent_framework.calls.chat_edits import keywords_for
from stepscope.adapters.agent_framework.calls.values import RAW, CallCodec
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import field
from stepscope.runtime.calls.apis.openai_chat import FrameworkChat
from stepscope.runtime.calls.intercepted import (
    CallDescription,
    InterceptedCall,
    Objection,
    RecordedResult,
    read_too_far,
)
from stepscope.runtime.calls.scope import CallScope, current_scope
from stepscope.values.display import plain
from stepscope.values.tree import Tree

_OWN_KEYWORDS = ("messages", "options", "stream")
_NOT_KEPT = (RAW, "_response_format", "_value_parsed")
_END = object()


def recorded_response(client: Any, ask: "partial[Any]") -> Any:
    """What `ask` gives, which calls the client: a stream, or something to await."""
    scope = current_scope()
    assert scope is not None
    call = _ChatCall(scope, client, ask)
    if ask.keywords.get("stream"):
        return ResponseStream(call.updates(), finalizer=call.final_response)
    return call.whole()


class _ChatCall:
    """One call of a chat client, below the loop in which the framework calls tools.

    Its record's details have the fields of the `response`, and whether that `has_format`. For a stream they have those
    of the `updates` too, and whether it was `left_early`.
    """

    def __init__(self, scope: CallScope, client: Any, ask: "partial[Any]") -> None:
        keywords = ask.keywords
        self._scope = scope
        self._codec = CallCodec(scope.codec)
        self._ask = ask
        self._client = type(client).__name__
        self._method = chat_format.method_of(client, ask.func)
        options = keywords.get("options") or {}
        self._format = options.get("response_format")
        self._model = chat_format.model_of(client, options)
        others = {name: item for name, item in keywords.items() if name not in _OWN_KEYWORDS}
        self._request = chat_format.request_json(self._model, keywords.get("messages") or (), options, others)
        self._is_streamed = bool(keywords.get("stream"))
        self._updates: list[Tree] = []
        self._response: Any = None

    async def _begin(self) -> InterceptedCall:
        encode = self._codec.encode
        description = CallDescription(
            "model",
            self._model,
            {"request": encode(self._request), "url": ""},
            identity=[self._method, encode(chat_format.identity_of(self._request))],
            api=FrameworkChat.name,
            object_to=self._object_to,
            is_provisional=True,
        )
        if not self._scope.is_open:  # the call was only awaited after its handler had ended
            return InterceptedCall(description)
        return await self._scope.begin_async(description)

    def _edited_keywords(self, call: InterceptedCall) -> dict[str, Any]:
        if call.edit is None:
            return {}
        return keywords_for(call.edit.request_for(self._request), self._request, self._ask.keywords)

    async def whole(self) -> Any:
        call = await self._begin()
        if call.recorded is not None:
            return self._recorded_response(call.recorded)
        with call.running():
            response = await self._ask(**self._edited_keywords(call))
            self._finish(call, response)
        return response

    async def updates(self) -> AsyncIterator[Any]:
        call = await self._begin()
        if call.recorded is not None:
            self._response = self._recorded_response(call.recorded)
            for update in self._recorded_updates(call.recorded):
                yield update
            if field(call.recorded.details, "left_early"):
                raise read_too_far(self._model)
            return
        with call.running():
            stream = self._ask(**self._edited_keywords(call))
            if inspect.isawaitable(stream) and not isinstance(stream, ResponseStream):
                stream = await stream
            source = aiter(stream)
        leave = partial(self._leave, call)
        self._scope.open_streams.add(leave)
        try:
            while (update := await _next_update(call, source)) is not _END:
                call.note_first_token()
                if not call.is_forgotten:
                    self._updates.append(self._fields_of(update))  # now, since the framework changes it
                yield update
        except GeneratorExit:
            call.note_last_token()
            if hasattr(stream, "close"):
                await stream.close()
            raise
        self._scope.open_streams.discard(leave)
        with call.running():
            has_finalizer = isinstance(stream, ResponseStream)
            self._response = await stream.get_final_response() if has_finalizer else self._response_so_far()
            self._finish(call, self._response, updates=self._updates)

    def _leave(self, call: InterceptedCall, error: BaseException | None) -> None:
        """The handler has ended before the stream. If it ended well, it had read all that it wanted."""
        if error is not None:
            call.fail(error)
            return
        self._finish(call, self._response_so_far(), updates=self._updates, left_early=True)

    def _response_so_far(self) -> Any:
        return ChatResponse.from_updates([self._rebuilt(ChatResponseUpdate(), fields) for fields in self._updates])

    async def final_response(self, updates: Sequence[Any]) -> Any:
        """The framework also asks for it if the stream was closed early."""
        if self._response is not None:
            return self._response
        return ChatResponse.from_updates(updates, output_format_type=self._format)

    def _finish(self, call: InterceptedCall, response: Any, **more: Tree) -> None:
        if call.is_forgotten:
            return
        if not isinstance(response, ChatResponse):  # the framework says what is wrong with it
            call.fail(TypeError(f"{self._client} gave a {type(response).__name__}, which is not a ChatResponse"))
            return
        has_format = getattr(response, "_response_format", None) is not None
        details = {"response": self._fields_of(response), "has_format": has_format, **more}
        shown = self._codec.encode(chat_format.response_json(response, self._model))
        call.finish(shown, details, chat_format.usage_in(response.usage_details), str(response.model or ""))

    def _fields_of(self, item: Any) -> dict[str, Tree]:
        """Of a response or an update."""
        fields = {name: value for name, value in vars(item).items() if value is not None and name not in _NOT_KEPT}
        return {name: self._codec.encode(value) for name, value in fields.items()}

    def _rebuilt(self, blank: Any, fields: dict[str, Tree]) -> Any:
        vars(blank).update({name: self._codec.decode(tree) for name, tree in fields.items()})
        return blank

    def _object_to(self, recorded: RecordedResult) -> Objection | None:
        """An answer that cannot be given back whole is asked for again."""
        if field(recorded.details, "left_early") and not self._is_streamed:
            return Objection()
        try:
            self._codec.decode(recorded.details)
        except ValueRefused:
            return Objection()
        return None

    def _recorded_response(self, recorded: RecordedResult) -> Any:
        if recorded.error is not None:
            raise recorded.error
        if recorded.details is None:
            shown = plain(recorded.value)
            if recorded.typed is not None:
                shown = FrameworkChat().response_for(recorded.typed, self._request)
            return chat_format.response_from(shown, self._model, self._format)
        fields = recorded.details["response"]
        response_format = self._format if recorded.details["has_format"] else None
        response = self._rebuilt(ChatResponse(response_format=response_format), fields)
        response._value_parsed = "_value" in fields
        return response

    def _recorded_updates(self, recorded: RecordedResult) -> list[Any]:
        if field(recorded.details, "updates") is not None:
            return [self._rebuilt(ChatResponseUpdate(), fields) for fields in recorded.details["updates"]]
        return _updates_of(self._response)


async def _next_update(call: InterceptedCall, source: AsyncIterator[Any]) -> Any:
    with call.running():
        return await anext(source, _END)


def _updates_of(response: Any) -> list[Any]:
    """A stream of an answer that was given whole."""
    common = {name: getattr(response, name) for name in ("response_id", "conversation_id", "model", "created_at")}
    updates = [
        ChatResponseUpdate(
            contents=list(each.contents),
            role=each.role,
            author_name=each.author_name,
            message_id=each.message_id,
            **common,
        )
        for each in response.messages
    ]
    updates = updates or [ChatResponseUpdate(**common)]
    last = updates[-1]
    last.finish_reason = response.finish_reason
    last.continuation_token = response.continuation_token
    last.additional_properties = dict(response.additional_properties) or None
    if response.usage_details:
        last.contents.append(Content.from_usage(response.usage_details))
    return updates
