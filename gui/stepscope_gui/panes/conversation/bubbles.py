"""Messages one under the other, each in a tinted box. Text goes in through a cursor, so none is read as markup."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtGui import QShowEvent, QTextBlockFormat, QTextCursor, QTextFrameFormat, QTextOption
from PySide6.QtWidgets import QFrame, QTextEdit

from stepscope.debug.queries.chats import ChatTurn
from stepscope.values.display import counted
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.text_styles import harmless, text_style, to_gap_at_end

LONGEST_SHOWN = 4000

_COLOURS = {"user": "accent", "assistant": "done", "tool": "teal"}
_INDENT = 22


class Bubble(NamedTuple):
    """One message as it is shown, with a remark such as "new"."""

    turn: ChatTurn
    remark: str = ""


class Bubbles(QTextEdit):
    """The text view that shows a conversation's messages."""

    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName("Conversation")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setStyleSheet("QTextEdit { background: transparent; }")
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(10)
        self.setMinimumSize(60, 40)
        self._shown: tuple[str, list[Bubble]] = "", []
        self._starts: list[int] = []
        self._follows = True
        bar = self.verticalScrollBar()
        bar.rangeChanged.connect(self._follow)
        bar.actionTriggered.connect(lambda: setattr(self, "_follows", bar.sliderPosition() >= bar.maximum()))

    def _follow(self) -> None:
        """The end stays in view until the user scrolls away from it."""
        if self._follows:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._follow()

    def show_bubbles(self, bubbles: Sequence[Bubble], *, to_end: bool) -> None:
        """Lays out again only from the first that differs, so that streaming costs one bubble."""
        old = self._shown[1] if self._shown[0] == theme.name() else []
        kept = next(
            (i for i, (a, b) in enumerate(zip(old, bubbles, strict=False)) if a != b), min(len(old), len(bubbles))
        )
        if to_end:
            self._follows = True
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        if kept < len(self._starts):
            cursor.setPosition(self._starts[kept])
            cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            del self._starts[kept:]
        for bubble in bubbles[kept:]:
            self._add(cursor, bubble)
        cursor.endEditBlock()
        self._shown = theme.name(), list(bubbles)
        self._follow()

    def _add(self, cursor: QTextCursor, bubble: Bubble) -> None:
        turn = bubble.turn
        colour = _COLOURS.get(bubble.turn.role, "dim")
        to_gap_at_end(cursor)
        self._starts.append(cursor.position())
        box = QTextFrameFormat()
        box.setBackground(theme.tint(colour, 0.12))
        box.setPadding(7)
        if turn.role == "user":
            box.setLeftMargin(_INDENT)
        elif turn.role in ("assistant", "tool"):
            box.setRightMargin(_INDENT)
        cursor.insertFrame(box)
        cursor.setBlockFormat(QTextBlockFormat())
        cursor.insertText(turn.role or "other", text_style(colour, 0.88, bold=True))
        about = [turn.speaker[:80], str(turn.tokens or "")]
        cursor.insertText("".join(f" · {each}" for each in about if each), text_style("dim", 0.88))
        if bubble.remark:
            cursor.insertText(f" · {bubble.remark}", text_style("changed", 0.88, bold=True))
        if turn.text:
            cursor.insertText("\n" + harmless(turn.text[:LONGEST_SHOWN]), text_style("text", mono=turn.role == "tool"))
        if (hidden := len(turn.text) - LONGEST_SHOWN) > 0:
            cursor.insertText(
                f"\n… and {counted(hidden, 'more character')}, which Copy includes.", text_style("dim", 0.88)
            )
        for call in turn.calls:
            cursor.insertText(f"\n→ {harmless(call)}", text_style("teal", 0.95, mono=True))
        to_gap_at_end(cursor)
