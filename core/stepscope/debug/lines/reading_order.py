"""The order in which a person steps through a recording, where tasks and threads took turns.

A *strand* is what ran on one stack: a handler, a task or a thread's job. It goes by its outermost frame. Each strand
is read as a whole, after the line that started it, as if that line had called it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from stepscope.debug.lines.index import LineIndex, StackFrame, last_before


class ReadingOrder:
    """The moments of a recording, with each handler call, task and thread kept together."""

    def __init__(self, index: LineIndex) -> None:
        self._index = index
        self._recording = recording = index.recording
        self._strands_of_entries: list[int] = []
        for entry in recording.entries:
            self._strands_of_entries.append(entry.frame if entry.caller < 0 else self._strands_of_entries[entry.caller])
        self._strands: dict[int, list[int]] = defaultdict(list)
        for moment, line in enumerate(recording.lines, recording.first):
            self._strands[self._strands_of_entries[line.entry]].append(moment)
        self._mentions: dict[str, dict[int, list[int]]] = {}
        self._first_strands: dict[int, int] = {}
        for strand in self._strands:
            self._first_strands.setdefault(recording.frames[strand].handler_call, strand)
        self._starters = {strand: self._find_starter(strand) for strand in self._strands}
        self._outermost: list[int] = []
        """The strands that no line started, in the order in which they are read."""
        self._order = list(self._in_order())
        self._positions = {moment: position for position, moment in enumerate(self._order)}

    def neighbour(self, moment: int, *, backward: bool) -> int | None:
        position = self._positions[moment] + (-1 if backward else 1)
        return self._order[position] if 0 <= position < len(self._order) else None

    def strand(self, moment: int) -> list[int]:
        """All moments of the strand that this one is in."""
        return self._strands[self._strand_of(moment)]

    def starter(self, moment: int) -> int | None:
        """The line at which this moment's task or thread began to run, such as `await gather(...)`."""
        return self._starters[self._strand_of(moment)]

    def starting_frames(self, moment: int) -> Iterator[StackFrame]:
        """The stack that started this moment's strand, then the one that started that, and so on."""
        starter = self.starter(moment)
        while starter is not None:
            yield from self._index.stack(starter)
            starter = self.starter(starter)

    def next_unstarted(self, moment: int) -> int | None:
        """The first line of the next strand that no line started, such as the next handler call."""
        while (starter := self.starter(moment)) is not None:
            moment = starter
        following = self._outermost.index(self._strand_of(moment)) + 1
        return self._strands[self._outermost[following]][0] if following < len(self._outermost) else None

    def _strand_of(self, moment: int) -> int:
        return self._strands_of_entries[self._recording.line_at(moment).entry]

    def _find_starter(self, strand: int) -> int | None:
        """Python does not say who made a task. It is taken to be who last named its function, or else the handler."""
        frame = self._recording.frames[strand]
        start = self._strands[strand][0]
        parent = self._first_strands[frame.handler_call]
        if parent == strand:
            return None
        naming = last_before(self._moments_naming(frame.function).get(frame.handler_call, []), start)
        if naming is not None:
            parent = self._strand_of(naming)
        elif not frame.executor or self._has_ended(parent, start):
            return None
        return last_before(self._strands[parent], start)

    def _has_ended(self, strand: int, moment: int) -> bool:
        moments = self._index.moments_by_frame[strand]
        ending = self._recording.line_at(moments[-1]).ending if moments else None
        return ending is not None and ending.moment <= moment

    def _moments_naming(self, function: str) -> dict[int, list[int]]:
        """By handler call."""
        if function not in self._mentions:
            name = re.compile(rf"(?<!def )\b{re.escape(function)}\b")
            moments = []
            for file, source in self._recording.sources.items():
                texts = dict(enumerate(source.split("\n"), 1))
                for line, runs in self._index.moments_by_line[file].items():
                    moments += runs if name.search(texts.get(line, "")) else []
            by_call = self._mentions[function] = {}
            for moment in sorted(moments):
                by_call.setdefault(self._recording.frame_at(moment).handler_call, []).append(moment)
        return self._mentions[function]

    def _in_order(self) -> Iterator[int]:
        started: dict[int | None, list[int]] = defaultdict(list)
        for strand, starter in self._starters.items():
            started[starter].append(strand)
        self._outermost = sorted(started.pop(None, []), key=self._start_of_handler_call)
        pending = [iter(self._strands[strand]) for strand in reversed(self._outermost)]
        while pending:
            for moment in pending[-1]:
                yield moment
                if moment in started:
                    pending += [iter(self._strands[strand]) for strand in reversed(started[moment])]
                    break
            else:
                pending.pop()

    def _start_of_handler_call(self, strand: int) -> int:
        frame = self._recording.frames[strand]
        return self._strands[self._first_strands[frame.handler_call] if frame.executor else strand][0]
