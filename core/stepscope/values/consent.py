"""Which values of an answer mean approval, and so must come from a person and never from a default.

A schema does not say which they are, so it goes by their words. In doubt, a value counts as approval.
"""

import re
from collections.abc import Iterator
from typing import Any

from stepscope.values.paths import Steps
from stepscope.values.schema_parts import schemas_of_item, schemas_of_key
from stepscope.values.schemas import MEMBER_NAMES, Schema, options_of, resolve
from stepscope.values.tree import MAX_DEPTH


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE)


_APPROVING = _words(r"""
    \b(?: approv\w* | accept\w* | agree\w* | allow\w* | authori[sz]\w* | confirm\w* | grant\w* | permit\w*
        | proceed | continue | go | go\ ahead | lgtm | looks\ good | sign\ off | ok | okay | yes | y | true | sure
        | ja | oui | s[ií] )\b
    | 同意 | 批准 | 通过 | 确认 | 允许 | 承認 | はい | ^是$ | [✅👍✓]
""")
_ACTING = _words(r"\b(?: send | ship | publish | merge | deploy | execute | run | apply | submit | pay | pass )\b")
_REFUSING = _words(r"""
    \b(?: reject\w* | den(?:y|ied|ial) | declin\w* | refus\w* | disapprov\w* | disagree\w* | veto\w* | block\w*
        | cancel\w* | abort\w* | stop\w* | halt | hold | skip | discard | defer | escalat\w* | revis\w* | rework
        | changes | pending | undecided | no | n | not | don\ t | never | false | nein | non )\b
    | 拒绝 | 驳回 | 不 | 否 | 却下 | いいえ | [❌👎✗]
""")
_DECIDING = _words(r"\b(?: decision | verdict | action | outcome | consent | review | vote )\b")
_LONGEST_WORDING = 200


def _spaced(name: object) -> str:
    """As lower-case words: autoApprove and AUTO_APPROVE are both "auto approve"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:_LONGEST_WORDING])
    return re.sub(r"[\s_\-'.!,]+", " ", parted).strip().lower()


def means_approval(value: Any, options: list[Schema], key: str) -> bool:
    """`options` are the alternatives of the value's schema, and `key` is its name in a record, if it is in one."""
    question = _spaced(" ".join([key, *(str(option.get("title", "")) for option in options)]))
    if isinstance(value, bool):
        return value or bool(_REFUSING.search(question))  # No to "rejected" approves too
    if not isinstance(value, (str, int, float)):
        return False
    choices = [choice for option in options for choice in _choices(option)]
    chosen = next((words for names, words in choices if value in names), None)
    if chosen is None:
        return isinstance(value, str) and len(value) < _LONGEST_WORDING and bool(_APPROVING.fullmatch(_spaced(value)))
    if _APPROVING.search(chosen) or _ACTING.search(chosen):
        return not _REFUSING.match(chosen) or bool(re.match(r"no\b", chosen))  # "not approved", but "no changes, ok"
    if _REFUSING.search(chosen):
        return bool(_REFUSING.search(question) or re.match(r"no\b.", chosen))  # as in "no objection"
    # Among the choices of a decision, whatever does not refuse may approve.
    others = " / ".join(words for _, words in choices)
    is_decision = any(words.search(question) for words in (_DECIDING, _APPROVING))
    return len(choices) > 1 and (is_decision or bool(_APPROVING.search(others) or _REFUSING.search(others)))


def _choices(option: Schema) -> Iterator[tuple[tuple[Any, Any], str]]:
    """Each choice's value and name, and its words."""
    values = option.get("enum", [option["const"]] if "const" in option else [])
    for value, name in zip(values, option.get(MEMBER_NAMES, values), strict=False):
        yield (value, name), _spaced(value if value == name else f"{name} {value}")


def approvals_left_out(data: Any, root: Schema) -> list[Steps]:
    """The keys that `data` lacks, and whose defaults would approve."""

    def alternatives(schemas: list[Any]) -> list[Schema]:
        return [option for schema in schemas for option in options_of(resolve(schema, root), root)]

    def approves(default: Any, schemas: list[Any], key: str, depth: int) -> bool:
        options = alternatives(schemas)
        if depth > MAX_DEPTH:
            return False
        if isinstance(default, list):
            return any(approves(item, schemas_of_item(options, at), key, depth + 1) for at, item in enumerate(default))
        if isinstance(default, dict):
            return any(approves(item, schemas_of_key(options, name), name, depth + 1) for name, item in default.items())
        return means_approval(default, options, key)

    def approves_if_left_out(schema: Any, key: str, seen: set[str]) -> bool:
        resolved = resolve(schema, root)
        if "default" in resolved:
            return approves(resolved["default"], [schema], key, 0)
        # A record that a factory makes has the defaults of its own fields.
        reference = schema.get("$ref", "") if isinstance(schema, dict) else ""
        if reference in seen:
            return False
        seen.update(filter(None, [reference]))
        return any(approves_if_left_out(each, name, seen) for name, each in resolved.get("properties", {}).items())

    def within(part: Any, schemas: list[Any], steps: Steps) -> Iterator[Steps]:
        options = alternatives(schemas)
        if len(steps) > MAX_DEPTH or not options:
            return
        if isinstance(part, list):
            for index, item in enumerate(part):
                yield from within(item, schemas_of_item(options, index), (*steps, index))
        elif isinstance(part, dict):
            for option in (each for each in options if _could_be(part, each, root)):
                for key, schema in option.get("properties", {}).items():
                    if key not in part and approves_if_left_out(schema, key, set()):
                        yield (*steps, key)
            for key, item in part.items():
                yield from within(item, schemas_of_key(options, key), (*steps, key))

    return list(dict.fromkeys(within(data, [root], ())))


def _could_be(data: dict[str, Any], record: Schema, root: Schema) -> bool:
    """Whether this alternative of a union is one that the data may be meant as."""
    properties = record.get("properties", {})
    constants = {key: resolve(properties.get(key), root).get("const", item) for key, item in data.items()}
    has_its_keys = data.keys() <= properties.keys() or record.get("additionalProperties")
    return bool(has_its_keys) and constants == data and all(key in data for key in record.get("required", ()))
