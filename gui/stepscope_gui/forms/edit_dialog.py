"""Edit and fork: changes one value of a checkpoint, on a new branch."""

import json

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QWidget

from stepscope.backends.protocol import Given
from stepscope.debug.debugger import Debugger
from stepscope.debug.differences import messages_of
from stepscope.errors import StepscopeError
from stepscope.history.moment import Moment
from stepscope.history.places import Place, find_place
from stepscope.values.display import plain, preview
from stepscope.values.parts import type_name
from stepscope.values.paths import parse_path
from stepscope.values.tree import MISSING, dumps
from stepscope_gui import theme
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.fields import GrowingText
from stepscope_gui.session import Session
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, combo, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_LARGEST_PREFILLED = 100_000


def _editable(moment: Moment) -> list[str]:
    document = moment.document
    keys = [
        Place(part, owner, (key,))
        for part in ("state", "shared")
        for owner, values in document[part].items()
        for key in values
    ]
    count = len(moment.in_flight)
    return [*map(str, keys), *(["message"] if count == 1 else (f"messages[{index}]" for index in range(count)))]


class EditDialog(CommandDialog):
    def __init__(
        self, parent: QWidget, session: Session, debugger: Debugger, moment: Moment, place: Place | None
    ) -> None:
        super().__init__(parent, session, "Edit and fork")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger, self._moment = debugger, moment
        self._in_place = not debugger.obstacle_to_restoring(moment.id)
        self.path = combo("Value")
        self.path.setEditable(True)
        self.path.addItems(_editable(moment))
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
        heading = Label(f"Edit step {moment.step}", bold=True, scale=1.2)
        remark = Label("The edit becomes a checkpoint of its own, on a new branch.", "dim", wrap=True)
        self.setLayout(column(heading, remark, form, self.problem, buttons, margins=DIALOG_MARGINS, gap=10))
        if place is not None and place.steps and place.section != "outputs" and place.value_in(moment) is not MISSING:
            self.path.setCurrentText(str(place))
        self.path.currentTextChanged.connect(self._show_value)
        self.editor.textChanged.connect(self.problem.hide)
        session.opened.connect(self.reject)
        self._show_value()
        self.fit()
        self.editor.setFocus()

    def _show_value(self) -> None:
        try:
            place = find_place(parse_path(self.path.currentText()), self._moment.document)
        except StepscopeError as error:
            self.now.setText(str(error))
            return
        tree = place.value_in(self._moment)
        self.now.setText("There is no such value.")
        if tree is not MISSING:
            is_message = place.section == "messages" and place.steps
            edge = f"{list(messages_of(self._moment))[int(place.steps[0])]}: " if is_message else ""
            self.now.setText(f"{edge}{preview(tree, 200)}  ({type_name(tree)})")
            size = len(dumps(tree))
            text = (
                json.dumps(plain(tree), ensure_ascii=False, indent=2 if size > 60 else None)
                if size < _LARGEST_PREFILLED
                else ""
            )
            self.editor.setPlainText(text)
            self.editor.selectAll()

    def _edits(self) -> dict[str, Given]:
        return {self.path.currentText(): Given(self.editor.exact_text())}

    async def _rehydrate(self) -> None:
        await self._debugger.rehydrate(self._moment.id, self._edits())

    async def submit(self) -> None:
        await (self._debugger.restore(self._moment.id, self._edits()) if self._in_place else self._rehydrate())
