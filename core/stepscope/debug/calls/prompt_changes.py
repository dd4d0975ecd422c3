"""What differs between a model call's prompt and that of the call before."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from stepscope.debug.sequence_changes import Matcher, Stretch
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.values.tree import MISSING

T = TypeVar("T")


def compare_messages(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> list[Stretch]:
    def content(message: PromptMessage) -> Hashable:
        requests = repr([(each.name, each.arguments) for each in message.tool_requests])
        return message.role, message.speaker, message.text, requests

    return Matcher().stretches([content(each) for each in old], [content(each) for each in new])


def changed_names(old: Mapping[str, T], new: Mapping[str, T]) -> list[str]:
    """Those that were added, changed or removed."""
    return [name for name in {**new, **old} if old.get(name, MISSING) != new.get(name, MISSING)]
