"""Reads the conversation along a line of checkpoints, a step at a time."""

from collections.abc import Iterator

from stepscope.debug.conversation.copies import editable_values
from stepscope.debug.conversation.entries import Entry, StepOnLine
from stepscope.debug.conversation.parts import Part, is_streamed_piece, lists_in, parts_in, parts_of_message, texts_in
from stepscope.debug.conversation.people import answer_in, question_in, typed_text
from stepscope.debug.conversation.step_contents import (
    MessageLists,
    ModelAnswer,
    model_answers,
    passes_on,
    prompt_of,
    typed_results,
)
from stepscope.debug.conversation.step_reading import EntryIndex, StepReading
from stepscope.debug.conversation.tracked_lists import ListChange, ListLocation
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import walk_checkpoints
from stepscope.debug.queries.phrases import asked_at
from stepscope.graph.node_roles import role_of
from stepscope.graph.topology import Topology
from stepscope.history.deliveries import inbox
from stepscope.history.document import CheckpointData
from stepscope.history.records import HandlerCall, StepRecord
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.tree import Tree

_DEEPEST_GIVEN = 3


class ConversationReader:
    """All that was said up to the last checkpoint that it has read."""

    def __init__(self, catalog: Catalog, root: str) -> None:
        self.entries: list[Entry] = []
        self.replies: dict[str, list[Entry]] = {}
        """By executor, and by each sub-workflow around it."""
        self.asides: dict[str, list[Entry]] = {}
        """As `replies`: calls of tools, and what a model answered without its becoming part of the conversation."""
        self.outcomes: list[tuple[int, list[Entry]]] = []
        """For each turn, where it begins, and what its last output said."""
        self.done = 0
        self._catalog = catalog
        self._root = root
        self._last = ""
        self._lists = MessageLists()
        self._index = EntryIndex()
        self._answered: set[str] = set()
        self._has_lists = False

    def fits(self, line: HistoryLine) -> bool:
        """Whether all that it has read lies on the line."""
        return self.done == 0 or (self.done <= len(line) and line[self.done - 1] == self._last)

    def read(self, line: HistoryLine, stop: int) -> Iterator[None]:
        """Yields after each checkpoint."""
        for transition in walk_checkpoints(self._catalog.reader, line, self.done, stop):
            if transition is None or transition.position != self.done:  # another call has read on meanwhile
                return
            self._read_step(*transition)
            self.done += 1
            self._last = transition.after.id
            yield None

    def _read_step(self, position: int, before: CheckpointData | None, after: CheckpointData) -> None:
        record = after.record
        index = self._catalog.calls(self._root)
        answers = model_answers(index, record)  # first, as the store may fail
        typed = typed_results(index, record)
        topology = self._catalog.reader.topology(after)
        moment = StepOnLine(position, after.id, record.step)
        received = inbox(after.id, record, before.record) if before else []
        step = StepReading(self._index, moment, topology, received)
        step.answers = answers
        if record.cause == "start" or not self.outcomes:
            self.outcomes.append((position, []))
        if record.cause == "edit" and before is not None:
            self._note_edits(before, after, moment)
        self._read_people(step, record, before)
        changes = self._lists.changes_in(after, is_first=before is None)
        opened = _opened_requests(before, after)
        for port, data in opened:
            changes += self._lists.update(ListLocation("request", port), data, port)
        self._read_lists(step, record, changes)
        self._read_bare_calls(step, record, topology, changes)
        for call in record.calls:
            self._read_outputs(step, call)
        for port, data in opened:
            if question := question_in(data):
                step.add(question, port)
        self._note_removals(changes, moment)
        for entry in step.entries:
            entry.is_typed |= entry.part.kind == "result" and entry.part.text.strip() in typed
        entries = step.finish()
        for entry in entries:
            self._list(entry)
        heard = {entry.executor for entry in entries}
        for answer in answers:
            if answer.parts and answer.executor not in heard:
                aside = step.new_entry(answer.parts[-1], answer.executor, answer.executor)
                self.asides.setdefault(answer.executor, []).append(aside)

    def _list(self, entry: Entry) -> None:
        self.entries.append(entry)
        is_call = entry.part.kind == "call"
        if is_call or entry.as_of(entry.moment.position).is_reply:
            path = entry.executor
            while path:
                (self.asides if is_call else self.replies).setdefault(path, []).append(entry)
                path = path.rpartition("/")[0]

    def _read_people(self, step: StepReading, record: StepRecord, before: CheckpointData | None) -> None:
        inputs = record.messages[:1] if record.cause == "start" else []
        for message in inputs:
            self._note_given(message.value)
            parts = parts_in(message.value)
            if not parts and (text := typed_text(message.value)).strip():
                step.add(Part("text", "user", text), "")
            elif parts and parts[-1].role == "user" and parts[-1].key in self._index.by_key:
                step.add(parts[-1], "")  # it is said again
        for message in record.messages:
            if message.answers and message.answers not in self._answered:
                self._answered.add(message.answers)
                self._note_given(message.value)
                for part in answer_in(message.value, before and asked_at(before, message.source)):
                    step.add(part, "").request = message.answers

    def _note_given(self, value: Tree) -> None:
        self._index.given.update(text.strip() for _, text in texts_in(value, deepest=_DEEPEST_GIVEN))

    def _read_lists(self, step: StepReading, record: StepRecord, changes: list[ListChange]) -> None:
        """Each executor's longest list has most to say about the order."""
        for change in changes:
            self._has_lists |= bool(change.added)
            for part, _ in change.added if change.place.section == "sent" else ():
                step.senders.setdefault(part.key, []).append(change.executor)
        order = {call.executor: number for number, call in enumerate(record.calls)}

        def rank(change: ListChange) -> tuple[int, bool, bool, int]:
            is_alone_in_state = change.is_lone and change.place.is_kept
            number = order.get(change.executor, -1)
            return number, not is_alone_in_state, not change.place.is_kept, -len(change.added)

        for change in sorted(changes, key=rank):
            step.read(change)

    def _read_bare_calls(
        self, step: StepReading, record: StepRecord, topology: Topology, changes: list[ListChange]
    ) -> None:
        """The calls of executors that keep no messages."""
        keepers = {change.executor for change in changes if change.added} | {each.executor for each in step.entries}
        last = {answer.executor: answer for answer in step.answers if answer.executor not in keepers}
        speakers = [executor for executor, answer in last.items() if not self._is_private(answer, record, topology)]
        for answer in step.answers:
            if answer.executor in speakers:
                prompt = prompt_of(self._catalog.calls(self._root), answer)
                for section, messages in (("prompt", prompt), ("answer", answer.messages)):
                    for change in self._lists.update(ListLocation(section, answer.executor), messages, answer.executor):
                        step.read(change)

    def _is_private(self, answer: ModelAnswer, record: StepRecord, topology: Topology) -> bool:
        """Whether the answer only served to choose the way."""
        text = "".join(part.text for part in answer.parts if part.kind == "text").strip()
        node = topology.node(answer.executor)
        if node is not None and role_of(node) == "router":
            return True
        if self._has_lists:
            is_one_word = text.isascii() and len(text.split()) < 2
            return is_one_word or not passes_on(record, answer.executor, text)
        return any(text == each.path.rpartition("/")[2] for each in topology.nodes)

    def _read_outputs(self, step: StepReading, call: HandlerCall) -> None:
        outputs = call.outputs[-1:]
        if outputs and is_streamed_piece(outputs[0]):
            outputs = [_joined_text(call.outputs)]
        for output in outputs:
            if type(output) is str and output.strip():
                part = Part("text", "assistant", output)
                earlier = self._index.by_key.get(part.key)
                if not earlier or earlier[-1].moment.position < self.outcomes[-1][0]:
                    step.add(part, call.executor, ListLocation("output", call.executor))
            known = (self._index.by_key.get(part.key) for part in _closing_parts(output))
            entries = [each[-1] for each in known if each and each[-1].speaker]
            self.outcomes[-1] = (self.outcomes[-1][0], entries)

    def _note_edits(self, before: CheckpointData, after: CheckpointData, moment: StepOnLine) -> None:
        """A person's edit leaves each message where it was."""
        old_values = editable_values(before)
        for place, new in editable_values(after).items():
            old = old_values.get(place)
            if old == new:
                continue
            old_parts, new_parts = (parts_in(each) or [Part("text", "", typed_text(each))] for each in (old, new))
            if len(old_parts) == len(new_parts):
                for was, now in zip(old_parts, new_parts, strict=True):
                    if was.kind == now.kind and was.key != now.key and now.text:
                        self._index.note_edit(was, now, moment)
            self._note_given(new)

    def _note_removals(self, changes: list[ListChange], moment: StepOnLine) -> None:
        dropped = {part.key for each in changes if each.place.is_kept and not each.is_lone for part in each.dropped}
        for key in dropped:
            if not any(tracked_list.counts[key] > 0 for tracked_list in self._lists.kept()):
                for entry in self._index.by_key.get(key, ()):
                    if entry.newest_part.key == key and entry.removed is None:
                        entry.removed = moment


def _opened_requests(before: CheckpointData | None, after: CheckpointData) -> list[tuple[str, Tree]]:
    old = before.document["requests"] if before else {}
    return [(each["port"], each["data"]) for slot, each in after.document["requests"].items() if slot not in old]


def _joined_text(pieces: list[Tree]) -> str:
    """What was streamed after the last tool call."""
    texts: list[str] = []
    for block in (fields_of(block) for piece in pieces for block in items_of(fields_of(piece).get("contents"))):
        if text_in(block, "type") == "text":
            texts.append(text_in(block, "text"))
        elif text_in(block, "type").startswith("function"):
            texts.clear()
    return "".join(texts)


def _closing_parts(output: Tree) -> list[Part]:
    """The texts with which an output ends: of a whole conversation the last, and of several agents' answers all."""
    found = next(lists_in(output), None)
    if found is None:
        texts = [text for _, text in texts_in(output, deepest=1)]
        return [Part("text", "assistant", text) for text in texts[-1:]]
    last = [part for part in parts_of_message(found.items[-1]) if part.kind == "text"]
    first = parts_of_message(found.items[0])
    if not first or first[0].role != "assistant":
        return last
    by_speaker = {part.speaker: part for item in found.items for part in parts_of_message(item) if part.kind == "text"}
    return list(by_speaker.values())
