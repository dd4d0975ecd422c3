"""What every pane has in common: it reads history only while it is visible, and says what to do when empty."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QStackedLayout, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointData
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, boxed

_NEVER = object()


class Pane(QWidget):
    """The base of Debug mode's panes. A subclass implements `refresh`, which is called when `depends_on` changes."""

    title = ""
    empty_text = "Press Run (F5) or Step (F10) to begin."
    refreshes_every_frame = False
    """Whether it is refreshed in every frame, even while a fast run needs the time."""

    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName=self.title)
        self.session = session
        self.placeholder = Label("", "dim", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.placeholder.setMargin(16)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._shown: object = _NEVER
        self._refreshed_at = 0.0
        self._work: asyncio.Task[None] | None = None
        session.changed.connect(self.refresh_if_needed)
        session.restyled.connect(self.force_refresh)
        session.opened.connect(self._forget)

    def set_content(self, layout: QLayout, focus: QWidget) -> None:
        self._pages.addWidget(boxed(layout))
        self.setFocusProxy(focus)

    def depends_on(self, debugger: Debugger) -> object:
        """The pane is refreshed when this changes."""
        selection = debugger.history.selection
        return selection and (selection.checkpoint, selection.segment)

    def refresh(self, debugger: Debugger) -> str | None:
        """Show what the debugger holds, or return what to say instead."""
        raise NotImplementedError

    def reset(self) -> None:
        """Drop all that belongs to the store that was open."""

    def _forget(self) -> None:
        self._shown = _NEVER
        self.stop_work()
        self.reset()

    def refresh_if_needed(self) -> None:
        debugger = self.session.debugger
        if debugger is None or not self.isVisible():
            return
        key = theme.name(), debugger.history.outages, self.depends_on(debugger)
        if key != self._shown and (
            self._shown is _NEVER
            or self.refreshes_every_frame
            or self.session.scheduler.may_refresh(self._refreshed_at)
        ):
            self._shown = key
            self._refreshed_at = time.monotonic()
            try:
                self.show_placeholder(self.refresh(debugger))
            except StepscopeError as error:
                self.show_placeholder(str(error))

    def force_refresh(self) -> None:
        self._shown = _NEVER
        self.refresh_if_needed()

    def show_placeholder(self, text: str | None) -> None:
        self.placeholder.setText(text or "")
        self._pages.setCurrentIndex(0 if text else 1)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh_if_needed()

    def start_work(self, work: Coroutine[Any, Any, None]) -> None:
        """Does slow reading in the background, in place of any that is still going on."""
        self.stop_work()
        self._work = self.session.spawn(work)

    def stop_work(self) -> None:
        if self._work is not None:
            self._work.cancel()
            self._work = None

    @property
    def is_working(self) -> bool:
        return self._work is not None and not self._work.done()


class CheckpointPane(Pane):
    """A pane that shows the selected checkpoint."""

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        if selection is None:
            return self.empty_text
        if selection.checkpoint_data is None:
            return selection.problem
        return self.show_checkpoint(selection, selection.checkpoint_data)

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        raise NotImplementedError
