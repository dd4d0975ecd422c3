"""The Learn menu. Its lessons are read anew each time that it opens, so a teacher sees their edits."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from stepscope.debug.lessons.reading import LessonListing, lessons_in, shipped_folder
from stepscope.errors import StepscopeError
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.lessons.controller import LessonController
from stepscope_gui.shell.settings import Settings
from stepscope_gui.widgets.basics import menu_text
from stepscope_gui.widgets.dialogs import ask_file, tell

_FOLDER = "lesson folder"


class LearnMenu(QMenu):
    """The menu that lists the lessons and holds a lesson's commands."""

    def __init__(
        self, window: QWidget, lessons: LessonController, settings: Settings, a: Actions, presentation: QAction
    ) -> None:
        super().__init__("&Learn", window)
        self._window = window
        self._lessons = lessons
        self._settings = settings
        self._listed: list[QAction] = []
        self._end_of_list = self.addSeparator()
        self.addActions([lessons.onward, lessons.back, lessons.put_back, lessons.leave])
        self.addSeparator()
        choose = partial(ask_file, window, "Your folder of lessons", "", self._use_folder)
        self.addAction(a.add("&Use a folder of lessons…", choose))
        self._forget = a.add("F&orget that folder", lambda: settings.set(_FOLDER, ""))
        self.addActions([self._forget, presentation])
        self.setToolTipsVisible(True)
        self.aboutToShow.connect(self._list)

    def _use_folder(self, folder: str) -> None:
        try:
            count = len(lessons_in(Path(folder)))
        except StepscopeError as error:
            tell(self._window, "No lessons", str(error))
            return
        if count:
            self._settings.set(_FOLDER, folder)
            tell(self._window, "Lessons", f"The Learn menu now has the lessons in {folder}.", is_problem=False)
        else:
            tell(self._window, "No lessons", f"No file in {folder} has a name that ends in .lesson.yaml.")

    def _list(self) -> None:
        for action in self._listed:
            self.removeAction(action)
            action.deleteLater()
        own = self._settings.text(_FOLDER)
        self._forget.setVisible(bool(own))
        self._listed = [self._entry(each) for each in lessons_in(shipped_folder())]
        if own:
            self._listed.append(QAction(self))
            self._listed[-1].setSeparator(True)
            try:
                self._listed += map(self._entry, lessons_in(Path(own)))
            except StepscopeError as error:
                self._listed.append(QAction(menu_text(str(error)), self, enabled=False))
        self.insertActions(self._end_of_list, self._listed)

    def _entry(self, lesson: LessonListing) -> QAction:
        text = menu_text(lesson.title[:100])
        if not lesson.is_sound:
            text += " (has mistakes)"
        action = QAction(text, self)
        action.triggered.connect(lambda: self._lessons.begin(lesson.file))
        return action
