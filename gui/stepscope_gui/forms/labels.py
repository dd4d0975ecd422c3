"""Gives fields their labels."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QVBoxLayout

from stepscope.values.display import shorten
from stepscope_gui.forms.answer_texts import LongTextField
from stepscope_gui.forms.fields import Field
from stepscope_gui.widgets.basics import Label, boxed, column, tip

_LONGEST_BESIDE = 40
_LONGEST_ABOVE = 200
_LONGEST_DESCRIPTION = 600


class LabelledFields:
    """A layout of fields, with their labels beside them. With `stacked`, labels and descriptions stand above."""

    def __init__(self, *, stacked: bool) -> None:
        self.layout: QFormLayout | QVBoxLayout
        if stacked:
            self.layout = column(gap=12)
            self.layout.setAlignment(Qt.AlignmentFlag.AlignTop)
        else:
            self.layout = QFormLayout()
            self.layout.setContentsMargins(0, 0, 0, 0)
            self.layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, field: Field, description: str = "", *, is_optional: bool = False) -> None:
        if isinstance(self.layout, QFormLayout):
            label = Label(field.name[:_LONGEST_BESIDE], "dim")
            for widget in (label, field):
                widget.setToolTip(tip(description))
            self.layout.addRow(label, field)
            return
        title = shorten(field.name, _LONGEST_ABOVE) + (" (optional)" if is_optional else "")
        field.setAccessibleDescription(description)
        description = shorten(description, _LONGEST_DESCRIPTION)
        if isinstance(field, LongTextField):
            field.set_heading(title, description)
            self.layout.addWidget(field, 1)
            return
        parts = column(Label(title, "dim", wrap=True), field, gap=5)
        if description:
            parts.insertWidget(1, Label(description, wrap=True, scale=0.92))
        if field.findChildren(Field):  # so that its parts are seen to belong to it
            field.setContentsMargins(10, 0, 0, 0)
        self.layout.addWidget(boxed(parts))
