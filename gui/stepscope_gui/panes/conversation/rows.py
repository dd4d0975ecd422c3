"""Writes one thing that was said into a row of a table: who, what, and in which step."""

import json
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextTable,
    QTextTableCellFormat,
)

from stepscope.debug.conversation.entries import NOWHERE, EntryAtStep
from stepscope.values.display import counted, full_text, plain, shorten
from stepscope.values.json_text import json_in, split_at_json
from stepscope.values.summaries import call_text, summary, text_summary
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.markdown import insert_markdown
from stepscope_gui.widgets.text_styles import harmless, text_style

LONGEST_SHOWN = 4000
FOLD, STEP, OPEN, EDIT_RESULT = "fold", "step", "open", "result"
"""What a link does to its row."""

_SMALL = 0.9
_LONGEST_LINE = 56
_LONGEST_NAME = 40
_SHORTEST_FOLDED = 80
_MOST_PIECES = 21
_SPEAKER_COLOURS = ("teal", "branch", "pink", "done")


class Row(NamedTuple):
    """One thing that was said, as it is shown."""

    said: EntryAtStep
    is_open: bool = False
    continues: bool = False
    """Whether the row above has the same speaker."""
    voice: int = 0
    """Which of the speakers it is, for its colour."""
    is_read_only: bool = False
    """Whether it is shown away from the debugger, and so without steps and without a way to edit it."""


def identity_of(said: EntryAtStep) -> object:
    """What stays the same when the conversation is read again."""
    return said.entry.moment, said.entry.part.key


def rows_of(
    shown: list[EntryAtStep], opened: set[object], voices: dict[str, int], *, is_read_only: bool = False
) -> list[Row]:
    """`opened` has the identities of those that are unfolded. `voices` numbers the speakers, and gains any new one."""
    rows = []
    for above, said in zip([None, *shown], shown, strict=False):
        continues = above is not None and (above.speaker, above.is_final) == (said.speaker, said.is_final)
        voice = voices.setdefault(said.speaker, len(voices))
        rows.append(Row(said, identity_of(said) in opened, continues, voice, is_read_only))
    return rows


def can_fold(said: EntryAtStep) -> bool:
    part = said.part
    if said.handed_to or part.kind == "picture":
        return False
    return _folds_whole(said) or len(_pieces(part.text)) > 1


def _folds_whole(said: EntryAtStep) -> bool:
    return said.part.kind != "text" or said.is_prompt or bool(json_in(said.part.text))


def _pieces(text: str) -> list[str]:
    return split_at_json(text, _SHORTEST_FOLDED)


def write_row(table: QTextTable, number: int, row: Row) -> None:
    said = row.said
    is_person = not said.entry.speaker
    cursors = []
    for column in range(3):
        look = QTextTableCellFormat()
        look.setPadding(4)
        look.setLeftPadding(8)
        look.setTopPadding(1 if row.continues else 5)
        if is_person or said.is_final:
            look.setBackground(theme.tint("accent" if is_person else "done", 0.11))
        if column == 0:
            look.setLeftBorder(3)
            look.setLeftBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
            look.setLeftBorderBrush(theme.colour("changed", 1.0 if said.is_new else 0.0))
        cell = table.cellAt(number, column)
        cell.setFormat(look)
        cursors.append(cell.firstCursorPosition())
    _write_speaker(cursors[0], row)
    _write_body(cursors[1], row)
    if not row.is_read_only:
        _write_step(cursors[2], said)


def _link(action: str, look: QTextCharFormat) -> QTextCharFormat:
    look.setAnchor(True)
    look.setAnchorHref(action)
    return look


def _write(cursor: QTextCursor, text: str, look: QTextCharFormat) -> None:
    cursor.insertText(harmless(text), look)


def _new_line(cursor: QTextCursor) -> None:
    if cursor.block().length() > 1:
        cursor.insertBlock(QTextBlockFormat(), QTextCharFormat())


def _write_speaker(cursor: QTextCursor, row: Row) -> None:
    said = row.said
    if not row.continues:
        colour = _SPEAKER_COLOURS[row.voice % len(_SPEAKER_COLOURS)]
        name = shorten(said.speaker, _LONGEST_NAME)
        _write(cursor, name, text_style(colour if said.entry.speaker else "accent", bold=True))


def _write_step(cursor: QTextCursor, said: EntryAtStep) -> None:
    right = QTextBlockFormat()
    right.setAlignment(Qt.AlignmentFlag.AlignRight)
    right.setTopMargin(1)
    cursor.setBlockFormat(right)
    if said.is_new:
        _write(cursor, "new  ", text_style("changed", _SMALL, bold=True))
    if said.changed != NOWHERE:
        _write(cursor, f"step {said.shown_moment.step}", _link(STEP, text_style("dim", _SMALL)))
    _write(cursor, said.entry.remark, text_style("dim", _SMALL))


def _write_body(cursor: QTextCursor, row: Row) -> None:
    said = row.said
    part = said.part
    if said.is_final:
        _write(cursor, "✓ Final answer", text_style("done", _SMALL, bold=True))
        _new_line(cursor)
    if said.handed_to:
        _write(cursor, "hands over to ", text_style("dim"))
        _write(cursor, said.handed_to, text_style("text", bold=True))
    elif part.kind == "picture" and part.text.startswith("data:"):
        _write(cursor, "Show the picture", _link(OPEN, text_style("accent")))
    elif part.kind == "picture":
        _write(cursor, f"A picture at {shorten(part.text, 200)}", text_style("dim"))
    elif _folds_whole(said):
        _write_fold(cursor, row, _heading(said))
        if row.is_open:
            _write_opened(cursor, row)
    else:
        _write_prose(cursor, row)
    if remark := _remark(said):
        _write(cursor, f"  ({remark})", text_style("dim", _SMALL))


def _write_fold(cursor: QTextCursor, row: Row, heading: list[tuple[str, QTextCharFormat]]) -> None:
    """The line on which a click opens or closes the row."""
    _write(cursor, "▾ " if row.is_open else "▸ ", _link(FOLD, text_style("dim")))
    for text, look in heading:
        _write(cursor, text, _link(FOLD, look))


def _write_prose(cursor: QTextCursor, row: Row) -> None:
    """The JSON within it is folded."""
    colour = "dim" if row.said.removed else "text"
    pieces = _pieces(row.said.part.text)
    if len(pieces) > _MOST_PIECES:
        pieces[_MOST_PIECES - 1 :] = ["".join(pieces[_MOST_PIECES - 1 :])]
    for number, piece in enumerate(pieces):
        if number % 2:
            _new_line(cursor)
            _write_fold(cursor, row, _named_heading("JSON", piece))
        if piece.strip() and (row.is_open or not number % 2):
            _new_line(cursor)
            _write_text(cursor, piece, colour)


def _remark(said: EntryAtStep) -> str:
    remarks = ["edited"] * said.is_edited + ["result edited"] * bool(said.result and said.result.is_edited)
    if said.removed:
        remarks.append(f"removed in step {said.removed.step}")
    return ", ".join(remarks)


def _one_line(text: str) -> str:
    value = json_in(text)
    if not value:
        return text_summary(text, _LONGEST_LINE) or "nothing"
    if isinstance(value, dict):
        return call_text("", value, _LONGEST_LINE)[1:].removesuffix(")")
    return summary(value, _LONGEST_LINE)


def _heading(said: EntryAtStep) -> list[tuple[str, QTextCharFormat]]:
    """The line that stands for it while it is folded."""
    part = said.part
    if part.kind == "call":
        pieces = [(call_text(part.tool, part.text, _LONGEST_LINE), text_style("teal", 0.95, mono=True))]
        return pieces + (_outcome(said.result) if said.result else [])
    if part.kind == "result":
        return [(said.entry.tool, text_style("teal", 0.95, mono=True)), *_outcome(said)]
    if part.kind == "question":
        return [
            ("asks to approve " if part.tool else "asks: ", text_style("dim")),
            (shorten(part.text, 400), text_style("text")),
        ]
    if part.kind == "answer":
        return [(part.text, text_style("text"))]
    if part.kind == "thought":
        name = "Reasoning"
    elif said.is_prompt:
        name = "System prompt" if part.role == "system" else "Prompt"
    else:
        name = "JSON"
    return _named_heading(name, part.text)


def _named_heading(name: str, text: str) -> list[tuple[str, QTextCharFormat]]:
    return [(f"{name}  ", text_style("dim", bold=True)), (_one_line(text), text_style("dim"))]


def _outcome(result: EntryAtStep) -> list[tuple[str, QTextCharFormat]]:
    if result.part.is_error:
        return [(f"  failed: {_one_line(result.part.text)}", text_style("failed"))]
    return [(f"  → {_one_line(result.part.text)}", text_style("dim"))]


def _write_opened(cursor: QTextCursor, row: Row) -> None:
    said = row.said
    part = said.part
    text = part.text
    if part.kind in ("question", "answer"):
        text = json.dumps(plain(part.value), ensure_ascii=False, default=str)
    _new_line(cursor)
    _write_text(cursor, text, is_data=part.kind not in ("text", "thought"))
    if said.result is not None:
        _new_line(cursor)
        _write(cursor, f"Result, in step {said.result.changed.step}  ", text_style("dim", _SMALL, bold=True))
        if not row.is_read_only:
            _write(cursor, "Edit", _link(EDIT_RESULT, text_style("accent", _SMALL)))
        _new_line(cursor)
        _write_text(cursor, said.result.part.text, is_data=True)


def _write_text(cursor: QTextCursor, text: str, colour: str = "text", *, is_data: bool = False) -> None:
    if value := json_in(text):
        text = full_text(value)
        is_data = True
    if is_data:
        _write(cursor, text[:LONGEST_SHOWN], text_style(colour, 0.95, mono=True))
    else:
        insert_markdown(cursor, harmless(text[:LONGEST_SHOWN]), colour)
    if (hidden := len(text) - LONGEST_SHOWN) > 0:
        _new_line(cursor)
        _write(cursor, f"Show all, with {counted(hidden, 'more character')}", _link(OPEN, text_style("accent", _SMALL)))
