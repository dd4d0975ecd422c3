"""Tells which requests have begun to wait since the last look."""

from stepscope.debug.navigation.catalog import Catalog
from stepscope.history.requests import StoredRequest


class NewRequests:
    """A watch on a store's waiting requests. One that opens again, as its answer was turned down, is new again."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._waiting = catalog.waiting_requests()

    def take(self) -> list[StoredRequest]:
        """Oldest first."""
        before = self._waiting
        self._waiting = self._catalog.waiting_requests()
        if self._waiting is before:
            return []
        refusals = {each.id: len(each.refusals) for each in before}
        return [each for each in self._waiting if refusals.get(each.id) != len(each.refusals)]
