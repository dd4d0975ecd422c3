"""A store's requests, arranged so that no question about one run or one request walks through all of them."""

from collections.abc import Iterator, Set

from stepscope.history.requests import StoredRequest


class RequestIndex:
    """An index of the requests of one store: by id, by run, and by the place in a workflow that raised them."""

    def __init__(self) -> None:
        self.by_id: dict[str, StoredRequest] = {}
        """In the order in which they were stored."""
        self.open: dict[str, StoredRequest] = {}
        self._numbers: dict[str, int] = {}
        self._open_by_run: dict[str, dict[str, StoredRequest]] = {}
        self._doubts_by_run: dict[str, dict[str, StoredRequest]] = {}
        self._answered_slots: dict[str, set[str]] = {}
        self._by_place: dict[tuple[str, str], list[str]] = {}
        self._last_asked: dict[tuple[str, str], str] = {}
        """The newest request of each run and slot."""
        self._first_asked_at: dict[str, float] = {}
        self._unattended: set[str] = set()
        self._waiting: list[StoredRequest] | None = None
        self._answered: list[StoredRequest] | None = None

    def add(self, request: StoredRequest) -> None:
        """Add a request, or replace it with its newer state."""
        if request.id not in self.by_id:
            self._numbers[request.id] = len(self._numbers)
            self._by_place.setdefault((request.record.slot, request.record.port), []).append(request.id)
            self._inherit_age(request)
        self.by_id[request.id] = request
        if request.answer is not None:
            self._answered_slots.setdefault(request.run, set()).add(request.record.slot)
        groups = [self.open, self._open_by_run.setdefault(request.run, {})]
        if request.record.call:
            groups.append(self._doubts_by_run.setdefault(request.run, {}))
        for group in groups:
            if request.is_open:
                group[request.id] = request
            else:
                group.pop(request.id, None)
        self._note_change()

    def _inherit_age(self, request: StoredRequest) -> None:
        key = request.run, request.record.slot
        earlier = self.by_id.get(self._last_asked.get(key, ""))
        self._last_asked[key] = request.id
        is_unanswered = earlier is not None and (earlier.answer is None or earlier.answer.closed)
        if earlier is not None and is_unanswered and earlier.record.data == request.record.data:
            self._first_asked_at[request.id] = self.waiting_since(earlier)

    def waiting_since(self, request: StoredRequest) -> float:
        """A question that its run asks again after going back has waited since it was first asked."""
        return self._first_asked_at.get(request.id, request.record.at)

    def set_attended(self, run: str, is_attended: bool) -> None:
        """Say whether a run's requests are meant for a person. Those of a trial's fork or a deleted run are not."""
        if is_attended == (run in self._unattended):
            self._unattended ^= {run}
            self._note_change()

    def _note_change(self) -> None:
        self._waiting = None
        self._answered = None

    def number_of(self, id: str) -> int:
        """Its place in the order of storing, which decides between requests of the same time."""
        return self._numbers.get(id, 0)

    def open_of(self, run: str) -> list[StoredRequest]:
        return list(self._open_by_run.get(run, {}).values())

    def doubts_of(self, run: str) -> list[StoredRequest]:
        """The run's open requests that are about calls in doubt."""
        return list(self._doubts_by_run.get(run, {}).values())

    def answered_slots(self, run: str) -> Set[str]:
        """Those at which any branch of the run has ever had an answer."""
        return self._answered_slots.get(run, frozenset())

    @property
    def waiting_count(self) -> int:
        return len(self.open) - sum(len(self._open_by_run.get(run, ())) for run in self._unattended)

    def waiting(self) -> list[StoredRequest]:
        """The open requests that are meant for a person, oldest first. The list is shared: do not change it."""
        if self._waiting is None:
            self._waiting = self._attended([each for each in self.by_id.values() if each.answer is None])
            self._waiting.sort(key=self.waiting_since)
        return self._waiting

    def answered(self) -> list[StoredRequest]:
        """Those that have an answer, the newest answer first. The list is shared: do not change it."""
        if self._answered is None:
            answered = [each for each in self.by_id.values() if each.answer and not each.answer.closed]
            listed = {each.id for each in self._attended(answered)}
            # An answer that was carried over to another branch is listed once, where it was given.
            self._answered = [
                each for each in answered if each.id in listed and each.answer and each.answer.copy_of not in listed
            ]
            self._answered.sort(key=lambda each: each.answer.at if each.answer else 0)
            self._answered.reverse()
        return self._answered

    def _attended(self, requests: list[StoredRequest]) -> list[StoredRequest]:
        return [each for each in requests if each.run not in self._unattended]

    def asked_at_same_place(self, request: StoredRequest) -> Iterator[StoredRequest]:
        """The requests of any run with the same port and slot, newest first."""
        ids = self._by_place.get((request.record.slot, request.record.port), [])
        return map(self.by_id.__getitem__, reversed(ids))
