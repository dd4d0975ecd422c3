"""Answers that were typed and not sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.notices import Notices
from stepscope.debug.review.draft_files import Draft, DraftFiles
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest


class Leftover(NamedTuple):
    """A draft that no form will show. It is kept until the user discards it."""

    name: str
    """That of its file."""
    reason: str
    text: str


class Drafts:
    """The user's drafts for the requests of one store. They are kept in the user's folder, never in the store.

    Only the user's own `discard` drops a text. One that is in the way of another becomes a leftover.
    """

    def __init__(self, catalog: Catalog, notices: Notices) -> None:
        self._catalog = catalog
        self._notices = notices
        self._files = DraftFiles(catalog.record_store.name)
        self._names: set[str] = set()
        """The files that have been read."""
        self._drafts: dict[str, Draft] = {}
        self._owners: dict[str, str] = {}
        """The requests of `_drafts`, by the names of their files."""
        self._set_aside: dict[str, Leftover] = {}
        self._unsaved: set[str] = set()
        """The requests whose drafts are only in memory, as their files could not be written."""
        self._sending: set[str] = set()
        self._followed: dict[str, str] = {}
        """For a request that a restore closed, the one that took its draft over."""
        self._catalog_version = -1
        self.changed = ChangeSignal()
        self.version = 0
        """Grows whenever a request gains or loses its draft, and with the leftovers."""
        self.refresh()
        self._closed_earlier = {each.id for each in self._requests() if _is_closed(each)}

    def __contains__(self, request: str) -> bool:
        return request in self._drafts

    def refresh(self) -> None:
        """Take in the drafts that other windows have begun or ended, and what the store's requests have become."""
        names = self._files.names()
        if names == self._names and self._catalog.version == self._catalog_version:
            return
        self._catalog_version = self._catalog.version
        with self._noting_changes():
            for name in names ^ self._names:
                self._read(name)
            self._names = names
            self._follow_questions()

    def get(self, request: StoredRequest) -> Draft | None:
        """As it is now, whichever window saved it."""
        with self._noting_changes():
            self._read(self._files.name_for(request.id))
        return self._drafts.get(request.id)

    def is_saved(self, request: str) -> bool:
        """False if its draft is only in memory."""
        return request not in self._unsaved

    def problem_with(self, request: StoredRequest) -> str:
        """Why its draft cannot be read. Empty if it can, or if there is none."""
        damaged = self._set_aside.get(self._files.name_for(request.id))
        return damaged.reason if damaged else ""

    def save(self, draft: Draft, replaces: str = "") -> None:
        """`replaces` is the revision that the user has edited. Any other is set aside, not overwritten.

        If the file cannot be written, it raises StepscopeError, and the draft lasts as long as this object.
        """
        draft = msgspec.structs.replace(draft, request=self._followed.get(draft.request, draft.request))
        with self._noting_changes():
            self._write(draft, replaces)
            self._follow_questions()

    def discard(self, request: str, revision: str | None = None) -> None:
        """With a `revision`, a draft that has been changed since then stays."""
        request = self._followed.get(request, request)
        with self._noting_changes():
            self._remove(request, revision)

    def discard_leftover(self, leftover: Leftover) -> None:
        self._files.remove(leftover.name)
        self._unsaved.discard(self._owners.get(leftover.name, ""))
        with self._noting_changes():
            self._read(leftover.name)

    @contextmanager
    def sending(self, request: str) -> Iterator[None]:
        """Meanwhile, an answer to the request is not taken for somebody else's."""
        self._sending.add(request)
        try:
            yield
        finally:
            self._sending.discard(request)
            self._note_change()

    def overtaken(self) -> list[StoredRequest]:
        """The requests that have a draft here, but were answered elsewhere."""
        answered = (each for each in self._requests() if not (each.is_open or _is_closed(each)))
        return [each for each in answered if each.id not in self._sending]

    def leftovers(self) -> list[Leftover]:
        """A request that a restore has just closed may yet be asked again, so it counts only at the next opening."""
        found = list(self._set_aside.values())
        for id, draft in self._drafts.items():
            request = self._catalog.requests.get(id)
            if request is None or request.run in self._catalog.deleted:
                reason = "Its request is no longer in the store."
            elif id in self._closed_earlier:
                reason = f"Its request was closed without an answer, in {self._catalog.run_name(request.run)}."
            else:
                continue
            found.append(Leftover(self._files.name_for(id), reason, draft.text))
        return found

    def _requests(self) -> list[StoredRequest]:
        return [self._catalog.requests[id] for id in self._drafts if id in self._catalog.requests]

    def _read(self, name: str) -> None:
        if self._owners.get(name) in self._unsaved:
            return
        self._set_aside.pop(name, None)
        self._drafts.pop(self._owners.pop(name, ""), None)
        self._names.add(name)
        try:
            draft = self._files.read(name)
        except StepscopeError as error:
            self._set_aside[name] = Leftover(name, str(error), "")
            return
        if draft is None:
            self._names.discard(name)
        elif name == self._files.name_for(draft.request):
            self._hold(draft)
        else:
            reason = "Another draft of the same answer has taken its place."
            self._set_aside[name] = Leftover(name, reason, draft.text)

    def _hold(self, draft: Draft) -> None:
        self._drafts[draft.request] = draft
        self._owners[self._files.name_for(draft.request)] = draft.request

    def _write(self, draft: Draft, replaces: str) -> None:
        name = self._files.name_for(draft.request)
        self._read(name)
        saved = self._drafts.get(draft.request)
        is_in_the_way = name in self._set_aside or (saved is not None and saved.revision != replaces)
        self._hold(draft)
        self._unsaved.add(draft.request)
        if is_in_the_way:
            self._files.set_aside(name)
            self._set_aside.pop(name, None)
        self._files.write(draft)
        self._unsaved.discard(draft.request)
        self._names.add(name)

    def _remove(self, request: str, revision: str | None) -> None:
        name = self._files.name_for(request)
        self._read(name)
        saved = self._drafts.get(request)
        if saved is not None and revision in (None, saved.revision):
            self._unsaved.discard(request)
            self._files.remove(name)
            self._read(name)

    def _follow_questions(self) -> None:
        """A restore closes a branch's requests, and the new branch often asks the same again."""
        for closed in filter(_is_closed, self._requests()):
            asked_again = self._asked_again(closed)
            if asked_again is None:
                continue
            self._followed[closed.id] = asked_again.id
            try:
                self._write(msgspec.structs.replace(self._drafts[closed.id], request=asked_again.id), "")
                self._remove(closed.id, None)
            except StepscopeError as error:
                self._notices.post("problem", str(error))

    def _asked_again(self, closed: StoredRequest) -> StoredRequest | None:
        """Of several that ask the same, the one at the same place in the run."""
        if closed.id in self._followed:
            return None
        others = self._catalog.open_requests_of(closed.run)
        same = [each for each in others if each.id not in self and _question(each) == _question(closed)]
        return min(same, key=lambda each: each.record.slot != closed.record.slot, default=None)

    @contextmanager
    def _noting_changes(self) -> Iterator[None]:
        before = {*self._drafts, *self._set_aside}
        try:
            yield
        finally:
            if before != {*self._drafts, *self._set_aside}:
                self._note_change()

    def _note_change(self) -> None:
        self.version += 1
        self.changed.emit()


def _is_closed(request: StoredRequest) -> bool:
    return request.answer is not None and request.answer.closed


def _question(request: StoredRequest) -> object:
    return request.record.port, request.record.data, request.record.schema
