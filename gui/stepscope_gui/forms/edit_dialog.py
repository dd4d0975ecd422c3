"""Edit and fork: changes one value of a checkpoint, on a new branch."""

import json

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.differences import messages_of
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain, preview
from stepscope.values.parts import type_name
from stepscope.values.paths import parse_path
from stepscope.values.tree import MISSING, dumps
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.fields import GrowingText
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, combo, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_LARGEST_PREFILLED = 100_000


def _unwritten(checkpoint: CheckpointData, topology: Topology) -> list[ValuePath]:
    """The keys of shared state that are declared, but have no value yet."""
    return [
        ValuePath("shared", owner, (key,))
        for owner, values in checkpoint.document["shared"].items()
        for key in topology.shared.get(owner, ())
        if key not in values
    ]


def _editable(checkpoint: CheckpointData, unwritten: list[ValuePath]) -> list[str]:
    document = checkpoint.document
    keys = [
        ValuePath(part, owner, (key,))
        for part in ("state", "shared")
        for owner, values in document[part].items()
        for key in values
    ]
    count = len(checkpoint.in_flight)
    if count == 1:
        messages = ["message"]
    else:
        messages = [f"messages[{index}]" for index in range(count)]
    return [*map(str, keys + unwritten), *messages]


class EditDialog(CommandDialog):
    """The dialog that edits one value of a checkpoint, and forks from it in place or as a new run."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        debugger: Debugger,
        checkpoint: CheckpointData,
        value_path: ValuePath | None,
    ) -> None:
        super().__init__(parent, session, "Edit and fork")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger = debugger
        self._checkpoint_data = checkpoint
        self._in_place = not debugger.workflow.obstacle_to_restoring(checkpoint.id)
        self.path = combo("Value")
        self.path.setEditable(True)
        self._unwritten = _unwritten(checkpoint, debugger.history.catalog.reader.topology(checkpoint))
        self.path.addItems(_editable(checkpoint, self._unwritten))
        self.now = ElidedLabel()
        self.editor = GrowingText()
        self.editor.setAccessibleName("New value")
        self.editor.setPlaceholderText("JSON, or plain text")
        for widget in (self.path, self.now, self.editor):
            widget.setFont(theme.font(mono=True))
        form = QFormLayout()
        for name, field in (("Value", self.path), ("Is now", self.now), ("Set to", self.editor)):
            form.addRow(Label(name, "dim"), field)
        buttons = row(STRETCH, button("Cancel", self.reject))
        buttons.addWidget(button("Fork as a new run", lambda: self.send(self._rehydrate), primary=not self._in_place))
        if self._in_place:
            buttons.addWidget(button("Fork in place", self.send, primary=True))
        heading = Label(f"Edit step {checkpoint.step}", bold=True, scale=1.2)
        remark = Label("The edit becomes a checkpoint of its own, on a new branch.", "dim", wrap=True)
        self.setLayout(column(heading, remark, form, self.problem, buttons, margins=DIALOG_MARGINS, gap=10))
        if (
            value_path is not None
            and value_path.steps
            and value_path.section != "outputs"
            and value_path.value_in(checkpoint) is not MISSING
        ):
            self.path.setCurrentText(str(value_path))
        self.path.currentTextChanged.connect(self._show_value)
        self.editor.textChanged.connect(self.problem.hide)
        session.opened.connect(self.reject)
        self._show_value()
        self.fit()
        self.editor.setFocus()

    def _show_value(self) -> None:
        try:
            value_path = find_value_path(parse_path(self.path.currentText()), self._checkpoint_data.document)
        except StepscopeError as error:
            self.now.setText(str(error))
            return
        tree = value_path.value_in(self._checkpoint_data)
        self.now.setText("There is no such value.")
        if value_path in self._unwritten:
            self.now.setText("Not written yet.")
            self.editor.clear()
        if tree is not MISSING:
            edge = ""
            if value_path.section == "messages" and value_path.steps:
                edge = f"{list(messages_of(self._checkpoint_data))[int(value_path.steps[0])]}: "
            self.now.setText(f"{edge}{preview(tree, 200)}  ({type_name(tree)})")
            size = len(dumps(tree))
            text = ""
            if size < _LARGEST_PREFILLED:
                text = json.dumps(plain(tree), ensure_ascii=False, indent=2 if size > 60 else None)
            self.editor.setPlainText(text)
            self.editor.selectAll()

    def _edits(self) -> dict[str, UserInput]:
        return {self.path.currentText(): UserInput(self.editor.exact_text())}

    async def _rehydrate(self) -> None:
        await self._debugger.workflow.rehydrate(self._checkpoint_data.id, self._edits())

    async def submit(self) -> None:
        if self._in_place:
            await self._debugger.workflow.restore(self._checkpoint_data.id, self._edits())
        else:
            await self._rehydrate()
