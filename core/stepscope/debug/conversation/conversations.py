"""The part of the Debugger that has the conversation at any checkpoint."""

import asyncio
import bisect
import time

from stepscope.debug.conversation.entries import Entry, EntryAtStep
from stepscope.debug.conversation.reader import ConversationReader
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.history.records import Status

_READ_AT_ONCE = 32
_MOST_READERS = 6
_REST_SECONDS = 0.002
_SHOW_EVERY_SECONDS = 0.25


def _position(entry: Entry) -> int:
    return entry.moment.position


class Conversation:
    """What had been said at a checkpoint, in order, as far as history has been read."""

    def __init__(self, reader: ConversationReader, selection: Selection) -> None:
        self._reader = reader
        self._position = selection.position
        self._count = bisect.bisect_right(reader.entries, selection.position, key=_position)
        self.is_complete = reader.done > selection.position
        is_over = selection.segment is not selection.tree.current_segment(selection.segment.run)
        self._is_finished = not is_over and selection.run.status is Status.FINISHED
        self._has_ended = reader.done == len(selection.line) and (is_over or self._is_finished)

    def __len__(self) -> int:
        return self._count

    def kinds(self) -> list[str]:
        """That of each thing that was said. It is much quicker than `said`."""
        return [entry.part.kind for entry in self._reader.entries[: self._count]]

    def said(self, first: int = 0, stop: int | None = None) -> list[EntryAtStep]:
        entries = self._reader.entries[first : self._count if stop is None else min(stop, self._count)]
        final = self._final_answers(_position(entries[0])) if entries else []
        return [entry.as_of(self._position, is_final=entry in final) for entry in entries]

    def _final_answers(self, since: int) -> list[Entry]:
        """What each turn's last output said, unless more was said after it. Without an output, the last reply."""
        reader = self._reader
        final = []
        first = bisect.bisect_right(reader.outcomes, since, key=lambda each: each[0])
        for turn in range(first, len(reader.outcomes) + 1):
            is_last = turn == len(reader.outcomes)
            end = reader.done if is_last else reader.outcomes[turn][0]
            count = bisect.bisect_left(reader.entries, end, key=_position)
            if not count or (is_last and not self._has_ended):
                continue
            last = reader.entries[count - 1]
            answers = reader.outcomes[turn - 1][1]
            if last in answers:
                final += answers
            elif is_last and self._is_finished and not answers and last.as_of(end).is_reply:
                final.append(last)
        return final

    def last_said(self, executor: str) -> EntryAtStep | None:
        """The last reply of an executor, or of any within a sub-workflow.

        Before it has one, or in a step that has only that, its last aside, such as a tool call.
        """
        reply = self._last_of(self._reader.replies.get(executor, []))
        aside = self._last_of(self._reader.asides.get(executor, []))
        if reply is None or (aside is not None and _position(reply.entry) < _position(aside.entry) == self._position):
            return aside
        return reply

    def _last_of(self, entries: list[Entry]) -> EntryAtStep | None:
        count = bisect.bisect_right(entries, self._position, key=_position)
        return entries[count - 1].as_of(self._position) if count else None


class Conversations:
    """The conversations of the branches that were last viewed. A long one is read in the background."""

    def __init__(self) -> None:
        self.changed = ChangeSignal()
        self.version = 0
        """Grows as more is read in the background."""
        self.problem = ""
        """Why history could not be read on."""
        self._tree: HistoryTree | None = None
        self._readers: dict[Segment, ConversationReader] = {}
        self._task: asyncio.Task[None] | None = None
        self._behind: ConversationReader | None = None

    def at(self, selection: Selection) -> Conversation:
        """It is quick. If the result is not complete, `changed` tells when to ask again."""
        reader = self._reader_for(selection)
        if len(selection.line) - reader.done <= _READ_AT_ONCE:
            try:
                self.read_all(selection)
            except StepscopeError as error:
                self.problem = str(error)
        elif self._task is None or self._task.done() or self._behind is not reader:
            self.stop()
            self._behind = reader
            self._task = asyncio.ensure_future(self._catch_up(reader, selection))
        return Conversation(reader, selection)

    def read_all(self, selection: Selection) -> Conversation:
        """However long it takes."""
        reader = self._reader_for(selection)
        for _ in reader.read(selection.line, len(selection.line)):
            pass
        self.problem = ""
        return Conversation(reader, selection)

    def _reader_for(self, selection: Selection) -> ConversationReader:
        if self._tree is not None and not selection.catalog.is_current(self._tree):
            self.stop()
            self._readers = {}
        self._tree = selection.tree
        segment = selection.segment
        reader = self._readers.pop(segment, None)
        if reader is None and segment.previous_turn is not None:
            reader = self._readers.pop(segment.previous_turn, None)
        if reader is None or not reader.fits(selection.line):
            reader = ConversationReader(selection.catalog, selection.tree.root)
        self._readers[segment] = reader
        if len(self._readers) > _MOST_READERS:
            del self._readers[next(iter(self._readers))]
        return reader

    async def _catch_up(self, reader: ConversationReader, selection: Selection) -> None:
        shown = time.monotonic()
        steps = (True for _ in reader.read(selection.line, len(selection.line)))
        try:
            async for _ in iterate_cooperatively(steps, lambda: asyncio.sleep(_REST_SECONDS)):
                if time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                    self._grown("")
                    shown = time.monotonic()
        except StepscopeError as error:
            if str(error) != self.problem:  # or else showing it would begin the same reading again, for ever
                self._grown(str(error))
        else:
            self._grown("")

    def _grown(self, problem: str) -> None:
        self.problem = problem
        self.version += 1
        self.changed.emit()

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self._task = None
