"""The main window. It only puts the pages, the menus and the status bar together."""

import asyncio
import time
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QPaintEvent
from PySide6.QtWidgets import QLabel, QMainWindow, QStackedWidget, QWidget

from stepscope_gui.shell.settings import Settings
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.focus import move_focus

if TYPE_CHECKING:
    from stepscope_gui.designer.design_mode import DesignMode
    from stepscope_gui.review.review_mode import ReviewMode
    from stepscope_gui.shell.debug_mode import DebugMode
    from stepscope_gui.shell.session import Session

_TITLE_BAR = 32


class MainWindow(QMainWindow):
    """The application's window.

    It can be shown at once. `build_panes` then imports and makes its contents, which takes longer than all before.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.painted = asyncio.Event()
        self.closed = asyncio.Event()
        self._has_panes = False
        self._may_close = False
        starting = QLabel("Starting…")
        starting.setProperty("tone", "dim")
        starting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setCentralWidget(starting)
        self.setWindowTitle("Stepscope")
        if not self.restoreGeometry(settings.data("geometry")):
            room = self.screen().availableGeometry()
            self.resize(min(1440, room.width()), min(900, room.height() - _TITLE_BAR))

    def paintEvent(self, event: QPaintEvent) -> None:
        self.painted.set()
        super().paintEvent(event)

    def build_panes(self, session: "Session") -> None:
        from stepscope_gui.designer.design_mode import DesignMode
        from stepscope_gui.review.actions import ReviewActions
        from stepscope_gui.review.notifications import RequestNotifier
        from stepscope_gui.shell.actions import Actions
        from stepscope_gui.shell.attach_editor import EditorButton
        from stepscope_gui.shell.captions import captions
        from stepscope_gui.shell.debug_mode import DebugMode
        from stepscope_gui.shell.interpreters import InterpreterButton
        from stepscope_gui.shell.lessons.controller import LessonController
        from stepscope_gui.shell.menus import Menus
        from stepscope_gui.shell.mode_controller import ModeController
        from stepscope_gui.shell.mode_switch import ModeActions, ModeSwitch
        from stepscope_gui.shell.start_page import StartPage
        from stepscope_gui.widgets.basics import ElidedLabel, column
        from stepscope_gui.widgets.dialogs import tell

        self.session = session
        self._captions = captions
        self._tell = tell
        self.commands = Actions(session, self)
        self.modes = ModeController(session, self)
        # Qt styles a widget and all within it anew each time that it gets a parent, so the outermost come first.
        content = QWidget(self)
        self.pages = QStackedWidget(content)
        self.debug = DebugMode(self.pages, session, self.commands)
        self.design = DesignMode(self.pages, self.modes, self.commands)
        self.mode_actions = ModeActions(session, self.modes, self.commands)
        self.review_commands = ReviewActions(self)
        self.notifier = RequestNotifier(session, self.commands)
        ModeSwitch(session, self.mode_actions, "design").put_on(self.design.toolbar)
        ModeSwitch(session, self.mode_actions, "debug").put_on(self.debug.toolbar)
        self.lessons = LessonController(self, session, self.commands, self.debug, self.modes)
        self.start_page = StartPage(session, self.commands, self.modes, self.design.commands.new)
        for page in (self.start_page, self.debug, self.design):
            self.pages.addWidget(page)
        content.setLayout(column(self.lessons.strip, self.pages, gap=0))
        self.setCentralWidget(content)
        self.interpreter = InterpreterButton(self, session)
        self.editor = EditorButton(self, session, self.commands)
        process_entries = self.interpreter.choices.menuAction(), self.editor.action
        self.menus = Menus(self, process_entries)
        self.summary = ElidedLabel("", "dim", scale=0.9)
        self.summary.setContentsMargins(10, 0, 0, 0)
        # The button comes and goes, and the bar must not change its height with it.
        self.summary.setMinimumHeight(self.interpreter.sizeHint().height())
        self.statusBar().addWidget(self.interpreter)  # on the left, where no request's dialog covers it
        self.statusBar().addWidget(self.editor)
        self.statusBar().addWidget(self.summary, 1)
        self.statusBar().setSizeGripEnabled(False)
        self.setWindowIcon(theme.app_icon())
        self.setAcceptDrops(True)
        self._laid_out: list[DebugMode | DesignMode | ReviewMode] = []
        self.modes.switched.connect(self._show_current_mode)
        self.modes.designer.status_changed.connect(self._describe)
        self._described_at = 0.0
        session.changed.connect(self._describe_in_turn)
        session.refused.connect(self._explain)
        session.review_asked.connect(lambda request: session.spawn(self._show_in_review(request)))
        self._has_panes = True
        self._show_current_mode()

    @cached_property
    def review(self) -> "ReviewMode":
        """Built when it is first needed, so that it adds nothing to the time to start."""
        from stepscope_gui.review.review_mode import ReviewMode
        from stepscope_gui.shell.mode_switch import ModeSwitch

        review = ReviewMode(self.pages, self.session, self.modes, self.review_commands)
        ModeSwitch(self.session, self.mode_actions, "review").put_on(review.toolbar)
        self.pages.addWidget(review)
        return review

    @property
    def mode_page(self) -> "DebugMode | DesignMode | ReviewMode":
        """That of the current mode. On the start page, Debug mode's."""
        if self.modes.mode == "review":
            return self.review
        return self.design if self.modes.mode == "design" else self.debug

    def _show_current_mode(self) -> None:
        mode = self.modes.mode
        self.menus.show_mode(mode)
        self._describe()
        self.interpreter.refresh()
        if mode == "start":
            self.pages.setCurrentWidget(self.start_page)
            return
        if mode != "debug":
            self.debug.popups.hide()
        page = self.mode_page
        self.pages.setCurrentWidget(page)
        if page not in self._laid_out:
            self._laid_out.append(page)
            page.restore_layout()
            page.setProperty("laid out", True)
        if mode == "design":
            self.design.canvas.setFocus()
        elif mode == "review":
            self.review.queue.setFocus()
        else:
            self.debug.graph_pane.setFocus()
        self.session.note_change()

    async def _show_in_review(self, request: str) -> None:
        if await self.modes.to_review():
            self.activateWindow()  # the command may have come from a dialog
            if request:
                self.review.open_request(request)

    def _explain(self, refusal: str) -> None:
        if self.modes.mode == "design":
            self.modes.designer.show_notice(refusal, is_problem=True)
        else:
            self._tell(self, "That cannot be done", refusal)

    def _describe_in_turn(self) -> None:
        if self.session.scheduler.may_refresh(self._described_at):
            self._describe()

    def _describe(self) -> None:
        position = self.review.queue.position_text() if self.modes.mode == "review" else ""
        title, summary = self._captions(self.session, self.modes, self.debug.totals, position)
        self.setWindowTitle(title)
        self.summary.setText(summary)
        self._described_at = time.monotonic()

    def focusNextPrevChild(self, next: bool) -> bool:
        return move_focus(self, forward=next)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        path = next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile())
        self.session.spawn(self.session.open(path))

    async def _ask_then_close(self) -> None:
        if await self.modes.may_leave():
            self.modes.saving.finish_discarding()
            self.close_unasked()

    def close_unasked(self) -> None:
        """Unsaved work is offered again the next time, as after a crash."""
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._has_panes:
            self.closed.set()
            return
        if self.modes.saving.has_unsaved_work() and not self._may_close:
            event.ignore()
            self.session.spawn(self._ask_then_close())
            return
        self.lessons.end()
        self.notifier.close()
        self.session.settings.set("geometry", self.saveGeometry())
        for page in self._laid_out:
            page.save_layout()
        self.closed.set()
