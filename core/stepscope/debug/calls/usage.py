"""Sums of model calls: how many were made and reused, their tokens, and what they cost."""

from collections.abc import Iterable
from typing import NamedTuple

from stepscope.debug.calls.prices import dollars
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.queries.chats import Tokens
from stepscope.values.display import counted


class Usage(NamedTuple):
    """What some model calls used, split into those that a server answered and those that were reused."""

    spent: Tokens = Tokens()
    reused: Tokens = Tokens()
    """What the reused answers had taken when they were made."""
    made_calls: int = 0
    failed_calls: int = 0
    """They are among those that were made."""
    reused_calls: int = 0
    uncounted_calls: int = 0
    """Those that were answered without a count of tokens."""
    priced_calls: int = 0
    cost: float = 0.0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(
            self.spent.plus(other.spent),
            self.reused.plus(other.reused),
            self.made_calls + other.made_calls,
            self.failed_calls + other.failed_calls,
            self.reused_calls + other.reused_calls,
            self.uncounted_calls + other.uncounted_calls,
            self.priced_calls + other.priced_calls,
            self.cost + other.cost,
        )

    def __bool__(self) -> bool:
        return bool(self.spent or self.reused or self.made_calls or self.reused_calls)

    def __str__(self) -> str:
        parts = []
        if self.spent:
            parts.append(str(self.spent))
        if self.reused:
            parts.append(f"{self.reused} reused")
        if self.uncounted_calls:
            parts.append(f"{counted(self.uncounted_calls, 'call')} without a count")
        return "; ".join(parts) or "none"

    def summary(self) -> list[str]:
        """As in: 6 model calls, 7,410 → 212 tokens, $0.015."""
        if not self.made_calls:
            return [f"{counted(self.reused_calls, 'model call')} reused"] if self.reused_calls else []
        parts = [counted(self.made_calls, "model call")]
        if self.failed_calls:
            parts[0] += f" ({self.failed_calls:,} failed)"
        answered = self.made_calls - self.failed_calls
        if self.spent:
            tokens = f"{self.spent.input:,} → {self.spent.output:,} tokens"
            parts.append(tokens + _share(answered - self.uncounted_calls, answered))
        if self.priced_calls:
            parts.append(dollars(self.cost) + _share(self.priced_calls, answered))
        if self.reused_calls:
            parts.append(f"{self.reused_calls:,} more reused")
        return parts


def _share(known: int, total: int) -> str:
    return f" for {known:,} of {total:,}" if known < total else ""


def usage_of_call(index: CallIndex, attempt: str, *, is_reused: bool = False) -> Usage:
    if not index.is_model_call(attempt):
        return Usage()
    view = CallView(index.outline(attempt))
    if view.kind != "model" or view.outcome is None or view.outcome.source == "typed":
        return Usage()
    tokens = Tokens(view.usage.input, view.usage.output) if view.usage else Tokens()
    if is_reused or view.outcome.source == "cache":
        return Usage(reused=tokens, reused_calls=1)
    if not view.attempt.is_done:
        return Usage(made_calls=1, failed_calls=1)
    if view.cost is None:
        return Usage(tokens, made_calls=1, uncounted_calls=int(view.usage is None))
    return Usage(tokens, made_calls=1, priced_calls=1, cost=view.cost)


def usage_of_calls(index: CallIndex, rows: Iterable[CallRow]) -> Usage:
    usage = Usage()
    for row in rows:
        if index.is_model_call(row.attempt):
            usage = usage.plus(usage_of_call(index, row.attempt, is_reused=row.is_reused))
    return usage
