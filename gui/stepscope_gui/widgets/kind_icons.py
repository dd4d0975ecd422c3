"""The icon and the colour of each kind of node and of call. A model looks the same in the graph as in a list."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.icons import glyph

_ICONS = {
    "agent": ("sparkle", "branch"),
    "model": ("sparkle", "branch"),
    "tool": ("gear", "teal"),
    "person": ("person", "changed"),
    "router": ("type-hierarchy-sub", "pink"),
    "http": ("globe", "accent"),
    "group": ("layers", "done"),
    "function": ("code", "dim"),
    "effect": ("zap", "changed"),
    "read": ("eye", "accent"),
    "value": ("symbol-number", "dim"),
}
_SHARE_OF_GLYPH = 0.66


def colour_of(kind: str) -> str:
    return _ICONS.get(kind, _ICONS["function"])[1]


def paint_icon(painter: QPainter, square: QRectF, kind: str, over: str = "panel") -> None:
    """As text, so that it is sharp at any zoom."""
    name, role = _ICONS.get(kind, _ICONS["function"])
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.tint(role, 0.2, over))
    painter.drawRoundedRect(square, 5, 5)
    character, font = glyph(name, round(square.height() * _SHARE_OF_GLYPH))
    painter.setFont(font)
    painter.setPen(theme.colour(role))
    painter.drawText(square, Qt.AlignmentFlag.AlignCenter, character)
