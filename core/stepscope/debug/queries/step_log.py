"""A step's lines in the log: as it is stored, or in its user's terms."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from stepscope.debug.queries.broadcasts import is_broadcast
from stepscope.debug.queries.chats import last_turn, one_line_summary
from stepscope.debug.queries.phrases import message_text, own_outputs, question_phrase
from stepscope.debug.queries.step_story import StepStory, taken
from stepscope.debug.queries.summaries import WIDTH, asked_text, is_lost, request_of, summary_of
from stepscope.graph.node_names import NodeNames
from stepscope.history.records import HandlerCall, Message, Note, StepRecord
from stepscope.values.display import counted, preview, shorten
from stepscope.values.parts import RECORD_TAGS, fields_of, text_in, type_name
from stepscope.values.tree import MISSING, Tree, tag_of

_USES = {"made": "done", "reused": "reused", "failed": "failed", "cut": "cut off"}
_LINES_SHOWN = 200
_EVENTS_OF_TURNS = ("HandoffSentEvent", "GroupChatRequestSentEvent", "GroupChatResponseReceivedEvent")
"""They repeat what a step's other lines say."""
_EVENT_OF_PLANS = "MagenticOrchestratorEvent"


class LogLine(NamedTuple):
    """One line of a step's log.

    `kind` is a note's or a call's, or `input`, `edit`, `answer`, `output`, `request`, `sent`, `ran` or `dropped`.
    In the user's terms it may also be `turn`, `broadcast`, `enters` or `leaves`.
    """

    kind: str
    who: str
    text: str


_LineOrMaker = LogLine | Callable[[], LogLine]


class _LazyLog(Sequence[LogLine]):
    """A step's lines. Those that sum a value up are only worded when they are read, so counting them is quick."""

    def __init__(self, lines: list[_LineOrMaker]) -> None:
        self._lines = lines

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        line = self._lines[index]
        return line() if callable(line) else line


def note_lines(who: str, note: Note) -> list[LogLine]:
    text = note.text
    if note.kind == "event" and note.data is not None:
        text += f" {preview(note.data, WIDTH)}"
    lines = text.splitlines() or [""]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = [f"… and {counted(len(lines) - _LINES_SHOWN, 'more line')}"]
    kind = str(note.data).lower() if note.kind == "log" else note.kind
    return [LogLine(kind, who, shorten(line, 2000)) for line in lines]


def log_of(record: StepRecord) -> list[LogLine]:
    """As it is stored."""
    if record.cause != "step":
        return [LogLine("input" if record.cause == "start" else "edit", "", summary_of(record).what)]
    lines = [LogLine("answer", each.source, preview(each.value, WIDTH)) for each in record.messages if each.answers]
    for call, sent in _with_messages(record):
        who = call.executor
        lines += _work_lines(who, call, call.notes, sent)
        lines += [LogLine("output", who, one_line_summary(value, WIDTH, quote=False)) for value in call.outputs]
        if (request := request_of(call)) is not MISSING:
            lines.append(LogLine("request", who, asked_text(request, WIDTH)))
        for message in sent:
            if targets := taken(message):
                text = f"{one_line_summary(message.value, WIDTH)} to {shorten(', '.join(targets), WIDTH)}"
                lines.append(LogLine("sent", call.executor, text))
    return lines + [_dropped(message.source, message) for message in filter(is_lost, record.messages)]


def plain_log_of(story: StepStory) -> Sequence[LogLine]:
    """In the user's terms. The number of its lines does not depend on the story's names."""
    record = story.record
    name = story.names.name
    if record.cause != "step":
        return [LogLine("input" if record.cause == "start" else "edit", "", story.summary().what)]
    if record.calls and not story.acting and not any(call.notes for call in record.calls):
        return [LogLine("broadcast", "", f"to {', '.join(story.listeners)}")]
    answers = (each for each in record.messages if each.answers)
    lines: list[_LineOrMaker] = [LogLine("answer", name(each.source), story.answer_text(each)) for each in answers]
    for index, (call, sent) in enumerate(_with_messages(record)):
        who = name(call.executor)
        notes = list(filter(None, map(_in_plain_words, call.notes)))
        if index in story.listening:
            lines += [line for note in notes for line in note_lines(who, note)]
            continue
        lines += _work_lines(who, call, notes, sent)
        lines += _results(who, call, story.names)
        lines += [partial(_sending, story, each) for each in sent if not is_lost(each) and not is_broadcast(each)]
    lost = (each for each in record.messages if is_lost(each) and not is_broadcast(each))
    lines += [_dropped(name(each.source), each) for each in lost]
    return _LazyLog(lines)


def _with_messages(record: StepRecord) -> Iterator[tuple[HandlerCall, list[Message]]]:
    sent: dict[int | None, list[Message]] = {}
    for message in record.messages:
        sent.setdefault(message.call, []).append(message)
    return ((call, sent.get(index, [])) for index, call in enumerate(record.calls))


def _work_lines(who: str, call: HandlerCall, notes: Sequence[Note], sent: Sequence[Message]) -> list[LogLine]:
    lines = [line for note in notes for line in note_lines(who, note)]
    lines += [LogLine(use.role or use.kind, who, f"{use.name}: {_USES[use.how]}") for use in call.effects]
    if not call.outputs and not sent and request_of(call) is MISSING:
        lines.append(LogLine("ran", who, "and sent nothing"))
    return lines


def _in_plain_words(note: Note) -> Note | None:
    """An orchestration's event says only what kind it is, unless the step's other lines say that too."""
    if note.kind != "event" or tag_of(note.data) not in RECORD_TAGS:
        return note
    if type_name(note.data) in _EVENTS_OF_TURNS:
        return None
    if type_name(note.data) != _EVENT_OF_PLANS:
        return note
    fields = fields_of(note.data)
    kind = text_in(fields, "event_type").replace("_", " ")
    content = fields.get("content")
    return Note("event", f"{kind}: {message_text(content, WIDTH)}" if last_turn(content) else kind)


def _results(who: str, call: HandlerCall, names: NodeNames) -> list[_LineOrMaker]:
    outputs = own_outputs(call, names)
    texts = [one_line_summary(each, WIDTH, quote=False, terse=bool(last_turn(each))) for each in outputs]
    lines: list[_LineOrMaker] = [LogLine("output", who, text) for text in texts]
    if (request := request_of(call)) is not MISSING:
        lines.append(partial(_asking, who, request, texts))
    return lines


def _asking(who: str, request: Tree, outputs: list[str]) -> LogLine:
    asked = question_phrase(request, WIDTH).text.removeprefix("asks ")
    return LogLine("request", who, "waits for a reply" if asked in outputs else asked)


def _sending(story: StepStory, message: Message) -> LogLine:
    who = story.names.name(message.source)
    if passage := story.passage(message.source):
        verb, group = passage
        return LogLine(verb, "", story.names.name(group))
    if turn := story.turn_phrase(message):
        told = last_turn(message.value) and one_line_summary(message.value, WIDTH, terse=True)
        return LogLine("turn", who, f"{turn.text}: {told}" if told else turn.text)
    said = message_text(message.value, WIDTH)
    return LogLine("sent", who, f"{said} → {shorten(story.targets(message), WIDTH)}".lstrip())


def _dropped(who: str, message: Message) -> LogLine:
    reasons = "; ".join(dict.fromkeys(route.reason for route in message.routes))
    return LogLine("dropped", who, f"{preview(message.value, 60)}: {reasons}")
