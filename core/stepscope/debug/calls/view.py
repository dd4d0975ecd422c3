"""One attempt at a recorded call, read in the same way for every engine and provider."""

from functools import cached_property
from typing import Literal

from stepscope.debug.calls.prices import cost_of
from stepscope.history.call_records import TokenUsage
from stepscope.history.effects import Attempt
from stepscope.runtime.calls.apis.base import Json, Prompt, PromptMessage, field, text_at
from stepscope.runtime.calls.apis.registry import api_named
from stepscope.values.display import plain

ShownKind = Literal["model", "tool", "effect", "read", "value"]


class CallView:
    """A recorded call as the window and the command line show it. Each part is worked out when it is first used."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.record = attempt.record
        self.outcome = attempt.outcome
        self.api = api_named(attempt.record.api)

    @property
    def kind(self) -> ShownKind:
        if self.record.is_model_call:
            return "model"
        if self.record.role == "tool":
            return "tool"
        return "read" if self.record.how == "cached" else self.record.how

    @property
    def name(self) -> str:
        if self.record.is_model_call and not self.record.role:
            return text_at(self.request, "model")
        return self.record.name

    @property
    def url(self) -> str:
        return text_at(self.record.kwargs, "url") or text_at(self.record.kwargs, "base_url")

    @cached_property
    def request(self) -> Json:
        """A model's request as it was sent, a tool's arguments, or else `args` and `kwargs`."""
        if self.kind == "model":
            return plain(field(self.record.kwargs, "request"))
        if self.kind == "tool":
            return plain(self.record.kwargs)
        return {"args": plain(self.record.args), "kwargs": plain(self.record.kwargs)}

    @cached_property
    def response(self) -> Json:
        """None unless it returned."""
        if self.outcome is None or not self.attempt.is_done:
            return None
        if self.kind == "model" and self.outcome.source == "typed":
            return self.api.response_for(self.outcome.result, self.request)
        return plain(self.outcome.result)

    @cached_property
    def prompt(self) -> Prompt:
        """Of a model call."""
        return self.api.read_request(self.request, self.url)

    @cached_property
    def answers(self) -> list[PromptMessage]:
        """Of a model call."""
        return [] if self.response is None else self.api.read_response(self.response)

    @property
    def seconds(self) -> float | None:
        """How long it took when it was made."""
        if self.outcome is None or self.outcome.source != "call":
            return None
        return max(0.0, self.outcome.at - self.record.at)

    @cached_property
    def usage(self) -> TokenUsage | None:
        """None if it is no model call, or its server did not count."""
        if self.kind != "model" or self.outcome is None or self.outcome.source == "typed":
            return None
        return self.outcome.usage or self.api.usage_in(self.response)

    @cached_property
    def cost(self) -> float | None:
        if self.usage is None or self.outcome is None:
            return None
        return cost_of(self.usage, [self.outcome.model, self.name], self.url, self.record.at)
