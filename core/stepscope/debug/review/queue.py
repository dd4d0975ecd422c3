"""The queue of a store's requests: two lists, a filter, and the request that the user is at."""

import time
from bisect import bisect_left, bisect_right

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.review.drafts import Drafts
from stepscope.debug.review.queue_filter import QueueFilter
from stepscope.debug.review.queue_labels import QueueLabels
from stepscope.debug.viewers.work import Work
from stepscope.history.requests import StoredRequest

_FILTERING_AT_ONCE_SECONDS = 0.005

_SortKey = tuple[float, int]


class RequestQueue:
    """The Waiting and Answered lists of a store. One of them is shown, and one request is the current one.

    The current request may have left the list, by being answered. The queue then remembers where it stood.
    """

    def __init__(self, catalog: Catalog, drafts: Drafts) -> None:
        self.catalog = catalog
        self._drafts = drafts
        self.labels = QueueLabels(catalog)
        self._filter = QueueFilter(catalog, self.labels)
        self.shows_answered = False
        self.rows: list[StoredRequest] = []
        """Those of the list that are known to match the filter."""
        self.current = ""
        """A request's id, or empty."""
        self._overtaken: list[StoredRequest] = []
        self._unchecked: list[StoredRequest] = []
        self._follows_filter = False
        """Whether the filter has changed, and the first match is to become current if the current one is hidden."""
        self._places: dict[bool, _SortKey] = {}
        """Where the user was last in each list, by `shows_answered`."""

    @property
    def is_filtered(self) -> bool:
        return bool(self._filter.words)

    @property
    def is_complete(self) -> bool:
        """False while `filtering` has work to do."""
        return not self._unchecked

    def _sort_key(self, request: StoredRequest) -> _SortKey:
        number = self.catalog.request_index.number_of(request.id)
        if self.shows_answered and request.answer is not None:
            return -request.answer.at, -number
        return self.catalog.request_index.waiting_since(request), number

    def _whole_list(self) -> list[StoredRequest]:
        if self.shows_answered:
            return self.catalog.request_index.answered()
        requests = self.catalog.request_index.waiting()
        if self._overtaken:
            requests = list(requests)
            for each in self._overtaken:
                requests.insert(bisect_left(requests, self._sort_key(each), key=self._sort_key), each)
        return requests

    def _list_rows(self) -> None:
        """A few requests are filtered at once, so that a short list is never seen half done."""
        self._overtaken = self._drafts.overtaken()
        requests = self._whole_list()
        self.rows, self._unchecked = self._filter.split(requests)
        if self._unchecked:
            deadline = time.monotonic() + _FILTERING_AT_ONCE_SECONDS
            for _ in self.filtering():
                if time.monotonic() > deadline:
                    break
            self.rows, self._unchecked = self._filter.split(requests)

    def filtering(self) -> Work[None]:
        """Checks the requests that the filter has not seen. `update` then lists those that match."""
        return self._filter.check(self._unchecked)

    def update(self) -> None:
        """Catch up with the store, the drafts and the filter."""
        request = self._available(self.current)
        if request is not None and request.is_open and self.shows_answered:  # its run turned the answer down
            self.select(request.id)
            return
        self._list_rows()
        if request is None and self.current:
            self._go_to_last_place()
        elif request is None:
            self._go_to(next((each for each in self.rows if self.shows_answered or each.is_open), None))
        elif self._follows_filter and self.is_complete and self.rows and self.current_row() is None:
            self._go_to(self.rows[0])
        if self.is_complete:
            self._follows_filter = False

    def _available(self, id: str) -> StoredRequest | None:
        """None for a request that was closed or deleted."""
        request = self.catalog.requests.get(id)
        if request is None or request.run in self.catalog.deleted or (request.answer and request.answer.closed):
            return None
        return request

    def _go_to(self, request: StoredRequest | None) -> None:
        self._follows_filter = False
        if request is None:
            self.current = ""
            self._places.pop(self.shows_answered, None)
        else:
            self.current = request.id
            self._places[self.shows_answered] = self._sort_key(request)

    def _go_to_last_place(self) -> None:
        """To the request that stands there now, else to its neighbour."""
        self.go_to_row(self._rows_before_place())

    def go_to_row(self, number: int) -> None:
        if self.rows:
            self._go_to(self.rows[max(0, min(number, len(self.rows) - 1))])
        else:
            self._go_to(None)

    def _rows_before_place(self) -> int:
        place = self._places.get(self.shows_answered)
        return bisect_left(self.rows, place, key=self._sort_key) if place else 0

    def row_at_or_after(self, request: StoredRequest) -> int:
        """The number of its row, or of the row that has taken its place."""
        return bisect_left(self.rows, self._sort_key(request), key=self._sort_key)

    def current_row(self) -> int | None:
        if request := self.catalog.requests.get(self.current):
            number = self.row_at_or_after(request)
            if number < len(self.rows) and self.rows[number].id == request.id:
                return number
        return None

    def position(self) -> tuple[int | None, int]:
        """The current request's number, from 1, and how many there are. Those answered elsewhere do not count."""
        number = self.current_row()
        if self.shows_answered or not self._overtaken:
            return None if number is None else number + 1, len(self.rows)
        count = sum(each.is_open for each in self.rows)
        if number is None or not self.rows[number].is_open:
            return None, count
        return sum(each.is_open for each in self.rows[: number + 1]), count

    def set_filter(self, text: str) -> None:
        self._filter.set_text(text)
        self._follows_filter = True
        self.update()

    def show_list(self, *, answered: bool) -> None:
        if answered != self.shows_answered:
            self.shows_answered = answered
            self._list_rows()
            self._go_to_last_place()

    def select(self, id: str) -> None:
        """Make it the current one, in the list that has it. A filter that hides it is cleared."""
        request = self._available(id)
        if request is None:
            self.update()
            return
        is_overtaken = any(each.id == id for each in self._drafts.overtaken())
        if not (is_overtaken and id == self.current):  # such a one is in both lists
            self.shows_answered = not (request.is_open or is_overtaken)
        self._go_to(request)
        self._list_rows()
        if self.is_filtered and self.current_row() is None:
            self._filter.set_text("")
            self._list_rows()

    def move(self, by: int) -> None:
        """To a later row or an earlier one. It stops at the ends."""
        self.update()
        number = self.current_row()
        if number is None:  # it stood between two rows
            number = self._rows_before_place() - (by > 0)
        if self.rows:
            self.go_to_row(number + by)

    def move_on(self) -> None:
        """To the next request that waits, and after the last to the first."""
        self._places.pop(True, None)  # Answered begins at the newest answer again
        was_in_answered = self.shows_answered
        self.shows_answered = False
        self._list_rows()
        start = self._rows_before_place()
        if not was_in_answered and (place := self._places.get(False)):
            start = bisect_right(self.rows, place, key=self._sort_key)
        in_turn = self.rows[start:] + self.rows[:start]
        self._go_to(next((each for each in in_turn if each.is_open), None))
