"""A call that waits at a breakpoint, in words."""

import json
from collections.abc import Iterator
from typing import Any

from stepscope.debug.calls.view import CallView
from stepscope.history.effects import Attempt
from stepscope.runtime.calls.apis.base import Prompt, PromptMessage
from stepscope.runtime.calls.stops import StoppedCall

NOT_ON_A_FLEET = "A fleet cannot stop before a model or tool call. Those breakpoints hold only in its history."
NOT_WITHOUT_RECORDING = "This run does not record model and tool calls, so it cannot stop before them."

_MOST_CHARACTERS = 5000
_MOST_MESSAGES = 50
_REUSE = {
    "no": "The call has not been made yet.",
    "yes": "The call will not be made again: its recorded result is reused.",
    "perhaps": "The call has not been made yet. If this history has an answer to the same request, that is reused.",
}


def _view_of(stopped: StoppedCall) -> CallView:
    return CallView(Attempt("", stopped.call, None))


def title_of(stopped: StoppedCall) -> str:
    view = _view_of(stopped)
    return f"Stopped before the {view.kind} {view.name or 'call'}, in {stopped.call.executor}"


def notes_on(stopped: StoppedCall) -> Iterator[str]:
    """What Continue and Stop will do."""
    if stopped.could_not_wait:
        yield "The call would block the window while it waits, so the run was cancelled before it was made."
        yield "Resume takes the step again in a separate process, where it can wait."
    elif stopped.reuse == "no" and stopped.call.how == "effect" and not stopped.call.keyed:
        yield "Continue makes the call. If it is in doubt, or its code has changed, you are asked first."
    else:
        yield _REUSE[stopped.reuse]
    if stopped.blocks_loop and not stopped.could_not_wait:
        yield "It is a blocking call in async code, so the rest of its separate process waits too."
    if stopped.within:
        yield f"It is made within {stopped.within}, which Stop would cut off."
    if stopped.problem:
        yield f"The condition {stopped.breakpoint.condition} has no value: {stopped.problem}"


def arguments_of(stopped: StoppedCall) -> list[str]:
    view = _view_of(stopped)
    if view.kind == "model":
        return list(_prompt_lines(view.prompt))
    named = view.request
    if view.kind != "tool":
        named = {f"args[{index}]": each for index, each in enumerate(named["args"])} | named["kwargs"]
    return [f"{name} = {_json(value)}" for name, value in named.items()] or ["It has no arguments."]


def _prompt_lines(prompt: Prompt) -> Iterator[str]:
    """The newest message comes first, since that is what a card has room for."""
    messages = [*prompt.instructions, *prompt.messages]
    yield from map(_message_line, messages[-1:])
    if earlier := messages[:-1]:
        yield "Before it, in order:"
        if len(earlier) > _MOST_MESSAGES:
            yield f"  ({len(earlier) - _MOST_MESSAGES:,} older messages)"
        yield from (f"  {_message_line(each)}" for each in earlier[-_MOST_MESSAGES:])
    if prompt.tools:
        yield f"Tools: {', '.join(tool.name for tool in prompt.tools)}"
    if prompt.options:
        yield f"Options: {_json(prompt.options)}"


def _message_line(message: PromptMessage) -> str:
    requests = [f"{each.name}({_json(each.arguments)})" for each in message.tool_requests]
    return f"{message.role}: {' '.join(filter(None, [_cut(message.text), *requests]))}"


def _json(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False, default=str))


def _cut(text: str) -> str:
    if len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[:_MOST_CHARACTERS]}… ({len(text):,} characters)"
