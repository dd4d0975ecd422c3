"""The field in which a stored value is changed. Its kind and its size follow the value."""

import json
import re
from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from stepscope.errors import ValueRefused
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from stepscope.values.pandas_types import TABLE_TAGS
from stepscope.values.parts import size_of
from stepscope.values.schemas import parse_json
from stepscope.values.tree import MISSING, PAYLOAD, TYPE, Tree, dumps, tag_of
from stepscope_gui.forms.text_boxes import GrowingText, Paragraphs
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import column, combo, named, tip

LARGEST_PREFILLED = 1_000_000

_NOT_PREFILLED = ("bytes", "bytearray", *TABLE_TAGS)
_LONGEST_LINE = 60
_CHARACTERS_IN_A_LINE = 70
_FEWEST_LINES = 4
_MOST_LINES = 18
_CHANGED_BY_QT = re.compile("[\r\u2029\ufdd0\ufdd1]")
"""A text box turns these into line breaks."""


class ValueField(QWidget):
    """A choice for a bool or an enum, a text box for text, and JSON for all else."""

    edited = Signal()
    resized = Signal()

    def __init__(self, tree: Tree, enums: Mapping[str, list[str]]) -> None:
        """`enums` has the members of each enum that the code is known to have."""
        super().__init__()
        self.is_edited = False
        is_prefilled = tree is not MISSING and tag_of(tree) not in _NOT_PREFILLED and _fits(tree)
        data = plain(tree) if is_prefilled else ""
        self._choices = _choices_for(tree, enums)
        self._is_text = type(tree) is str or (is_prefilled and type(data) is str and size_of(tree) is None)
        self._line_break = "\n"
        if self._is_text and "\r\n" in data and data.count("\n") == data.count("\r\n"):
            self._line_break = "\r\n"
        text = data.replace(self._line_break, "\n") if self._is_text else _json_text(data) if is_prefilled else ""
        needs_escapes = self._is_text and bool(_CHANGED_BY_QT.search(text))
        self.is_tall = "\n" in text or len(text) > _LONGEST_LINE or (tree is not MISSING and not is_prefilled)

        self.box = named(Paragraphs(_lines_for(text)) if self.is_tall else GrowingText(), "New value")
        self.box.setFont(theme.font(mono=not (self._is_text and self.is_tall)))
        self.box.setPlainText(json.dumps(data) if needs_escapes else text)
        self.box.setPlaceholderText(_placeholder(tree, is_prefilled))
        if not self.is_tall:
            self.box.selectAll()
        self.choice = combo("New value")
        self.choice.addItems(list(self._choices))
        self.choice.setCurrentIndex(list(self._choices.values()).index(data) if self._choices else -1)
        self.as_json = QCheckBox("JSON")
        self.as_json.setChecked(needs_escapes)
        self.as_json.setToolTip(tip("Type it as JSON, to give it another type, such as null"))
        self.setLayout(column(self.choice, self.box, gap=0))
        if not (self._is_text or self._choices):
            self.as_json.hide()
        self._show_editor()
        self.box.textChanged.connect(self._note_edit)
        self.choice.currentIndexChanged.connect(self._note_edit)
        self.as_json.toggled.connect(self._switch)

    def user_input(self) -> UserInput:
        if self.as_json.isChecked():
            return UserInput(self.box.exact_text(), is_json=True)
        if self._choices or self._is_text:
            return UserInput(json.dumps(self._data()), is_json=True)
        return UserInput(self.box.exact_text())

    def _data(self) -> object:
        if self._choices:
            return self._choices[self.choice.currentText()]
        return self.box.exact_text().replace("\n", self._line_break)

    def _note_edit(self) -> None:
        self.is_edited = True
        self.edited.emit()

    def _switch(self, is_json: bool) -> None:
        if is_json:
            self.box.setPlainText(_json_text(self._data()))
        elif not self._choices:
            self.box.setPlainText(_text_in(self.box.exact_text()).replace("\r\n", "\n"))
        self._show_editor()
        self.setFocus()
        self.resized.emit()

    def _show_editor(self) -> None:
        is_choice = bool(self._choices) and not self.as_json.isChecked()
        self.choice.setVisible(is_choice)
        self.box.setVisible(not is_choice)
        self.setFocusProxy(self.choice if is_choice else self.box)


def _fits(tree: Tree) -> bool:
    return len(tree if type(tree) is str else dumps(tree)) <= LARGEST_PREFILLED


def _choices_for(tree: Tree, enums: Mapping[str, list[str]]) -> dict[str, object]:
    """By what each is called, the JSON that stands for it."""
    if type(tree) is bool:
        return {"True": True, "False": False}
    if tag_of(tree) == "enum" and tree[PAYLOAD] in (members := enums.get(tree[TYPE], [])):
        return {name: name for name in members}
    return {}


def _json_text(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False)
    if len(text) > _LONGEST_LINE:
        text = json.dumps(data, ensure_ascii=False, indent=2)
    return _CHANGED_BY_QT.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _text_in(typed: str) -> str:
    """What was typed stays as it is, unless it is the JSON of a text."""
    try:
        data = parse_json(typed)
    except ValueRefused:
        return typed
    return data if type(data) is str else typed


def _lines_for(text: str) -> int:
    lines = text.count("\n") + 2 + len(text) // _CHARACTERS_IN_A_LINE
    return min(max(lines, _FEWEST_LINES), round(_MOST_LINES / theme.magnification()))


def _placeholder(tree: Tree, is_prefilled: bool) -> str:
    if tree is MISSING:
        return "JSON, or plain text"
    if is_prefilled:
        return ""
    if tag_of(tree) in TABLE_TAGS:
        return f"A {tag_of(tree)} is edited a cell at a time: press Esc, open it as a table, and press F2 on a cell."
    if tag_of(tree) in _NOT_PREFILLED:
        return "Bytes cannot be shown as text. What you type here replaces them all, as UTF-8."
    advice = "Type a whole new value, or edit one of its parts." if size_of(tree) else "What you type replaces it all."
    return f"It has more than {LARGEST_PREFILLED:,} characters, too many to edit here. {advice}"
