"""Lets the user open a project's folder, and choose among the workflows of a project or a file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QMenu, QWidget

from stepscope.adapters.targets import Target, names_code
from stepscope.errors import StepscopeError
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import menu_text
from stepscope_gui.widgets.dialogs import ask_file


def ask_for_folder(window: QWidget, session: Session) -> None:
    async def open_folder(path: str) -> None:
        if not names_code(path):
            raise StepscopeError(f"{path} is not a project's folder. Open the file of one of its workflows instead.")
        await session.open(path)

    ask_file(window, "Open a project's folder", "", lambda path: session.spawn(open_folder(path)))


def workflow_choices(session: Session) -> dict[str, Target]:
    """The workflows of the open project or file, by name."""
    target = session.target
    if session.debugger is None or target is None:
        return {}
    workflow = session.debugger.workflow
    if workflow.load_error is not None and workflow.load_error.choices:
        return {name: replace(target, name=name) for name in workflow.load_error.choices}
    project = target.in_project
    if project.format is not None:
        return {entry.name: replace(project, name=entry.name) for entry in replace(project, name="").entries}
    return {name: replace(target, name=name) for name in (workflow.loaded.choices if workflow.loaded else ())}


def switch_to(session: Session, choice: Target) -> None:
    """A store that the user named stays open."""
    if session.debugger is None or session.target is None:
        return
    store = session.debugger.history.source
    is_default = Path(store) == session.target.default_store.resolve()
    session.spawn(session.open(str(choice), None if is_default else store))


class WorkflowMenu(QMenu):
    """The menu of the open project's or file's workflows."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__("S&witch workflow", window)
        self._session = session
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        self.clear()
        choices = workflow_choices(self._session)
        target = self._session.target
        if target is None or len(choices) < 2:
            self.addAction("There is no other").setEnabled(False)
            return
        for name, choice in choices.items():
            action = self.addAction(menu_text(name))
            action.setCheckable(True)
            action.setChecked(choice in (target, target.in_project))
            action.triggered.connect(partial(self._choose, choice))

    def _choose(self, choice: Target, checked: bool = False) -> None:
        switch_to(self._session, choice)


def show_workflow_menu(window: QWidget, session: Session) -> None:
    menu = WorkflowMenu(window, session)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.popup(QCursor.pos())
