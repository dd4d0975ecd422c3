"""The part of the Debugger that only reads: a store, a selected checkpoint, and moving through history."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable

from stepscope.adapters.viewing import open_for_viewing
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.stored_answers import answered_at
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.notices import Notice, Notices
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.history.locations import open_or_defer_store, open_store
from stepscope.history.marks import checked_run_name, store_mark
from stepscope.history.record_store import RecordStore
from stepscope.history.records import MarkRecord
from stepscope.history.runs import find_run, run_records
from stepscope.history.stores.files import absolute_path
from stepscope.history.stores.postgres_address import conceal_passwords, is_address
from stepscope.values.tree import storable_text


class HistoryNavigator:
    """An open store and the checkpoint that is selected in it.

    Nothing here runs users' code or starts a run, so the commands that only read a store use it without a Debugger.
    """

    def __init__(self, store: str, *, create: bool, notices: Notices | None = None) -> None:
        self.source = _full_location(store)
        """What the user opened. If that is another framework's, `store` is a copy in our own format."""
        self.viewed = open_for_viewing(self.source)
        """None for a store of our own."""
        self.store = str(self.viewed.copy) if self.viewed else self.source
        if create:
            record_store = RecordStore(open_or_defer_store(self.store))
        else:
            record_store = RecordStore(open_store(self.store, create=False))
        try:
            self.catalog = Catalog(record_store, self.viewed.is_of_older_thread if self.viewed else None)
        except BaseException:
            record_store.store.close()
            raise
        self.selection: Selection | None = None
        self.changed = ChangeSignal()
        self.refreshed = ChangeSignal()
        """Emitted after each `refresh`, even one that found nothing new."""
        self.selects_first_run = True
        """Whether the first run to appear in an empty store is selected."""
        self.live_run: Callable[[], str | None] = lambda: None
        """Gives the id of the Debugger's live run, whose branch a selection prefers."""
        self.outages = 0
        """How often the store has come back after it could not be read."""
        self._notices = notices or Notices()
        if self.viewed and self.viewed.problem:
            self._notices.post("problem", self.viewed.problem)
        self._is_reading = True
        self._seek: object | None = None
        """The token of the seek in progress. A seek gives up when it finds its token replaced."""

    @property
    def checkpoint_data(self) -> CheckpointData | None:
        """The selected checkpoint, unless there is none or it cannot be read."""
        return self.selection.checkpoint_data if self.selection else None

    @property
    def is_read_only(self) -> bool:
        """Whether the store is a file or a folder that this user cannot write to."""
        return os.path.exists(self.store) and not os.access(self.store, os.W_OK)

    def current_selection(self) -> Selection:
        """The selection, for a command that cannot do without one."""
        if self.selection is None:
            raise StepscopeError("No checkpoint is selected.")
        return self.selection

    def live_segment(self) -> Segment | None:
        """The branch that the live run is on."""
        run = self.live_run()
        if run is None or run not in self.catalog.runs:
            return None
        return self.catalog.tree(run).current_segment(run)

    def unanswered(self, run: str) -> str:
        """The id of the run's oldest open request; empty if it has none, or has an answer to deliver first."""
        info = self.catalog.run(run)
        if answered_at(self.catalog, run, self.catalog.reader.checkpoint_data(info.head)):
            return ""
        return next((request.id for request in self.catalog.open_requests_of(run)), "")

    def refresh(self) -> None:
        """Read what was written since the last time, by this process or any other."""
        old = self.selection
        was_present = old is not None and old.is_present  # before the catalog moves the head
        if self._is_reading and self.catalog.refresh():
            if old is None:
                if self.selects_first_run and (newest := self.catalog.newest_run()):
                    self.selection = Selection.at_head_of(self.catalog, newest)
            elif not self.catalog.is_current(old.tree):
                self._select_after_pruning(old, was_present)
            elif was_present:
                self.selection = Selection.at_head_of(self.catalog, old.segment.run)
            else:
                self.selection = old.refreshed()
            if old is not None and self.selection is not None and self.selection.checkpoint == old.checkpoint:
                self.selection.call = old.call
            self.changed.emit()
        self.refreshed.emit()

    def _select_after_pruning(self, old: Selection, was_present: bool) -> None:
        """The same checkpoint if it is left, else its run's head, else the newest run."""
        run = old.segment.run
        catalog = self.catalog
        self.selection = None
        self._seek = None
        if run in catalog.runs and not was_present:
            branch = [each for each in catalog.tree(run).segments if each.subject == old.segment.subject]
            with contextlib.suppress(NotFoundError):
                self.selection = Selection.at(catalog, old.checkpoint, branch)
        if self.selection is None and (newest := catalog.newest_run()):
            nearest = run if run in catalog.runs else newest
            self.selection = Selection.at_head_of(catalog, nearest)
        has_moved = self.selection is not None and self.selection.checkpoint != old.checkpoint
        if run not in catalog.runs or (has_moved and not was_present):
            self._notices.post("info", "The checkpoint that was selected has been pruned from the store.")

    async def follow(self, seconds: Callable[[], float], after_refresh: Callable[[], None] = lambda: None) -> None:
        """Refresh until cancelled. While the store cannot be read, a notice says so."""
        problem = None
        while True:
            await asyncio.sleep(seconds())
            try:
                self.refresh()
                after_refresh()
            except StepscopeError as error:
                problem = Notice("problem", str(error))
                if self._notices.current != problem:
                    self._notices.post(problem.kind, problem.text)
            else:
                if problem is not None:
                    self._recover_from(problem)
                    problem = None

    def _recover_from(self, problem: Notice) -> None:
        self.outages += 1
        if self.selection is not None:
            self.selection = self.selection.moved_to(self.selection.position)  # which reads its checkpoint again
        if self._notices.current == problem:
            self._notices.dismiss()
        self.changed.emit()

    def _set_selection(self, selection: Selection) -> None:
        self.selection = selection
        self._seek = None
        self._notices.dismiss()
        self.changed.emit()

    def select(self, checkpoint: str) -> None:
        """Along the selected branch if that leads through it, else along the live run's, else along its own."""
        selected = self.selection.segment if self.selection else None
        preferred = [each for each in (selected, self.live_segment()) if each is not None]
        self._set_selection(Selection.at(self.catalog, checkpoint, preferred))

    def select_branch(self, segment: Segment, checkpoint: str | None = None) -> None:
        self._set_selection(Selection(self.catalog, self.catalog.tree(segment.run), segment, checkpoint))

    def select_call(self, call: CallRow) -> None:
        """With its checkpoint. A call that has none yet is selected with the head of its branch."""
        if call.checkpoint:
            self.select(call.checkpoint)
        elif (segment := self._maker_of(call)) is not None:
            self.select_branch(segment)
        else:  # a pane may still list it, although another history has been selected since
            return
        self.current_selection().call = call

    def _maker_of(self, call: CallRow) -> Segment | None:
        tree = self.current_selection().tree
        begun = self.catalog.calls(tree.root).begun.get(call.attempt)
        return next((each for each in tree.segments if begun and each.subject == begun.branch), None)

    def select_run(self, run: str) -> None:
        self._set_selection(Selection.at_head_of(self.catalog, run))

    async def select_thread(self, thread: str) -> None:
        """Copy a thread of the viewed store as it is now, and select its run."""
        assert self.viewed is not None
        run = await asyncio.to_thread(self.viewed.copy_thread, thread)
        if self._is_reading:
            self.refresh()
            self.select_run(run)

    def find_run(self, text: str) -> str:
        """The run that an id, its beginning or a name stands for. A viewed store's thread is copied when named."""
        record_store = self.catalog.record_store
        named = [run for run, name in self.catalog.names.items() if name == text]
        if named and not any(run.startswith(text) for run in self.catalog.runs):
            if len(named) > 1:
                raise NotFoundError(f"{text!r} could be any of the runs {', '.join(named)}.")
            return named[0]
        viewed = self.viewed
        if viewed is None or not viewed.has_threads or text in self.catalog.runs:
            return find_run(record_store, text)
        thread = text if viewed.has_thread(text) else None
        if thread is None and not any(run.startswith(text) for run in run_records(record_store)):
            thread = viewed.thread_of_run(text)
            if thread is None:
                raise NotFoundError(f"There is no thread or run {text!r} in {self.source}.")
        if thread is not None:
            run = viewed.copy_thread(thread)
            self.refresh()
            if thread == text:
                return run
        return find_run(record_store, text)

    def keep_up_with(self, run: str) -> None:
        """Select a run's head without a command from the user, so the notice stays."""
        self.selection = Selection.at_head_of(self.catalog, run)
        self.changed.emit()

    def back_to_present(self) -> None:
        """Select where the selected run stands now, or the live run if that is of the same history."""
        selection = self.current_selection()
        live = self.live_segment()
        if live is not None and live.run in selection.tree:
            self.select_run(live.run)
        else:
            self.select_run(selection.segment.run)

    def move(self, steps: int) -> None:
        selection = self.current_selection()
        self._set_selection(selection.moved_to(selection.position + steps))

    @property
    def is_seeking(self) -> bool:
        return self._seek is not None

    async def seek(self, hits: Iterable[tuple[int, str] | None], *, backward: bool) -> None:
        """Move to the first of `hits`, each a position and a reason, else to the line's end. It runs nothing."""
        selection = self.current_selection()
        position = 0 if backward else len(selection.line) - 1
        reason = ""
        token = object()
        self._seek = token
        self.changed.emit()
        try:
            # A miss is passed on as (), so that the token is checked at every checkpoint.
            async for hit in iterate_cooperatively(hit or () for hit in hits):
                if self._seek is not token:
                    return
                if hit:
                    position, reason = hit
                    break
            if self._seek is not token:
                return
        finally:
            if self._seek is token:
                self._seek = None
            self.changed.emit()
        self._set_selection(self.current_selection().moved_to(position))
        if reason:
            self._notices.post("breakpoint", f"Stopped {reason}")

    def stop_seeking(self) -> None:
        self._seek = None

    def mark(self, subject: str, *, text: str | None = None, bookmarked: bool | None = None) -> None:
        """Name a branch, or annotate or bookmark a checkpoint. What is not given stays as it is."""
        old = self.catalog.marks.get(subject, MarkRecord(subject))
        text = old.text if text is None else storable_text(text.strip())
        if bookmarked is None:
            bookmarked = old.bookmarked
        store_mark(self.catalog.record_store, MarkRecord(subject, text, bookmarked))
        self.refresh()

    def name_run(self, run: str, name: str) -> None:
        """An empty name takes it away."""
        self.refresh()
        if run not in self.catalog.runs:
            raise NotFoundError(f"There is no run {run} in {self.source}; it may have been deleted.")
        store_mark(self.catalog.record_store, MarkRecord(run, checked_run_name(name)))
        self.refresh()

    def stop_reading(self) -> None:
        """From now on `refresh` reads nothing. The store stays open."""
        self._is_reading = False

    def close(self) -> None:
        self.stop_reading()
        self._seek = None
        self.catalog.record_store.store.close()


def _full_location(store: str) -> str:
    if is_address(store):
        return conceal_passwords(store)
    if store.endswith(("/", os.sep)):  # the slash asks for a folder of JSON files
        return f"{absolute_path(store)}{os.sep}"
    return str(absolute_path(store))
