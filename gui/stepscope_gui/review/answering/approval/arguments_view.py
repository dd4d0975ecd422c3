"""Shows an action's description and arguments, to be read."""

import json
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFormLayout, QWidget

from stepscope.values.display import counted, shorten
from stepscope_gui.review.reading.card import link
from stepscope_gui.review.reading.fitted_text import FittedText
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, column, row, tip
from stepscope_gui.widgets.dialogs import viewable
from stepscope_gui.widgets.markdown import insert_markdown
from stepscope_gui.widgets.text_styles import harmless, text_style

Opener = Callable[[str, Any], None]
"""Opens a value, given with its name, in the viewer."""

MOST_ARGUMENTS = 40
LONGEST_NAME = 32


def readable(name: str, value: Any, room: int, open_value: Opener, *, is_markdown: bool = False) -> QWidget:
    """Text as it is, and any other value as JSON. What is longer than `room` characters opens in the viewer."""
    is_text = isinstance(value, str) and bool(value.strip())
    text = value if is_text else _json_text(value, room)
    shown = FittedText(name, partial(_write, shorten(text, room), is_markdown=is_markdown, is_code=not is_text))
    shown.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # or Tab would stop at each argument
    if len(text) <= room:
        return shown
    words = f"Read all {len(text):,} characters" if is_text else "Read all of it"
    return boxed(column(shown, row(link(words, partial(open_value, name, value)), STRETCH), gap=2))


def _write(text: str, cursor: QTextCursor, *, is_markdown: bool, is_code: bool) -> None:
    if is_markdown:
        insert_markdown(cursor, harmless(text))
    else:
        cursor.insertText(harmless(viewable(text)), text_style("text", mono=is_code))


def _json_text(value: Any, room: int) -> str:
    """On one line if that is short. It stops soon after `room` characters."""
    pieces = json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value)
    text = "".join(islice(pieces, room + 1))
    return json.dumps(value, ensure_ascii=False) if len(text) < 100 else text


def name_label(name: str) -> Label:
    label = Label(shorten(name, LONGEST_NAME), "dim")
    label.setToolTip(tip(name if len(name) > LONGEST_NAME else ""))
    return label


def arguments_view(name: str, arguments: Any, room: int, open_value: Opener) -> QWidget:
    """Each argument beside its name. Together they get about `room` characters."""
    if not isinstance(arguments, dict):
        return readable(name, arguments, room, open_value)
    if not arguments:
        return Label("It has no arguments.", "dim")
    rows = QFormLayout()
    rows.setContentsMargins(0, 0, 0, 0)
    rows.setHorizontalSpacing(18)
    rows.setVerticalSpacing(8)
    rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    shown = list(islice(arguments.items(), MOST_ARGUMENTS))
    for key, value in shown:
        label = name_label(key)
        label.setAlignment(Qt.AlignmentFlag.AlignTop)
        rows.addRow(label, readable(key, value, room // len(shown), open_value))
    if len(arguments) > len(shown):
        everything = link(f"Read all {counted(len(arguments), 'argument')}", partial(open_value, name, arguments))
        rows.addRow(row(everything, STRETCH))
    return boxed(rows)
