"""Which of Design, Debug and Review the user is in, and what happens on the way from one to another."""

import os
from collections.abc import Awaitable
from pathlib import Path
from typing import Literal

from msgspec import UNSET
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from stepscope.adapters.targets import Target, parse_target
from stepscope.debug.debugger import Debugger
from stepscope.debug.lessons.model import is_lesson_file
from stepscope.debug.navigation.selection import Selection
from stepscope.design.editing.document import DesignDocument
from stepscope.errors import StepscopeError
from stepscope.values.display import counted
from stepscope_gui.designer.files.project_watcher import ProjectWatcher
from stepscope_gui.designer.files.saving import DesignSaver, example_name, is_own_file, untitled_path
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.forms.input_dialog import InputDialog
from stepscope_gui.shell.session import Session

Mode = Literal["start", "design", "debug", "review"]

_DISK_POLL_MS = 400


class ModeController(QObject):
    """The controller that opens designs, and switches between the start page and the three modes.

    A design is saved on the way to Debug mode, so Debug mode never has unsaved work. Review mode only needs the
    design's store, so the way there neither saves the design nor loads it.
    """

    switched = Signal()
    problems_requested = Signal()
    lesson_requested = Signal(object)

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session = session
        self._window = window
        self.mode: Mode = "start"
        self.designer = Designer(session)
        self.saving = DesignSaver(self.designer, window)
        self.project_watcher = ProjectWatcher(self.designer)
        self._store: str | None = None
        """The store that was named along with the design."""
        self._followed: Target | None = None
        self._opened_for: Target | None = None
        """The design whose store is open, whether or not it is loaded."""
        self._is_design_waiting = False
        """The user came to Review mode from a design, which stays open whatever code an answer loads."""
        self._own_openings = 0
        """How many of the openings under way are for the document that is shown, and so must not close it."""
        self._poll = QTimer(self, interval=_DISK_POLL_MS)
        self._poll.timeout.connect(self._check_disk)
        self._poll.start()
        session.design_editor = self
        session.opened.connect(self._follow_opening)
        session.changed.connect(self._follow_target)
        self.saving.moved.connect(self.project_watcher.search)

    def _switch(self, mode: Mode) -> None:
        self.mode = mode
        self._session.is_designing = mode == "design"
        self._session.is_reviewing = mode == "review"
        self.switched.emit()

    def _check_disk(self) -> None:
        self.saving.check_disk()
        self.project_watcher.check_used_files()

    def _follow_opening(self) -> None:
        debugger = self._session.debugger
        self._followed = None
        self._opened_for = None
        if self._own_openings:
            self._opened_for = self._target() if debugger else None
            return
        self.saving.finish_discarding()
        self._store = None
        self._is_design_waiting = False
        self.designer.show(None)
        if debugger is None:
            self._switch("start")
        elif self.mode == "review" and debugger.history.catalog.waiting_count:
            self._switch("review")
        else:
            self._switch("debug")

    def _follow_target(self) -> None:
        """Code can also be opened from Debug or Review mode. If that is a design, it becomes the open one."""
        target = self._session.target
        designer = self.designer
        if target is not None and target != self._followed and not (self.mode == "review" and self._is_design_waiting):
            self._followed = target
            if self.mode != "design" and target != self._target():
                designer.show(_design_of(target))
                self._opened_for = self._target()
        if (
            self.mode == "design"
            and designer.document is None
            and designer.loaded_topology() not in (None, designer.topology)
        ):
            designer.refresh()

    def _target(self) -> Target | None:
        document = self.designer.document
        if document is None:
            return None
        name = example_name(document.path)
        if name:
            return Target("example", name)
        return Target("design", str(document.path))

    @property
    def design_store(self) -> str:
        """Where the open design's runs are stored. Empty if no design is open."""
        target = self._target()
        if target is None:
            return ""
        return self._store or str(target.default_store)

    # Opening

    async def may_leave(self) -> bool:
        return await self.saving.may_leave()

    async def edit(self, path: Path, store: str | None = None) -> None:
        """Opens a design. No Debugger is made, so no user's code runs and no store appears beside the file."""
        if is_lesson_file(path):
            self.lesson_requested.emit(path)
            return
        if os.path.lexists(path):
            document = DesignDocument.open(path)
        else:
            document = DesignDocument.new(path)
        old = self.designer.document
        if old is not None and old.is_modified and old.path == document.path:
            document.discard_recovery()
        self.saving.finish_discarding()
        self._store = store
        self.designer.show(document)
        self.to_design()
        await self._keeping_document(self._session.debug(None))

    async def _keeping_document(self, opening: Awaitable[None]) -> None:
        self._own_openings += 1
        try:
            await opening
        finally:
            self._own_openings -= 1

    async def new_design(self) -> None:
        if await self.may_leave():
            await self.edit(untitled_path())

    async def recover(self, path: Path) -> None:
        await self.edit(path)
        self.saving.answer_recovery(is_wanted=True)

    # Switching

    def to_design(self) -> None:
        self._session.is_designing = True
        if self.designer.document is None:
            self.designer.refresh()
        self.project_watcher.search()
        self._switch("design")

    async def to_review(self, store: str | None = None) -> bool:
        """Whether it got there. `store` is the design's, with the password that the user has given."""
        session = self._session
        if self.mode == "design":
            self.designer.commit_requested.emit()
            target = self._target()
            self._is_design_waiting = target is not None
            if target is not None and target not in (session.target, self._opened_for):
                await self._keeping_document(session.view_runs_of(target, store or self.design_store, self.to_review))
        if session.debugger is not None:
            self._switch("review")
        return self.mode == "review"

    async def _is_saved(self) -> bool:
        self.designer.commit_requested.emit()
        self.saving.check_disk()
        document = self.designer.document
        is_as_on_disk = document is None or (document.path.exists() and not document.is_modified)
        return is_as_on_disk or await self.saving.save()

    async def to_debug(self) -> Debugger | None:
        """Returns the Debugger once the code is loaded. Raises LoadError, which Debug mode shows."""
        if self.mode not in ("design", "review") or not await self._is_saved():
            return None
        session = self._session
        target = self._target()
        if self.mode == "review" and session.target not in (None, self._followed, target):
            self._switch("debug")  # an answer has loaded other code, and Debug mode shows that
        elif target is not None and session.debugger and session.target is None and target == self._opened_for:
            self._switch("debug")
            await session.debugger.workflow.load(target)
        elif target is None or session.target == target:
            self._switch("debug")
            debugger = session.debugger
            if (
                target
                and debugger
                and debugger.workflow.controller
                and debugger.workflow.controller.code.saved_files()
                and not debugger.workflow.busy
            ):
                await debugger.workflow.reload()
        else:
            # Switch as soon as the Debugger exists, so that Debug mode is there to show a failure to load.
            session.opened.connect(self._show_debug)
            try:
                await self._keeping_document(session.debug(parse_target(str(target)), self._store))
            finally:
                session.opened.disconnect(self._show_debug)
        return session.debugger

    def _show_debug(self) -> None:
        self._switch("debug")

    def _refuse_problems(self) -> None:
        self.designer.commit_requested.emit()
        document = self.designer.document
        if document is not None and document.problems:
            self.problems_requested.emit()
            raise StepscopeError(f"The design cannot run yet: it has {counted(len(document.problems), 'problem')}.")

    async def run(self) -> None:
        """Always starts a new run, since one that is paused is made of the design as it was."""
        self._refuse_problems()
        if debugger := await self.to_debug():
            loaded = await debugger.workflow.reload()
            if loaded.default_input is UNSET:
                InputDialog(self._window, self._session, debugger, loaded, None).present()
            else:
                await debugger.workflow.start()
                await debugger.execution.run_from_here(None)

    @property
    def viewed_run(self) -> Selection | None:
        """The checkpoint of this design that is selected in Debug mode."""
        debugger = self._session.debugger
        selection = self._session.selection
        document = self.designer.document
        is_own = document is not None and is_own_file(document.path) and self._session.target == self._target()
        if (
            is_own
            and debugger
            and selection
            and selection.checkpoint_data
            and debugger.workflow.has_code_of(selection.segment.run)
        ):
            return selection
        return None

    async def rehydrate(self) -> None:
        self._refuse_problems()
        if (selection := self.viewed_run) and (debugger := await self.to_debug()):
            await debugger.workflow.rehydrate(selection.checkpoint)


def _design_of(target: Target) -> DesignDocument | None:
    """The target's design. None for Python, and for a file that is not text, of which Debug mode says why."""
    if not (target.is_design and target.file):
        return None
    try:
        return DesignDocument.open(target.file)
    except StepscopeError:
        return None
