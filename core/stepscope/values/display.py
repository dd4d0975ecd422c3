"""Trees as people read them. Nothing here needs, or runs, the code of a stored class."""

import datetime as dt
import json
import math
from collections.abc import Iterator
from typing import Any

from stepscope.values.codec import Codec
from stepscope.values.data_frames import StoredFrame, is_data_frame
from stepscope.values.pandas_types import SCALAR_TAGS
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


def fits(tree: Tree, limit: int, *, terse: bool = False) -> bool:
    """Whether `preview` shows all of it in `limit` characters."""
    return len(preview(tree, limit + 1, terse=terse)) <= limit


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {noun}s"


def size_text(count: float) -> str:
    if count < 1000:
        return f"{count:,.0f} B"
    if count < 1e6:
        return f"{count / 1e3:.1f} kB"
    return f"{count / 1e6:.1f} MB"


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…"


def _pieces(tree: Tree, limit: int, terse: bool) -> Iterator[str]:
    tag = tag_of(tree)
    if tag == "partial":
        yield from _pieces(tree[PAYLOAD], limit, terse)
        yield f"… of {tree['size']:,}"
        return
    if size_of(tree) is None:
        if terse and tag == "enum":
            yield str(tree[PAYLOAD])
        else:
            yield _leaf_text(tree, limit)
        return
    inner, _ = unwrap(tree)
    opening, closing = _brackets(tree, inner)
    yield opening
    for index, part in enumerate(parts_of(tree)):
        if index:
            yield ", "
        if tag in RECORD_TAGS:
            if not terse:
                yield f"{part.step}="
        elif type(inner) is not list:
            key = inner[PAYLOAD][index][0] if tag_of(inner) else part.step
            yield from _pieces(key, limit, terse)
            yield ": "
        yield from _pieces(part.tree, limit, terse)
    if tag == "tuple" and size_of(tree) == 1:
        yield ","
    yield closing


def _brackets(tree: Tree, inner: Tree) -> tuple[str, str]:
    """What is written before and after the parts of a container."""
    tag = tag_of(tree)
    if tag in RECORD_TAGS:
        return f"{type_name(tree)}(", ")"
    if tag == "tuple":
        return "(", ")"
    if tag == "set":
        return ("{", "}") if inner else ("set(", ")")
    is_list = type(inner) is list
    opening = "[" if is_list else "{"
    closing = "]" if is_list else "}"
    if tag in (None, "dict"):
        return opening, closing
    return f"{type_name(tree)}({opening}", f"{closing})"


def _leaf_text(tree: Tree, limit: int) -> str:
    tag = tag_of(tree)
    if type(tree) is str:
        return repr(tree[:limit])
    if tag is None:
        return repr(tree)
    payload = tree[PAYLOAD]
    if tag == "opaque":
        return str(payload)
    if tag == "enum" and type(payload) is str:
        return f"{type_name(tree)}.{payload}"
    if tag == "enum":
        return f"{type_name(tree)}({payload})"
    if TYPE in tree:
        return f"{type_name(tree)}({preview(payload, limit)})"
    if tag in SCALAR_TAGS:
        return str(payload[0])
    if is_data_frame(tree):
        return f"{tag}({frame_size(tree)})"
    if tag == "ndarray":
        return f"ndarray(shape={tuple(payload['shape'])}, dtype={payload['dtype']})"
    if tag in ("bytes", "bytearray"):
        return repr(_leaf({**tree, PAYLOAD: payload[: limit // 3 * 4 + 4]}))
    value = _leaf(tree)
    if tag == "str":
        return repr(value[:limit])
    return _text_of(value)


def frame_size(tree: Tree) -> str:
    frame = StoredFrame(tree)
    rows = counted(frame.row_count, "row")
    if frame.is_series:
        return rows
    return f"{rows} × {counted(frame.column_count, 'column')}"


def _text_of(value: Any) -> str:
    if isinstance(value, int) and abs(value) >= _LONGEST_PRINTABLE_INT:
        return hex(value)
    if isinstance(value, (dt.date, dt.time)):
        return value.isoformat()
    return storable_text(str(value))


def plain(tree: Tree) -> Any:
    """The nearest ordinary JSON: records become objects, members their names, dates ISO text."""
    if size_of(tree) is not None:
        if is_sequence(tree):
            return [plain(part.tree) for part in parts_of(tree)]
        return {str(part.step): plain(part.tree) for part in parts_of(tree)}
    tag = tag_of(tree)
    if tag is None:
        return tree
    if TYPE in tree or tag in ("bytes", "bytearray", "partial"):
        return plain(tree[PAYLOAD])
    if tag in SCALAR_TAGS:
        return tree[PAYLOAD][0]
    if is_data_frame(tree):
        return [{name: plain(cell) for name, cell in row.items()} for row in StoredFrame(tree).records()]
    value = _leaf(tree)
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):  # a long double stays one
        return plain(Codec().encode(listed))
    if tag == "int" and abs(value) < _LONGEST_PRINTABLE_INT:
        return value
    return _text_of(value)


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
    if size_of(tree) is None and tag_of(tree) != "ndarray" and not is_data_frame(tree):
        return preview(tree, 10**7)
    return json.dumps(plain(tree), indent=2, ensure_ascii=False)
