"""Finds, in the replay of a step, the line behind a value that the step wrote, sent or output.

It works alike for all engines. It looks where a handler leaves its results: in its context, in what it returns, and in
its variables, such as `self`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.matching import Match, ValueMatcher
from stepscope.debug.lines.setters import FoundLine, Setter, SetterSearch, doubt_about
from stepscope.debug.lines.slots import KEYED, Link, object_in
from stepscope.debug.queries.provenance import WrittenValue
from stepscope.graph.topology import is_within
from stepscope.runtime.lines.recording import Slot
from stepscope.values.parts import follow
from stepscope.values.tree import MISSING

_PARTS_OF_CONTEXT = {"state": "state", "shared": "shared", "messages": "sent", "outputs": "outputs"}
"""By the section of a checkpoint, the name under which each engine's context shows it."""
_DEPTH_IN_RESULT = 3
_MOST_PLACES = 200
_CONTEXT, _RESULT, _SELF, _OTHER = range(4)


class _Place(NamedTuple):
    """An object in which a handler may have left the value. Those of a lower rank are likelier."""

    rank: int
    links: list[Link]
    slot: Slot
    moment: int
    """At which the handler had ended."""
    returned_at: int | None = None


class _Candidate(NamedTuple):
    """A place in which the value's path could be followed, at least in part."""

    place: _Place
    match: Match


def line_that_wrote(cursor: LineCursor, written: WrittenValue) -> FoundLine:
    return _WriteSearch(cursor, written).find()


class _WriteSearch:
    """One search for one written value."""

    def __init__(self, cursor: LineCursor, written: WrittenValue) -> None:
        self._recording = cursor.recording
        self._index = cursor.index
        self._slots = cursor.slots
        self._written = written
        self._matcher = ValueMatcher(cursor)
        self._setters = SetterSearch(cursor)
        self._steps = written.path.steps
        holders = [follow(written.within, self._steps[:at]) for at in range(1, len(self._steps))]
        self._trees = [*holders, written.value]
        """What each of the steps leads to."""

    def find(self) -> FoundLine:
        written = self._written
        frames = self._handler_frames()
        if not frames:
            return FoundLine(None, self._with_limit(f"{written.executor} ran no line of your own code in this step."))
        candidates = self._best_candidates(frames)
        for candidate in candidates:
            if (setter := self._setter_of(candidate)) is None:
                continue
            if candidate.match.is_found:
                doubt = doubt_about(setter, written.name)
                return FoundLine(setter.moment, self._with_limit(doubt) if doubt else "")
            remark = f"This is the nearest line. A reducer or a library made {written.name} from what the line gave it."
            return FoundLine(setter.moment, remark)
        remark = f"No line of {written.executor} made {written.name}. A library or a reducer did."
        return FoundLine(None, self._with_limit(remark))

    def _best_candidates(self, frames: list[int]) -> Iterator[_Candidate]:
        """Those that have the value, frame by frame, and then those that only come near it."""
        near = []
        for frame in frames:
            candidates = [each for place in self._places(frame) for each in self._candidates(place)]
            candidates.sort(key=lambda each: (each.place.rank, -len(each.match.links)))
            yield from (each for each in candidates if each.match.is_found)
            near += [each for each in candidates if not each.match.is_found]
        yield from near

    def _with_limit(self, remark: str) -> str:
        if self._recording.first:
            return f"Only the end of the step is kept, so the line that made {self._written.name} may be missing."
        return remark

    def _handler_frames(self) -> list[int]:
        """The outermost frames of the executor's handler calls. The call that wrote is first, then the latest."""
        recording = self._recording
        calls = [recording.frames[entry.frame].handler_call for entry in recording.entries]
        entries = reversed(list(zip(recording.entries, calls, strict=True)))
        outermost = dict.fromkeys(each.frame for each, call in entries if each.caller < 0 or calls[each.caller] != call)
        frames = [each for each in outermost if self._index.moments_by_frame[each]]
        own = [each for each in frames if recording.frames[each].executor == self._written.executor]
        own = own or [each for each in frames if is_within(recording.frames[each].executor, self._written.executor)]
        writing = sorted({recording.frames[each].handler_call for each in own})[self._written.call :][:1]
        return sorted(own, key=lambda each: recording.frames[each].handler_call not in writing)

    def _places(self, number: int) -> Iterator[_Place]:
        frame = self._recording.frames[number]
        last = self._index.moments_by_frame[number][-1]
        ending = self._recording.line_at(last).ending
        moment = ending.moment if ending else self._recording.end
        if ending is not None and ending.how == "returned" and ending.value is not None:
            yield from self._within(_Place(_RESULT, [], ending.value, moment, last))
        for name, slot in self._matcher.parts([frame.variables], moment):
            parts = dict(self._matcher.parts(slot, moment)) if self._kind(slot) == "object" else {}
            if "shared" in parts and name != "self":
                part = parts.get(_PARTS_OF_CONTEXT[self._written.path.section], MISSING)
                yield _Place(_CONTEXT, [], part, moment)
            elif self._kind(slot) in KEYED:
                yield _Place(_SELF if name == "self" else _OTHER, [], slot, moment)
        yield _Place(_OTHER, [], [frame.module], moment)

    def _kind(self, slot: Slot) -> str:
        number = object_in(slot)
        return "" if number is None else self._recording.objects[number].kind

    def _within(self, result: _Place) -> list[_Place]:
        """A framework's own objects, such as a command, may be around the values."""
        places = [result]
        for place in places:
            if len(place.links) < _DEPTH_IN_RESULT and self._kind(place.slot) != "dict":
                for step, slot in self._matcher.parts(place.slot, place.moment):
                    if object_in(slot) is not None and len(places) < _MOST_PLACES:
                        places.append(place._replace(links=[*place.links, Link(place.slot[0], step)], slot=slot))
        return places

    def _candidates(self, place: _Place) -> Iterator[_Candidate]:
        """History may put a step of its own before the handler's, such as a message's index or the word `result`."""
        steps = self._steps
        trees = self._trees
        if place.slot is MISSING or not steps:
            return
        for skipped in range(min(len(steps), 1 if place.rank == _CONTEXT else 2)):
            if skipped or isinstance(steps[0], str) or place.rank == _CONTEXT:
                match = self._matcher.follow(place.slot, steps[skipped:], trees[skipped:], place.moment)
                is_near = not skipped and place.rank != _OTHER
                is_deletion = trees[-1] is MISSING and (skipped or place.rank == _OTHER)
                if match.links and (is_near or match.is_found) and not is_deletion:
                    yield _Candidate(place, match)
        if place.rank == _RESULT and len(steps) == 1 and self._matcher.resembles(place.slot, trees[0], place.moment):
            yield _Candidate(place, Match([], place.slot, is_found=True))
        if place.rank == _SELF and trees[0] is not MISSING:
            yield from self._under_another_name(place)

    def _under_another_name(self, place: _Place) -> Iterator[_Candidate]:
        """An executor may save an attribute under any key."""
        for name, slot in self._matcher.parts(place.slot, place.moment):
            if self._matcher.resembles(slot, self._trees[0], place.moment):
                match = self._matcher.follow(place.slot, [name, *self._steps[1:]], self._trees, place.moment)
                yield from [_Candidate(place._replace(rank=_OTHER), match)] if match.is_found else []

    def _setter_of(self, candidate: _Candidate) -> Setter | None:
        place, match = candidate
        links = [*place.links, *match.links]
        setter = self._setters.last_writer(links, match.slot, place.moment)
        if place.returned_at is not None and not links:
            return Setter(place.returned_at, "set")
        if place.returned_at is not None and setter is None:
            return Setter(place.returned_at, "stored")
        return setter
