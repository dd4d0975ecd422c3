"""A checkpoint in a few words, as it is stored. `step_story.py` puts it in its user's terms."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from stepscope.debug.queries.chats import call_to_approve, one_line_summary
from stepscope.history.document import changes_of
from stepscope.history.records import HandlerCall, Message, StepRecord
from stepscope.history.requests import StoredRequest
from stepscope.runtime.calls.in_doubt import doubt_text
from stepscope.values.display import fits, preview, shorten
from stepscope.values.parts import fields_of, size_of
from stepscope.values.questions import QUESTION_FIELDS, SUBJECT_FIELDS, is_blank, name_of_text
from stepscope.values.summaries import SMALL
from stepscope.values.tree import MISSING, Tree

WIDTH = 120
_NAMES_SHOWN = 3


class StepSummary(NamedTuple):
    """A checkpoint in a few words, for its row in a list.

    `kind` is `start`, `edit`, `output`, `request`, `dropped`, `sent` or `quiet`. In the user's terms it may also be
    `route`, `turn`, `answer` or `plumbing`.
    """

    step: int
    who: str
    what: str
    kind: str
    answers: str = ""
    """What people answered, if the step delivered any."""
    retried: bool = False
    brief: str = ""
    """Stands in for `what` where that has no room."""
    actors: Sequence[str] = ()
    """All the names that `who` stands for."""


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


def asked_text(data: Tree, limit: int, *, terse: bool = False) -> str:
    """Only a tool's approval is put in fewer words, since all of any other request may matter to its answer.

    A question among a record's fields comes first.
    """
    if call := call_to_approve(data):
        return shorten(f"to approve {call}", limit)
    fields = fields_of(data)
    if question := name_of_text(fields, QUESTION_FIELDS):
        first = name_of_text(fields, SUBJECT_FIELDS) or question
        return shorten(_question_and_details(fields, first, limit), limit)
    return preview(data, limit, terse=terse)


def _question_and_details(fields: dict[str, Tree], question: str, limit: int) -> str:
    others = ((name, value) for name, value in fields.items() if name != question and not is_blank(value))
    details = ", ".join(f"{name}={_detail_text(value, limit)}" for name, value in islice(others, limit))
    asked = preview(fields[question], limit, quote=False)
    return f"{asked} ({details})" if details else asked


def _detail_text(value: Tree, limit: int) -> str:
    """A member goes by its name alone, while a record keeps the names of its fields."""
    return preview(value, limit, terse=size_of(value) is None)


def request_of(call: HandlerCall) -> Tree:
    """What the call asked a person, or MISSING."""
    if not call.changes or call.changes[0].path[0] != "requests":
        return MISSING
    return call.changes[0].value["data"]


def question_of(request: StoredRequest) -> Tree:
    if request.record.call:
        return doubt_text(request.record)
    return request.record.data


def refusal_text(request: StoredRequest) -> str:
    return f"The run turned the last answer down. {request.last_refusal}"


def question_text(request: StoredRequest) -> str:
    """For a terminal."""
    port = request.record.port
    data = request.record.data
    if not request.record.call:
        question = f"{port} asks: {asked_text(data, 2000)}"
        if request.record.prefill_problem:
            question += f"\n{request.record.prefill_problem}"
        return f"{question}\n{refusal_text(request)}" if request.refusals else question
    details = {key: part for key, part in fields_of(data).items() if key not in ("doubt", "call") and part}
    advice = 'Answer retry to make the call, or {"result": ...} to go on without it.'
    return f"{port}: {doubt_text(request.record)} {preview(details, 2000)}\n{advice}"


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


def _value_text(value: Tree, limit: int, *, terse: bool, quote: bool = True) -> str:
    """A small value is written as Python writes it."""
    return one_line_summary(value, limit, terse=terse, quote=quote, exact=fits(value, SMALL, terse=terse))


def summary_of(record: StepRecord, limit: int = WIDTH, *, terse: bool = False) -> StepSummary:
    if record.cause == "start":
        given = _value_text(record.messages[0].value, limit, terse=terse)
        return StepSummary(record.step, "input" if record.parent else "start", given, "start")
    if record.cause != "step":
        return StepSummary(record.step, record.cause, shorten(record.label, limit), "edit")
    who = _who_ran(record)
    outputs = [value for call in record.calls for value in call.outputs]
    questions = [data for data in map(request_of, record.calls) if data is not MISSING]
    first_sent = record.early if record.calls else 0
    sent = [each for each in record.messages[first_sent:] if each.source]
    if outputs:
        what = " · ".join(_value_text(value, limit, quote=False, terse=terse) for value in outputs[:_NAMES_SHOWN])
        kind = "output"
    elif questions:
        what = f"asks {asked_text(questions[0], limit, terse=terse)}"
        kind = "request"
    elif sent:
        what = "→ " + ", ".join(_value_text(each.value, limit, terse=terse) for each in sent[:_NAMES_SHOWN])
        kind = "sent"
        if all(map(is_lost, sent)):
            what += " (dropped)"
            kind = "dropped"
    else:
        keys = _keys_written(record)
        what = f"wrote {', '.join(keys)}" if keys else "sent nothing"
        kind = "quiet"
    answers = ", ".join(preview(each.value, limit, terse=terse) for each in record.messages if each.answers)
    retried = any(map(was_retried, record.calls))
    actors = list(dict.fromkeys(call.executor for call in record.calls))
    return StepSummary(record.step, who, shorten(what, limit), kind, shorten(answers, limit), retried, actors=actors)
