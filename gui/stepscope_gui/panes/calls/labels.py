"""The icons and the few words by which lists and the Calls pane name a call."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from stepscope.debug.calls.prices import dollars
from stepscope.debug.calls.view import CallView
from stepscope_gui.widgets import theme

STATUS_MARKS = {
    "done": ("✓", "done"),
    "reused": ("↺", "accent"),
    "failed": ("✕", "failed"),
    "interrupted": ("‖", "changed"),
    "in doubt": ("?", "changed"),
    "under way": ("…", "accent"),
}
"""A sign and a colour for each status."""

_ICONS = {
    "model": ("sparkle", "branch"),
    "tool": ("gear", "teal"),
    "effect": ("zap", "changed"),
    "read": ("eye", "accent"),
    "value": ("symbol-number", "dim"),
}
_ICON_MARGIN = 3


def paint_icon(painter: QPainter, square: QRectF, kind: str) -> None:
    name, role = _ICONS[kind]
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.tint(role, 0.2))
    painter.drawRoundedRect(square, 5, 5)
    inner = square.adjusted(_ICON_MARGIN, _ICON_MARGIN, -_ICON_MARGIN, -_ICON_MARGIN)
    theme.icon(name, role).paint(painter, inner.toRect())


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
