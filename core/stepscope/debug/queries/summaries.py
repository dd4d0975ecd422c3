"""A checkpoint in a few words: its row in a list, and its lines in the log."""

from typing import NamedTuple

from stepscope.debug.queries.chats import call_to_approve, one_line_summary
from stepscope.history.document import changes_of
from stepscope.history.records import HandlerCall, Message, Note, StepRecord
from stepscope.history.requests import StoredRequest
from stepscope.values.display import counted, preview, shorten
from stepscope.values.tree import Tree

_WIDTH = 120
_USES = {"made": "done", "reused": "reused", "failed": "failed", "cut": "cut off"}
_NAMES_SHOWN = 3
_LINES_SHOWN = 200


class StepSummary(NamedTuple):
    """A checkpoint in a few words, for its row in a list.

    `kind` is `start`, `edit`, `output`, `request`, `dropped`, `sent` or `quiet`.
    """

    step: int
    who: str
    what: str
    kind: str
    answers: str = ""
    """What people answered, if the step delivered any."""
    retried: bool = False


class LogLine(NamedTuple):
    """One line of a step's log.

    `kind` is a note's, or `input`, `edit`, `answer`, `call`, `output`, `request`, `dropped` or `failure`.
    """

    kind: str
    who: str
    text: str


def duration(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.0f} µs"
    if microseconds < 999_500:
        return f"{microseconds / 1000:.3g} ms"
    return f"{microseconds / 1e6:,.1f} s"


def time_taken(record: StepRecord) -> int:
    """From the step's beginning to the end of its last call, in microseconds."""
    return max((call.began + call.took for call in record.calls), default=0)


def is_lost(message: Message) -> bool:
    """Whether no edge took it."""
    return all(route.status == "dropped" for route in message.routes)


def was_retried(call: HandlerCall) -> bool:
    return any(note.kind == "retry" for note in call.notes)


def _asked(data: Tree, limit: int, *, terse: bool = False) -> str:
    """Only a tool's approval is put in fewer words, since all of any other request may matter to its answer."""
    if call := call_to_approve(data):
        return shorten(f"to approve {call}", limit)
    return preview(data, limit, terse=terse)


def _question(call: HandlerCall, *, terse: bool = False) -> str | None:
    if not call.changes or call.changes[0].path[0] != "requests":
        return None
    return _asked(call.changes[0].value["data"], _WIDTH, terse=terse)


def question_of(request: StoredRequest) -> Tree:
    if request.record.call:
        return request.record.data["doubt"]
    return request.record.data


def refusal_text(request: StoredRequest) -> str:
    return f"The run turned the last answer down. {request.last_refusal}"


def question_text(request: StoredRequest) -> str:
    """For a terminal."""
    port = request.record.port
    data = request.record.data
    if not request.record.call:
        question = f"{port} asks: {_asked(data, 2000)}"
        return f"{question}\n{refusal_text(request)}" if request.refusals else question
    details = preview({key: part for key, part in data.items() if key not in ("doubt", "call") and part}, 2000)
    return (
        f'{port}: {data["doubt"]} {details}\nAnswer retry to make the call, or {{"result": ...}} to go on without it.'
    )


def _keys_written(record: StepRecord) -> list[str]:
    paths = (change.path for change in changes_of(record))
    return list(dict.fromkeys(str(path[2]) for path in paths if path[0] in ("state", "shared") and len(path) > 2))


def _who_ran(record: StepRecord) -> str:
    names = list(dict.fromkeys(call.executor for call in record.calls))
    if not names and record.messages:
        names = [record.messages[0].source]
    if len(names) > _NAMES_SHOWN:
        return f"{names[0]} and {len(names) - 1} more"
    return ", ".join(names) or "update"  # another framework's store has steps in which its state was set from outside


def summary_of(record: StepRecord, *, terse: bool = False) -> StepSummary:
    if record.cause == "start":
        given = one_line_summary(record.messages[0].value, _WIDTH, terse=terse)
        return StepSummary(record.step, "input" if record.parent else "start", given, "start")
    if record.cause != "step":
        return StepSummary(record.step, record.cause, shorten(record.label, _WIDTH), "edit")
    who = _who_ran(record)
    outputs = [value for call in record.calls for value in call.outputs]
    questions = [question for call in record.calls if (question := _question(call, terse=terse))]
    first_sent = record.early if record.calls else 0
    sent = [each for each in record.messages[first_sent:] if each.source]
    if outputs:
        what = " · ".join(one_line_summary(value, _WIDTH, quote=False, terse=terse) for value in outputs[:_NAMES_SHOWN])
        kind = "output"
    elif questions:
        what = f"asks {questions[0]}"
        kind = "request"
    elif sent:
        what = "→ " + ", ".join(one_line_summary(each.value, _WIDTH, terse=terse) for each in sent[:_NAMES_SHOWN])
        kind = "sent"
        if all(map(is_lost, sent)):
            what += " (dropped)"
            kind = "dropped"
    else:
        keys = _keys_written(record)
        what = f"wrote {', '.join(keys)}" if keys else "sent nothing"
        kind = "quiet"
    answers = ", ".join(preview(each.value, _WIDTH, terse=terse) for each in record.messages if each.answers)
    return StepSummary(
        record.step, who, shorten(what, _WIDTH), kind, shorten(answers, _WIDTH), any(map(was_retried, record.calls))
    )


def note_lines(who: str, note: Note) -> list[LogLine]:
    text = note.text
    if note.kind == "event" and note.data is not None:
        text += f" {preview(note.data, _WIDTH)}"
    lines = text.splitlines() or [""]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = [f"… and {counted(len(lines) - _LINES_SHOWN, 'more line')}"]
    kind = str(note.data).lower() if note.kind == "log" else note.kind
    return [LogLine(kind, who, shorten(line, 2000)) for line in lines]


def log_of(record: StepRecord) -> list[LogLine]:
    if record.cause != "step":
        summary = summary_of(record)
        return [LogLine("input" if record.cause == "start" else "edit", "", summary.what)]
    lines = [LogLine("answer", each.source, preview(each.value, _WIDTH)) for each in record.messages if each.answers]
    sent: dict[int | None, list[Message]] = {}
    for message in record.messages:
        sent.setdefault(message.call, []).append(message)
    for index, call in enumerate(record.calls):
        for note in call.notes:
            lines += note_lines(call.executor, note)
        lines += [LogLine(use.kind, call.executor, f"{use.name}: {_USES[use.how]}") for use in call.effects]
        if question := _question(call):
            lines.append(LogLine("request", call.executor, question))
            continue
        lines += [
            LogLine("output", call.executor, one_line_summary(value, _WIDTH, quote=False)) for value in call.outputs
        ]
        for message in sent.get(index, ()):
            if targets := [route.target for route in message.routes if route.status != "dropped"]:
                text = f"{one_line_summary(message.value, _WIDTH)} to {shorten(', '.join(targets), _WIDTH)}"
                lines.append(LogLine("sent", call.executor, text))
        if not call.outputs and index not in sent:
            lines.append(LogLine("ran", call.executor, "and sent nothing"))
    for message in filter(is_lost, record.messages):
        reasons = "; ".join(dict.fromkeys(route.reason for route in message.routes))
        lines.append(LogLine("dropped", message.source, f"{preview(message.value, 60)}: {reasons}"))
    return lines
