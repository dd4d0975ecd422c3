"""Values in a few words, for people, at a cost that does not grow with the value. `preview` is for code."""

import re
from collections.abc import Mapping
from itertools import islice

from stepscope.values.approvals.agent_framework import outcomes_of
from stepscope.values.approvals.model import Decision, DecisionKind
from stepscope.values.approvals.registry import calls_to_approve, stored_decisions
from stepscope.values.changes import common_end, common_start
from stepscope.values.codec import Codec
from stepscope.values.data_frames import is_data_frame
from stepscope.values.display import counted, fits, frame_size, preview, shorten, size_text
from stepscope.values.json_text import json_in
from stepscope.values.parts import RECORD_TAGS, fields_of, is_sequence, items_of, parts_of, size_of, type_name
from stepscope.values.pictures import picture_header
from stepscope.values.tree import MISSING, PAYLOAD, Tree, same, tag_of

SMALL = 60
"""A value of up to this many characters needs no summing up."""

_MOST_FIELDS = 20
_LONGEST_FIELD = 32
_LONGEST_JSON = 20_000
_DEEPEST = 3
_LONGEST_TUPLE = 6
_CONTEXT = 4
"""How many characters are shown on each side of a change."""
_TITLES = ("title", "subject", "headline", "heading", "name", "label", "question", "summary", "page_content")
_ANSWERS = ("answer", "final_answer", "generation")
"""These come before any title, so that a question with its answer goes by the answer."""
_SPEAKER_TYPES = ("human", "ai", "system", "tool", "AIMessageChunk")

_HEADING = re.compile(r"#{1,6} +(\S.*)")
_LINE_MARKS = re.compile(r"^ *(?:```.*|[-|:= ]{3,}$|(?:#{1,6}|[-*+>]) +)", re.MULTILINE)
_LINK = re.compile(r"!?\[([^\[\]\n]*)\]\([^()\s]*\)")
_EMPHASIS = re.compile(r"(\*\*|`|~~|(?<![\w*])\*)(?=[^\s*])([^*`~\n]+)(?<=\S)\1")
_LONG_FRACTION = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.:])(\d+\.\d{7,})(?![\w.+-])""")


def summary(tree: Tree, limit: int = 80, *, quote: bool = True, terse: bool = False, small: int = SMALL) -> str:
    """One line of at most `limit` characters. `quote` is as for `preview`. `terse` leaves out names of types.

    A list that Python writes in `small` characters is shown as Python writes it. A mapping or a record shows its
    fields if they fit in as many. If not, it goes by its title, or else by its first fields.
    """
    return shorten(_summary(tree, limit, quote, terse, _DEEPEST, small), limit)


def text_summary(text: str, limit: int = 80) -> str:
    """The heading that a text begins with, or else its first words, without Markdown's marks."""
    start = text[: limit * 4 + 100].lstrip()
    before, fence, _ = start.partition("```json")
    if before and fence:
        start = f"{before} (JSON)"
    if heading := _HEADING.match(start):
        words = heading[1]
    else:
        words = _LINE_MARKS.sub("", start)
    words = _EMPHASIS.sub(r"\2", _LINK.sub(r"\1", words))
    return shorten(" ".join(words.split() or start.split()), limit)


def json_summary(text: str, limit: int) -> str:
    """Of the list or mapping that a text spells. Empty for any other text."""
    data = json_in(text, _LONGEST_JSON)
    return summary(data, limit, small=0) if data else ""


def number_text(number: float) -> str:
    """To six figures, or to the cent if it is large."""
    if 1000 <= abs(number) < 1e15:
        return f"{number:,.1f}" if number == round(number, 1) else f"{number:,.2f}"
    return repr(float(f"{number:.6g}"))


def change_texts(old: Tree, new: Tree, limit: int = 80, *, quote: bool = True) -> tuple[str, str]:
    """The two sides of a change. If their summaries are alike, they are written out from where they differ."""
    before = summary(old, limit, quote=quote)
    after = summary(new, limit, quote=quote)
    if before != after or same(old, new):
        return before, after
    if type(old) is type(new) is str:
        texts = old, new
    else:
        texts = preview(old, _LONGEST_JSON), preview(new, _LONGEST_JSON)
    if texts[0] == texts[1]:
        return before, shorten(f"{after}, changed" if is_data_frame(new) else f"another {after}", limit)
    start = common_start(*texts)
    if start <= _CONTEXT or max(map(len, texts)) <= min(limit, 24):
        return preview(old, limit), preview(new, limit)
    shared_end = common_end(texts[0], texts[1], start)
    before, after = (_excerpt(each, start, len(each) - shared_end, limit) for each in texts)
    return before, after


def _excerpt(text: str, start: int, end: int, limit: int) -> str:
    """Escaped, since the change may be in white space."""
    start -= _CONTEXT
    end = min(end + _CONTEXT, start + limit)
    more = "…" if end < len(text) else ""
    return shorten(f"…{repr(text[start:end])[1:-1]}{more}", limit)


def whole_size(tree: Tree) -> int:
    """The number of its parts, with those that a snapshot left out."""
    return int(tree["size"]) if tag_of(tree) == "partial" else size_of(tree) or 0


def part_noun(tree: Tree) -> str:
    """What one part of a container is called."""
    if not is_sequence(tree):
        return "field" if tag_of(tree) in RECORD_TAGS else "key"
    items = items_of(tree) or [None]
    first = fields_of(items[0])
    has_speaker = "role" in first or first.get("type") in _SPEAKER_TYPES
    if has_speaker and not first.keys().isdisjoint(("content", "contents", "text", "parts", "tool_calls")):
        return "message"
    is_table = len(items) > 1 and not fields_of(items[-1]).keys().isdisjoint(islice(first, 1))
    return "row" if is_table else "item"


def count_text(tree: Tree) -> str:
    return counted(whole_size(tree), part_noun(tree))


def growth_text(old: Tree, new: Tree) -> str:
    """Of a container whose size has changed: `5 → 6 items`."""
    return f"{whole_size(old):,} → {counted(whole_size(new), part_noun(new if size_of(new) else old))}"


def call_text(name: str, arguments: Tree, limit: int = 80) -> str:
    """A tool's call as Python would write it. The arguments are a mapping, or the JSON of one."""
    fields = fields_of(json_in(arguments, _LONGEST_JSON) or arguments)
    if fields:
        given = ", ".join(f"{key}={preview(value, limit)}" for key, value in islice(fields.items(), limit))
    elif arguments in (None, MISSING, {}, "{}"):
        given = ""
    else:
        given = preview(arguments, limit, quote=False)
    return shorten(f"{name}({given})", limit)


def approval_text(tree: Tree, limit: int = 80) -> str:
    """The calls that a request for approval asks about. Empty for any other value."""
    return ", ".join(call_text(call.name, call.arguments, limit) for call in calls_to_approve(tree)[:_MOST_FIELDS])


def _tool_call(tree: Tree, limit: int) -> str:
    """Any value may come here, so it takes a name and arguments to count as a call."""
    fields = fields_of(tree)
    name = fields.get("name")
    arguments = fields.get("args", fields.get("arguments", MISSING))
    if type(name) is not str or not (type(arguments) is dict or json_in(arguments, _LONGEST_JSON) is not None):
        return ""
    return call_text(name, arguments, limit)


def decisions_text(answer: Tree, limit: int = 80) -> str:
    """Such as `Approved, Rejected: too much`. Empty for a value that is no answer to a request for approval."""
    return ", ".join(decision_text(each, outcomes_of(answer), limit) for each in stored_decisions(answer, _MOST_FIELDS))


def decision_text(decision: Decision, outcomes: Mapping[DecisionKind, str], limit: int) -> str:
    outcome = outcomes[decision.kind]
    return f"{outcome}: {text_summary(decision.text, limit)}" if decision.text else outcome


def _summary(tree: Tree, limit: int, quote: bool, terse: bool, depth: int, small: int = SMALL) -> str:
    if size_of(tree) is None:
        return _leaf_summary(tree, limit, quote, terse)
    if calls := approval_text(tree, limit):
        return f"approve {calls}"
    if known := decisions_text(tree, limit) or _tool_call(tree, limit):
        return known
    room = min(limit, small)
    if depth and _has_named_fields(tree):
        return _record_summary(tree, limit, room, terse, depth - 1)
    exact = preview(tree, room * 2, terse=terse)
    rounded = _LONG_FRACTION.sub(lambda found: _rounded(found[1]) if found[1] else found[0], exact)
    is_whole = len(exact) < room * 2 and len(rounded) <= room
    if not size_of(tree) or (is_whole and part_noun(tree) != "message" and not _holds_frame(tree)):
        return rounded
    if depth and tag_of(tree) == "tuple" and whole_size(tree) <= _LONGEST_TUPLE:
        return f"({', '.join(_field_summary(each) for each in items_of(tree))})"
    if tag_of(tree) in RECORD_TAGS:
        return _record_summary(tree, limit, room, terse, depth - 1) if depth else type_name(tree)
    return count_text(tree)


def _has_named_fields(tree: Tree) -> bool:
    """A record of one field, such as `Guess(50)`, needs no name for it. Many keys are an index, and not fields."""
    count = len(fields_of(tree))
    if tag_of(tree) in RECORD_TAGS:
        return count > 1
    return 0 < count <= _MOST_FIELDS and tag_of(tree) != "partial"


def _holds_frame(tree: Tree) -> bool:
    return any(is_data_frame(part.tree) for part in parts_of(tree))


def _rounded(digits: str) -> str:
    return number_text(float(digits)).replace(",", "")  # among other values, a comma would part it


def _leaf_summary(tree: Tree, limit: int, quote: bool, terse: bool) -> str:
    if picture := picture_header(tree):
        return str(picture)
    tag = tag_of(tree)
    if type(tree) is str:
        return _string_summary(tree, limit, quote)
    if type(tree) is float:
        return number_text(tree)
    if tag == "npscalar" and isinstance(number := Codec().decode(tree, lenient=True), float):
        return number_text(float(number))
    if tag in ("bytes", "bytearray") and len(tree[PAYLOAD]) > _LONGEST_FIELD:
        return f"{size_text(len(tree[PAYLOAD]) // 4 * 3 - tree[PAYLOAD][-2:].count('='))} of bytes"
    if is_data_frame(tree):
        return f"Series, {frame_size(tree)}" if tag == "Series" else frame_size(tree)
    if tag == "ndarray":
        return "Array, " + (" × ".join(f"{size:,}" for size in tree[PAYLOAD]["shape"]) or "1")
    return preview(tree, limit, quote=quote, terse=terse)


def _string_summary(text: str, limit: int, quote: bool) -> str:
    if len(text) > SMALL and (spelled := json_summary(text, limit)):
        return f"JSON, {spelled}"
    is_prose = len(text) > _LONGEST_FIELD and ("\n" in text[: limit * 4] or "**" in text[:limit])
    if is_prose or _HEADING.match(text[:limit]):
        return text_summary(text, limit)
    return preview(text, limit, quote=quote)


def _record_summary(tree: Tree, limit: int, room: int, terse: bool, depth: int) -> str:
    fields = dict(islice(fields_of(tree).items(), _MOST_FIELDS))
    is_record = tag_of(tree) in RECORD_TAGS
    if not is_record and len(fields) == 1:
        [(name, value)] = fields.items()
        return f"{name}: {_summary(value, limit, False, False, depth)}"
    if is_record:  # its empty fields are mostly defaults
        fields = {name: value for name, value in fields.items() if value not in (None, "", [], {})} or fields
    listed = _fields_text(fields, limit, " " if is_record else ": ")
    is_outermost = depth == _DEEPEST - 1
    named = f"{type_name(tree)}: {listed}" if is_record and is_outermost else listed
    whole = listed if terse else named
    if len(whole) <= room and all(fits(each, _LONGEST_FIELD) for each in fields.values()):
        return whole
    return _title(tree, limit) or named


def _title(tree: Tree, limit: int) -> str:
    """Of a mapping or a record, with the length of a long list that it holds. Empty if it has neither."""
    fields = fields_of(tree)
    titles = (fields.get(name) for name in (*_ANSWERS, *_TITLES))
    title = next((text_summary(each, limit) for each in titles if type(each) is str and each), "")
    lengths = {name: len(items_of(value)) for name, value in islice(fields.items(), _MOST_FIELDS)}
    longest = max(lengths, key=lambda name: lengths[name], default="")
    if (title or tag_of(tree) in RECORD_TAGS) and longest and lengths[longest] > 3:
        noun = longest if longest.endswith("s") else f"{part_noun(fields[longest])}s"
        return f"{title or type_name(tree)}, {lengths[longest]:,} {noun}"
    return title


def _fields_text(fields: dict[str, Tree], limit: int, gap: str) -> str:
    """As many as fill the line."""
    text = ""
    for name, value in fields.items():
        text += f"{', ' if text else ''}{name}{gap}{_field_summary(value)}"
        if len(text) > limit:
            break
    return text


def _field_summary(value: Tree) -> str:
    """Its own fields are not listed, or they could not be told from those beside it."""
    title = "" if fits(value, _LONGEST_FIELD) else _title(value, _LONGEST_FIELD)
    return shorten(title or _summary(value, _LONGEST_FIELD, False, True, 0), _LONGEST_FIELD)
