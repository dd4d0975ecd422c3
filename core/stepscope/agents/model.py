"""A chat model at any endpoint that speaks OpenAI's API. Its answers are cached by their requests."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

import stepscope as ss
from stepscope.agents.endpoint import MAX_REASON_BYTES, Endpoint, ModelError
from stepscope.agents.reasoning import uses_tools, with_reasoning_as_required
from stepscope.agents.replies import Message, Reply, as_text, is_fragment, reply_of
from stepscope.agents.requests import canonical, messages_of, plain
from stepscope.agents.summaries import truncate
from stepscope.agents.tools import Function, Toolbox

_log = logging.getLogger("stepscope.agents")

_NOT_OPTIONS = {
    "api_key": "Keys come from the environment: give the variable's name as api_key_env.",
    "extra_headers": "It would be recorded with each call. OPENAI_CUSTOM_HEADERS goes to OPENAI_BASE_URL.",
    "messages": "Give them as the prompt.",
    "model": "Give its name to Model.",
    "stream_options": "Usage is always asked for.",
}


class Model:
    """A chat model whose answers are recorded and cached. `options`, such as `temperature`, go into every request."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        stream: bool = True,
        max_age: float | None = None,
        timeout: float = 120,
        retries: int = 2,
        **options: Any,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ss.StepscopeError(f"A model needs the name that its endpoint knows it by, not {name!r}.")
        if api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", api_key_env):
            raise ss.StepscopeError("api_key_env takes the name of an environment variable, in capitals, not the key.")
        self.name = name
        self._endpoint = Endpoint(base_url, api_key_env, timeout, retries)
        self._stream = stream
        self._max_age = max_age
        self._options = _checked(options)
        if base_url is not None:
            self._endpoint.url  # noqa: B018 - refuses a bad one now

    async def complete(
        self,
        ctx: ss.Context,
        prompt: str | Iterable[Message],
        *,
        stream: bool | None = None,
        max_age: float | None = None,
        **options: Any,
    ) -> Reply:
        """One call. It changes no conversation and runs no tool."""
        given = {name: value for name, value in (self._options | _checked(options)).items() if value is not None}
        request = plain({"model": self.name, "messages": messages_of(prompt), **given})
        streams = self._stream if stream is None else stream
        was_sent = False

        def stream_text(text: str) -> None:
            if text:
                ctx.stream(text)

        async def send(**call_identity: Any) -> dict[str, Any] | str:  # a person may type text in its place
            nonlocal was_sent
            was_sent = True
            return await self._endpoint.complete(with_reasoning_as_required(request), stream_text if streams else None)

        async def send_edited(edit: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
            edited = with_reasoning_as_required(edit(request))
            return await self._endpoint.complete(edited, stream_text if streams else None)

        vars(send)["_stepscope_send_edited"] = send_edited  # see runtime/calls/resending.py
        vars(send)["_stepscope_is_fragment"] = is_fragment  # see runtime/calls/fragments.py
        call_identity = {"request": canonical(request), "base_url": self._endpoint.url}
        recorded = await ctx.cached("model", send, max_age=self._max_age_or_default(max_age), **call_identity)
        reply = reply_of(recorded, len(request["messages"]), uses_tools=uses_tools(request))
        if streams and not was_sent:
            stream_text(reply.text)
        if is_fragment(recorded):
            self._report_incomplete(reply, _problem_with(recorded, self.name))
        return reply

    def _report_incomplete(self, reply: Reply, problem: str) -> None:
        _log.warning(problem)

    async def chat(
        self,
        ctx: ss.Context,
        conversation: list[Message],
        *,
        tools: Iterable[Function] = (),
        reads: Iterable[Function] = (),
        max_turns: int = 10,
        max_age: float | None = None,
        **options: Any,
    ) -> Reply:
        """Call the model, and the tools that it asks for, until it answers. All of it is added to `conversation`.

        Each of `tools` runs as an effect. `reads` are tools that are safe to repeat. A tool with a parameter `ctx`
        is called as it is, and records its own calls.
        """
        if not isinstance(conversation, list):
            raise ss.StepscopeError(f"A conversation is a list of messages, not a {type(conversation).__name__}.")
        toolbox = Toolbox(tools, reads)
        for _ in range(max_turns):
            offered: Any = toolbox.descriptions or None
            reply = await self.complete(ctx, conversation, max_age=max_age, tools=offered, **options)
            conversation.append(reply.message)
            if not reply.tool_calls:
                return reply
            for call in reply.tool_calls:
                result = await toolbox.answer(ctx, call, self._max_age_or_default(max_age))
                conversation.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise ModelError(f"{self.name} still asked for tools after {max_turns} turns. Raise max_turns to allow more.")

    def _max_age_or_default(self, max_age: float | None) -> float | None:
        return self._max_age if max_age is None else max_age


def _problem_with(fragment: dict[str, Any], model: str) -> str:
    reason = fragment["finish_reason"]
    problem = f"The answer of {model} is incomplete: its finish reason is {reason!r}."
    if said := fragment.get("content" if reason == "refusal" else "error"):
        problem += f" It said: {truncate(as_text(said), MAX_REASON_BYTES)}"
    if fragment.get("tool_calls"):
        problem += " The tools that it began to call are not run."
    return problem


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    for name in options.keys() & _NOT_OPTIONS.keys():
        raise ss.StepscopeError(f"{name} is not an option of a model. {_NOT_OPTIONS[name]}")
    more = options.pop("extra_body", None) or {}
    return options | dict(more)
