"""A column of labelled fields, each of which writes its own part of the document."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLayout, QWidget

from stepscope.design.editing.document import DesignDocument
from stepscope.errors import StepscopeError
from stepscope.values.tree import MISSING
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_debouncer import EditDebouncer
from stepscope_gui.forms.fields import Field
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, column

FieldWriter = Callable[[DesignDocument, Any], Any]
"""Writes a field's value into the document. It is given MISSING for a field that was left blank."""


class PropertySheet(QWidget):
    """A column of labelled fields, each of which writes its own part of the document."""

    def __init__(self, designer: Designer, debouncer: EditDebouncer, title: str, remark: str = "") -> None:
        super().__init__()
        self.designer = designer
        self._debouncer = debouncer
        self.fields: dict[str, Field] = {}
        self.first: Field | None = None
        """Where Enter on the canvas leads."""
        self.title = ElidedLabel(title, bold=True, scale=1.15)
        self.problems = Label("", "failed", wrap=True, scale=0.92)
        self.problems.hide()
        self._body = column(gap=12)
        heading = column(self.title, gap=3)
        if remark:
            heading.addWidget(Label(remark, "dim", wrap=True, scale=0.92))
        self.setLayout(column(heading, self._body, self.problems, STRETCH, margins=(12, 8, 12, 12), gap=12))

    def add(self, part: QWidget | QLayout, label: str = "") -> None:
        if label:
            self._body.addLayout(column(Label(label[:60], bold=True, scale=0.95), part, gap=4))
        else:
            self._body.addLayout(column(part, gap=4))

    def add_field(
        self,
        field: Field,
        value: Any,
        write: FieldWriter,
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

        def on_edit() -> None:
            self._debouncer.schedule(commit, after_a_pause=as_typed)
            self._watch(field)

        field.edited.connect(on_edit)
        self.fields[field.name] = field
        self._watch(field)
        layout = column(field, refusal, gap=3)
        if remark:
            layout.addWidget(Label(remark, "dim", wrap=True, scale=0.9))
        self.add(layout, field.name if label is None else label)

    def _watch(self, field: Field) -> None:
        for each in field.findChildren(QWidget):
            each.installEventFilter(self._debouncer)
            if isinstance(each, QComboBox):
                each.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
