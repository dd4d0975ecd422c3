"""Presentation mode: large type, and fewer words in the toolbar to make room for it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMainWindow, QToolButton

from stepscope_gui.canvas.view import GraphView
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme

_Style = Qt.ToolButtonStyle


def presentation_action(window: QMainWindow, session: Session, a: Actions) -> QAction:
    """The action that switches presentation mode. The mode is not remembered for the next start."""

    def switch() -> None:
        app = QApplication.instance()
        is_on = action.isChecked()
        assert isinstance(app, QApplication)
        before = theme.magnification()
        theme.use_large_type(app, is_on)
        window.statusBar().setVisible(not is_on)
        for button in window.findChildren(QToolButton):
            button.setMinimumWidth(round(button.minimumWidth() * theme.magnification() / before))
            if button.defaultAction() in (a.pause, a.stop, a.step_back, a.new_run) and not button.icon().isNull():
                button.setToolButtonStyle(_Style.ToolButtonIconOnly if is_on else _Style.ToolButtonTextBesideIcon)
            elif button.defaultAction() in (a.restore, a.rehydrate, a.edit, a.present):
                # Or they would crowd out which step is viewed.
                theme.change_font(button, theme.font(0.88 if is_on else 1))
        a.present.setIconText("Live" if is_on else "")
        session.restyled.emit()
        for graph in window.findChildren(GraphView):
            graph.reset_view()

    action = a.add("Presentation &mode", switch, "Ctrl+Shift+P", hint="Large type, for a projector")
    action.setCheckable(True)
    return action
