"""Finds the tools that a hand-written loop runs as plain functions, which no hook sees."""

import contextlib

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.errors import DamagedError
from stepscope.history.document import CheckpointData


def unrecorded_tools_after(index: CallIndex, checkpoint: CheckpointData) -> list[str]:
    """The names of the tools whose results a model got after the checkpoint, though no such call is on record.

    A conversation grows, so each executor's last prompt is enough. One that has effects or reads of its own may have
    made its tools' calls through them, under any name.
    """
    recorded = {begun.name for begun in index.begun.values() if not begun.is_model_call}
    declaring = {each.executor for each in index.begun.values() if not each.role and each.how in ("effect", "read")}
    last = {}
    for key in index.model_calls:
        begun = index.begun[key]
        if begun.role and begun.step > checkpoint.record.step and begun.executor not in ("", *declaring):
            last[begun.executor] = key
    names: set[str] = set()
    for key in last.values():
        with contextlib.suppress(DamagedError):  # the branch reports that, if it needs the call
            names |= _answered_tools(CallView(index.attempt(key)))
    return sorted(names - recorded)


def _answered_tools(call: CallView) -> set[str]:
    """Only those that the model was offered, since others came with the conversation."""
    messages = call.prompt.messages
    answered = {message.answers for message in messages}
    asked = {each.name for message in messages for each in message.tool_requests if (each.id or each.name) in answered}
    return asked & {tool.name for tool in call.prompt.tools}
