"""A stored answer as a person reads it: verdicts, short facts, long texts with what was offered, and the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from stepscope.debug.agents.artifacts import ArtifactRef
from stepscope.debug.calls.prompt_changes import changed_names
from stepscope.debug.queries.earlier_answers import as_entered, request_answer_text
from stepscope.debug.review.offers import Offer, is_long
from stepscope.debug.review.plain_words import is_fact, label_of, words_of
from stepscope.debug.review.replies import END_OF_CONVERSATION, can_end_conversation
from stepscope.debug.review.sections import MOST_FIELDS, Fact, Section, SectionReader
from stepscope.debug.text_changes import kept_length
from stepscope.history.records import RequestRecord
from stepscope.runtime.calls.in_doubt import RETRY
from stepscope.values.approvals.model import Action, Decision
from stepscope.values.approvals.registry import approval_in
from stepscope.values.approvals.wording import OUTCOMES
from stepscope.values.codec import Codec
from stepscope.values.display import plain
from stepscope.values.parts import fields_of
from stepscope.values.questions import is_blank
from stepscope.values.summaries import change_texts
from stepscope.values.tree import Tree

_MOST_DECISIONS = 12
_MOST_TEXTS = 4
_LONGEST_CHANGE = 40
_CONSENT = {"approve": True, "edit": True, "reject": False}
_LEAST_KEPT = 0.3
"""A text that keeps less of what was offered is a text of its own, and no edit."""


class Verdict(NamedTuple):
    """A decision in a word or two, with what it is about and the reason that was given."""

    words: str
    is_consent: bool | None
    """None if it neither approves nor rejects."""
    subject: str = ""
    reason: str = ""


class AnsweredText(NamedTuple):
    """A long text of an answer."""

    label: str
    text: str
    offered: str
    """The text that it was made from. Empty if it was written anew."""


@dataclass
class AnswerReading:
    """What there is to read of one answer. It is small, however large the answer is."""

    verdicts: list[Verdict] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    texts: list[AnsweredText] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def read_answer(record: RequestRecord, answer: Tree, read_artifact: Callable[[ArtifactRef], bytes]) -> AnswerReading:
    reading = AnswerReading()
    reader = SectionReader(read_artifact)
    reading.sections = reader.sections
    approval = None if record.call else approval_in(record.data, record.schema)
    decisions = approval.decisions_in(answer) if approval else None
    offer = Offer(plain(record.prefill), record.data)
    if approval and decisions:
        for action, decision in islice(zip(approval.actions, decisions, strict=False), _MOST_DECISIONS):
            _add_decision(reading, reader, action, decision)
        if len(decisions) > _MOST_DECISIONS:
            reading.facts.append(Fact("More decisions", f"{len(decisions) - _MOST_DECISIONS:,}"))
    elif record.call:
        reading.verdicts.append(Verdict("Make the call" if answer == RETRY else "Skip the call", None))
        _add_field(reading, reader, "Result", fields_of(answer).get("result"), Offer())
    elif answer == END_OF_CONVERSATION and can_end_conversation(record):
        reading.verdicts.append(Verdict(request_answer_text(answer, record, _LONGEST_CHANGE), None))
    elif type(answer) is bool:
        reading.verdicts.append(Verdict(words_of(answer), answer))
    elif type(text := as_entered(answer, record)) is str and (text == answer or fields_of(answer)):
        _add_field(reading, reader, "Answer", text, offer.for_text())  # a chat message is read as its text
    elif fields := fields_of(answer):
        _add_record(reading, reader, fields, offer)
    else:
        _add_field(reading, reader, "Answer", answer, Offer())
    return reading


def _add_decision(reading: AnswerReading, reader: SectionReader, action: Action, decision: Decision) -> None:
    """The request's own view leaves the calls to the form, so they are shown here."""
    words = action.labels.get(decision.kind, OUTCOMES[decision.kind])
    is_long_reason = is_long(decision.text)
    reason = "" if is_long_reason else decision.text
    if decision.kind == "edit":
        reason = _changed_arguments(action.arguments, decision.arguments)
    reading.verdicts.append(Verdict(words, _CONSENT.get(decision.kind), action.name, reason))
    if action.description:
        reader.read_value(action.description, (f"About {action.name}",))
    if action.arguments:
        reader.read_value(Codec().encode(action.arguments), (f"{action.name}, as it was asked",))
    if decision.kind == "edit":
        reader.read_value(Codec().encode(decision.arguments), (f"{action.name}, as it was approved",))
    if is_long_reason:
        _add_field(reading, reader, f"On {action.name}", decision.text, Offer())


def _changed_arguments(asked: Any, approved: Any) -> str:
    """A line for each, as in `euros: 89 → 50`."""
    old, new = (fields_of(Codec().encode(each)) for each in (asked, approved))
    lines = []
    for name in changed_names(old, new)[:MOST_FIELDS]:
        if name in old and name in new:
            lines.append(f"{name}: {' → '.join(change_texts(old[name], new[name], _LONGEST_CHANGE))}")
        else:
            lines.append(f"{name}: {'added' if name in new else 'removed'}")
    return "\n".join(lines)


def _add_record(reading: AnswerReading, reader: SectionReader, fields: dict[str, Tree], offer: Offer) -> None:
    for name, value in islice(fields.items(), MOST_FIELDS):
        if name == "approved" and type(value) is bool:
            reading.verdicts.append(Verdict(OUTCOMES["approve" if value else "reject"], value))
        else:
            _add_field(reading, reader, label_of(name), value, offer.for_key(name))


def _add_field(reading: AnswerReading, reader: SectionReader, label: str, value: Tree, offer: Offer) -> None:
    if is_blank(value):
        if is_long(offer.text):  # or the request's own text would pass for the answer
            reading.facts.append(Fact(label, "(left empty)"))
        return
    if is_long(value) and len(reading.texts) < _MOST_TEXTS:
        reading.texts.append(AnsweredText(label, value, offer.text if _is_edit_of(offer.text, value) else ""))
    elif type(value) is str and not is_long(value):
        reading.facts.append(Fact(label, value))
    elif is_fact(value):
        reading.facts.append(Fact(label, words_of(value)))
    else:
        reader.read_value(value, ("The answer",) if label == "Answer" else ("The answer", label))


def _is_edit_of(offered: str, text: str) -> bool:
    return kept_length(offered, text) >= _LEAST_KEPT * min(len(offered), len(text))
