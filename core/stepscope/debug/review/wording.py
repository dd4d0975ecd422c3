"""A request in a few words, for a list or a heading. The cost does not grow with the request."""

from itertools import islice

from stepscope.debug.queries.chats import last_turn, plan_in
from stepscope.debug.review.known_requests import calls_in, doubt_question, pause_question, task_of
from stepscope.debug.review.plain_words import is_fact, label_of, words_of
from stepscope.history.records import RequestRecord
from stepscope.history.requests import StoredRequest
from stepscope.values.display import shorten
from stepscope.values.json_text import json_in
from stepscope.values.parts import fields_of, is_sequence, items_of, parts_of, size_of
from stepscope.values.questions import QUESTION_FIELDS, SUBJECT_FIELDS, is_blank, name_of_text
from stepscope.values.summaries import call_text, count_text, text_summary
from stepscope.values.tree import Tree

RESPONSE_FIELD = "agent_response"

_LONGEST_TITLE = 120
_LONGEST_CALL = 90
_LONGEST_DETAIL = 60
_LONGEST_JSON = 5000
_FIELDS_SEARCHED = 12
_MOST_DETAILS = 3


def request_title(request: StoredRequest) -> str:
    record = request.record
    if record.call:
        return doubt_question(record, _LONGEST_CALL)
    data = json_in(record.data, _LONGEST_JSON) or record.data
    title = pause_question(record) or _approval_title(record) or _plan_title(data) or _value_title(data)
    return shorten(" ".join(title.split()) or f"Request from {record.port}", _LONGEST_TITLE)


def _approval_title(record: RequestRecord) -> str:
    calls = calls_in(record)
    if not calls:
        return ""
    if len(calls) == 1:
        return f"Call {call_text(calls[0].name, calls[0].arguments, _LONGEST_CALL)}"
    listed = ", ".join(call_text(each.name, each.arguments, _LONGEST_CALL) for each in calls[:_MOST_DETAILS])
    if len(listed) > _LONGEST_CALL or len(calls) > _MOST_DETAILS:
        listed = ", ".join(each.name for each in calls)
    return f"{len(calls)} calls: {listed}"


def _plan_title(data: Tree) -> str:
    plan = plan_in(data)
    if not plan:
        return ""
    kind = "New plan" if fields_of(data)["is_stalled"] else "Plan"
    return f"{kind}: {text_summary(task_of(plan), _LONGEST_TITLE)}"


def _value_title(data: Tree) -> str:
    if name := name_of_text(fields_of(data), (*SUBJECT_FIELDS, *QUESTION_FIELDS, RESPONSE_FIELD)):
        return _with_details(words_of(fields_of(data)[name], _LONGEST_TITLE), data, name)
    if (turn := last_turn(data)) is not None:
        return text_summary(turn.text or ", ".join(turn.calls), _LONGEST_TITLE)
    if type(data) is str:
        return text_summary(words_of(data, _LONGEST_TITLE), _LONGEST_TITLE)
    if not size_of(data):
        return "" if is_blank(data) or size_of(data) == 0 else words_of(data, _LONGEST_TITLE)
    if is_sequence(data):
        return _list_title(data)
    for name, value in islice(fields_of(data).items(), _FIELDS_SEARCHED):
        if type(value) is str and value[:_LONGEST_DETAIL].lstrip().startswith(("# ", "## ")):
            return _with_details(text_summary(value, _LONGEST_TITLE), data, name)
    return " · ".join(_details(data))


def _list_title(data: Tree) -> str:
    if is_fact(data):
        return words_of(data, _LONGEST_TITLE)
    first = items_of(data)[0]
    if size_of(data) == 1:
        return _value_title(first)
    return f"{count_text(data)}, from {words_of(first, _LONGEST_TITLE)}"


def _with_details(title: str, data: Tree, name: str) -> str:
    """Many requests may ask the same about different things. A title with a number in it has said which."""
    if _has_number(title):
        return title
    details = _details(data, name, title)
    numbered = next(filter(_has_number, details), None)
    return " · ".join([title, *([numbered] if numbered else details[:2])])


def _has_number(text: str) -> bool:
    return any(map(str.isdigit, text))


def _details(data: Tree, used: str = "", title: str = "") -> list[str]:
    """The first fields that say more than `title`. Numbers and words come first, since they tell most in least room."""
    parts = [part for part in islice(parts_of(data), _FIELDS_SEARCHED) if part.step != used and not is_blank(part.tree)]
    facts = [part for part in parts if is_fact(part.tree) and size_of(part.tree) != 0]
    details = []
    for part in facts[:_MOST_DETAILS] or parts[:1]:
        words = words_of(part.tree, _LONGEST_DETAIL if facts else _LONGEST_TITLE)
        is_prose = type(part.tree) is str and (not facts or part.step in QUESTION_FIELDS)
        if words and words not in title:
            details.append(words if is_prose else f"{label_of(part.step)}: {words}")
    return details
