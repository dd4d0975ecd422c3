"""Where the messages of a prompt came from: a person, a model call, a tool call, a step, or a line of source."""

import contextlib
import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from stepscope.adapters.targets import parse_target
from stepscope.debug.calls.related import RelatedCalls
from stepscope.debug.calls.source_texts import SourceTexts
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.walking import position_at_step, records_of
from stepscope.errors import StepscopeError
from stepscope.history.reader import SNAPSHOT_EVERY
from stepscope.history.records import StepRecord
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.runtime.calls.intercepted import SourceLine
from stepscope.values.tree import Tree

_SHORTEST_QUOTED = 8
"""A person's text within a longer message needs to be this long, or it may be there by chance."""


class Origin(NamedTuple):
    """Where something came from, in a few words, and the checkpoint, call or line of source that shows it."""

    label: str
    checkpoint: str = ""
    call: CallRow | None = None
    source: SourceLine | None = None


def source_origin(source: SourceLine) -> Origin:
    return Origin(f"{os.path.basename(source.file)}:{source.line}", source=source)


def _source_origins(sources: list[SourceLine]) -> list[Origin]:
    """A file's name is not repeated."""
    origins = [source_origin(source) for source in sources[:1]]
    for before, source in pairwise(sources):
        origins.append(
            Origin(f"line {source.line}", source=source) if source.file == before.file else source_origin(source)
        )
    return origins


def files_of(selection: Selection, call: CallView) -> list[str]:
    """The files from which a call's prompt is looked for in the source."""
    files = [call.record.file]
    if selection.topology is not None:
        files += [node.file for node in selection.topology.nodes]
    with contextlib.suppress(StepscopeError):  # the code of a viewed run may be gone
        target = parse_target(selection.run.record.target)
        files += map(str, filter(None, [target.file, target.source]))
    return list(dict.fromkeys(filter(None, files)))


def _texts_in(trees: Iterable[Tree]) -> Iterator[str]:
    pending = list(trees)
    while pending:
        tree = pending.pop()
        if type(tree) is str:
            yield tree.strip()
        elif type(tree) is list:
            pending += tree
        elif type(tree) is dict:
            pending += tree.values()


class HistoryTexts:
    """An index of the texts along a line of history, and of who brought each in. It is read as far as it is needed."""

    def __init__(self) -> None:
        self._done = 0
        self._by_people: dict[str, list[tuple[int, Origin]]] = {}
        self._by_steps: dict[int, tuple[int, Origin]] = {}
        """By the text's hash, the first step that wrote or sent it. Each origin comes with its position."""
        self._last_input: Counter[str] = Counter()

    def read(self, selection: Selection, stop: int) -> Iterator[None]:
        while self._done < stop:
            end = min(self._done + SNAPSHOT_EVERY, stop)
            for id, record in records_of(selection.catalog.reader, selection.line, self._done, end):
                self._add(id, record, selection.line.locate(self._done)[0].turn)
                self._done += 1
                yield None

    def _add(self, id: str, record: StepRecord, turn: int) -> None:
        sent = [message.value for message in record.messages]
        written = [change.value for change in record.changes]
        if record.cause == "start":
            self._add_persons(self._new_in_input(sent), Origin(f"input of turn {turn}", id))
        elif record.cause == "edit":
            texts = [text for text in _texts_in([*sent, *written]) if not self._is_known(text)]
            self._add_persons(texts, Origin(f"edit at step {record.step}", id))
        answers = (message.value for message in record.messages if message.answers)
        self._add_persons(_texts_in(answers), Origin(f"answer in step {record.step}", id))
        for number, call in enumerate(record.calls):
            own = [message.value for message in record.messages if message.call == number]
            changes = [change.value for change in call.changes]
            self._add_steps([*own, *changes, *call.outputs], Origin(f"{call.executor}, step {record.step}", id))
        self._add_steps(written, Origin(f"step {record.step}", id))

    def _new_in_input(self, values: list[Tree]) -> Iterable[str]:
        """A script may give the whole conversation again at each turn."""
        texts = Counter(_texts_in(values))
        before = self._last_input
        self._last_input = texts
        return texts - before if texts > before else texts

    def _is_known(self, text: str) -> bool:
        return text in self._by_people or hash(text) in self._by_steps

    def _add_persons(self, texts: Iterable[str], origin: Origin) -> None:
        for text in set(texts):
            self._by_people.setdefault(text, []).append((self._done, origin))

    def _add_steps(self, values: list[Tree], origin: Origin) -> None:
        placed = self._done, origin
        for text in _texts_in(values):
            self._by_steps.setdefault(hash(text), placed)

    def people(self, text: str, stop: int) -> list[Origin]:
        """Each time that a person gave the text, newest first."""
        return [origin for position, origin in reversed(self._by_people.get(text, ())) if position < stop]

    def step(self, text: str, stop: int) -> Origin | None:
        position, origin = self._by_steps.get(hash(text), (stop, None))
        return origin if position < stop else None

    def quoted(self, text: str, stop: int) -> Origin | None:
        """The longest text of a person's that is part of this one."""
        parts = [each for each in self._by_people if len(each) >= _SHORTEST_QUOTED and each in text]
        origins = (origin for part in sorted(parts, key=len, reverse=True) for origin in self.people(part, stop))
        return next((each._replace(label=f"quotes the {each.label}") for each in origins), None)


class OriginSearch:
    """The search for the origins of one model call's messages."""

    def __init__(
        self,
        selection: Selection,
        calls: RelatedCalls,
        number: int,
        messages: Sequence[PromptMessage],
        history: HistoryTexts,
        sources: SourceTexts,
    ) -> None:
        self._selection = selection
        self._calls = calls
        self._number = number
        self._messages = messages
        self._history = history
        self._sources = sources
        self._stop = position_at_step(selection.catalog.reader, selection.line, calls.rows[number].step) + 1
        row = calls.rows[number]
        if row.checkpoint and (own := selection.line.position_of(row.checkpoint)) is not None:
            self._stop = own + 1  # an edit after the step has the same step number

    def run(self, positions: Iterable[int]) -> Iterator[tuple[int, list[Origin]] | None]:
        """For each of those messages, its origin in history and its lines of source, as far as there are any.

        None marks progress.
        """
        for position in positions:
            origins = yield from self._origins_of(position)
            yield position, origins

    def _origins_of(self, position: int) -> Generator[None, None, list[Origin]]:
        message = self._messages[position]
        text = message.text.strip()
        if message.role == "tool":
            origin = yield from self._tool_call(position)
        elif message.role == "assistant":
            origin = self._link_to((yield from self._model_call(position)))
        else:
            origin = None
        if origin is not None or not text:
            return [origin] if origin else []
        origins = _source_origins(self._sources.find(text))
        yield from self._history.read(self._selection, self._stop)
        if people := self._history.people(text, self._stop):
            origin = people[min(self._equal_after(position), len(people) - 1)]
        elif message.role == "user":  # one agent's answer may be another's question
            origin = self._link_to((yield from self._model_call(position)))
        if origin is None and not (origins and message.role == "system"):
            origin = self._history.step(text, self._stop - bool(self._calls.rows[self._number].checkpoint))
            origin = origin or self._history.quoted(text, self._stop)
        if origin is None and not origins:
            origin = self._history.step(text, self._stop)  # the call's own step made it
        return [origin, *origins] if origin else origins

    def _equal_after(self, position: int) -> int:
        """The last of several equal messages came from the last of their origins, and so on."""
        message = self._messages[position]
        asked = [(each.name, each.arguments) for each in message.tool_requests]
        return sum(
            (each.role, each.text) == (message.role, message.text)
            and [(request.name, request.arguments) for request in each.tool_requests] == asked
            for each in self._messages[position + 1 :]
        )

    def _model_call(self, position: int) -> Generator[None, None, int | None]:
        to_skip = self._equal_after(position)
        found = None
        for number in self._calls.answered_with(self._messages[position], self._number):
            yield None
            if number is not None:
                found = number
                to_skip -= 1
                if to_skip < 0:
                    break
        return found

    def _tool_call(self, position: int) -> Generator[None, None, Origin | None]:
        wanted = self._messages[position].answers
        for asking in reversed(range(position)):
            requests = [each for each in self._messages[asking].tool_requests if wanted in (each.id, each.name)]
            if not requests:
                continue
            # Where results name only the tool, they come in the order of the requests.
            earlier = sum(each.answers == wanted for each in self._messages[asking:position])
            request = requests[min(earlier, len(requests) - 1)]
            number = yield from self._model_call(asking)
            for answer in [] if number is None else self._calls.answers_of(number):
                for place, each in enumerate(answer.tool_requests):
                    if number is not None and (each.name, each.arguments) == (request.name, request.arguments):
                        return self._link_to(self._calls.run_of(number, place, answer))
            break
        return None

    def _link_to(self, number: int | None) -> Origin | None:
        if number is None:
            return None
        row = self._calls.rows[number]
        return Origin(f"{CallView(self._calls.index.outline(row.attempt)).name}, step {row.step}", call=row)
