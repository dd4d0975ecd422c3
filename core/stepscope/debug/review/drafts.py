"""Answers that were typed and not sent."""

from typing import Any, NamedTuple

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.signals import ChangeSignal
from stepscope.history.requests import StoredRequest


class Draft(NamedTuple):
    """What a form held, even if that was no valid answer yet."""

    form: Any


class Drafts:
    """The user's drafts for the requests of one store, by the requests' ids."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._drafts: dict[str, Draft] = {}
        self.changed = ChangeSignal()
        self.version = 0
        """Grows whenever a request gains or loses its draft."""

    def __contains__(self, request: str) -> bool:
        return request in self._drafts

    def get(self, request: StoredRequest) -> Draft | None:
        return self._drafts.get(request.id)

    def save(self, request: StoredRequest, draft: Draft) -> None:
        is_new = request.id not in self._drafts
        self._drafts[request.id] = draft
        if is_new:
            self._note_change()

    def discard(self, request: str) -> None:
        if self._drafts.pop(request, None) is not None:
            self._note_change()

    def overtaken(self) -> list[StoredRequest]:
        """The requests that have a draft here, but were answered elsewhere."""
        requests = (self._catalog.requests.get(id) for id in self._drafts)
        return [each for each in requests if each and each.answer is not None and not each.answer.closed]

    def _note_change(self) -> None:
        self.version += 1
        self.changed.emit()
