"""An agent's calls along a branch: what its models were asked, the tokens that they took, and what it recalled."""

import bisect
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from stepscope.debug.calls.usage import Usage, usage_of_calls
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.call_placer import CallPlacer, CallRow, uses_in
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryLine, Segment
from stepscope.debug.navigation.walking import records_of
from stepscope.debug.queries.call_rows import ends_within
from stepscope.debug.queries.chats import tokens_in
from stepscope.debug.queries.find_by_shape import DEEPEST
from stepscope.debug.queries.traces import Trace
from stepscope.errors import NotFoundError
from stepscope.history.effects import read_attempt
from stepscope.history.reader import SNAPSHOT_EVERY, Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallUse, StepRecord
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.values.display import full_text, number_in
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.tree import Tree

_KINDS = {"model": "cached", "recall": "read", "remember": "effect"}
"""What `stepscope.agents` names its calls."""
_MOST_FIELDS = 20


class AgentCall(NamedTuple):
    """A model call or a memory call that an agent made, with the checkpoint that recorded it."""

    position: int
    """Of its checkpoint, within the segment."""
    checkpoint: str
    step: int
    executor: str
    use: CallUse

    @property
    def name(self) -> str:
        return self.use.role or self.use.name


def _uses(record: StepRecord) -> Iterator[tuple[str, CallUse]]:
    for call in record.calls:
        for use in call.effects:
            is_agents = use.role == "model" if use.role else _KINDS.get(use.name) == use.kind
            if is_agents and use.returned:
                yield call.executor, use


def usage_of(selection: Selection) -> Usage:
    """Of the selected checkpoint's step."""
    catalog = selection.catalog
    index = catalog.calls(selection.tree.root)
    record = catalog.reader.record(selection.checkpoint)
    segment, _ = selection.line.locate(selection.position)
    rows = []
    if index.model_calls and record.cause == "step":
        rows = CallPlacer(index, segment.subject, record.step).place(selection.checkpoint, record.step, uses_in(record))
    return _step_usage(catalog.reader, index, record, rows)


def _step_usage(reader: Reader, index: CallIndex, record: StepRecord, rows: list[CallRow]) -> Usage:
    usage = usage_of_calls(index, rows)
    if usage or record.cause != "step" or (record.intercepted and index.model_calls):
        return usage
    return _estimated_usage(reader, record)


def _estimated_usage(reader: Reader, record: StepRecord) -> Usage:
    """Where no call was recorded, the new answers that a step sent may say what they took."""
    usage = Usage()
    answers: dict[int | None, Tree] = {}
    outputs = ((number, value) for number, call in enumerate(record.calls) for value in call.outputs)
    for call, value in (*((message.call, message.value) for message in record.messages), *outputs):
        if call is not None and call not in answers and (answer := _newest_answer(value)) is not None:
            answers[call] = answer
    passed_on = _answers_received(reader, record) if answers else []
    for answer in answers.values():
        if answer not in passed_on:
            usage = usage.plus(Usage(tokens_in(answer)))
    return usage


def _answers_received(reader: Reader, record: StepRecord) -> list[Tree]:
    try:
        messages = reader.record(record.parent).messages if record.parent else []
    except NotFoundError:  # it was pruned
        return []
    return [_newest_answer(message.value) for message in messages]


def _newest_answer(tree: Tree, depth: int = 0) -> Tree:
    """The part that has a count of tokens. Of a conversation only the last, as the others were paid for before."""
    if type(tree) not in (dict, list) or depth > DEEPEST:
        return None
    if tokens_in(tree):
        return tree
    parts = items_of(tree)[-1:] or islice(fields_of(tree).values(), _MOST_FIELDS)
    return next(filter(None, (_newest_answer(part, depth + 1) for part in parts)), None)


class AgentCallTrace(Trace):
    """A trace of an agent's calls.

    Its series `input` and `output` have each step's tokens, reused or not.
    """

    def __init__(self, index: CallIndex, segment: Segment) -> None:
        super().__init__()
        self._index = index
        self._segment = segment
        self._placer = CallPlacer(index, segment.subject)
        self._last_step = segment.record.step
        self.calls: list[AgentCall] = []
        self.totals: list[tuple[int, Usage]] = []
        """For each checkpoint that took tokens, its index, and the segment's tokens up to and including it."""

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for first in range(self._start(line), len(line), SNAPSHOT_EVERY):
            for id, record in records_of(reader, line, first, first + SNAPSHOT_EVERY):
                rows = self._placer.place(id, record.step, uses_in(record))
                self._last_step = record.step
                if usage := _step_usage(reader, self._index, record, rows):
                    for name, count in zip(("input", "output"), usage.spent.plus(usage.reused), strict=True):
                        self._add(name, record.step, count)
                    if self.totals:
                        usage = usage.plus(self.totals[-1][1])
                    self.totals.append((self.done, usage))
                self.calls += [AgentCall(self.done, id, record.step, *each) for each in _uses(record)]
                self.done += 1
                yield None

    def unfinished_usage(self) -> Usage:
        """Of the step after the segment's last, which failed or has not ended."""
        if self.done < len(self._segment.numbers):
            return Usage()
        return usage_of_calls(self._index, self._placer.unplaced(self._last_step))


class AgentCallHistory:
    """An agent's calls and token usage up to a checkpoint, as far as the traces have been read."""

    def __init__(self, line: HistoryLine, position: int, trace_of: Callable[[Segment], AgentCallTrace]) -> None:
        self._spans = [(trace_of(segment), stop) for segment, _, stop in line.spans(0, position + 1)]
        passed = [segment for segment, _, _ in line.spans(0, position + 1)]
        ends = ends_within(line)
        if position < len(line) - 1:
            ends = [segment for segment in ends if segment in passed[:-1]]
        self._ends = [trace_of(segment) for segment in ends]

    @property
    def is_complete(self) -> bool:
        return all(trace.done >= stop for trace, stop in self._spans)

    @property
    def usage(self) -> Usage:
        total = Usage()
        for trace, stop in self._spans:
            if count := bisect.bisect_left(trace.totals, stop, key=lambda each: each[0]):
                total = total.plus(trace.totals[count - 1][1])
        for trace in self._ends:
            total = total.plus(trace.unfinished_usage())
        return total

    def calls(self, *names: str) -> Iterator[AgentCall]:
        """The newest first."""
        for trace, stop in reversed(self._spans):
            count = bisect.bisect_left(trace.calls, stop, key=lambda call: call.position)
            for index in reversed(range(count)):
                call = trace.calls[index]
                if call.name in names:
                    yield call


def exchange_of(record_store: RecordStore, root: str, call: AgentCall) -> tuple[list[Tree], str]:
    """A model call as a conversation, and where its answer came from, unless from the model."""
    attempt = read_attempt(record_store, root, call.use.attempt)
    origin = ""
    if attempt.outcome is not None and attempt.is_replacement:
        origin = attempt.outcome.source
    elif call.use.how == "reused":
        origin = "reused"
    view = CallView(attempt)
    asked = [message_json(each) for each in (*view.prompt.instructions, *view.prompt.messages)]
    answers = [message_json(each) for each in view.answers]
    if answers and view.usage is not None:
        answers[-1]["usage"] = {"input_tokens": view.usage.input, "output_tokens": view.usage.output}
    return [*asked, *answers], origin


class MemoryEntry(NamedTuple):
    """One text in an agent's memory."""

    text: str
    source: str = ""
    score: float | None = None
    history: str = ""
    """The first run of the tree that wrote it."""


class MemoryUse(NamedTuple):
    """One call that recalled entries from a memory, or added entries to it."""

    query: str | None
    """None where the entries were remembered."""
    memory: str
    by: str
    entries: list[MemoryEntry]


def _recalled_entry(tree: Tree) -> MemoryEntry:
    fields = fields_of(tree)
    if "text" not in fields:
        return MemoryEntry(full_text(tree))
    score = number_in(fields.get("score"))
    return MemoryEntry(full_text(fields["text"]), text_in(fields, "source"), score, text_in(fields, "history"))


def memory_use_of(record_store: RecordStore, root: str, call: AgentCall) -> MemoryUse:
    attempt = read_attempt(record_store, root, call.use.attempt)
    given = [full_text(each) for each in items_of(attempt.record.args)]
    named = fields_of(attempt.record.kwargs)
    memory = text_in(named, "memory")
    if call.use.name == "remember":
        return MemoryUse(None, memory, "", [MemoryEntry(text, text_in(named, "source")) for text in given])
    result = attempt.outcome.result if attempt.outcome else []
    if type(result) is not list:
        result = [result]
    return MemoryUse(" ".join(given), memory, text_in(named, "by"), [_recalled_entry(each) for each in result])
