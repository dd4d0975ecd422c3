"""A step in its user's terms: who acted and what came of it, without a framework's plumbing."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from stepscope.debug.queries import phrases
from stepscope.debug.queries.broadcasts import broadcast_calls, gives_turn, is_broadcast
from stepscope.debug.queries.chats import last_turn
from stepscope.debug.queries.phrases import Phrase
from stepscope.debug.queries.provenance import received
from stepscope.debug.queries.summaries import WIDTH, StepSummary, is_lost, request_of, was_retried
from stepscope.errors import DamagedError, NotFoundError
from stepscope.graph.node_names import NodeNames
from stepscope.graph.node_roles import ENTRY, EXIT
from stepscope.graph.topology import parent_of
from stepscope.history.document import changes_of
from stepscope.history.reader import Reader
from stepscope.history.records import HandlerCall, Message, StepRecord
from stepscope.values.display import counted, shorten
from stepscope.values.parts import fields_of
from stepscope.values.tree import MISSING, Tree, tag_of

_MOST_LISTED = 3
_LONGEST_LIST = 30
"""Of several executors' values. Beyond it, the row says where they went."""


def taken(message: Message) -> list[str]:
    return [route.target for route in message.routes if route.status != "dropped"]


def in_few(names: Sequence[str], most: int = 2) -> str:
    return ", ".join(names) if len(names) <= most else f"{names[0]}, +{len(names) - 1:,}"


class StepStory:
    """One stored step, read for people. No text of it is longer than about `limit`."""

    def __init__(self, reader: Reader, id: str, record: StepRecord, names: NodeNames, limit: int = WIDTH) -> None:
        self._reader = reader
        self.id = id
        self.record = record
        self.names = names
        self.limit = limit

    @cached_property
    def listening(self) -> set[int]:
        """The indexes of the calls that only took a broadcast in."""
        try:
            return broadcast_calls(self._reader, self.id, self.record)
        except DamagedError:  # the checkpoint before, whose own row says so
            return set()

    @cached_property
    def acting(self) -> list[HandlerCall]:
        return [call for index, call in enumerate(self.record.calls) if index not in self.listening]

    @property
    def listeners(self) -> list[str]:
        """The names of those that did nothing but listen."""
        acted = {call.executor for call in self.acting}
        paths = dict.fromkeys(call.executor for call in self.record.calls if call.executor not in acted)
        return list(map(self.names.name, paths))

    @cached_property
    def _sent(self) -> list[Message]:
        record = self.record
        return [each for each in record.messages[record.early if record.calls else 0 :] if each.source]

    def passage(self, path: str) -> tuple[str, str] | None:
        """`enters` or `leaves` and the group, if a step of this node only passes a group's entry or exit."""
        role = self.names.role(path)
        if role in (ENTRY, EXIT) and parent_of(path):
            return "enters" if role == ENTRY else "leaves", parent_of(path)
        return ("leaves", path) if self.names.is_group(path) else None

    def summary(self) -> StepSummary:
        record = self.record
        if record.cause == "start":
            given = phrases.value_text(record.messages[0].value, self.limit)
            return StepSummary(record.step, "input" if record.parent else "start", given, "start")
        if record.cause != "step":
            return StepSummary(record.step, record.cause, shorten(record.label, self.limit), "edit")
        actors, phrase = self._actors_and_phrase()
        who = in_few(actors)
        answers = [each for each in record.messages if each.answers]
        answered = ", ".join(self.answer_text(each) for each in answers[:_MOST_LISTED])
        if answers and phrase.kind == "route" and self._only_takes_verdicts(answers):
            phrase = Phrase(answered, "answer")
            answered = ""
        what = shorten(phrase.text, self.limit)
        retried = any(map(was_retried, record.calls))
        return StepSummary(record.step, who, what, phrase.kind, answered, retried, phrase.brief, actors)

    def answer_text(self, answer: Message) -> str:
        asked = None
        if answer.value == [] and self.record.parent:  # only the request tells what an empty list means
            with contextlib.suppress(DamagedError, NotFoundError):  # the checkpoint before may be pruned
                asked = phrases.asked_at(self._reader.checkpoint_data(self.record.parent), answer.source)
        return phrases.answer_text(answer.value, self.limit, asked)

    def _only_takes_verdicts(self, answers: Sequence[Message]) -> bool:
        """Whether each answer is a verdict, and nothing acted but the nodes that asked for them."""
        askers = {each.source for each in answers}
        are_verdicts = all(phrases.is_verdict(each.value) for each in answers)
        return are_verdicts and all(call.executor in askers for call in self.acting)

    def outcome_of(self, path: str) -> str:
        """What came of one executor's calls."""
        calls = [call for call in self.record.calls if call.executor == path]
        return self._outcome(calls, self._sent_by({path})).text

    def _sent_by(self, paths: Collection[str]) -> list[Message]:
        """Also their outputs within a sub-workflow, which are stored as messages from the sub-workflow."""
        outputs = {(parent_of(call.executor), n) for n, call in enumerate(self.record.calls) if call.executor in paths}
        return [each for each in self._sent if each.source in paths or (each.source, each.call) in outputs]

    def _actors_and_phrase(self) -> tuple[list[str], Phrase]:
        if self.record.calls and not self.acting:
            listeners = self.listeners
            brief = f"broadcast to {counted(len(listeners), 'agent')}"
            return [], Phrase(f"broadcast to {', '.join(listeners)}", "plumbing", brief)
        paths = [call.executor for call in self.acting] or [each.source for each in self._sent[:1]]
        telling = {call.executor for call in self.acting if call.outputs or call.effects or _asks(call)}
        actors = Counter(path for path in paths if path in telling or not self.passage(path))
        if paths and not actors:
            return [], self._passing(paths)
        named = [self.names.name(path) + (f" ×{count:,}" if count > 1 else "") for path, count in actors.items()]
        sent = self._sent_by(actors)
        # Another framework's store has steps in which its state was set from outside.
        return named or ["update"], self._outcome([each for each in self.acting if each.executor in actors], sent)

    def _passing(self, paths: Sequence[str]) -> Phrase:
        groups: dict[str, list[str]] = {}
        for verb, group in dict.fromkeys(filter(None, map(self.passage, paths))):
            groups.setdefault(verb, []).append(self.names.title(group))
        return Phrase("; ".join(f"{verb} {', '.join(titles)}" for verb, titles in groups.items()), "plumbing")

    def _outcome(self, calls: Sequence[HandlerCall], sent: Sequence[Message]) -> Phrase:
        told = [each for each in sent if not is_broadcast(each)]
        outputs = [value for call in calls for value in call.outputs]
        if turn := next(filter(None, map(self.turn_phrase, told)), None):
            return turn
        if len(outputs) == len(told) == 1 and _is_part_of(told[0].value, outputs[0]):
            outputs = [told[0].value]  # a graph's output is its whole state, most of which is other nodes' work
        if outputs:
            text = " · ".join(phrases.value_text(each, self.limit, quote=False) for each in outputs[:_MOST_LISTED])
            is_others_work = bool(told) and all(each.value == {} for each in told)
            return Phrase(f"result: {text}" if is_others_work else text, "output")
        if asking := next(filter(_asks, calls), None):
            return phrases.question_phrase(request_of(asking), self.limit)
        if told:
            return self._sending(calls, list(filter(self._is_returned, told)) or told)
        if sent:
            return Phrase("tells the others", "quiet")
        changes = [each for call in calls for each in call.changes] or list(changes_of(self.record))
        return phrases.writes_phrase(changes, self.names, self.limit) or Phrase("sent nothing", "quiet")

    def _is_returned(self, message: Message) -> bool:
        """Whether it is a result for a workflow function. The step's other messages are the next calls' arguments."""
        nodes = (self.names.nodes.get(path) for path in taken(message))
        return any(node is not None and node.type == "workflow function" for node in nodes)

    def turn_phrase(self, message: Message) -> Phrase | None:
        """None unless the message gives an agent the turn."""
        if not gives_turn(message):
            return None
        speaker = self.targets(message)
        call = self._sender(message)
        if call and phrases.hands_over(call, self.names):
            return phrases.handing_over(speaker)
        return Phrase(f"→ {speaker}", "turn")

    def targets(self, *messages: Message) -> str:
        return phrases.targets_text(messages[0].source, [path for each in messages for path in taken(each)], self.names)

    def _sender(self, message: Message) -> HandlerCall | None:
        return None if message.call is None else self.record.calls[message.call]

    def _sending(self, calls: Sequence[HandlerCall], sent: Sequence[Message]) -> Phrase:
        listed = ", ".join(self._value(each.value) for each in sent[:_MOST_LISTED])
        if all(map(is_lost, sent)):
            return Phrase(f"→ {listed} (dropped)", "dropped")
        route = Phrase(f"→ {self.targets(*sent)}", "route")
        if all(map(self.only_routes, sent)):
            return route
        is_one_sender = len({each.source for each in sent}) == 1
        if is_one_sender and self._passes_on(sent[0]):
            changes = [each for call in calls for each in call.changes]
            if written := phrases.writes_phrase(changes, self.names, self.limit):
                return written
        if is_one_sender and (speech := self._speech(sent)):
            return speech
        if len(sent) > _MOST_LISTED or (len(sent) > 1 and len(listed) > _LONGEST_LIST):
            return Phrase(f"{counted(len(sent), 'message')} {route.text}", brief=route.text)
        are_words = all(phrases.is_plain(each.value) and not phrases.is_prose(each.value) for each in sent)
        return Phrase(f"→ {listed}" if are_words and len(listed) <= _LONGEST_LIST else listed)

    def _value(self, value: Tree) -> str:
        return phrases.value_text(value, self.limit)

    def _speech(self, sent: Sequence[Message]) -> Phrase | None:
        """An agent's tool calls may go out as one message each."""
        spoken = [phrases.speech_phrase([each.value], self.names, self.limit) for each in sent[:_MOST_LISTED]]
        if len(sent) > 1 and all(each and each.brief for each in spoken):
            tools = [each.brief.removeprefix("→ ") for each in spoken if each]
            listed = ", ".join(dict.fromkeys(tools)) + (", …" if len(sent) > _MOST_LISTED else "")
            return Phrase(f"asks for {listed}", brief=f"→ {listed}")
        return phrases.speech_phrase([each.value for each in sent], self.names, self.limit)

    def only_routes(self, message: Message) -> bool:
        """Whether all that there is to say of it is where it goes."""
        call = self._sender(message)
        value = message.value
        if is_lost(message):
            return False
        if value == {} or phrases.is_signal(value):
            return True
        if (turn := last_turn(value)) and not turn.role:  # the calls of tools, which a model made earlier
            return call is not None and not call.effects and all(each.op != "append" for each in call.changes)
        if len(taken(message)) == len(message.routes):
            return False
        words = list(fields_of(value).values()) or [value]
        if len(words) == 1 and words[0] in map(self.names.title, taken(message)):
            return True
        return self.names.role(message.source) == "router" or (self._passes_on(message) and not self._wrote(message))

    def _wrote(self, message: Message) -> bool:
        call = self._sender(message)
        return call is not None and bool(call.changes)

    def _passes_on(self, message: Message) -> bool:
        """Whether it reads as what its sender was given. A plain value is worth repeating."""
        call = self._sender(message)
        if call is None or message.call is None or call.effects or phrases.is_plain(message.value):
            return False
        if last_turn(message.value) and any(each.op == "append" for each in call.changes):
            return False
        given = self._given[message.call]
        return given is not MISSING and self._value(given) == self._value(message.value)

    @cached_property
    def _given(self) -> list[Tree]:
        try:
            pairs = received(self._reader, self.id, self.record)
        except DamagedError:
            return [MISSING] * len(self.record.calls)
        return [delivery.message.value if delivery else MISSING for _, delivery in pairs]


def _is_part_of(update: Tree, state: Tree) -> bool:
    written = fields_of(update).keys()
    return bool(written) and written < fields_of(state).keys() and tag_of(update) is None


def _asks(call: HandlerCall) -> bool:
    return request_of(call) is not MISSING
