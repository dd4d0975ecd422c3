"""The signs and the few words by which lists and the Calls pane name a call."""

from stepscope.debug.calls.prices import dollars
from stepscope.debug.calls.view import CallView

STATUS_MARKS = {
    "done": ("✓", "done"),
    "reused": ("↺", "accent"),
    "failed": ("✕", "failed"),
    "interrupted": ("‖", "changed"),
    "in doubt": ("?", "changed"),
    "under way": ("…", "accent"),
}
"""A sign and a colour for each status."""


def name_of(call: CallView) -> str:
    return call.name or call.kind


def seconds_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:,.1f} s"


def tokens_text(call: CallView) -> str:
    return f"{call.usage.input:,} → {call.usage.output:,}" if call.usage else ""


def figures_text(call: CallView) -> str:
    """Its time, tokens and cost, as far as they are known."""
    tokens = f"{tokens_text(call)} tokens" if call.usage else ""
    cost = "" if call.cost is None else dollars(call.cost)
    return joined(seconds_text(call.seconds), tokens, cost)


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))
