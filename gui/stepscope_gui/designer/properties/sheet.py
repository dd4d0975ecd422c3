"""A column of labelled fields, each of which writes its own part of the document."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLayout, QWidget

from stepscope.design.editing.document import Document
from stepscope.errors import StepscopeError
from stepscope.values.tree import MISSING
from stepscope_gui.designer.designer import Designer
from stepscope_gui.designer.edit_debouncer import Typist
from stepscope_gui.forms.fields import Field
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, column

Writer = Callable[[Document, Any], Any]
"""It is given MISSING for a field that was left blank."""


class Sheet(QWidget):
    def __init__(self, designer: Designer, typist: Typist, title: str, remark: str = "") -> None:
        super().__init__()
        self.designer = designer
        self._typist = typist
        self.fields: dict[str, Field] = {}
        self.first: Field | None = None
        """Where Enter on the canvas leads."""
        self.title = ElidedLabel(title, bold=True, scale=1.15)
        self.problems = Label("", "failed", wrap=True, scale=0.92)
        self.problems.hide()
        self._body = column(gap=12)
        heading = column(self.title, *([Label(remark, "dim", wrap=True, scale=0.92)] if remark else []), gap=3)
        self.setLayout(column(heading, self._body, self.problems, STRETCH, margins=(12, 8, 12, 12), gap=12))

    def add(self, part: QWidget | QLayout, label: str = "") -> None:
        self._body.addLayout(column(*([Label(label[:60], bold=True, scale=0.95)] if label else []), part, gap=4))

    def add_field(
        self,
        field: Field,
        value: Any,
        write: Writer,
        remark: str = "",
        *,
        as_typed: bool = True,
        label: str | None = None,
    ) -> None:
        """Unless `as_typed`, it is written when the user leaves it or presses Enter."""
        if value is not MISSING:
            field.set_value(value)
        refusal = Label("", "failed", wrap=True, scale=0.92)
        refusal.hide()

        def commit() -> None:
            try:
                data = MISSING if field.is_blank() else field.value()
                self.designer.apply(lambda document: write(document, data), field if as_typed else None)
            except StepscopeError as error:
                refusal.show_text(str(error))
            else:
                refusal.hide()

        def note_edit() -> None:
            self._typist.note(commit, after_a_pause=as_typed)
            self._watch(field)

        field.edited.connect(note_edit)
        self.fields[field.name] = field
        self._watch(field)
        remarks = [Label(remark, "dim", wrap=True, scale=0.9)] if remark else []
        self.add(column(field, refusal, *remarks, gap=3), field.name if label is None else label)

    def _watch(self, field: Field) -> None:
        for each in field.findChildren(QWidget):
            each.installEventFilter(self._typist)
            if isinstance(each, QComboBox):
                each.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
