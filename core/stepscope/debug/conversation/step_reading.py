"""Decides which of the messages that a step handled were said in it, and which are only copies."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from stepscope.debug.conversation.entries import Entry, StepOnLine, speaker_of
from stepscope.debug.conversation.parts import Part, PartKey, parts_in
from stepscope.debug.conversation.step_contents import ModelAnswer
from stepscope.debug.conversation.tracked_lists import ListChange
from stepscope.graph.node_names import NodeNames
from stepscope.graph.node_roles import ENTRY, role_of
from stepscope.graph.topology import Topology, parent_of
from stepscope.history.deliveries import MessageDelivery

_SHORTEST_QUOTATION = 20


@dataclass
class EntryIndex:
    """What has been said so far, kept so that a copy of it is known at once."""

    by_key: dict[PartKey, list[Entry]] = field(default_factory=dict)
    by_id: dict[tuple[str, PartKey], Entry] = field(default_factory=dict)
    open_calls: dict[str, list[Entry]] = field(default_factory=dict)
    """By id, those without a result."""
    given: set[str] = field(default_factory=set)
    """The texts within a person's inputs and answers."""

    def note_edit(self, old: Part, new: Part, moment: StepOnLine) -> None:
        known = self.by_key.get(old.key)
        if not known or any(
            entry.edits[-1:] and entry.edits[-1][0] == moment for entry in self.by_key.get(new.key, ())
        ):
            return
        entry = self.by_id.get((old.message_id, old.key))
        entry = entry if entry in known else known[-1]
        entry.edits.append((moment, entry.newest_part._replace(text=new.text, tool=new.tool or entry.part.tool)))
        self.by_key.setdefault(new.key, []).append(entry)  # it stays under the old key too, for copies that are left


class StepReading:
    """The entries of one step, while they are being found."""

    def __init__(self, index: EntryIndex, moment: StepOnLine, topology: Topology, inbox: list[MessageDelivery]) -> None:
        self.entries: list[Entry] = []
        self.answers: list[ModelAnswer] = []
        self.senders: dict[PartKey, list[str]] = {}
        """Who sent each part. Several nodes may write to one list in a step."""
        self._index = index
        self._moment = moment
        self._topology = topology
        self._inbox = inbox
        self._received: dict[str, Counter[PartKey]] = {}

    @cached_property
    def _names(self) -> NodeNames:
        return NodeNames(self._topology)

    def new_entry(self, part: Part, executor: str, speaker: str, home: object = None) -> Entry:
        """An entry of this step. Unlike `add`, this does not put it in the conversation."""
        handed_to = self._names.handoff_target(part.tool) if part.kind == "call" else ""
        return Entry(part, self._moment, executor, speaker, home, handed_to=handed_to)

    def add(self, part: Part, executor: str, home: object = None) -> Entry:
        entry = self.new_entry(part, executor, self._speaker(part, executor), home)
        if answer := self._unused_answer(part, executor):
            entry.attempt = answer.attempt
            entry.is_typed = answer.is_typed
        self.entries.append(entry)
        self._index.by_key.setdefault(part.key, []).append(entry)
        return entry

    def _speaker(self, part: Part, executor: str) -> str:
        node = self._topology.node(executor)
        is_outside = node is None or (role_of(node) == ENTRY and not parent_of(executor))
        if part.role == "user" and (is_outside or part.text.strip() in self._index.given):
            return ""
        if part.kind == "question" and part.tool:  # the agent asks, whichever node holds its call up
            waiting = [each for calls in self._index.open_calls.values() for each in calls]
            if asking := [each for each in waiting + self.entries if each.part.kind == "call"]:
                return asking[-1].speaker
        own = speaker_of(self._topology, executor)
        is_made_up = node is not None and node.title and (part.speaker == executor or part.speaker.endswith(f"_{own}"))
        return own if is_made_up else part.speaker or own or part.role

    def _unused_answer(self, part: Part, executor: str) -> ModelAnswer | None:
        """The executor's model call that gave this, unless it has its entry."""
        if not self.answers:
            return None
        used = {each.attempt for each in self.entries if each.attempt and each.part.key == part.key}
        unused = (each for each in self.answers if each.executor == executor and each.attempt not in used)
        return next((answer for answer in unused if any(each.key == part.key for each in answer.parts)), None)

    def read(self, change: ListChange) -> None:
        self._note_edits(change)
        tells_order = change.place.section != "prompt"  # calls are read in order, and may quote earlier answers
        waiting: list[Entry] = []
        for part, count in change.added:
            executor = self._author(part, change)
            entry = self._original(part, count, executor, change)
            if entry is None:
                entry = self.add(part, executor, change.place)
                waiting.append(entry)
            elif tells_order and entry.moment == self._moment and waiting and entry not in waiting:
                self._move_before(entry, waiting)
                waiting = []
            if change.place.is_kept:
                entry.removed = None
            if part.message_id:
                self._index.by_id[part.message_id, part.key] = entry

    def _author(self, part: Part, change: ListChange) -> str:
        senders = self.senders.get(part.key, []) if change.place.section == "shared" else []
        spoken = {each.executor for each in self._index.by_key.get(part.key, ()) if each.moment == self._moment}
        return next((each for each in senders if each not in spoken), change.executor)

    def _move_before(self, later: Entry, earlier: list[Entry]) -> None:
        if later in self.entries:
            self.entries = [each for each in self.entries if each not in earlier]
            index = self.entries.index(later)
            self.entries[index:index] = earlier

    def _note_edits(self, change: ListChange) -> None:
        """A message that is replaced by one of the same id has been edited."""
        if change.place.is_kept and change.dropped:
            dropped = {_identity(part): part for part in change.dropped if part.call_id or part.message_id}
            for part, _ in change.added:
                if (old := dropped.pop(_identity(part), None)) and old.key != part.key:
                    self._index.note_edit(old, part, self._moment)

    def _original(self, part: Part, count: int, executor: str, change: ListChange) -> Entry | None:
        """The entry of which it is a copy."""
        known = self._index.by_key.get(part.key)
        if not known:
            return None
        if same := self._index.by_id.get((part.message_id, part.key)):
            return same
        if part.role == "system" or self._is_copy(part, count, executor, change, known):
            return known[-1]
        return None

    def _is_copy(self, part: Part, count: int, executor: str, change: ListChange, known: list[Entry]) -> bool:
        is_last = count == change.counts[part.key]
        if is_last and self._unused_answer(part, executor):
            return False
        others = (each.part.role == part.role and each.part.speaker not in ("", part.speaker) for each in known)
        if part.speaker and all(others):
            return False
        if count > len(known):
            # An agent that is handed the whole conversation again has some of it twice.
            return change.place.section != "shared" and count <= len(known) + self._times_received(executor, part)
        newest = known[-1]
        is_of_this_step = newest.as_of(self._moment.position).changed == self._moment
        if is_of_this_step or not is_last or (newest.home, newest.executor) != (change.place, executor):
            return True
        is_at_end = part is change.added[-1][0] and (change.place.is_kept or change.counts.total() == 1)
        return not is_at_end or self._times_received(executor, part) > 0

    def _times_received(self, executor: str, part: Part) -> int:
        if executor not in self._received:
            values = (each.message.value for each in self._inbox if each.route.receiver == executor)
            self._received[executor] = Counter(found.key for value in values for found in parts_in(value))
        return self._received[executor][part.key]

    def finish(self) -> list[Entry]:
        """In order. A result goes with its call, unless a person was asked in between."""
        self._mark_consumed()
        self._mark_quotations()
        open_calls = self._index.open_calls
        for entry in self.entries:
            if entry.part.kind == "call":
                open_calls.setdefault(entry.part.call_id or entry.part.tool, []).append(entry)
        listed = []
        for entry in self.entries:
            if entry.part.kind == "result" and (calls := open_calls.get(entry.part.call_id or entry.part.tool)):
                entry.call = calls.pop(0)
                entry.speaker = entry.call.speaker
            if entry.call and not entry.call.was_held_up:
                entry.call.result = entry
            else:
                listed.append(entry)
        if any(entry.part.kind == "question" for entry in listed):
            for call in chain.from_iterable(open_calls.values()):
                call.was_held_up = not call.handed_to
        return listed

    def _mark_consumed(self) -> None:
        answering: set[str] = set()
        for entry in reversed(self.entries):
            entry.is_consumed = entry.executor in answering
            if entry.attempt or (entry.part.role == "assistant" and entry.part.kind in ("text", "call")):
                answering.add(entry.executor)

    def _mark_quotations(self) -> None:
        answered = [each for each in self.entries if each.attempt and len(each.part.text) >= _SHORTEST_QUOTATION]
        for entry in self.entries:
            if entry.part.kind == "text" and not entry.attempt:
                entry.is_quotation = any(each.part.text.strip() in entry.part.text for each in answered)


def _identity(part: Part) -> tuple[str, str]:
    return part.kind, part.call_id or part.message_id
