"""How the standard library's and numpy's values are taken apart and put together again."""

import base64
import datetime as dt
import pathlib
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import TzInfo


class Unstorable(Exception):
    """The error for a value of a standard type that cannot be stored. The encoder adds the value's path."""


class StoredForm(NamedTuple):
    """The way in which one standard type is stored, under its tag.

    `split` gives simpler values, which are encoded in turn; `join` gets them back.
    """

    tag: str
    split: Callable[[Any], Any]
    join: Callable[[Any], Any]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [[key, value] for key, value in mapping.items()]


def _split_time(value: dt.datetime | dt.time) -> list[Any]:
    return [value.replace(tzinfo=None).isoformat(), value.tzinfo, value.fold]


def _join_time(cls: type[dt.datetime] | type[dt.time]) -> Callable[[Any], Any]:
    return lambda parts: cls.fromisoformat(parts[0]).replace(tzinfo=parts[1], fold=parts[2])


def _split_timezone(zone: dt.timezone) -> list[Any]:
    offset = zone.utcoffset(None)
    name = zone.tzname(None)
    if name == dt.timezone(offset).tzname(None):
        return [offset.total_seconds(), None]
    return [offset.total_seconds(), name]


def _join_timezone(parts: list[Any]) -> dt.timezone:
    offset = dt.timedelta(seconds=parts[0])
    if parts[1] is None:
        return dt.timezone(offset)
    return dt.timezone(offset, parts[1])


def _zone_key(zone: ZoneInfo) -> str:
    if zone.key is None:
        raise Unstorable("a ZoneInfo without a key")
    return zone.key


_FACTORIES: dict[str | None, Any] = {cls.__name__: cls for cls in (list, dict, set, int, float, str, bool)}
_FACTORIES[None] = None


def _split_defaultdict(value: defaultdict[Any, Any]) -> dict[str, Any]:
    for name, factory in _FACTORIES.items():
        if value.default_factory is factory:
            return {"factory": name, "items": dict(value)}
    raise Unstorable("a defaultdict whose factory is not list, dict, set, int, float, str or bool")


def _split_array(array: Any) -> dict[str, Any]:
    from numpy.lib.format import dtype_to_descr

    if array.dtype.hasobject:
        raise Unstorable("a numpy array of Python objects")
    return {
        "dtype": dtype_to_descr(array.dtype),
        "shape": list(array.shape),
        "data": _base64(array.tobytes()),
    }


def _join_array(parts: dict[str, Any]) -> Any:
    import numpy
    from numpy.lib.format import descr_to_dtype

    dtype = descr_to_dtype(parts["dtype"])
    if dtype.itemsize == 0:
        return numpy.zeros(parts["shape"], dtype)
    return numpy.frombuffer(base64.b64decode(parts["data"]), dtype).reshape(parts["shape"]).copy()


def _join_url(parts: list[str]) -> Any:
    from pydantic import networks

    cls = vars(networks)[parts[0]]
    if not issubclass(cls, networks.AnyUrl):
        raise ValueError(f"{parts[0]} is not a kind of URL")
    return cls(parts[1])


FORMS: dict[type, StoredForm] = {
    int: StoredForm("int", hex, lambda text: int(text, 16)),
    float: StoredForm("float", repr, float),
    str: StoredForm(
        "str",
        lambda text: _base64(text.encode(errors="surrogatepass")),
        lambda text: base64.b64decode(text).decode(errors="surrogatepass"),
    ),
    dict: StoredForm("dict", _pairs, dict),
    tuple: StoredForm("tuple", list, tuple),
    set: StoredForm("set", list, set),
    frozenset: StoredForm("frozenset", list, frozenset),
    bytes: StoredForm("bytes", _base64, base64.b64decode),
    bytearray: StoredForm("bytearray", _base64, lambda text: bytearray(base64.b64decode(text))),
    complex: StoredForm("complex", lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    range: StoredForm("range", lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    Decimal: StoredForm("Decimal", str, Decimal),
    Fraction: StoredForm("Fraction", lambda f: [f.numerator, f.denominator], lambda parts: Fraction(*parts)),
    UUID: StoredForm("UUID", str, UUID),
    type(pathlib.Path()): StoredForm("Path", str, pathlib.Path),
    pathlib.PurePosixPath: StoredForm("PurePosixPath", str, pathlib.PurePosixPath),
    pathlib.PureWindowsPath: StoredForm("PureWindowsPath", str, pathlib.PureWindowsPath),
    dt.date: StoredForm("date", dt.date.isoformat, dt.date.fromisoformat),
    dt.datetime: StoredForm("datetime", _split_time, _join_time(dt.datetime)),
    dt.time: StoredForm("time", _split_time, _join_time(dt.time)),
    dt.timedelta: StoredForm("timedelta", lambda d: [d.days, d.seconds, d.microseconds], lambda p: dt.timedelta(*p)),
    dt.timezone: StoredForm("timezone", _split_timezone, _join_timezone),
    ZoneInfo: StoredForm("ZoneInfo", _zone_key, ZoneInfo),
    TzInfo: StoredForm("TzInfo", lambda zone: zone.utcoffset(None).total_seconds(), TzInfo),
    OrderedDict: StoredForm("OrderedDict", dict, OrderedDict),
    Counter: StoredForm("Counter", dict, Counter),
    deque: StoredForm(
        "deque",
        lambda queue: {"maxlen": queue.maxlen, "items": list(queue)},
        lambda parts: deque(parts["items"], parts["maxlen"]),
    ),
    defaultdict: StoredForm(
        "defaultdict",
        _split_defaultdict,
        lambda parts: defaultdict(_FACTORIES[parts["factory"]], parts["items"]),
    ),
}
_ARRAY = StoredForm("ndarray", _split_array, _join_array)
_ARRAY_SCALAR = StoredForm("npscalar", _split_array, lambda parts: _join_array(parts)[()])
_URL = StoredForm("Url", lambda url: [type(url).__name__, str(url)], _join_url)

FORMS_BY_TAG = {form.tag: form for form in (*FORMS.values(), _ARRAY, _ARRAY_SCALAR, _URL)}


def form_of(cls: type) -> StoredForm | None:
    form = FORMS.get(cls)
    if cls.__module__ == "pydantic.networks" and issubclass(cls, sys.modules[cls.__module__].AnyUrl):
        return _URL
    numpy: Any = sys.modules.get("numpy")
    # Another thread may be in the middle of importing it, as the window does for its plots.
    if form is None and hasattr(numpy, "ndarray") and hasattr(numpy, "generic"):
        if cls is numpy.ndarray:
            return _ARRAY
        if issubclass(cls, numpy.generic) and cls.__module__ == "numpy":
            return _ARRAY_SCALAR
    return form
