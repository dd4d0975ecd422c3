"""Lets the user attach an editor through debugpy, and shows how that stands."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QDialog, QSpinBox, QToolButton, QWidget

from stepscope.debug.control.editor_setting import EditorSetting, launch_configuration
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.runners.editor.server import DEFAULT_PORT, HIGHEST_PORT, EditorServer, PortRefused
from stepscope.runtime.debugpy_link import LOOPBACK
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, named, restyle, row, tip
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS, text_viewer

_ABOUT = (
    "VS Code, or another editor that works with debugpy, can stop in your code. For that, your code runs in a separate "
    "process, and Stepscope's own line breakpoints are off. Turning this on or off closes the live run, which can be "
    "resumed."
)
_WHO = "Other machines cannot connect. Any user of this one can, and could then run code as you."


def _state(editor: EditorSetting) -> str:
    server = editor.server
    if server is None:
        return "Not listening"
    if server.is_stopped:
        return f"Stopped in the editor at {editor.address}"
    if server.is_attached:
        return f"Editor attached at {editor.address}"
    if server.is_waiting:
        return f"Waiting for an editor at {editor.address}"
    if server.is_listening:
        return f"Listening at {editor.address}, no editor attached"
    return f"The next run listens at {editor.address}"


class EditorButton(QToolButton):
    """The button in the status bar that says whether an editor is attached. It and its `action` open the dialog."""

    def __init__(self, window: QWidget, session: Session, actions: Actions) -> None:
        super().__init__(window)
        self._session = session
        self._dialog: EditorDialog | None = None
        self._was_waiting = False
        self.action = actions.add(
            "Attach an e&ditor…", self._show_dialog, hint="Let VS Code stop in your code, through debugpy"
        )
        self.setProperty("flat", True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keyboard has the Run menu
        self.setFont(theme.font(scale=0.9))
        self.setToolTip(tip("Your code runs in a separate process, with debugpy. Click for launch.json, or to end it."))
        self.clicked.connect(self._show_dialog)
        session.opened.connect(self._close_dialog)
        session.changed.connect(self._refresh)
        self.action.setEnabled(False)
        self.hide()

    def _refresh(self) -> None:
        debugger = self._session.debugger
        server = debugger.workflow.editor.server if debugger else None
        self.action.setEnabled(self._session.target is not None)
        self.setVisible(server is not None)
        if debugger is not None:
            self.setText(_state(debugger.workflow.editor))
        is_waiting = server is not None and server.is_waiting
        if is_waiting and not self._was_waiting:
            self._show_dialog()
        self._was_waiting = is_waiting
        if self._dialog is not None:
            self._dialog.refresh()

    def _show_dialog(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        if self._dialog is None:
            self._dialog = EditorDialog(self.window(), self._session, debugger.workflow)
        self._dialog.show()
        self._dialog.raise_()

    def _close_dialog(self) -> None:
        if self._dialog is not None:
            self._dialog.close()
            self._dialog.deleteLater()
            self._dialog = None


class EditorDialog(QDialog):
    """The dialog that turns listening on and off, offers the launch.json, and can end the wait for an editor."""

    def __init__(self, window: QWidget, session: Session, workflow: WorkflowSession) -> None:
        super().__init__(window)
        self._workflow = workflow
        self.setWindowTitle("Attach an editor")
        self.port = named(QSpinBox(minimum=1, maximum=HIGHEST_PORT), "Port")
        self.port.setValue(DEFAULT_PORT)
        self.port.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.port.valueChanged.connect(self._show_configuration)
        self.waits = QCheckBox("Wait for an editor before a run starts or resumes")
        self.waits.toggled.connect(self._tell_whether_to_wait)
        self._switch = button("Listen", lambda: session.spawn(self._turn_on_or_off()), primary=True)
        self.state = Label(bold=True)
        self.problem = Label(tone="failed", wrap=True)
        self.problem.hide()
        self.configuration = text_viewer("launch.json", "")
        self.configuration.setFont(theme.font(mono=True))
        self.configuration.setMinimumHeight(self.configuration.fontMetrics().lineSpacing() * 14)
        copy = button("Copy", lambda: QGuiApplication.clipboard().setText(self.configuration.toPlainText()))
        go_on = button("Go on without it", self._stop_waiting)
        self._while_waiting = boxed(row(go_on, button("Cancel the run", self._cancel_wait)))
        self.setLayout(
            column(
                Label(_ABOUT, wrap=True),
                Label(_WHO, "dim", wrap=True),
                row(Label(f"Port on {LOOPBACK}"), self.port, self._switch, STRETCH),
                self.waits,
                self.state,
                self.problem,
                row(Label("For VS Code, save this as .vscode/launch.json", "dim"), STRETCH, copy),
                self.configuration,
                row(self._while_waiting, STRETCH, button("Close", self.reject)),
                margins=DIALOG_MARGINS,
                gap=10,
            )
        )
        self.setMinimumWidth(560)
        self._show_configuration()
        self.refresh()

    @property
    def _server(self) -> EditorServer | None:
        return self._workflow.editor.server

    def refresh(self) -> None:
        self._tell_whether_to_wait()
        server = self._server
        self.state.setText(_state(self._workflow.editor))
        self.port.setEnabled(server is None)
        self._switch.setText("Listen" if server is None else "Stop listening")
        self._switch.setEnabled(not self._workflow.busy)
        restyle(self._switch, "primary", server is None)
        self._while_waiting.setVisible(server is not None and server.is_waiting)

    def _show_configuration(self) -> None:
        self.configuration.setPlainText(launch_configuration(self.port.value()))

    async def _turn_on_or_off(self) -> None:
        self.problem.hide()
        try:
            await self._workflow.set_editor_port(self.port.value() if self._server is None else None)
        except PortRefused as error:
            self.problem.setText(str(error))
            self.problem.show()

    def _tell_whether_to_wait(self) -> None:
        if self._server is not None:
            self._server.waits = self.waits.isChecked()

    def _stop_waiting(self) -> None:
        if self._server is not None:
            self._server.stop_waiting()

    def _cancel_wait(self) -> None:
        if self._server is not None:
            self._server.cancel_wait()
