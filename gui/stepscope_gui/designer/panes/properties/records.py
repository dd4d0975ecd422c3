"""The fields for the records of a design: the questions of a request's form, and shared keys."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QFormLayout

from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.model.design import SharedSpec
from stepscope.design.model.schema import REDUCERS
from stepscope_gui.designer.panes.properties.fields import AnyValueField, CheckBoxField, FormulaField
from stepscope_gui.forms.choice_fields import ChoiceField
from stepscope_gui.forms.composites import ListField, RecordField
from stepscope_gui.forms.fields import Field, FieldError, TextField
from stepscope_gui.widgets.basics import Label, column, combo

_PARAMETERS = BUILTINS["request"].parameters["properties"]
_ONLY_FOR = {"minimum": ("integer", "number"), "maximum": ("integer", "number"), "choices": ("text",)}
_NO_REDUCER = "none"


class QuestionField(RecordField):
    """A field that defines one question of a request's form. It offers only what goes with the chosen type."""

    def __init__(self, *, is_named: bool) -> None:
        if is_named:
            schema = _PARAMETERS["fields"]["items"]
        else:
            schema = _PARAMETERS["answer"]
        optional = CheckBoxField("Optional", schema["properties"].get("optional", {}))
        super().__init__("Question", schema, schema, 0, optional=optional, prefill=FormulaField("Prefill", "prefill"))
        self.fields["type"].edited.connect(self._show_suitable_rows)
        self._show_suitable_rows()

    def _unsuitable(self) -> list[str]:
        return [key for key, types in _ONLY_FOR.items() if self.fields["type"].value() not in types]

    def _show_suitable_rows(self) -> None:
        form = self.layout()
        assert isinstance(form, QFormLayout)
        for key in _ONLY_FOR:
            form.setRowVisible(self.fields[key], key not in self._unsuitable())

    def value(self) -> Any:
        skipped = self._unsuitable()
        data = {key: each.value() for key, each in self.fields.items() if key not in skipped and not each.is_blank()}
        if "name" in self.fields and "name" not in data:
            raise FieldError(self.fields["name"], "every field needs one.")
        default = self.fields["default"]
        if "text" in data["type"] and not isinstance(data.get("default", ""), str) and isinstance(default, TextField):
            data["default"] = default.editor.exact_text()
        return {
            key: value for key, value in data.items() if (key, value) not in (("type", "text"), ("optional", False))
        }


class RequestFormField(Field):
    """A field that defines a request's whole form: one value, or several named fields."""

    def __init__(self) -> None:
        super().__init__("Form")
        self.kind = combo("Kind of form")
        self.kind.addItems(["One value", "Several fields"])
        self.answer = QuestionField(is_named=False)
        self.fields = ListField("Fields", lambda: QuestionField(is_named=True), needs_one=False)
        self.fields.add_button.setText("Add a field")
        self.setLayout(column(self.kind, self.answer, self.fields, gap=8))
        self.setFocusProxy(self.kind)
        self.fields.hide()
        self.kind.currentIndexChanged.connect(self._switch)
        self.answer.edited.connect(self.edited)
        self.fields.edited.connect(self.edited)

    def _switch(self, has_several: int) -> None:
        self.answer.setVisible(not has_several)
        self.fields.setVisible(bool(has_several))
        self.edited.emit()

    def value(self) -> Any:
        if self.kind.currentIndex():
            key = "fields"
            data = self.fields.value()
        else:
            key = "answer"
            data = self.answer.value()
        return {key: data} if data else {}

    def set_value(self, data: Any) -> None:
        self.answer.set_value(data.get("answer"))
        self.fields.set_value(data.get("fields"))
        self.kind.setCurrentIndex(1 if data.get("fields") else 0)


class SharedKeyField(Field):
    """A field for one shared key: its initial value, its reducer, and whether it is checkpointed."""

    def __init__(self) -> None:
        super().__init__("Shared key")
        self.initial = AnyValueField("Initial value")
        self.reducer = ChoiceField("Reducer", {"enum": [_NO_REDUCER, *REDUCERS]})
        self.kept = CheckBoxField("Checkpointed", {"description": "Kept in checkpoints"})
        self.kept.set_value(True)
        form = QFormLayout(self)
        form.setContentsMargins(0, 2, 0, 4)
        for title, field in (("Initial", self.initial), ("Reducer", self.reducer), ("", self.kept)):
            form.addRow(Label(title, "dim"), field)
            field.edited.connect(self.edited)

    def value(self) -> Any:
        initial = None if self.initial.is_blank() else self.initial.value()
        reducer = self.reducer.value()
        return SharedSpec(initial, None if reducer == _NO_REDUCER else reducer, self.kept.value())

    def set_value(self, data: Any) -> None:
        if data.initial is not None:
            self.initial.set_value(data.initial)
        self.reducer.set_value(data.reducer or _NO_REDUCER)
        self.kept.set_value(data.checkpointed)


class RetryField(Field):
    """A field for a retry policy, which a check box turns on."""

    def __init__(self, inner: Field) -> None:
        super().__init__("Retry")
        self.switch = QCheckBox("Try again when it fails")
        self.inner = inner
        self.setLayout(column(self.switch, inner))
        self.setFocusProxy(self.switch)
        inner.hide()
        inner.edited.connect(self.edited)
        self.switch.toggled.connect(inner.setVisible)
        self.switch.toggled.connect(lambda: self.edited.emit())

    def value(self) -> Any:
        return self.inner.value()

    def set_value(self, data: Any) -> None:
        self.switch.setChecked(True)
        self.inner.set_value(data)

    def is_blank(self) -> bool:
        return not self.switch.isChecked()
