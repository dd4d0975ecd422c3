"""Shows which interpreter runs the user's code, and offers others."""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from stepscope.adapters.targets import Target, names_code, parse_target
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.errors import StepscopeError
from stepscope.runners.interpreters.finding import environments_for
from stepscope.runners.interpreters.interpreter import environment_of, is_ours
from stepscope_gui.shell.captions import from_home
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import menu_text, named, tip
from stepscope_gui.widgets.dialogs import ask_file

_OURS = "Stepscope's own"
_OURS_SETTING = "ours"
"""Not its path, which changes when Stepscope is installed again."""


class InterpreterButton(QToolButton):
    """The button in the status bar that names the interpreter. Its menu, which the Run menu has too, chooses one.

    The choice is kept in the settings, for each file or project.
    """

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._session = session
        self._for_next_store = ""
        self.choices = QMenu("P&ython interpreter", window)
        self.choices.aboutToShow.connect(self._list_choices)
        self._group = QActionGroup(self.choices)
        named(self, "Python interpreter")
        self.setProperty("flat", True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keyboard has the Run menu
        self.setFont(theme.font(scale=0.9))
        self.clicked.connect(self._pop_up)
        session.opened.connect(self._attach)
        session.changed.connect(self.refresh)

    def use_given(self, python: str, what: str | None) -> None:
        """`--python` is a choice for the target. With a store, it is for the code that is opened for its runs."""
        if what is None or (os.path.exists(what) and not names_code(what)):
            self._for_next_store = python
            return
        try:
            self._remember(parse_target(what), python)
        except StepscopeError:  # a server's address, or a mistake that opening it reports
            self._for_next_store = python

    def _attach(self) -> None:
        debugger = self._session.debugger
        if debugger is not None:
            debugger.workflow.interpreter.python = self._for_next_store
            debugger.workflow.interpreter.remembered = self._remembered
        self._for_next_store = ""

    def _remembered(self, target: Target) -> str:
        python = self._session.settings.text(_key_of(target))
        return sys.executable if python == _OURS_SETTING else python

    def _remember(self, target: Target, python: str) -> None:
        self._session.settings.set(_key_of(target), _OURS_SETTING if python and is_ours(python) else python)

    def refresh(self) -> None:
        debugger = self._session.debugger
        is_shown = self._session.target is not None and not self._session.is_designing
        self.setVisible(is_shown)
        self.choices.menuAction().setEnabled(is_shown)
        if debugger is not None and is_shown:
            text, hint = _described(debugger.workflow)
            self.setText(menu_text(f"{text}  ▾"))
            self.setToolTip(tip(hint))

    def _pop_up(self) -> None:
        self.choices.popup(self.mapToGlobal(self.rect().topLeft()))

    def _list_choices(self) -> None:
        self.choices.clear()
        debugger = self._session.debugger
        target = self._session.target
        if debugger is None or target is None:
            return
        current = debugger.workflow.interpreter.python_for(target)
        if current and is_ours(current):
            current = sys.executable
        others = [each for each in (*environments_for(target), current) if each and not is_ours(each)]
        entries = {"": "Automatic", **{each: from_home(each) for each in others}, sys.executable: _OURS}
        for python, text in entries.items():
            action = self._group.addAction(self.choices.addAction(menu_text(text)))
            action.setCheckable(True)
            action.setChecked(python == current)
            action.triggered.connect(partial(self._choose, target, python))
        self.choices.addSeparator()
        self._add_browsing("Browse for an &environment…", "Choose an environment's folder", "", target)
        self._add_browsing("Browse for an &interpreter…", "Choose an interpreter", "Python (python* pypy*)", target)
        for action in self.choices.actions():
            action.setEnabled(not debugger.workflow.busy)

    def _add_browsing(self, text: str, title: str, filters: str, target: Target) -> None:
        choose: Callable[[str], None] = partial(self._choose, target)
        self.choices.addAction(text).triggered.connect(
            lambda: ask_file(self, title, filters, choose, folder=str(target.folder), as_named=True)
        )

    def _choose(self, target: Target, python: str, _checked: bool = False) -> None:
        """The live run is closed, and can be resumed."""
        debugger = self._session.debugger
        if debugger is not None and self._session.target == target:
            self._remember(target, python)
            debugger.workflow.interpreter.python = ""
            self._session.spawn(debugger.workflow.release())


def _key_of(target: Target) -> str:
    """The same for all workflows of a file or project, and whatever a script's arguments are."""
    place = target.in_project.location
    if target.in_project.kind == "module":
        place = os.path.join(os.getcwd(), place)
    return f"python/{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}"


def _described(workflow: WorkflowSession) -> tuple[str, str]:
    """The button's text and its tooltip."""
    loaded = workflow.loaded
    if workflow.interpreter.progress:
        return "Setting up Python…", workflow.interpreter.progress
    if loaded is None or workflow.load_error:
        return "Python interpreter", "Choose the interpreter that runs your code"
    where = _OURS if is_ours(loaded.python) else environment_of(Path(loaded.python)).name
    parts = [f"Python {loaded.python_version} ({where})", loaded.framework]
    return "  ·  ".join(filter(None, parts)), f"Your code runs with {loaded.python}. Click to choose another."
