"""Gives an agent the changed arguments of an approved call, and the reason for a rejection, through middleware.

The framework's response holds neither. From 1.17 it runs the call that it asked about, whatever the response has.
"""

import functools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

from agent_framework import (
    ChatMiddleware,
    ChatMiddlewareLayer,
    Content,
    FunctionMiddleware,
    Message,
    ResponseStream,
    normalize_messages,
)

from stepscope.values.approvals.agent_framework import DETAILS


class _ChangeArguments(FunctionMiddleware):
    """Runs tools with a person's arguments. The model still has its own, so the result tells it of the change."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments

    async def process(self, context: Any, call_next: Callable[[], Awaitable[None]]) -> None:
        arguments = self._arguments.get(context.metadata.get("call_id"))
        response = context.metadata.get("approval_response")
        if arguments is None or response is None:
            await call_next()
            return
        text = json.dumps(arguments, ensure_ascii=False)
        if response.function_call.parse_arguments() != arguments:
            context.arguments = json.loads(text)  # a copy, since the tool may change it
        await call_next()
        note = f"The user changed the arguments of this call to {text}."
        if isinstance(context.result, str):
            context.result = f"{context.result}\n{note}"
        elif isinstance(context.result, list) and all(isinstance(each, Content) for each in context.result):
            context.result = [*context.result, Content.from_text(note)]


class _TellReasons(ChatMiddleware):
    """Adds each reason to the result that the framework made up for the rejected call.

    A message of its own would stand between the call and that result, which providers refuse.
    """

    def __init__(self, reasons: dict[str, str]) -> None:
        self._reasons = reasons

    async def process(self, context: Any, call_next: Callable[[], Awaitable[None]]) -> None:
        self.add_to(context.messages)
        await call_next()

    def add_to(self, messages: Sequence[Any]) -> None:
        for content in reversed(_contents_of(messages)):  # an earlier call may have had the same id
            if content.type == "function_result" and content.call_id in self._reasons:
                # In place, so that the agent's history has it too.
                content.result = f"{content.result} Reason: {self._reasons.pop(content.call_id)}"
                content.items = [Content.from_text(content.result)]


def _contents_of(messages: Sequence[Any]) -> list[Any]:
    return [content for message in messages for content in message.contents]


def _details_in(messages: Any, name: str) -> dict[str, Any]:
    """By the id of the call."""
    given = messages if isinstance(messages, (list, tuple)) else [messages]
    contents = _contents_of(normalize_messages([each for each in given if isinstance(each, (Message, Content))]))
    found: dict[str, Any] = {}
    for content in contents:
        if content.type == "function_result":  # the call is settled, as in a conversation that another agent had
            found.pop(content.call_id, None)
        elif content.type == "function_approval_response" and name in content.additional_properties.get(DETAILS, ()):
            found[content.function_call.call_id] = content.additional_properties[DETAILS][name]
    return found


def run_with_decisions(run: Callable[..., Any], agent: Any, messages: Any, keywords: dict[str, Any]) -> Any:
    """Call `run`, which is that of `agent`."""
    arguments = _details_in(messages, "arguments")
    reasons = _details_in(messages, "reason")
    middleware: list[Any] = [_ChangeArguments(arguments)] if arguments else []
    teller = _TellReasons(reasons)
    if reasons and isinstance(agent.client, ChatMiddlewareLayer):
        middleware.append(teller)
    if not middleware:
        return run(messages, **keywords)
    # Before the agent's own middleware, which must see the arguments that the tool gets.
    client_keywords = dict(keywords.get("client_kwargs") or {})
    client_keywords["middleware"] = [*middleware, *client_keywords.get("middleware", ())]
    keywords = keywords | {"client_kwargs": client_keywords}
    if not arguments:
        return run(messages, **keywords)
    edited = _EditedRun(run, agent, keywords, arguments, teller)
    if keywords.get("stream"):
        return ResponseStream(edited.updates(messages), finalizer=lambda _: edited.response)
    return edited.complete(messages)


class _EditedRun:
    """An agent's run with changed arguments.

    Newer versions ask again once middleware has changed a call. If they ask about just the arguments that the person
    gave, that is approved already, and the agent goes on. A request about any others is left to the person.
    """

    def __init__(
        self,
        run: Callable[..., Any],
        agent: Any,
        keywords: dict[str, Any],
        arguments: dict[str, Any],
        teller: _TellReasons,
    ) -> None:
        self._run = functools.partial(run, **keywords)
        self._session = keywords.get("session")
        self._agent = agent
        self._arguments = arguments
        self._teller = teller
        self.response: Any = None

    def _is_approved(self, request: Any) -> bool:
        if not request.additional_properties.get("_replacement_approval_request"):
            return False
        call = request.function_call
        return bool(call.parse_arguments() == self._arguments.get(call.call_id))

    def _next_input(self) -> list[Message]:
        """Empty unless all that the response asks is approved already."""
        requests = self.response.user_input_requests
        if not requests or not all(map(self._is_approved, requests)):
            self._teller.add_to(self.response.messages)  # the model may only be called in a later run
            return []
        approvals = Message("user", [each.to_function_approval_response(True) for each in requests])
        is_kept_by_provider = getattr(self._session, "service_session_id", None)
        if is_kept_by_provider or self._agent.require_per_service_call_history_persistence:
            # Its history only grows with a call of the model, so it lacks the results of the other calls.
            return [*self._results(), approvals]
        return [approvals]

    def _results(self) -> list[Message]:
        return [each for each in self.response.messages if not _asks(each)]

    def _continue_with(self, response: Any) -> None:
        response.messages = [*self._results(), *response.messages]
        self.response = response

    async def complete(self, messages: Any) -> Any:
        self.response = await self._run(messages)
        if given := self._next_input():
            self._continue_with(await self._run(given))
        return self.response

    async def updates(self, messages: Any) -> AsyncIterator[Any]:
        stream = self._run(messages)
        held = []
        async for update in stream:
            if _asks(update):
                held.append(update)
            else:
                yield update
        self.response = await stream.get_final_response()
        given = self._next_input()
        if not given:
            for update in held:
                yield update
            return
        stream = self._run(given)
        async for update in stream:
            yield update
        self._continue_with(await stream.get_final_response())


def _asks(message: Any) -> bool:
    """Whether a message, or an update of a stream, has only requests to a person."""
    return bool(message.contents) and all(content.user_input_request for content in message.contents)
