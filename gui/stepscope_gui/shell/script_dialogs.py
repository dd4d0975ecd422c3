"""What a script needs from the user: its arguments, a line of input, and consent before it is run again."""

import json
import os
import shlex

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from stepscope.adapters.targets import Target, parse_target
from stepscope.debug.debugger import Debugger
from stepscope_gui.forms.dialog import FormDialog
from stepscope_gui.forms.form import Form
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.async_dialogs import choice
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS, text_viewer


class ArgumentsDialog(FormDialog):
    """The dialog that asks for a script's arguments, and then runs it."""

    def __init__(self, parent: QWidget, session: Session, script: Target) -> None:
        super().__init__(parent, session, "New run", Form({"type": "string"}, "Arguments"), "Run")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._file = script.location
        self.add_above(Label(f"Run {os.path.basename(self._file)}", bold=True, scale=1.2))
        self.add_above(Label("Write its arguments as in a shell.", "dim"))
        self.form.as_json.hide()
        self.form.set_value(shlex.join(script.arguments))
        session.opened.connect(self.reject)

    async def submit(self) -> None:
        target = parse_target(f"{self._file} -- {json.loads(self.form.user_input().text)}")
        session = self.session

        async def run(debugger: Debugger) -> None:
            await debugger.workflow.load(target)
            session.settings.add_recent(str(target))
            await debugger.workflow.start()
            await debugger.execution.run_from_here(None)

        session.do(run)  # not awaited, since the script may ask for a line before it starts a run


class ScriptDialogs:
    """The dialogs that open when a script waits for a line of input, or has to be run again."""

    def __init__(self, session: Session, window: QWidget) -> None:
        self._session = session
        self._window = window
        self._dialog: QDialog | None = None
        self._is_announced = False
        session.opened.connect(self._attach)
        session.changed.connect(self._update)

    def _attach(self) -> None:
        if self._session.debugger is not None:
            self._session.debugger.workflow.confirm_rerun = self._agrees

    async def _agrees(self, question: str) -> bool:
        return bool(await choice(self._window, "Run the script again?", question, "Run it again"))

    def _update(self) -> None:
        is_waiting = self._session.debugger is not None and self._session.debugger.console.prompt is not None
        if is_waiting and not self._is_announced:
            self.ask_for_line()
        elif not is_waiting and self._dialog is not None:
            self._dialog.reject()
        self._is_announced = is_waiting

    def ask_for_line(self) -> None:
        debugger = self._session.debugger
        if debugger is None or debugger.console.prompt is None:
            return
        if self._dialog is not None:
            self._dialog.activateWindow()
            return
        dialog = QDialog(self._window)
        self._dialog = dialog
        dialog.setWindowTitle("Input for the script")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.finished.connect(lambda: setattr(self, "_dialog", None))
        printed = text_viewer("What the script printed", debugger.console.prompt)
        printed.setFont(theme.font(mono=True))
        printed.setVisible(bool(debugger.console.prompt.strip()))
        printed.moveCursor(printed.textCursor().MoveOperation.End)
        field = named(QLineEdit(), "A line of input")

        def send(line: str | None) -> None:
            self._is_announced = False  # the next prompt may come before the window has looked again
            debugger.console.prompt = None
            dialog.accept()
            self._session.do(lambda debugger: debugger.workflow.type_line(line))

        field.returnPressed.connect(lambda: send(field.text()))
        buttons = row(button("End its input", lambda: send(None)), STRETCH, button("Later", dialog.reject))
        buttons.addWidget(button("Send", lambda: send(field.text()), primary=True))
        heading = Label("The script is waiting for input", bold=True, scale=1.2)
        dialog.setLayout(column(heading, printed, field, buttons, margins=DIALOG_MARGINS, gap=10))
        dialog.resize(520, 260 if debugger.console.prompt.strip() else 0)
        dialog.show()
        field.setFocus()
