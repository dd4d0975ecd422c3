"""What the pages of a value's viewer have in common."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.viewers.content import Content
from stepscope.debug.viewers.work import Work
from stepscope.history.value_paths import ValuePath
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.forms.value_editor import ScreenArea
from stepscope_gui.shell.session import Session

T = TypeVar("T")

_AT_ONCE_SECONDS = 0.015


class ViewedValue(NamedTuple):
    """The value that a viewer is asked to show."""

    name: str
    value: Tree
    old: Tree = MISSING
    """What to compare it with."""
    path: ValuePath | None = None
    """Where it is in the selected checkpoint."""
    run: str = ""
    """The run that holds its artifacts, if the selected one does not."""


class Job:
    """One piece of slow reading at a time, which ends with its widget."""

    def __init__(self, owner: QWidget, session: Session) -> None:
        self._session = session
        self._task: asyncio.Task[None] | None = None
        owner.destroyed.connect(lambda: self.stop())

    @property
    def is_working(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Work[T], then: Callable[[T], object] = lambda result: None) -> None:
        """In place of any that is going on. What is quick is done at once, so that nothing flickers."""

        def whole() -> Work[None]:
            then((yield from work))

        self.stop()
        steps = whole()
        deadline = time.monotonic() + _AT_ONCE_SECONDS
        for _ in steps:
            if time.monotonic() > deadline:
                self._task = self._session.spawn(self._finish(steps))
                return

    async def _finish(self, steps: Work[None]) -> None:
        await self._session.scheduler.yield_to_ui()
        async for _ in iterate_cooperatively(steps, self._session.scheduler.yield_to_ui):
            pass

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self._task = None


class Page(QWidget):
    """One way of showing a value. The viewer's search bar calls `find_all` and `show_match`."""

    shown_anew = Signal()
    """Earlier matches no longer hold."""
    is_searchable = True

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.job = Job(self, session)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        """It keeps its place, as this may be the same value at another checkpoint."""
        raise NotImplementedError

    def place_of(self, path: ValuePath) -> ScreenArea | None:
        """Where it shows a part of its value, if that is the selected one."""
        return None

    def find_all(self, text: str) -> Work[Sequence[Any]]:
        raise NotImplementedError

    def show_match(self, match: Any) -> None:
        """With None, it takes away the marks of a search."""
        raise NotImplementedError
