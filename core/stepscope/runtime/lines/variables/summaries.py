"""What to show of the values whose attributes tell little: arrays, tables, pictures, files and exceptions.

Only code of the libraries themselves runs here, never that of a subclass. None of them is imported.
"""

import io
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from stepscope.graph.object_fingerprints import fields_of

_ARRAY_ITEMS = 200
_TABLE_ROWS = 5
_TABLE_COLUMNS = 20
_BUFFERED = (io.BufferedReader, io.BufferedWriter, io.BufferedRandom)

Fields = dict[str, Any]


class Derived(NamedTuple):
    """Lists, dicts and texts that were made only to be shown. They are new each time, so they count as one value."""

    data: Any
    size: int = 0
    """Of the whole, if `data` is only its first items."""


def _array(value: Any) -> Fields:
    array_type = sys.modules["numpy"].ndarray
    array = array_type.view(value, array_type)
    fields: Fields = {"shape": Derived(array.shape), "dtype": str(array.dtype)}
    corner = []
    room = _ARRAY_ITEMS
    for axis, length in reversed(list(enumerate(array.shape))):
        kept = min(length, min(room, _TABLE_COLUMNS) if axis else room)
        corner.append(slice(kept))
        room = max(room // max(kept, 1), 1)
    shown = array[(*reversed(corner), ...)]
    if shown.dtype.kind in "mM":  # `tolist` gives these as numbers
        shown = shown.astype(str)
    return fields | {"values": Derived(shown.tolist(), len(array) if array.ndim else 0)}


def _labelled(series: Any) -> Any:
    """Its values, under their labels if those are names, as in a table's row. A name may mark a secret."""
    values = series.to_numpy(dtype=object).tolist()
    labels = series.index.tolist()
    if not any(type(label) is str for label in labels):
        return values
    names = [label if type(label) is str else str(number) for number, label in enumerate(labels)]
    if len(set(names)) < len(names):
        return [{name: each} for name, each in zip(names, values, strict=True)]
    return dict(zip(names, values, strict=True))


def _pandas(value: Any) -> Fields:
    """Of a subclass only the shape, since taking rows would call its constructor."""
    shape = tuple(reversed(fields_of(value)["_mgr"].shape))
    fields: Fields = {"shape": Derived(shape)}
    if not type(value).__module__.startswith("pandas"):
        return fields
    if len(shape) == 1:
        values = _labelled(value.iloc[:_ARRAY_ITEMS])
        name = value.name if type(value.name) is str else "values"
        return fields | {"dtype": str(value.dtype), name: Derived(values, shape[0])}
    columns = value.columns[:_ARRAY_ITEMS].tolist()
    rows = value.iloc[:_TABLE_ROWS, :_TABLE_COLUMNS].to_numpy(dtype=object).tolist()
    names = [name if type(name) is str else str(number) for number, name in enumerate(columns)]
    head = [dict(zip(names, row, strict=False)) for row in rows]
    return fields | {"columns": Derived(columns, shape[1]), "head": Derived(head, shape[0])}


def _picture(value: Any) -> Fields:
    """Its pixels may not have been read yet, and stay so."""
    fields = fields_of(value)
    shown = {"mode": fields.get("_mode", fields.get("mode")), "size": Derived(fields.get("_size"))}
    return shown | ({"filename": fields["filename"]} if "filename" in fields else {})


def _file(value: Any) -> Fields:
    """A wrapper asks the file within it, which may be of any class."""
    if type(value) is io.TextIOWrapper:
        value = value.buffer
    if type(value) in _BUFFERED:
        value = value.raw
    if type(value) is not io.FileIO:
        return {}
    return {"name": Derived(value.name), "closed": value.closed}


def _file_in_memory(base: Any) -> Callable[[Any], Fields]:
    def read(value: Any) -> Fields:
        if base.closed.__get__(value):
            return {"closed": True}
        return {"value": Derived(base.getvalue(value)), "position": base.tell(value)}

    return read


def _match(value: re.Match[Any]) -> Fields:
    groups = value.groupdict() or value.groups()
    return {"match": Derived(value[0]), "span": Derived(value.span()), "groups": Derived(groups)}


def _exception(value: Any) -> Fields:
    fields: Fields = {"args": vars(BaseException)["args"].__get__(value)}
    if issubclass(type(value), OSError) and (file := vars(OSError)["filename"].__get__(value)) is not None:
        fields["filename"] = file
    attributes = fields_of(value) if has_own_dict(type(value)) else {}
    return fields | {name: item for name, item in attributes.items() if name[:1] != "_" and item is not None}


def _response(value: Any) -> Fields:
    """Of an HTTP client. A body that has not been read stays so."""
    fields = fields_of(value)
    content = fields.get("_content")
    return {"status_code": fields.get("status_code")} | ({"content": content} if type(content) is bytes else {})


def _environment(value: Any) -> Fields:
    """Any of its values may be a secret."""
    return {"variables": len(fields_of(value)["_data"])}


def _url(value: Any) -> Fields:
    """Of pydantic's, which wraps one of its core."""
    url = fields_of(value)["_url"]
    return {"url": Derived(str(url))} if known_name(type(url))[0] == "pydantic_core" else {}


def _secret(value: Any) -> Fields:
    """Its name has it masked, here and wherever else it shows."""
    return {"secret": fields_of(value).get("_secret_value")}


def has_own_dict(cls: type) -> bool:
    """Whether reading an instance's `__dict__` runs no code. A proxy makes its own, or claims another class."""
    members = [vars(base) for base in cls.__mro__[:-1]]
    if any("__class__" in each for each in members):
        return False
    holder = next((each["__dict__"] for each in members if "__dict__" in each), None)
    return holder is None or type(holder).__name__ in ("getset_descriptor", "member_descriptor")


_SUMMARIES: dict[tuple[str, str], Callable[[Any], Fields]] = {
    ("numpy", "ndarray"): _array,
    ("pandas", "DataFrame"): _pandas,
    ("pandas", "Series"): _pandas,
    ("PIL", "Image"): _picture,
    ("_io", "StringIO"): _file_in_memory(io.StringIO),
    ("_io", "BytesIO"): _file_in_memory(io.BytesIO),
    **{("_io", cls.__name__): _file for cls in (io.TextIOWrapper, io.FileIO, *_BUFFERED)},
    ("re", "Match"): _match,
    ("os", "_Environ"): _environment,
    ("pydantic", "_BaseUrl"): _url,
    **{(package, "Response"): _response for package in ("httpx", "httpx2", "requests")},
    ("builtins", "BaseException"): _exception,
    **{("pydantic", name): _secret for name in ("SecretStr", "SecretBytes", "Secret")},
}


def known_name(cls: type) -> tuple[str, str]:
    """Its package and its name, by which a library's class is known without importing it."""
    module = vars(type)["__module__"].__get__(cls)
    return module.partition(".")[0] if type(module) is str else "", vars(type)["__name__"].__get__(cls)


def summary_of(cls: type) -> Callable[[Any], Fields] | None:
    summarize = next(filter(None, (_SUMMARIES.get(known_name(base)) for base in cls.__mro__)), None)
    if summarize is None:
        return None

    def read(value: Any) -> Fields:
        try:
            return summarize(value)
        except Exception as error:  # as for an object that is half made, or a file that is detached
            return {"unreadable": type(error).__name__}

    return read
