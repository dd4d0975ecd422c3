"""The half of the Debugger that only reads: a store, a selected checkpoint, and moving through history."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple

from stepscope.adapters.viewing import copy_for_viewing
from stepscope.debug.breakpoints.hits import answered_at, hits
from stepscope.debug.breakpoints.model import Breakpoint, Breakpoints
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.walking import unhurried
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.history.locations import open_or_defer_store, open_store
from stepscope.history.marks import store_mark
from stepscope.history.record_store import RecordStore
from stepscope.history.records import MarkRecord
from stepscope.history.stores.files import absolute_path
from stepscope.history.stores.postgres_address import concealed, is_address
from stepscope.values.tree import storable_text


class Notice(NamedTuple):
    """What just happened. `kind` is `restored`, `rehydrated`, `resumed`, `breakpoint`, `info` or `problem`."""

    kind: str
    text: str
    details: tuple[str, ...] = ()


class HistoryNavigator:
    def __init__(self, store: str, *, create: bool) -> None:
        self.source = concealed(store) if is_address(store) else f"{absolute_path(store)}{_slash(store)}"
        """What the user opened. If that is another framework's, `store` is a copy in our own format."""
        self.store = copy_for_viewing(self.source) or self.source
        record_store = RecordStore(open_or_defer_store(self.store) if create else open_store(self.store, create=False))
        try:
            self.catalog = Catalog(record_store)
        except BaseException:
            record_store.store.close()
            raise
        self.view: Selection | None = None
        self.notice: Notice | None = None
        self.breakpoints = Breakpoints()
        self.listeners: list[Callable[[], None]] = []
        """Called after anything here changes. They should only take note, and look later."""
        self.is_closed = False
        self.outages = 0
        """How often the store has come back after it could not be read."""
        self._seek: object | None = None

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def say(self, kind: str, text: str, *details: str) -> None:
        self.notice = Notice(kind, text, details)
        self.changed()

    @property
    def follows_any_run(self) -> bool:
        """Whether the first run to appear in an empty store is selected."""
        return True

    def dismiss(self) -> None:
        self.notice = None
        self.changed()

    def unanswered(self, run: str) -> str:
        """The id of the run's oldest open request; empty if it has none, or has an answer to deliver first."""
        info = self.catalog.run(run)
        if answered_at(self.catalog, run, self.catalog.reader.checkpoint_data(info.head)):
            return ""
        return next((id for id, request in self.catalog.open_requests.items() if request.run == run), "")

    def refresh(self) -> None:
        """Take in what was written since the last time, by this process or any other."""
        view = self.view
        was_present = view is not None and view.is_present
        if not self.is_closed and self.catalog.refresh():
            if view is not None and not self.catalog.keeps(view.tree):
                self._look_again(view, was_present)
            elif view is not None:
                self.view = Selection.at_head_of(self.catalog, view.segment.run) if was_present else view.refreshed()
            elif self.follows_any_run and self.catalog.runs:
                self.view = Selection.at_head_of(self.catalog, next(reversed(self.catalog.runs)))
            self.changed()

    def _look_again(self, old: Selection, was_present: bool) -> None:
        """After pruning: at the same checkpoint if it is left, else at its run's head, else at the newest run."""
        run = old.segment.run
        catalog = self.catalog
        self.view = None
        self._seek = None
        if run in catalog.runs and not was_present:
            tree = catalog.tree(run)
            branch = [each for each in tree.segments if each.subject == old.segment.subject]
            with contextlib.suppress(NotFoundError):
                self.view = Selection.at(catalog, old.checkpoint, branch)
        if self.view is None and catalog.runs:
            self.view = Selection.at_head_of(catalog, run if run in catalog.runs else next(reversed(catalog.runs)))
        if run not in catalog.runs or (self.view and self.view.checkpoint != old.checkpoint and not was_present):
            self.say("info", "The checkpoint that was selected has been pruned from the store.")

    def _look(self, view: Selection) -> None:
        self.view = view
        self.notice = None
        self._seek = None
        self.changed()

    def current_view(self) -> Selection:
        if self.view is None:
            raise StepscopeError("No checkpoint is selected.")
        return self.view

    def _preferred_segments(self) -> list[Segment]:
        return [self.view.segment] if self.view else []

    def select(self, checkpoint: str) -> None:
        self._look(Selection.at(self.catalog, checkpoint, self._preferred_segments()))

    def select_branch(self, segment: Segment, checkpoint: str | None = None) -> None:
        self._look(Selection(self.catalog, self.catalog.tree(segment.run), segment, checkpoint))

    def select_run(self, run: str) -> None:
        self._look(Selection.at_head_of(self.catalog, run))

    def move(self, steps: int) -> None:
        view = self.current_view()
        self._look(view.moved_to(view.position + steps))

    @property
    def is_seeking(self) -> bool:
        return self._seek is not None

    async def seek(self, *, backward: bool) -> None:
        """Move through history to the nearest breakpoint, else to its end. It runs nothing."""
        view = self.current_view()
        position = 0 if backward else len(view.line) - 1
        reason = ""
        self._seek = token = object()
        self.changed()
        try:
            progress = (
                (hit or () for hit in hits(view, self.breakpoints, backward=backward)) if self.breakpoints else ()
            )
            async for hit in unhurried(progress):
                if self._seek is not token:
                    return
                if hit:
                    position, reason = hit
                    break
            if self._seek is not token:
                return
        finally:
            self._seek = None if self._seek is token else self._seek
            self.changed()
        self._look(self.current_view().moved_to(position))
        if reason:
            self.say("breakpoint", f"Stopped {reason}")

    def stop_seeking(self) -> None:
        self._seek = None

    def set_breakpoint(self, breakpoint: Breakpoint, enabled: bool | None = True) -> None:
        """None removes it."""
        try:
            self.breakpoints.set(breakpoint, enabled)
        finally:
            self.changed()

    def toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        self.set_breakpoint(breakpoint, None if breakpoint in self.breakpoints.enabled else True)

    def mark(self, subject: str, *, text: str | None = None, bookmarked: bool | None = None) -> None:
        """Name a branch, or annotate or bookmark a checkpoint. What is not given stays as it is."""
        old = self.catalog.marks.get(subject, MarkRecord(subject))
        text = old.text if text is None else storable_text(text.strip())
        store_mark(
            self.catalog.record_store, MarkRecord(subject, text, old.bookmarked if bookmarked is None else bookmarked)
        )
        self.refresh()

    async def follow(self, seconds: Callable[[], float]) -> None:
        """Refresh until cancelled."""
        problem = None
        while True:
            await asyncio.sleep(seconds())
            try:
                self.refresh()
            except StepscopeError as error:
                if self.notice != (problem := Notice("problem", str(error))):
                    self.say("problem", str(error))
            else:
                if problem is not None:
                    self.outages += 1
                    self.view = self.view and self.view.moved_to(self.view.position)
                    self.notice = None if self.notice == problem else self.notice
                    problem = None
                    self.changed()

    async def close(self) -> None:
        self.listeners.clear()
        self.is_closed = True
        self._seek = None
        self.catalog.record_store.store.close()


def _slash(location: str) -> str:
    return os.sep if location.endswith(("/", os.sep)) else ""
