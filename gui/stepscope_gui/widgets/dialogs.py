"""Small dialogs. None uses `exec`, which would stall the engine's tasks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QDir, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QMessageBox, QPlainTextEdit, QToolButton, QWidget

from stepscope.errors import StepscopeError
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, named, row

DIALOG_MARGINS = (16, 14, 16, 14)

MOST_SHOWN = 100_000
_LONGEST_LINE = 2000
_FILE_DIALOG_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "new-folder",
    "listModeButton": "list-flat",
    "detailModeButton": "table",
}


def _message(parent: QWidget, icon: QMessageBox.Icon, title: str, text: str) -> QMessageBox:
    box = QMessageBox(icon, title, text, parent=parent.window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def _dialog(parent: QWidget, title: str) -> QDialog:
    dialog = QDialog(parent.window())
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog


def tell(parent: QWidget, title: str, text: str, *, is_problem: bool = True) -> None:
    _message(parent, QMessageBox.Icon.Warning if is_problem else QMessageBox.Icon.Information, title, text).open()


def confirm(parent: QWidget, title: str, text: str, choices: dict[str, Callable[[], Any]]) -> QDialog:
    """Offer `choices`, the first as the default, and Cancel."""
    box = _message(parent, QMessageBox.Icon.Question, title, text)
    for name, command in choices.items():
        choice = box.addButton(name, QMessageBox.ButtonRole.AcceptRole)
        choice.clicked.connect(lambda checked=False, command=command: command())
        if box.defaultButton() is None:
            box.setDefaultButton(choice)
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.open()
    return box


def ask_text(
    parent: QWidget,
    title: str,
    prompt: str,
    text: str,
    then: Callable[[str], Any],
    *,
    check: Callable[[str], Any] = str,
    verb: str = "Save",
) -> QDialog:
    """If `check` raises StepscopeError, the dialog stays open and shows why."""

    def accept_if_right() -> None:
        try:
            check(field.text())
        except StepscopeError as error:
            problem.show_text(str(error))
        else:
            dialog.accept()

    dialog = _dialog(parent, title)
    dialog.setMinimumWidth(420)
    field = named(QLineEdit(text), prompt)
    field.selectAll()
    field.returnPressed.connect(accept_if_right)
    problem = Label("", "failed", wrap=True)
    buttons = row(STRETCH, button("Cancel", dialog.reject), button(verb, accept_if_right, primary=True))
    dialog.setLayout(column(Label(prompt, wrap=True), field, problem, buttons, margins=DIALOG_MARGINS, gap=10))
    problem.hide()
    dialog.accepted.connect(lambda: then(field.text()))
    dialog.open()
    return dialog


def ask_file(
    parent: QWidget,
    title: str,
    filters: str,
    then: Callable[[str], Any],
    *,
    save_as: str = "",
    folder: str = "",
    as_named: bool = False,
) -> QDialog:
    """With `save_as` it asks for a file to write; with no `filters`, for a folder.

    With `as_named` it shows hidden folders too, and does not follow a link that is chosen.
    """
    dialog = QFileDialog(parent.window(), title, folder, filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setViewMode(QFileDialog.ViewMode.List)
    if as_named:
        dialog.setOption(QFileDialog.Option.DontResolveSymlinks)
        dialog.setFilter(dialog.filter() | QDir.Filter.Hidden)
    if save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(save_as).suffix)
        dialog.selectFile(save_as)
    elif filters:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    else:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.fileSelected.connect(then)
    dialog.open()
    for each in dialog.findChildren(QToolButton):  # of Qt's own dialog, whose arrows are black in any theme
        if icon := _FILE_DIALOG_ICONS.get(each.objectName()):
            each.setIcon(theme.icon(icon))
    return dialog


def viewable(text: str) -> str:
    """As much of a text as can be laid out at once."""
    lines = text[:MOST_SHOWN].split("\n")
    pieces = (line[at : at + _LONGEST_LINE] for line in lines for at in range(0, len(line) or 1, _LONGEST_LINE))
    return "\n".join(pieces)


def text_viewer(name: str, text: str) -> QPlainTextEdit:
    viewer = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), name)
    viewer.setPlainText(viewable(text))
    return viewer
