"""The viewer of one value, and the one way to open it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QStackedLayout, QWidget

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.debug.viewers.content import Content, Viewer, content_of, content_of_artifact, size_remark
from stepscope.debug.viewers.raw_text import raw_text
from stepscope.errors import StepscopeError
from stepscope.history.value_paths import ValuePath
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.forms.value_editor import ScreenArea
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.find_bar import FindBar
from stepscope_gui.viewers.page import Job, Page, ViewedValue
from stepscope_gui.viewers.part_menu import can_edit
from stepscope_gui.viewers.picture_page import PicturePage
from stepscope_gui.viewers.saving import read_artifact, save_artifact
from stepscope_gui.viewers.table_page import TablePage
from stepscope_gui.viewers.text_pages import MarkdownPage, RawPage, TextPage
from stepscope_gui.viewers.tree_page import TreePage
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, icon_button, restyle, row
from stepscope_gui.widgets.menus import copy

_PAGES: dict[Viewer, Callable[[Session], Page]] = {
    Viewer.MARKDOWN: MarkdownPage,
    Viewer.TEXT: TextPage,
    Viewer.BYTES: partial(TextPage, mono=True),
    Viewer.PICTURE: PicturePage,
    Viewer.TABLE: TablePage,
    Viewer.TREE: TreePage,
    Viewer.JSON: TreePage,
    Viewer.RAW: RawPage,
}
_WITH_PARTS = (TablePage, TreePage)


def show_in_full(
    parent: QWidget,
    session: Session,
    name: str,
    tree: Tree,
    run: str = "",
    *,
    value_path: ValuePath | None = None,
    old: Tree = MISSING,
) -> None:
    """A value with a `value_path` shows in the Value tab, which follows it through history. Any other gets a dialog.

    There it is compared with `old`. `run` holds its artifacts, if the selected one does not.
    """
    if value_path is not None:
        session.value_asked.emit(value_path)
    else:
        ViewerDialog(parent, session, ViewedValue(name[:200], tree, old, run=run)).show()


class ValueViewer(QWidget):
    """A value in the viewer that fits it, with the others that do, and its raw form, a click away."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._subject = ViewedValue("", MISSING)
        self._content = Content(MISSING)
        self._pages: dict[Viewer, Page] = {}
        self._chosen: Viewer | None = None
        """By the user. It is kept for as long as it fits."""
        self._copying = Job(self, session)
        self.page: Page | None = None
        self.name = ElidedLabel(bold=True)
        self.about = ElidedLabel("", "dim")
        self.remark = Label("", "dim", wrap=True)
        self.remark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.find_bar = FindBar(session)
        self.find_bar.toggled.connect(self.about.setHidden)  # which leaves the name its room
        self._switches = {each: button(each.value, partial(self._choose, each)) for each in Viewer}
        self._switch_row = row(*self._switches.values(), gap=2)
        self._finding = icon_button("search", "Find", self.find_bar.toggle, "Ctrl+F")
        self._copy = icon_button("copy", "Copy all", lambda: self._copying.start(raw_text(self._content.raw), copy))
        self._editing = icon_button("edit", "Edit and fork", self._edit)
        self._saving = icon_button("save", "Save as", self._save)
        tools = row(self._finding, self._copy, self._saving, self._editing, gap=2)
        parts = self.name, self.about, STRETCH, self.find_bar, self._switch_row, tools
        self.head = row(*parts, margins=(12, 6, 8, 0), gap=10)
        self.head.addStrut(self.find_bar.sizeHint().height())  # so that nothing moves when a search begins
        self._stack = QStackedLayout()
        self._stack.addWidget(self.remark)
        self.setLayout(column(self.head, self._stack, gap=4))
        self.show_best()  # or the buttons of all viewers would make it wide

    def forget(self) -> None:
        """Before another value is shown: drops the order, filter, search and place that the last one had."""
        self.find_bar.attach(None)
        self._show_page(None)
        for page in self._pages.values():
            page.job.stop()
            page.deleteLater()
        self._pages = {}
        self._chosen = None
        self._subject = ViewedValue("", MISSING)
        self._content = Content(MISSING)

    def show_subject(self, subject: ViewedValue, if_missing: str = "") -> None:
        is_same = subject.value is self._subject.value
        self._subject = subject
        self.remark.setText(if_missing)
        if not is_same or not self._content.viewers:
            try:
                self._content = self._read(subject)
            except StepscopeError as error:
                self._content = Content(MISSING)
                self.remark.setText(str(error))
        self.name.setText(subject.name)
        self.about.setText(size_remark(subject.value))
        self.show_best()

    def _read(self, subject: ViewedValue) -> Content:
        if subject.value is MISSING:
            return Content(MISSING)
        artifact = artifact_in(subject.value)
        if artifact is None or self._session.debugger is None:
            return content_of(subject.value)
        data = read_artifact(self._session.debugger, artifact, subject.run)
        return content_of_artifact(subject.value, artifact, data)

    def _choose(self, viewer: Viewer) -> None:
        self._chosen = viewer
        self.show_best()

    def show_best(self) -> None:
        viewers = self._content.viewers
        current = self._chosen if self._chosen in viewers else next(iter(viewers), None)
        for viewer, switch in self._switches.items():
            switch.setVisible(viewer in viewers)
            restyle(switch, "link", "current" if viewer == current else "other")
        for viewer in viewers:
            self._switch_row.addWidget(self._switches[viewer])
        self._show_page(None if current is None else self._page_for(current))
        self._finding.setVisible(self.page is not None and self.page.is_searchable)
        self._copy.setVisible(bool(viewers))
        self._editing.setVisible(bool(viewers) and can_edit(self._subject.path))
        self._saving.setVisible(bool(viewers) and artifact_in(self._subject.value) is not None)

    def _page_for(self, viewer: Viewer) -> Page:
        if viewer not in self._pages:
            page = self._pages[viewer] = _PAGES[viewer](self._session)
            page.shown_anew.connect(self.find_bar.search)
            if isinstance(page, _WITH_PARTS):
                page.part_opened.connect(self._open_part)
            self._stack.addWidget(page)
        return self._pages[viewer]

    def _show_page(self, page: Page | None) -> None:
        if self.page is not None:
            self.page.job.stop()
        self.page = page
        self._stack.setCurrentWidget(page or self.remark)
        self.setFocusProxy(page or self.remark)
        self.find_bar.attach(page)
        if page is not None:
            page.show_content(self._content, self._subject)

    def _open_part(self, part: ViewedValue) -> None:
        show_in_full(self, self._session, part.name, part.value, self._subject.run, value_path=part.path, old=part.old)

    def _edit(self) -> None:
        self.setFocus()  # the editor opens where the focus is
        self._session.edit_asked.emit(self._subject.path)

    def place_of(self, path: ValuePath) -> ScreenArea | None:
        """Where it shows the value at `path`: its whole value, or the part of it that is selected."""
        if self.page is None:
            return None
        if path == self._subject.path:
            return ScreenArea(self.page, self.page.rect(), self._subject.name)
        return self.page.place_of(path)

    def _save(self) -> None:
        if (artifact := artifact_in(self._subject.value)) is not None:
            save_artifact(self, self._session, artifact, self._subject.run)

    def _command_for(self, event: QKeyEvent) -> Callable[[], None] | None:
        if event.matches(QKeySequence.StandardKey.Find):
            return self.find_bar.begin
        if event.key() == Qt.Key.Key_F2 and self._editing.isVisible() and not isinstance(self.page, _WITH_PARTS):
            return self._edit
        if not self.find_bar.isVisible():
            return None
        if event.key() == Qt.Key.Key_F3:
            is_backwards = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            return partial(self.find_bar.move_by, -1 if is_backwards else 1)
        return self.find_bar.end if event.key() == Qt.Key.Key_Escape else None

    def event(self, event: QEvent) -> bool:
        """While the focus is in here, the search's keys come before the window's."""
        if not isinstance(event, QKeyEvent) or (command := self._command_for(event)) is None:
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            command()
        event.accept()
        return True


class ViewerDialog(QDialog):
    """The dialog that shows a value which has no place in the selected checkpoint."""

    def __init__(self, parent: QWidget, session: Session, subject: ViewedValue) -> None:
        super().__init__(parent.window())
        artifact = artifact_in(subject.value)
        self.setWindowTitle(artifact.file_name if artifact else subject.name)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.viewer = ValueViewer(session)
        self.setLayout(column(self.viewer, row(STRETCH, button("Close", self.reject), margins=(12, 0, 12, 10))))
        self.viewer.show_subject(subject)
        self.viewer.setFocus()
        self.resize(760, 500)
        session.restyled.connect(self.viewer.show_best)
