"""The forms for a run's config and context, each of which can be left out."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from stepscope.errors import ValueRefused
from stepscope.runtime.options import Options, parse_option, with_secret_fields
from stepscope.values.schemas import Schema, check, resolve
from stepscope_gui.forms.form import Form
from stepscope_gui.widgets.basics import STRETCH, column, row


class OptionForm(QWidget):
    """The form for one option, under a box that says whether the run is given it."""

    edited = Signal()

    def __init__(self, name: str, schema: Schema, value: dict[str, Any] | None) -> None:
        super().__init__()
        self.name = name
        schema = with_secret_fields(schema)
        record = resolve(schema, schema)
        # A key that has no field can still be given as JSON.
        has_fields = bool(record.get("properties"))
        self._shown_schema = record | {"additionalProperties": False} if has_fields else schema
        self.form = Form(self._shown_schema, name.capitalize())
        self.switch = QCheckBox(f"Give a {name}")
        self.setLayout(column(row(self.switch, STRETCH, self.form.as_json), self.form, margins=(0, 8, 0, 0)))
        if value is not None:
            self._fill(value)
        self.switch.setChecked(value is not None or bool(record.get("required")))
        self.switch.toggled.connect(self._show_or_hide)
        self.form.edited.connect(self.edited)
        self._show_or_hide()

    def _fill(self, value: dict[str, Any]) -> None:
        try:
            check(value, self._shown_schema)
        except ValueRefused:  # the fields would lose a part of it
            self.form.as_json.setChecked(True)
        self.form.set_value(value)

    def _show_or_hide(self) -> None:
        for widget in (self.form, self.form.as_json):
            widget.setVisible(self.switch.isChecked())
        self.edited.emit()

    def value(self) -> Options:
        """Empty if the option is left out. Raises ValueRefused."""
        if not self.switch.isChecked():
            return {}
        return {self.name: parse_option(self.name, self.form.user_input().text)}
