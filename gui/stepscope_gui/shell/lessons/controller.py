"""Gives a lesson in the real window, and puts the window back afterwards."""

import asyncio
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from stepscope.adapters.targets import Target
from stepscope.debug.debugger import Debugger
from stepscope.debug.lessons.completion import WindowState
from stepscope.debug.lessons.player import LessonPlayer
from stepscope.debug.lessons.reading import lessons_in, read_lesson
from stepscope.errors import StepscopeError
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.audit.dialog import AuditDialog
from stepscope_gui.shell.debug_mode import DebugMode
from stepscope_gui.shell.lessons.controls import ControlLocator
from stepscope_gui.shell.lessons.pointer import Pointer
from stepscope_gui.shell.lessons.strip import LessonStrip
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.table import Table

if TYPE_CHECKING:
    from stepscope_gui.shell.window import MainWindow

_POLL_MS = 100
_OVERRIDDEN_SETTINGS = ("recent", "isolated", "debug/")


class LessonController(QObject):
    """The controller of lessons in the window. It starts and ends them, and keeps the strip and the pointer up to
    date.
    """

    def __init__(
        self, window: "MainWindow", session: Session, actions: Actions, debug: DebugMode, modes: ModeController
    ) -> None:
        super().__init__(window)
        self._session = session
        self._actions = actions
        self._debug = debug
        self._modes = modes
        self.player: LessonPlayer | None = None
        self.back = actions.add(
            "&Back", self._go_back, "Shift+F8", hint="The step before, with the run as it was there"
        )
        self.onward = actions.add("&Next", self._go_on, "F8")
        self.put_back = actions.add("&Put things back", self._put_back, hint="As the lesson has them at this step")
        self.leave = actions.add("&Leave the lesson", lambda: session.spawn(session.close_workflow()))
        self.controls = ControlLocator(window, debug, actions)
        self.pointer = Pointer(window)
        self.strip = LessonStrip(self.back, self.onward, self.put_back, self.leave)
        self.strip.predicted.connect(lambda choice: self.player and session.spawn(self.player.next(choice)))
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        """Kept until the process ends, since a store is still being closed when its lesson is over."""
        self._following: Path | None = None
        self._is_opening = False
        self._has_overridden = False
        self._arranged_for: object = None
        self._work: asyncio.Task[None] | None = None
        self._clock = QTimer(self, interval=_POLL_MS)
        self._clock.timeout.connect(self._tick)
        session.opened.connect(lambda: None if self._is_opening else self.end())
        session.changed.connect(self._show)
        modes.lesson_requested.connect(lambda file: self.begin(file, has_asked=True))
        self._show()

    def begin(self, file: Path, *, has_asked: bool = False) -> None:
        """`has_asked` about unsaved work."""
        self._session.spawn(self._begin(file, has_asked))

    async def _begin(self, file: Path, has_asked: bool) -> None:
        lesson = read_lesson(file)
        if not await self._session.wait_for_turn_to_open():  # the end of another opening would end this lesson
            return
        if (self.player and self.player.is_busy) or not (has_asked or await self._modes.may_leave()):
            return
        files = [each.file for each in lessons_in(file.parent) if each.is_sound]
        self._following = None
        if file in files[:-1]:
            self._following = files[files.index(file) + 1]
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="lessons-", ignore_cleanup_errors=True)
        self._stop_player()
        self.player = LessonPlayer(lesson, self, Path(self._scratch.name))
        self._clock.start()
        await self.player.go_to(0)
        self._show()

    def _stop_player(self) -> None:
        if self.player is not None:
            self.player.is_over = True  # a command that is already queued for it must open nothing
            self.player = None

    def end(self) -> None:
        self._stop_player()
        self._clock.stop()
        if self._has_overridden:
            self._has_overridden = False
            self._debug.restore_layout()
            self._session.settings.drop_overrides()
            self._debug.graph_pane.point_at("")
            self._actions.isolate.setChecked(self._session.isolated)
        self._show()

    def _go_on(self) -> None:
        player = self.player
        if player is None:
            return
        if player.is_at_end and self._following:
            self.begin(self._following)
        elif player.is_at_end:
            self.leave.trigger()
        elif player.step.is_task:
            self._session.spawn(player.show_me())
        else:
            self._session.spawn(player.next())

    def _go_back(self) -> None:
        if self.player is not None:
            self._session.spawn(self.player.go_to(max(self.player.index - 1, 0)))

    def _put_back(self) -> None:
        if self.player is not None:
            self._session.spawn(self.player.go_to(self.player.index))

    def _tick(self) -> None:
        if self.player is not None and (self._work is None or self._work.done()):
            self._work = self._session.spawn(self.player.check_progress())
        self._show()

    def _onward_text(self, player: LessonPlayer) -> str:
        if player.is_at_end:
            return "&Next lesson" if self._following else "&Finish"
        if player.step.is_task:
            return "&Show me"
        if player.step.choices:
            return "&Skip"
        return "&Next"

    def _show(self) -> None:
        player = self.player
        is_free = player is not None and not player.is_busy
        self.strip.setVisible(player is not None)
        self.leave.setEnabled(player is not None)  # even from a workflow that never ends
        for action in (self.onward, self.put_back):
            action.setEnabled(is_free)
        self.back.setEnabled(is_free and player is not None and player.index > 0)
        if player is None:
            self.pointer.point_at(None)
            return
        step = player.step
        self.onward.setText(self._onward_text(player))
        self.strip.show_progress(player)
        if is_free and self._arranged_for != (player.index, player.folder):
            self._arranged_for = player.index, player.folder
            self._session.changed.emit()
            self.controls.bring_into_view(step.point, is_to_be_opened="pane" in step.done)
            is_to_answer = step.is_task and step.do[0].word == "answer"
            if (step.point or step.choices) and not is_to_answer:
                self._debug.popups.hide()  # a request would hide the graph, and invite an answer out of turn
            if not (step.is_task and isinstance(self.strip.window().focusWidget(), Table)):
                if step.choices or step.is_task:
                    self.strip.text.setFocus()  # from which Tab leads to the choices
                else:
                    self.strip.onward.setFocus()
            if is_to_answer:
                self._session.do(self._open_dialog)  # so that typing goes there
        if step.point and is_free and not player.is_off_track:
            self.pointer.point_at(self.controls.area_of(step.point))
        else:
            self.pointer.point_at(None)

    def _open_dialog(self, debugger: Debugger) -> None:
        selection = debugger.history.selection
        if selection is not None and (request := debugger.history.unanswered(selection.segment.run)):
            self._session.request_asked.emit(request)

    # The LessonWindow protocol

    async def open(self, target: Target, store: str, *, separate_process: bool) -> Debugger:
        session = self._session
        settings = self._session.settings
        if not self._has_overridden:
            self._has_overridden = True
            settings.override(_OVERRIDDEN_SETTINGS)
            if self._debug.property("laid out"):
                self._debug.save_layout()
        session.opened.connect(self._take_over)
        settings.set("isolated", "yes" if separate_process else "no")
        self._is_opening = True
        try:
            await session.debug(target, store)
        finally:
            self._is_opening = False
            session.opened.disconnect(self._take_over)
            settings.drop_overrides("isolated", "recent")  # in case the user opens a file of their own next
        if session.debugger is None or session.target != target:
            raise StepscopeError("The lesson's workflow was closed.")
        return session.debugger

    def _take_over(self) -> None:
        self._is_opening = False
        self._actions.isolate.setChecked(self._session.isolated)
        self.controls.make_room()

    def window_state(self) -> WindowState:
        dialog = self.pointer.window().findChild(AuditDialog)
        audit = dialog.outcome if dialog is not None else ""
        return WindowState(self.controls.visible_panes(), audit)

    def show_pane(self, name: str) -> None:
        self._session.changed.emit()  # some panes are offered only once the window has seen a use for them
        self.controls.show_pane(name)

    async def audit(self) -> None:
        self._session.changed.emit()
        self.controls.actions["audit"].trigger()
        if (dialog := self.pointer.window().findChild(AuditDialog)) is not None:
            dialog.run.click()
            while dialog.cancel.isVisible():
                await asyncio.sleep(_POLL_MS / 1000)
