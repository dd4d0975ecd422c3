"""The sheet of one executor, made from its constructor."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from stepscope.design.editing.document import DesignDocument
from stepscope.design.model import schema
from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope.design.model.design import ExecutorSpec
from stepscope.values.schemas import Schema
from stepscope.values.tree import MISSING
from stepscope_gui.designer.panes.properties.fields import AnyValueField, CheckBoxField, MappingField, parameter_field
from stepscope_gui.designer.panes.properties.records import RequestFormField, RetryField
from stepscope_gui.designer.panes.properties.sheet import PropertySheet
from stepscope_gui.designer.panes.properties.sheets import none_if_missing
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_debouncer import EditDebouncer
from stepscope_gui.forms.choice_fields import ChoiceField
from stepscope_gui.forms.composites import ListField, field_for
from stepscope_gui.forms.fields import Field, NumberField, TextField
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import ask_file


class ExecutorSheet(PropertySheet):
    """The property sheet of one executor: its id, its arguments, and its retry and time-out."""

    def __init__(self, designer: Designer, debouncer: EditDebouncer, document: DesignDocument, id: str) -> None:
        spec = document.design.executors[id]
        entry = document.entries.get(id)
        super().__init__(designer, debouncer, entry.title if entry else "Unknown executor", entry.doc if entry else "")
        self._document = document
        self._id = id
        self.add_field(TextField("Id", {}), id, self._rename, as_typed=False)
        if entry is None:
            advice = "A built-in's name, or file.py:Name."
            self.add_field(TextField("Use", {}), spec.use, self._write_use, advice, as_typed=False)
        else:
            self._add_arguments(entry, spec)
        self.first = list(self.fields.values())[min(1, len(self.fields) - 1)]
        if spec.use in ("switch", "fan_in"):
            self._add_order(is_switch=spec.use == "switch")
        if (entry and entry.kind == "executor") or spec.retry is not None or spec.timeout is not None:
            self._add_options(spec)
        if entry and entry.file:
            edit = partial(open_in_editor, self, designer.session, str(entry.file), entry.line)
            self.add(row(button("Open in editor", edit, hint=entry.use), STRETCH))

    def _rename(self, document: DesignDocument, text: Any) -> None:
        new = (none_if_missing(text) or "").strip()
        self.designer.rename(self._id, new)
        self._id = new

    def _write_use(self, document: DesignDocument, text: Any) -> None:
        document.set_use(self._id, (none_if_missing(text) or "").strip())

    def _add_arguments(self, entry: CatalogueEntry, spec: ExecutorSpec) -> None:
        if entry.use == "request":
            self.add_field(
                RequestFormField(), spec.arguments, lambda document, data: document.set_arguments(self._id, data)
            )
            return
        known = entry.parameters["properties"]
        for name, shape in known.items():
            is_needed = name in entry.required
            if is_needed and shape.get("type") == "boolean":
                shape = shape | {"enum": [False, True]}  # a box without a tick would look like an answer
            field = parameter_field(name, shape, is_builtin=entry.file is None)
            value = spec.arguments.get(name, MISSING)
            _hint_at_default(field, shape, is_needed=is_needed)
            if isinstance(field, CheckBoxField):
                remark = ""
            else:
                remark = shape.get("description", "")
            may_be_empty = isinstance(field, ListField) and (is_needed or bool(shape.get("default")))
            write = partial(self._write_argument, name, field if may_be_empty else None)
            self.add_field(field, value, write, remark, label=_title(name))
            if shape.get("format") == "design-file":
                choose = partial(self._choose_design, field)
                enter = partial(self._open_design, field)
                self.add(row(button("Choose…", choose), button("Open it", enter), STRETCH))
        if entry.parameters.get("additionalProperties", True):
            others = MappingField("Other arguments", lambda: AnyValueField("Value"))
            self.add_field(
                others,
                {key: value for key, value in spec.arguments.items() if key not in known},
                partial(self._write_others, known),
            )

    def _write_argument(self, name: str, collection: Field | None, document: DesignDocument, value: Any) -> None:
        """An empty `collection` is written, since leaving it out would mean something else."""
        document.set_argument(self._id, name, value if collection is None else collection.value())

    def _write_others(self, known: Schema, document: DesignDocument, value: Any) -> None:
        others = none_if_missing(value) or {}
        for name in [key for key in document.design.executors[self._id].arguments | others if key not in known]:
            document.set_argument(self._id, name, others.get(name, MISSING))

    def _choose_design(self, field: Field) -> None:
        folder = self._document.path.parent

        def use_file(path: str) -> None:
            file = Path(path)
            if file.anchor == folder.anchor:  # on Windows, no relative path leads to another drive
                file = Path(os.path.relpath(file, folder))
            field.set_value(file.as_posix())

        ask_file(self, "Choose a design", "Designs (*.yaml *.yml)", use_file, folder=str(folder))

    def _open_design(self, field: Field) -> None:
        if field.is_blank():
            self._choose_design(field)
        else:
            session = self.designer.session
            session.spawn(session.open(str(self._document.path.parent / field.value())))

    def _add_order(self, *, is_switch: bool) -> None:
        connections = [
            each for each in self._document.connections if (each.source if is_switch else each.target) == self._id
        ]
        ranked = [each for each in connections if each.when or not is_switch]
        lines = column(gap=4)
        for number, connection in enumerate([*ranked, *(each for each in connections if each not in ranked)]):
            if is_switch:
                text = f"{connection.when or 'otherwise'} → {connection.target}"
            else:
                text = connection.source
            label = ElidedLabel(f"{number + 1}. {text}")
            label.setFont(theme.font(mono=True))
            line = row(label)
            line.setStretch(0, 1)
            if 0 < number < len(ranked) and ranked[number - 1].edge != connection.edge:
                change = partial(DesignDocument.move_edge, index=connection.edge, to=ranked[number - 1].edge)
                line.addWidget(named(button("Earlier", partial(self.designer.edit, change)), f"Move {text} earlier"))
            lines.addLayout(line)
        if not connections:
            if is_switch:
                advice = "Drag edges from it, and give each a condition."
            else:
                advice = "Drag edges to it."
            lines.addWidget(Label(advice, "dim", wrap=True))
        self.add(lines, "Cases, in order" if is_switch else "Order of the list")

    def _add_options(self, spec: ExecutorSpec) -> None:
        timeout = NumberField("Time-out", schema.EXECUTOR["properties"]["timeout"])
        timeout.editor.setPlaceholderText("none")
        self.add_field(
            timeout,
            MISSING if spec.timeout is None else spec.timeout,
            lambda document, seconds: document.set_timeout(self._id, none_if_missing(seconds)),
            "Seconds for each try.",
        )
        self.add_field(
            RetryField(field_for("Retry", schema.RETRY, schema.RETRY)),
            MISSING if spec.retry is None else spec.retry,
            lambda document, retry: document.set_retry(self._id, none_if_missing(retry)),
            label="",
        )


def _title(name: str) -> str:
    if name == "url":
        return "URL"
    return name[:1].upper() + name[1:].replace("_", " ")


def _hint_at_default(field: Field, shape: Schema, *, is_needed: bool) -> None:
    """A line that is left blank stands for the default, so that is what it shows, in grey."""
    if isinstance(field, (TextField, NumberField)) and "default" in shape:
        default = shape["default"]
        field.editor.clear()
        if isinstance(default, str):
            field.editor.setPlaceholderText(default)
        else:
            field.editor.setPlaceholderText(json.dumps(default))
    elif isinstance(field, TextField) and "examples" in shape:
        field.editor.setPlaceholderText(f"such as {shape['examples'][0]}")
    elif isinstance(field, ChoiceField) and is_needed:
        field.editor.setPlaceholderText("Choose one")
        field.editor.setCurrentIndex(-1)
