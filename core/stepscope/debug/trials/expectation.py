"""The expression by which a trial judges each fork."""

from collections.abc import Callable
from typing import Any

from stepscope.debug.calls.view import CallView
from stepscope.debug.queries.conditions import CheckpointCondition, pending_deliveries
from stepscope.debug.trials.continuation import Continuation
from stepscope.graph.topology import Topology
from stepscope.values.display import shorten
from stepscope.values.expressions import ExpressionError
from stepscope.values.tree import Tree
from stepscope.values.views import Items

_NAMES = ("last_answer", "tools_called", "tool_calls")


class Expectation:
    """A condition on a fork's last checkpoint, which can also read what happened since the fork began."""

    def __init__(self, text: str, topology: Topology) -> None:
        try:
            self._condition = CheckpointCondition(text, topology, _NAMES)
        except ExpressionError as error:
            raise ExpressionError(f"Cannot judge by {shorten(text, 200)!r}. {error}") from None

    def holds(self, continuation: Continuation) -> bool:
        """Raises ExpressionError if it has no value there."""
        names: dict[str, Callable[[], Any]] = {
            "last_answer": lambda: continuation.last_answer,
            "tools_called": lambda: Items([call.name for call in continuation.tool_calls]),
            "tool_calls": lambda: Items([_described(call) for call in continuation.tool_calls]),
        }
        end = continuation.end
        return self._condition.holds(end, pending_deliveries(end.record.messages), names)

    def on_recording(self, recorded: Continuation) -> tuple[str, bool]:
        """A sentence on how it judges the recorded run, and whether it has a value there."""
        try:
            verdict = "passes" if self.holds(recorded) else "fails"
        except ExpressionError as error:
            return f"The expression has no value where the recorded run ends: {error}", False
        return f"The recorded run {verdict}.", True


def _described(call: CallView) -> Tree:
    result = call.outcome.result if call.outcome is not None and call.attempt.is_done else None
    return {"name": call.name, "args": call.record.kwargs or call.record.args or {}, "result": result}


def examples_for(recorded: Continuation) -> list[str]:
    """Expressions to begin from, with the workflow's own names."""
    examples = ['"sorry" not in last_answer.lower()']
    for name in dict.fromkeys(call.name for call in recorded.tool_calls):
        examples += [f"{name!r} in tools_called", f"{name!r} not in tools_called"]
    examples += [f"shared.{key}" for key in recorded.end.document["shared"].get("", {}) if key.isidentifier()][:3]
    return [*examples, "len(outputs) > 0"]
