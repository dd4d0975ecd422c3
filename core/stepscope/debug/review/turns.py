"""Which request is asked next in a dialog."""

from stepscope.debug.navigation.catalog import Catalog
from stepscope.history.requests import StoredRequest


class RequestTurns:
    """The record of which of a store's requests have been put to the user. Each is, once, and after each refusal."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._asked: dict[str, int] = {}
        """How many of each request's answers had been refused when it was last asked."""
        self._old = set(catalog.open_requests)
        """Those that were open before the store was opened."""
        self._due: dict[str, list[StoredRequest]] = {}
        self._due_as_of = -1

    def due_in(self, run: str) -> list[StoredRequest]:
        """The run's requests that have not had their turn, in order."""
        if self._due_as_of != self._catalog.version:
            self._due_as_of = self._catalog.version
            self._due = {}
        if run not in self._due:
            requests = self._catalog.open_requests_of(run)
            self._due[run] = [each for each in requests if self._asked.get(each.id) != len(each.refusals)]
        return self._due[run]

    def next_due(self, followed: list[str], viewed: str) -> StoredRequest | None:
        """Any of the `followed` runs. Merely browsing another run brings up only its new requests."""
        for run in filter(None, followed):
            if not self._catalog.is_trial_fork(run) and (due := self.due_in(run)):
                return due[0]
        due = [] if self._catalog.is_trial_fork(viewed) else self.due_in(viewed)
        if due and due[-1].id not in self._old:  # new ones come last
            return next(each for each in due if each.id not in self._old)
        return None

    def note_asked(self, request: StoredRequest) -> None:
        if self._asked.get(request.id) != len(request.refusals):
            self._asked[request.id] = len(request.refusals)
            self._due.pop(request.run, None)

    def postpone_all(self) -> None:
        self._asked = {id: len(each.refusals) for id, each in self._catalog.open_requests.items()}
        self._due = {}

    def ask_again(self, run: str) -> None:
        """Give the run's postponed requests another turn."""
        for request in self._catalog.open_requests_of(run):
            self._asked.pop(request.id, None)
        self._due.pop(run, None)
