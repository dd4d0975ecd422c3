"""The sheets of the workflow as a whole, of an edge, and of what cannot be edited."""

from functools import partial
from typing import Any

from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.design import Design
from stepscope.graph.topology import NodeInfo
from stepscope.values.tree import MISSING
from stepscope_gui.canvas.layout import GraphLink
from stepscope_gui.designer.panes.properties.fields import AnyValueField, FormulaField, MappingField
from stepscope_gui.designer.panes.properties.records import SharedKeyField
from stepscope_gui.designer.panes.properties.sheet import PropertySheet
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_debouncer import EditDebouncer
from stepscope_gui.forms.choice_fields import ChoiceField
from stepscope_gui.forms.fields import TextField
from stepscope_gui.widgets.basics import Label


def none_if_missing(value: Any) -> Any:
    return None if value is MISSING else value


def workflow_sheet(designer: Designer, debouncer: EditDebouncer, design: Design) -> PropertySheet:
    sheet = PropertySheet(designer, debouncer, "Workflow", "Select a node or an edge for its own properties.")
    name = TextField("Name", {})
    name.editor.setPlaceholderText(design.default_name)
    sheet.add_field(name, design.name or MISSING, lambda document, text: document.set_name(none_if_missing(text)))
    if ids := list(design.executors):
        start = ChoiceField("Start", {"enum": ids})
        start.editor.setPlaceholderText("Choose one")
        start.editor.setCurrentIndex(-1)
        sheet.add_field(start, design.start, DesignDocument.set_start, "The executor that gets the input.")
    sheet.add_field(
        AnyValueField("Input"), design.input, DesignDocument.set_input, "Left empty, it is asked for at each run."
    )
    shared = MappingField("Shared keys", SharedKeyField)
    sheet.add_field(shared, design.shared, _write_shared, "Expressions read them as shared.name.")
    sheet.first = name
    return sheet


def _write_shared(document: DesignDocument, value: Any) -> None:
    before = document.design.shared
    after = none_if_missing(value) or {}
    for key in before | after:
        if repr(before.get(key)) != repr(after.get(key)):  # 1 is neither 1.0 nor true
            document.set_shared(key, after.get(key))


def edge_sheet(
    designer: Designer, debouncer: EditDebouncer, document: DesignDocument, link: GraphLink
) -> PropertySheet:
    kinds = {edge.kind for edge in designer.topology.edges if (edge.source, edge.target) == link}
    remark = ""
    if "fan-in" in kinds:
        remark = "An edge of a fan-in. It waits for the others, and takes no condition."
    sheet = PropertySheet(designer, debouncer, " → ".join(link), remark)
    if "switch" in kinds:
        when_empty = "it is the switch's default"
    else:
        when_empty = "every message passes"

    def write(number: int, document: DesignDocument, text: Any) -> None:
        document.set_condition(designer.connections([link])[number], none_if_missing(text))

    for number, connection in enumerate(designer.connections([link])):
        if connection.when or "fan-in" not in kinds:
            field = FormulaField(f"Condition {number + 1}" if number else "Condition", "condition")
            field.editor.setPlaceholderText("otherwise" if "switch" in kinds else "always")
            advice = f"Such as message > 0. Left empty, {when_empty}."
            sheet.add_field(field, connection.when or MISSING, partial(write, number), advice)
            sheet.first = sheet.first or field
    return sheet


def read_only_sheet(designer: Designer, debouncer: EditDebouncer, node: NodeInfo) -> PropertySheet:
    sheet = PropertySheet(designer, debouncer, node.path, node.doc)
    for label, text in (("Type", node.type), ("Takes", node.accepts), ("Sends", node.sends)):
        sheet.add(Label(text, wrap=True), label)
    return sheet
