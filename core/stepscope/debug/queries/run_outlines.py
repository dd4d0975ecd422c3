"""A run in a few words: what it was given, and what came of it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.queries.chats import one_line_summary
from stepscope.debug.queries.summaries import question_of
from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.document import CheckpointData
from stepscope.history.ids import checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.records import Status
from stepscope.history.runs import RunInfo
from stepscope.values.display import preview, shorten
from stepscope.values.parts import fields_of
from stepscope.values.tree import MISSING, Tree, same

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
        self._inputs: dict[tuple[str, int, bool], RunOutline] = {}
        """By the run, its branch, and whether that has a checkpoint yet."""
        self._outputs: dict[str, RunOutline] = {}
        """By the checkpoint that a run finished at."""

    def _catch_up(self) -> None:
        if self._catalogs_reader is not self.catalog.reader:  # the store was pruned
            self._forget()

    def input_of(self, run: RunInfo) -> RunOutline:
        """That of its current branch, which may go on from another run or turn, and may have edited it."""
        self._catch_up()
        key = run.id, run.branch, run.next_number > run.branches[-1].first
        if key not in self._inputs:
            try:
                self._inputs[key] = _outline("input", self._read_input(run))
            except NotFoundError:
                self._inputs[key] = RunOutline("input", "pruned", is_remark=True)
            except DamagedError as error:
                self._inputs[key] = RunOutline("input", "damaged", str(error), is_remark=True)
        return self._inputs[key]

    def _read_input(self, run: RunInfo) -> list[Tree]:
        """Empty if it was given nothing."""
        forks: list[tuple[int, str]] = []
        for info, first, _ in self._reader.ranges_up_to(run.head, run):
            branch = info.branches[info.branch_of(first) - 1]
            id = checkpoint_id(info.id, first)
            if branch.origin is None or branch.is_turn:
                return self._input_at(id, forks)
            forks.append((branch.step, id))
        raise NotFoundError(f"The start of run {run.id} was pruned.")

    def _input_at(self, start: str, forks: list[tuple[int, str]]) -> list[Tree]:
        """`forks` are the later branches, newest first: the step that each leaves from, and its first checkpoint."""
        reader = self._reader
        record = reader.record(start)
        edits = (id for step, id in forks if step == record.step and reader.record(id).cause == "edit")
        if edit := next(edits, None):
            given = _edited_input(reader.checkpoint_data(start), reader.checkpoint_data(edit))
        else:
            given = record.messages[0].value
        return [] if given is None else [given]

    def result_of(self, run: RunInfo) -> RunOutline:
        self._catch_up()
        if run.failures:
            failure = run.failures[0]
            cause = ": ".join(filter(None, (failure.type, " ".join(failure.message[:_WIDTH].split()))))
            return RunOutline("failure", cause, shorten(str(failure), _SEARCHED))
        if run.status in (Status.FAILED, Status.STUCK):
            return RunOutline("failure", shorten(run.reason, _WIDTH), shorten(run.reason, _SEARCHED))
        if run.status is Status.FINISHED:
            return self._output_of(run)
        if run.status is Status.WAITING and (requests := self.catalog.open_requests_of(run.id)):
            return _outline("request", [question_of(request) for request in requests])
        return RunOutline("state", f"step {run.step:,}", run.reason)

    def _output_of(self, run: RunInfo) -> RunOutline:
        head = run.head
        if head not in self._outputs:
            try:
                outputs = self._reader.checkpoint_data(head).document["outputs"][-1:]
                self._outputs[head] = _outline("output", [self._without_input(each, run) for each in outputs])
            except (DamagedError, NotFoundError) as error:
                self._outputs[head] = RunOutline("output", "cannot be read", str(error), is_remark=True)
        return self._outputs[head]

    def _without_input(self, output: Tree, run: RunInfo) -> Tree:
        """A graph's output is its whole state, which begins with what it was given."""
        if fields_of(output) is not output:
            return output
        try:
            given = fields_of(next(iter(self._read_input(run)), None))
        except (DamagedError, NotFoundError):  # the input's own line says so
            return output
        return {key: value for key, value in output.items() if not same(value, given.get(key, MISSING))} or output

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


def _edited_input(start: CheckpointData, edit: CheckpointData) -> Tree:
    """A graph has put its input into its shared state, and an edit is made there."""
    first = start.record.messages[0]
    targets = {route.target for route in first.routes if route.status == "delivered"}
    given = next((each.message.value for each in edit.in_flight if each.route.target in targets), first.value)
    if fields_of(given) is not given:
        return given
    before = start.document["shared"].get("", {})
    after = edit.document["shared"].get("", {})
    changed = {key: after[key] for key in given if key in after and not same(after[key], before.get(key, MISSING))}
    return given | changed


def _outline(kind: Literal["input", "output", "request"], values: list[Tree]) -> RunOutline:
    if not values:
        return RunOutline(kind, "nothing", is_remark=True)
    text = one_line_summary(values[0], _WIDTH, quote=False, terse=True)
    if len(values) > 1:
        text = f"({len(values):,}) {text}"
    return RunOutline(kind, text, preview(values[0], _SEARCHED, quote=False))
