"""Trees as people read them. Nothing here needs, or runs, the code of a stored class."""

import datetime as dt
import json
import math
from collections.abc import Iterator
from typing import Any

from stepscope.values.codec import Codec
from stepscope.values.parts import RECORD_TAGS, is_sequence, parts_of, size_of, type_name, unwrap
from stepscope.values.tree import MISSING, PAYLOAD, TYPE, Tree, storable_text, tag_of

_LONGEST_PRINTABLE_INT = 10**4000


def _leaf(tree: Tree) -> Any:
    """The value of a standard type. Only Stepscope's own code runs for these."""
    return Codec().decode(tree, lenient=True)


def preview(tree: Tree, limit: int = 80, *, quote: bool = True, terse: bool = False) -> str:
    """One line of at most `limit` characters, at a cost that does not grow with the value.

    `terse` leaves out the names of fields and of enums' classes.
    """
    if tree is MISSING:
        return "(absent)"
    if type(tree) is str and not quote:
        return shorten(" ".join(tree[: limit * 2].split()), limit)
    text = ""
    for piece in _pieces(tree, limit, terse):
        text += piece
        if len(text) > limit:
            break
    return shorten(text, limit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _pieces(tree: Tree, limit: int, terse: bool) -> Iterator[str]:
    tag = tag_of(tree)
    if size_of(tree) is None:
        yield str(tree[PAYLOAD]) if terse and tag == "enum" else _leaf_text(tree, limit)
        return
    inner, _ = unwrap(tree)
    if tag in RECORD_TAGS:
        opening = type_name(tree) + "("
        closing = ")"
    elif tag in ("tuple", "set"):
        opening, closing = "()" if tag == "tuple" else ("{}" if inner else ("set(", ")"))
    else:
        opening, closing = "[]" if type(inner) is list else "{}"
        if tag not in (None, "dict"):
            opening = f"{type_name(tree)}({opening}"
            closing = closing + ")"
    yield opening
    for index, part in enumerate(parts_of(tree)):
        yield ", " if index else ""
        if tag in RECORD_TAGS:
            yield "" if terse else f"{part.step}="
        elif type(inner) is not list:
            yield from _pieces(inner[PAYLOAD][index][0] if tag_of(inner) else part.step, limit, terse)
            yield ": "
        yield from _pieces(part.tree, limit, terse)
    yield closing


def _leaf_text(tree: Tree, limit: int) -> str:
    tag = tag_of(tree)
    if tag is None:
        return repr(tree[:limit] if type(tree) is str else tree)
    payload = tree[PAYLOAD]
    if tag == "enum":
        return f"{type_name(tree)}.{payload}" if type(payload) is str else f"{type_name(tree)}({payload})"
    if TYPE in tree:
        return f"{type_name(tree)}({preview(payload, limit)})"
    if tag == "ndarray":
        return f"ndarray(shape={tuple(payload['shape'])}, dtype={payload['dtype']})"
    if tag in ("bytes", "bytearray"):
        return repr(_leaf({**tree, PAYLOAD: payload[: limit // 3 * 4 + 4]}))
    value = _leaf(tree)
    return repr(value[:limit]) if tag == "str" else _text_of(value)


def _text_of(value: Any) -> str:
    if isinstance(value, int) and abs(value) >= _LONGEST_PRINTABLE_INT:
        return hex(value)
    return value.isoformat() if isinstance(value, (dt.date, dt.time)) else storable_text(str(value))


def plain(tree: Tree) -> Any:
    """The nearest ordinary JSON: records become objects, members their names, dates ISO text."""
    if size_of(tree) is not None:
        if is_sequence(tree):
            return [plain(part.tree) for part in parts_of(tree)]
        return {str(part.step): plain(part.tree) for part in parts_of(tree)}
    tag = tag_of(tree)
    if tag is None:
        return tree
    if TYPE in tree or tag in ("bytes", "bytearray"):
        return plain(tree[PAYLOAD])
    value = _leaf(tree)
    if hasattr(value, "tolist"):
        return plain(Codec().encode(value.tolist()))
    return value if tag == "int" and abs(value) < _LONGEST_PRINTABLE_INT else _text_of(value)


def number_in(tree: Tree) -> float | None:
    """The finite number that `tree` stands for, if it stands for one."""
    if type(tree) in (int, float):
        return float(tree)
    if tag_of(tree) not in ("int", "Decimal", "Fraction", "npscalar"):
        return None
    try:
        number = float(_leaf(tree))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def full_text(tree: Tree) -> str:
    """Text as it is, and anything else as indented JSON."""
    if type(tree) is str:
        return tree
    if size_of(tree) is None and tag_of(tree) != "ndarray":
        return preview(tree, 10**7)
    return json.dumps(plain(tree), indent=2, ensure_ascii=False)
