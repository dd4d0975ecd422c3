"""A run in a few words: what it was given, and what came of it."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.queries.chats import one_line_summary
from stepscope.debug.queries.summaries import question_of
from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.ids import checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.records import Status
from stepscope.history.requests import StoredRequest
from stepscope.history.runs import RunInfo
from stepscope.values.display import preview, shorten
from stepscope.values.summaries import with_fields
from stepscope.values.tree import Tree

_WIDTH = 200
_SEARCHED = 1000
"""How many characters of an input or a result a filter looks at."""


class RunOutline(NamedTuple):
    """One side of a run in a few words: its input, or how it ended or stands."""

    kind: Literal["input", "output", "failure", "request", "state"]
    text: str
    details: str = ""
    """The values behind it, at more length."""
    is_remark: bool = False
    """Whether the text only says that there is no value."""


class RunOutlines:
    """The inputs and results of a store's runs. Each is read when it is first asked for, and again if it changes."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._forget()

    def _forget(self) -> None:
        self._catalogs_reader = self.catalog.reader
        self._reader = Reader(self.catalog.record_store)  # so that the selected checkpoint stays in the other's cache
        self._inputs: dict[str, RunOutline] = {}
        self._outputs: dict[str, RunOutline] = {}
        """By the checkpoint that a run finished at."""
        self._requests: dict[str, list[StoredRequest]] = {}
        self._version = -1

    def _catch_up(self) -> None:
        if self._catalogs_reader is not self.catalog.reader:  # the store was pruned
            self._forget()
        if self._version != self.catalog.version:
            self._version = self.catalog.version
            self._requests = {}
            for request in self.catalog.open_requests.values():
                self._requests.setdefault(request.run, []).append(request)

    def input_of(self, run: RunInfo) -> RunOutline:
        """A fork has the input of the run or the turn that it was forked from."""
        self._catch_up()
        if run.id not in self._inputs:
            try:
                self._inputs[run.id] = self._read_input(run)
            except NotFoundError:
                self._inputs[run.id] = RunOutline("input", "pruned", is_remark=True)
            except DamagedError as error:
                self._inputs[run.id] = RunOutline("input", "damaged", str(error), is_remark=True)
        return self._inputs[run.id]

    def _read_input(self, run: RunInfo) -> RunOutline:
        for each in chain([run], (info for info, _, _ in self._reader.lineage(run))):
            first = each.branches[0]
            if first.origin is None or first.is_turn:
                record = self._reader.record(checkpoint_id(each.id, 0))
                return _outline(
                    "input", [message.value for message in record.messages[:1] if message.value is not None]
                )
        raise NotFoundError(f"The start of run {run.id} was pruned.")

    def result_of(self, run: RunInfo) -> RunOutline:
        self._catch_up()
        if run.failures:
            failure = run.failures[0]
            cause = ": ".join(filter(None, (failure.type, " ".join(failure.message[:_WIDTH].split()))))
            return RunOutline("failure", cause, shorten(str(failure), _SEARCHED))
        if run.status in (Status.FAILED, Status.STUCK):
            return RunOutline("failure", shorten(run.reason, _WIDTH), shorten(run.reason, _SEARCHED))
        if run.status is Status.FINISHED:
            return self._output_at(run.head)
        if run.status is Status.WAITING and (requests := self._requests.get(run.id)):
            return _outline("request", [question_of(request) for request in requests])
        return RunOutline("state", f"step {run.step:,}", run.reason)

    def _output_at(self, head: str) -> RunOutline:
        if head not in self._outputs:
            try:
                self._outputs[head] = _outline("output", self._reader.checkpoint_data(head).document["outputs"][-1:])
            except (DamagedError, NotFoundError) as error:
                self._outputs[head] = RunOutline("output", "cannot be read", str(error), is_remark=True)
        return self._outputs[head]

    def matching(
        self, runs: Iterable[RunInfo], text: str, labels: Callable[[RunInfo], str]
    ) -> Iterator[RunInfo | None]:
        """The runs that have each word of `text` in their name, `labels`, input or result, and None for the others."""
        wanted = " ".join(text.casefold().split())
        is_number = re.fullmatch(r"run \d+", wanted)
        for run in runs:
            if is_number:
                found = wanted in (self.catalog.run_number(run.id), self.catalog.run_title(run.id).casefold())
            else:
                found = self._has_words(run, wanted.split(), labels(run))
            yield run if found else None

    def _has_words(self, run: RunInfo, words: list[str], labels: str) -> bool:
        known = f"{self.catalog.run_title(run.id)}\n{labels}".casefold()
        missing = [word for word in words if word not in known and not (len(word) > 5 and run.id.startswith(word))]
        if not missing:
            return True
        sides = self.input_of(run), self.result_of(run)
        read = "\n".join(f"{side.text}\n{side.details}" for side in sides).casefold()
        return all(word in read for word in missing)


def _outline(kind: Literal["input", "output", "request"], values: list[Tree]) -> RunOutline:
    if not values:
        return RunOutline(kind, "nothing", is_remark=True)
    text = one_line_summary(values[0], _WIDTH, quote=False, terse=True)
    text = with_fields(values[0], text, _WIDTH)
    if len(values) > 1:
        text = f"({len(values):,}) {text}"
    return RunOutline(kind, text, preview(values[0], _SEARCHED, quote=False))
