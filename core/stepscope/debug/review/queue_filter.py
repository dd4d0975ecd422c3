"""Finds the requests that have all the words that were typed into the queue's filter."""

import re
from collections.abc import Iterable, Iterator

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.review.queue_labels import QueueLabels, title_and_answer
from stepscope.debug.viewers.work import Work
from stepscope.history.requests import StoredRequest
from stepscope.values.tree import PAYLOAD, TAG, Tree

_RUN_NUMBER = re.compile(r"run \d+")
_WORD = re.compile(r"run \d+(?!\S)|\S+")
_CHARACTERS_AT_ONCE = 100_000
_ENCODED_TAGS = ("bytes", "bytearray", "ndarray")
"""Their payloads are base64, in which any short word would be found."""


class QueueFilter:
    """A filter's words, and what is known so far about which requests have them all."""

    def __init__(self, catalog: Catalog, labels: QueueLabels) -> None:
        self._catalog = catalog
        self._labels = labels
        self.words: list[str] = []
        """Without case. `run 3` counts as one word, which does not find run 30."""
        self._run_names = dict(catalog.names)
        self._checked: dict[str, StoredRequest] = {}
        """Each request as it was when it was checked. The catalog replaces one that changes."""
        self._matches: set[str] = set()
        self._summaries: dict[str, tuple[StoredRequest, str]] = {}

    def set_text(self, text: str) -> None:
        words = _WORD.findall(" ".join(text.casefold().split()))
        if all(_is_implied(old, words) for old in self.words):
            # The user has typed on, so what did not match before does not match now.
            self._checked = {id: each for id, each in self._checked.items() if id not in self._matches}
        else:
            self._checked = {}
        self._matches = set()
        self.words = words

    def split(self, requests: list[StoredRequest]) -> tuple[list[StoredRequest], list[StoredRequest]]:
        """Those that are known to match, and those that are still to be checked."""
        if not self.words:
            return requests, []
        if self._run_names != self._catalog.names:
            self._run_names = dict(self._catalog.names)
            self._checked = {}
        unchecked = [each for each in requests if self._checked.get(each.id) is not each]
        return [each for each in requests if each.id in self._matches], unchecked

    def check(self, requests: Iterable[StoredRequest]) -> Work[None]:
        for request in requests:
            words = self.words
            missing = self._not_in_run_number(request)
            for text in self._texts_of(request) if missing else ():
                folded = text.casefold()
                missing = [word for word in missing if word not in folded]
                if not missing:
                    break
                yield
                if words is not self.words:
                    return
            self._checked[request.id] = request
            if missing:
                self._matches.discard(request.id)
            else:
                self._matches.add(request.id)
            yield

    def _not_in_run_number(self, request: StoredRequest) -> list[str]:
        number = self._catalog.run_number(request.run)
        return [word for word in self.words if word != number and (word not in number or _RUN_NUMBER.match(word))]

    def _texts_of(self, request: StoredRequest) -> Iterator[str]:
        """The cheapest come first."""
        yield f"{self._labels.place(request)}\n{self._catalog.names.get(request.run, '')}"
        overlap = max(map(len, self.words))
        yield from _texts_in(request.record.data, overlap)
        if request.answer is not None:
            yield from _texts_in(request.answer.value, overlap)
        yield self._summary(request)

    def _summary(self, request: StoredRequest) -> str:
        """The words that its row adds. They cost more than reading its text does, so they are kept."""
        known, summary = self._summaries.get(request.id, (None, ""))
        if known is not request:
            summary = "\n".join(title_and_answer(request))
            self._summaries[request.id] = request, summary
        return summary


def _is_implied(old: str, words: list[str]) -> bool:
    """Whether whatever has all the `words` has `old` too."""
    if _RUN_NUMBER.match(old):
        return old in words
    return any(old in word for word in words)


def _texts_in(tree: Tree, overlap: int) -> Iterator[str]:
    """Every key, text and number of a value. A long text comes in pieces that overlap, so that no word is cut."""
    stack = [iter([tree])]
    while stack:
        for item in stack[-1]:
            if type(item) is str:
                for start in range(0, len(item) or 1, _CHARACTERS_AT_ONCE):
                    yield item[start : start + _CHARACTERS_AT_ONCE + overlap]
            elif type(item) in (list, dict):
                stack.append(_parts(item))
                yield ""  # so that a long list of empty lists can be paused too
                break
            else:
                yield str(item)
        else:
            stack.pop()


def _parts(container: Tree) -> Iterator[Tree]:
    if type(container) is list:
        yield from container
    elif TAG not in container:
        for pair in container.items():
            yield from pair
    elif container[TAG] not in _ENCODED_TAGS:
        yield container.get(PAYLOAD, "")
