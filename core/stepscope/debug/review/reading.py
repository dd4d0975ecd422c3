"""A request as a person reads it: the question, short facts, and sections for all that is longer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from stepscope.debug.agents.artifacts import ArtifactRef, artifact_in
from stepscope.debug.queries.chats import is_conversation, last_turn, plan_in, role_and_fields
from stepscope.debug.review.known_requests import arguments_of, calls_in, pause_question
from stepscope.debug.review.plain_words import is_fact, words_of
from stepscope.debug.review.sections import MOST_FIELDS, Fact, Section, SectionReader, text_section, without_excerpts
from stepscope.debug.review.wording import RESPONSE_FIELD
from stepscope.history.records import RequestRecord
from stepscope.values.approvals.registry import approval_in
from stepscope.values.json_text import json_in
from stepscope.values.parts import fields_of, is_sequence, items_of, parts_of, size_of, text_in
from stepscope.values.paths import Step
from stepscope.values.pictures import picture_header
from stepscope.values.questions import QUESTION_FIELDS, SUBJECT_FIELDS, is_blank, name_of_text
from stepscope.values.tree import Tree

_LONGEST_JSON = 20_000
_CALL_FIELDS = {
    "action_requests": ("review_configs",),
    "action_request": ("config", "description"),
    "tool_call_id": ("type", "name", "args", "description"),
}
"""For each format of a request for approval, the field that it is known by, and the others that its form shows."""
_STALLED = "The team made no progress, so the manager has written a new plan."


@dataclass
class Reading:
    """What there is to read of one request, in order. It is small, however large the request is."""

    subject: str = ""
    question: Section | None = None
    facts: list[Fact] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    messages: list[Tree] = field(default_factory=list)
    """The conversation, if the request holds it."""
    left_out: int = 0
    """How many fields there was no room for."""


def reading_of(
    record: RequestRecord, read_artifact: Callable[[ArtifactRef], bytes], in_form: frozenset[str] = frozenset()
) -> Reading:
    """`in_form` names the fields to leave out. The empty name stands for a request that is itself a text."""
    reading = Reading()
    reader = SectionReader(read_artifact)
    data = record.data
    if record.call:
        fields = _doubt_fields(reading, data)
    elif pause := pause_question(record):
        reading.subject = pause
        reading.question = text_section("", "The workflow is set up to pause here. It goes on when you answer.")
        fields = {}
    elif "" in in_form and type(data) is str:
        fields = {}
    elif approval_in(data, record.schema) is not None and calls_in(record):
        fields = _beside_calls(reading, data)
    elif plan := plan_in(data):
        reader.sections.append(Section("markdown", "The plan", plan, text=plan.strip()))
        fields = _beside_plan(reading, data)
    else:
        fields = _any_fields(reading, reader, json_in(data, _LONGEST_JSON) or data, in_form)
    reading.facts = reader.read_fields(fields.items(), len(fields))
    reading.sections = without_excerpts(reader.sections)
    reading.left_out += reader.left_out
    return reading


def _doubt_fields(reading: Reading, data: Tree) -> dict[Step, Tree]:
    reading.question = Section("text", "", data, text=text_in(fields_of(data), "doubt"))
    fields: dict[Step, Tree] = dict(arguments_of(data).items())
    if earlier := arguments_of(fields_of(data).get("earlier")):
        fields["The earlier call"] = earlier
    return fields


def _beside_calls(reading: Reading, data: Tree) -> dict[Step, Tree]:
    """A framework's own class has nothing else for a person. A mapping may have."""
    known_by = next((name for name in _CALL_FIELDS if name in fields_of(data)), None)
    if known_by is None:
        return {}
    fields = _first_fields(reading, data, frozenset((known_by, *_CALL_FIELDS[known_by])))
    _take_question(reading, fields)
    return fields


def _beside_plan(reading: Reading, data: Tree) -> dict[Step, Tree]:
    fields = fields_of(data)
    if fields["is_stalled"]:
        reading.question = text_section("", _STALLED)
    progress = islice(fields_of(fields.get("current_progress")).items(), MOST_FIELDS)
    findings = {name: _finding(fields_of(item)) for name, item in progress}
    return {"progress_so_far": findings} if findings else {}


def _finding(item: dict[str, Tree]) -> str:
    """The manager's answer to one question about progress, with its reason."""
    answer = text_in(item, "answer") or words_of(item.get("answer"))
    reason = text_in(item, "reason")
    return f"{answer} ({reason})" if answer and reason else answer or reason


def _any_fields(reading: Reading, reader: SectionReader, data: Tree, in_form: frozenset[str]) -> dict[Step, Tree]:
    if is_conversation(data):
        data = {"messages": data}
    elif role_and_fields(data)[0] or _is_response(data):
        data = {RESPONSE_FIELD: data}
    if size_of(data) and not is_sequence(data) and artifact_in(data) is None:
        fields = _first_fields(reading, data, in_form)
        _take_question(reading, fields)
        return fields
    if is_blank(data) or size_of(data) == 0:
        reading.question = text_section("", "The workflow waits for your answer. It has sent nothing to read.")
    elif type(data) is str and not picture_header(data):
        reading.question = text_section("", data)
    elif is_fact(data):
        reading.question = text_section("", words_of(data))
    else:
        reader.read_value(data, ())
    return {}


def _is_response(tree: Tree) -> bool:
    """Whether it is what an agent answered in one turn, with a framework's notes on it."""
    fields = fields_of(tree)
    return "response_id" in fields and is_conversation(fields.get("messages"))


def _first_fields(reading: Reading, data: Tree, hidden: frozenset[str]) -> dict[Step, Tree]:
    """As many as there is room for, and the question wherever it stands."""
    fields = {part.step: part.tree for part in islice(parts_of(data), MOST_FIELDS)}
    whole = fields_of(data)
    fields |= {name: whole[name] for name in SUBJECT_FIELDS + QUESTION_FIELDS if name in whole}
    reading.left_out = (size_of(data) or 0) - len(fields)
    return {name: value for name, value in fields.items() if name not in hidden}


def _take_question(reading: Reading, fields: dict[Step, Tree]) -> None:
    """Moves the subject, the question and the conversation from `fields` to the reading."""
    subject = name_of_text(fields, SUBJECT_FIELDS)
    if subject and is_fact(fields[subject]):
        reading.subject = fields.pop(subject)
    if name := name_of_text(fields, QUESTION_FIELDS):
        reading.question = text_section("", fields.pop(name))
    chat = next((name for name, value in fields.items() if is_conversation(value)), None)
    if chat is not None:
        reading.messages = items_of(fields.pop(chat))
    if reading.question is None:
        _take_last_words(reading, fields)


def _take_last_words(reading: Reading, fields: dict[Step, Tree]) -> None:
    """What an agent has just said is the question. So is the last message, in a request that has nothing else."""
    if name := name_of_text(fields, (RESPONSE_FIELD,)):
        reading.question = text_section("", fields.pop(name))
    elif (turn := last_turn(fields.get(RESPONSE_FIELD) if fields else reading.messages)) is not None:
        fields.pop(RESPONSE_FIELD, None)
        label = f"{turn.speaker} says" if turn.speaker else ""
        reading.question = text_section(label, "\n\n".join(filter(None, (turn.text, *turn.calls))))
