"""The buttons that decide about one action, and the text that goes with a decision."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QGridLayout, QPushButton

from stepscope.values.approvals.model import Action, Decision, DecisionKind
from stepscope.values.approvals.wording import either
from stepscope_gui.forms.fields import Field, FieldError
from stepscope_gui.forms.text_boxes import Paragraphs
from stepscope_gui.forms.typed_choice import TypedChoice
from stepscope_gui.widgets.basics import Label, boxed, column, named, restyle, tip

KEYS: dict[DecisionKind, str] = {"approve": "1", "edit": "2", "reject": "3", "respond": "4"}
"""Not letters, or a person who types "approve" would choose Edit with its last one."""
_TONES: dict[DecisionKind, str] = {"approve": "done", "edit": "changed", "reject": "failed", "respond": "accent"}


def label_of(action: Action, kind: DecisionKind) -> str:
    return action.labels.get(kind, kind.capitalize())


class DecisionField(Field):
    """A button for each decision that an action allows. It begins with none chosen, and each has a key."""

    chosen = Signal()
    """By the user, and not by a draft."""

    def __init__(self, name: str, action: Action) -> None:
        super().__init__(name)
        self._action = action
        self.kind: DecisionKind | None = None
        self.buttons = {kind: self._button(kind) for kind in action.allowed}
        self._texts: dict[DecisionKind, str] = {}
        """A reason and a response are kept apart, so that one is never sent as the other."""
        self._text_label = Label("", "dim")
        self.editor = Paragraphs(3)
        self.editor.textChanged.connect(self._on_typing)
        self._text_part = boxed(column(self._text_label, self.editor))
        self._text_part.hide()
        self._grid = QGridLayout()
        self._grid.setSpacing(8)
        self._arrange(len(self.buttons))
        self.setLayout(column(self._grid, self._text_part, gap=10))
        self.setAccessibleName(name)
        self.setFocusProxy(next(iter(self.buttons.values())))
        words = {word: kind for kind in self.buttons for word in (KEYS[kind], label_of(action, kind).lower())}
        choices = {word: partial(self._on_click, kind) for word, kind in words.items()}
        TypedChoice(self, self.buttons.values(), choices, self._withdraw_approval)

    def _button(self, kind: DecisionKind) -> QPushButton:
        label = label_of(self._action, kind)
        made = QPushButton(label, autoDefault=False)
        made.setCheckable(True)
        made.setToolTip(tip(f"{label} ({KEYS[kind]})"))
        made.clicked.connect(partial(self._on_click, kind))
        return named(made, label)

    def make_narrow(self) -> None:
        """For a narrow column, in which four buttons do not fit side by side."""
        self._arrange(3 if len(self.buttons) == 3 else 2)

    def _arrange(self, columns: int) -> None:
        for index, each in enumerate(self.buttons.values()):
            self._grid.addWidget(each, *divmod(index, columns))

    @property
    def takes_text(self) -> bool:
        return self.kind == "respond" or (self.kind == "reject" and self._action.takes_reason)

    @property
    def text(self) -> str:
        return self._texts.get(self.kind, "").strip() if self.kind and self.takes_text else ""

    def choose(self, kind: DecisionKind | None, text: str | None = None) -> None:
        self.kind = kind
        if kind and text is not None:
            self._texts[kind] = text
        for each, button in self.buttons.items():
            label = label_of(self._action, each)
            button.setChecked(each == kind)
            button.setText(f"✓ {label}" if each == kind else label)
            restyle(button, "chosen", _TONES[each] if each == kind else "")
        self.setFocusProxy(self.buttons[kind or self._action.allowed[0]])
        if kind and self.takes_text:
            self._show_text_of(kind)
            self.setFocusProxy(self.editor)
        self._text_part.setVisible(self.takes_text)
        self.edited.emit()

    def _show_text_of(self, kind: DecisionKind) -> None:
        title = "Reason (optional)" if kind == "reject" else "Response"
        self._text_label.setText(title)
        self.editor.setAccessibleName(title)
        self.editor.setPlaceholderText(self._action.hints.get(kind, ""))
        self.editor.setPlainText(self._texts.get(kind, ""))

    def _on_click(self, kind: DecisionKind, _: bool = False) -> None:
        self.buttons[kind].setFocus()
        self.choose(kind)
        if self.takes_text:
            self.editor.setFocus()
            self.editor.moveCursor(QTextCursor.MoveOperation.End)
        self.chosen.emit()

    def _withdraw_approval(self) -> None:
        if self.kind == "approve":
            self.choose(None)

    def _on_typing(self) -> None:
        if self.kind:
            self._texts[self.kind] = self.editor.exact_text()
        self.edited.emit()

    def value(self) -> Decision:
        """Without the arguments of an edit."""
        if self.kind is None:
            raise FieldError(self, f"choose {either([label_of(self._action, kind) for kind in self.buttons])}.")
        if self.kind == "respond" and not self.text:
            raise FieldError(self, "write the response.")
        return Decision(self.kind, text=self.text)

    def is_blank(self) -> bool:
        return self.kind is None

    def draft(self) -> Any:
        return {"kind": self.kind, "texts": {kind: text for kind, text in self._texts.items() if text}}

    def restore_draft(self, data: Any) -> None:
        parts = data if isinstance(data, dict) else {}
        texts = parts["texts"] if isinstance(parts.get("texts"), dict) else {}
        self._texts = {kind: texts[kind] for kind in self.buttons if isinstance(texts.get(kind), str)}
        self.choose(next((kind for kind in self.buttons if kind == parts.get("kind")), None))
