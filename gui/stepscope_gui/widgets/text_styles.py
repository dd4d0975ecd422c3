"""What the text views share that put users' text into boxes."""

from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor

from stepscope_gui.widgets import theme


def to_gap_at_end(cursor: QTextCursor, pixels: int = 6) -> None:
    """Qt keeps an empty line between boxes."""
    cursor.movePosition(QTextCursor.MoveOperation.End)
    gap = QTextBlockFormat()
    gap.setLineHeight(pixels, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
    cursor.setBlockFormat(gap)


def harmless(text: str) -> str:
    """Qt marks the ends of a box with these two characters."""
    return text.replace("\ufdd0", "\ufffd").replace("\ufdd1", "\ufffd")


def position_after(text: str) -> int:
    """Qt counts in UTF-16, where an emoji takes two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def text_style(role: str, scale: float = 1, *, bold: bool = False, mono: bool = False) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setFont(theme.font(scale, bold=bold, mono=mono))
    style.setForeground(theme.colour(role))
    return style
