"""Which model and tool calls to stop before. One rule serves a live run and its history."""

from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any, Literal

import msgspec

from stepscope.history.call_records import AttemptRecord
from stepscope.runtime.calls.apis.base import field, text_at
from stepscope.runtime.calls.apis.registry import api_named
from stepscope.values.codec import Codec
from stepscope.values.display import plain
from stepscope.values.tree import Tree

MODEL_NAMES = ("text", "messages", "options")
"""What a condition on a model call can read."""


class CallBreakpoint(msgspec.Struct, frozen=True):
    """A rule for the calls to stop before. A `tool` is any call that is no model's, such as a `ctx.effect`."""

    kind: Literal["model", "tool"]
    name: str = ""
    """It may have wildcards. Empty for any."""
    condition: str = ""

    def holds(self, call: AttemptRecord) -> bool:
        """Raises ExpressionError if the condition has no value for this call."""
        if call.how == "value" or call.is_model_call != (self.kind == "model"):
            return False
        name = call.name
        if call.is_model_call and not call.role:
            name = text_at(call.kwargs, "request", "model")
        if self.name and self.name != name and not fnmatchcase(name, self.name):
            return False
        return not self.condition or _is_true(self.condition, call)


def _is_true(condition: str, call: AttemptRecord) -> bool:
    from stepscope.values.views import Lazy, view  # late, so that a run without conditions never loads the evaluator

    values = _prompt_of(call) if call.is_model_call else {"args": call.args, "kwargs": call.kwargs, **call.kwargs}
    return bool(_parsed(condition).evaluate(Lazy({name: partial(view, tree) for name, tree in values.items()})))


@lru_cache(maxsize=64)
def _parsed(condition: str) -> Any:
    from stepscope.values.expressions import ParsedExpression

    return ParsedExpression(condition)


def _prompt_of(call: AttemptRecord) -> dict[str, Tree]:
    prompt = api_named(call.api).read_request(plain(field(call.kwargs, "request")), text_at(call.kwargs, "url"))
    messages = [{"role": each.role, "text": each.text} for each in (*prompt.instructions, *prompt.messages)]
    text = messages[-1]["text"] if messages else ""
    encode = Codec().encode
    return {"text": encode(text), "messages": encode(messages), "options": encode(prompt.options)}
