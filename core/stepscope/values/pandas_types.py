"""How pandas' values are taken apart and put together again. Only putting them together imports pandas."""

import importlib
import sys
import warnings
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.standard_types import StoredForm, Unstorable

Parts = dict[str, Any]

TABLE_TAGS = ("DataFrame", "Series")
SCALAR_TAGS = ("Timestamp", "Timedelta", "NAType", "NaTType")
"""Their payload is a list, which begins with the value as text."""


def _pandas() -> Any:
    return importlib.import_module("pandas")


def _split_zone(zone: Any) -> Any:
    """pandas 2 uses the zones of pytz, and finds them again by name."""
    return str(zone) if type(zone).__module__.startswith("pytz") else zone


def _items_or_none(array: Any) -> list[Any]:
    return list(array.to_numpy(dtype=object, na_value=None))


def _split_column(holder: Any) -> Parts:
    """The values of a Series or an Index."""
    pandas = _pandas()
    dtype = holder.dtype
    array = holder.array
    if not isinstance(dtype, pandas.api.extensions.ExtensionDtype):
        values = holder.to_numpy()
        if dtype.hasobject:
            return {"kind": "objects", "values": values.tolist()}
        return {"kind": "array", "values": values}
    if isinstance(dtype, pandas.StringDtype):
        return {"kind": "text", "dtype": dtype.name, "storage": dtype.storage, "values": _items_or_none(array)}
    if isinstance(array, (pandas.arrays.IntegerArray, pandas.arrays.FloatingArray, pandas.arrays.BooleanArray)):
        values = array.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return {"kind": "masked", "dtype": dtype.name, "values": values, "missing": array.isna()}
    if isinstance(dtype, pandas.CategoricalDtype):
        categories = _split_index(array.categories)
        return {"kind": "category", "categories": categories, "ordered": bool(dtype.ordered), "codes": array.codes}
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return {"kind": "zoned", "zone": _split_zone(dtype.tz), "values": array.tz_convert(None).to_numpy()}
    if isinstance(dtype, pandas.PeriodDtype):
        texts = [None if each is pandas.NaT else str(each) for each in array]
        return {"kind": "period", "dtype": dtype.name, "values": texts, "ordinals": array.astype("int64")}
    if isinstance(dtype, pandas.IntervalDtype):
        left = _split_column(array.left)
        right = _split_column(array.right)
        return {"kind": "interval", "closed": dtype.closed, "left": left, "right": right}
    raise Unstorable(f"a pandas value with the dtype {dtype}")


def _join_column(parts: Parts) -> Any:
    """A Series, since a DataFrame or an Index would guess another dtype for a bare array of objects."""
    pandas = _pandas()
    if parts["kind"] == "objects":
        return pandas.Series(parts["values"], dtype=object)
    return pandas.Series(_join_array(pandas, parts))


def _join_array(pandas: Any, parts: Parts) -> Any:
    match parts["kind"]:
        case "array":
            return parts["values"]
        case "text" if parts["dtype"] == "str":
            return pandas.array(parts["values"], pandas.StringDtype(parts["storage"], na_value=float("nan")))
        case "text":
            return pandas.array(parts["values"], pandas.StringDtype(parts["storage"]))
        case "masked":
            array_type = pandas.api.types.pandas_dtype(parts["dtype"]).construct_array_type()
            return array_type(parts["values"], parts["missing"])
        case "category":
            return pandas.Categorical.from_codes(parts["codes"], _join_index(parts["categories"]), parts["ordered"])
        case "zoned":
            return pandas.DatetimeIndex(parts["values"]).tz_localize("UTC").tz_convert(parts["zone"]).array
        case "period":
            return pandas.arrays.PeriodArray(parts["ordinals"], dtype=pandas.PeriodDtype(parts["dtype"]))
        case "interval":
            ends = _join_column(parts["left"]), _join_column(parts["right"])
            return pandas.arrays.IntervalArray.from_arrays(*ends, closed=parts["closed"])
    raise ValueError(f"unknown kind of column {parts['kind']!r}")


def _split_index(index: Any) -> Parts:
    pandas = _pandas()
    names = list(index.names)
    if isinstance(index, pandas.RangeIndex):
        return {"names": names, "range": range(index.start, index.stop, index.step)}
    if isinstance(index, pandas.MultiIndex):
        return {"names": names, "levels": [_split_index(level) for level in index.levels], "codes": list(index.codes)}
    parts = {"names": names, "column": _split_column(index)}
    if isinstance(index, (pandas.DatetimeIndex, pandas.TimedeltaIndex)) and index.freq is not None:
        if pandas.tseries.frequencies.to_offset(index.freqstr) != index.freq:
            raise Unstorable(f"a pandas value whose index has the frequency {index.freq}")
        parts["frequency"] = index.freqstr
    return parts


def _join_index(parts: Parts) -> Any:
    pandas = _pandas()
    if "levels" in parts:
        return pandas.MultiIndex([_join_index(each) for each in parts["levels"]], parts["codes"], names=parts["names"])
    name = parts["names"][0]
    if "range" in parts:
        return pandas.RangeIndex(parts["range"], name=name)
    column = _join_column(parts["column"])
    index = pandas.Index(column, dtype=column.dtype, name=name, tupleize_cols=False)
    if "frequency" in parts:
        return type(index)(index, freq=parts["frequency"])
    return index


def _split_table(table: Any, parts: Parts) -> Parts:
    parts = {"rows": len(table), "index": _split_index(table.index), **parts}
    if table.attrs:
        parts["attrs"] = dict(table.attrs)
    if not table.flags.allows_duplicate_labels:
        parts["unique_labels"] = True
    return parts


def _join_table(table: Any, parts: Parts) -> Any:
    table.index = _join_index(parts["index"])
    table.attrs = parts.get("attrs", {})
    table.flags.allows_duplicate_labels = not parts.get("unique_labels")
    return table


def _split_frame(frame: Any) -> Parts:
    columns = [_split_column(column) for _, column in frame.items()]
    return _split_table(frame, {"labels": _split_index(frame.columns), "columns": columns})


def _join_frame(parts: Parts) -> Any:
    columns = dict(enumerate(map(_join_column, parts["columns"])))  # by number, since labels may repeat
    frame = _pandas().DataFrame(columns, index=range(parts["rows"]))
    frame.columns = _join_index(parts["labels"])
    return _join_table(frame, parts)


def _split_series(series: Any) -> Parts:
    return _split_table(series, {"name": series.name, "columns": [_split_column(series)]})


def _join_series(parts: Parts) -> Any:
    series = _join_column(parts["columns"][0])
    series.name = parts["name"]
    return _join_table(series, parts)


def set_cell(table: Any, row: int, number: int, value: Any) -> None:
    """Of a DataFrame or a Series. Raises ValueRefused unless the column with this `number` keeps its dtype."""
    column = table if table.ndim == 1 else table.iloc[:, number].copy()
    dtype = column.dtype
    refusal = f"Its column has the dtype {dtype}"
    try:
        if dtype.kind == "f" and type(value) is float:
            value = dtype.type(value)  # or a float32 would take only what it holds exactly
        with warnings.catch_warnings(action="ignore"):  # pandas 2 warns, and then widens the column
            column.iat[row] = value
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueRefused(f"{refusal}: {str(error).rstrip('.')}.") from None
    if column.dtype != dtype:
        raise ValueRefused(f"{refusal}, which cannot hold it.")
    if column is not table:
        table.isetitem(number, column)


def _split_timestamp(moment: Any) -> list[Any]:
    return [moment.isoformat(), moment.to_datetime64(), _split_zone(moment.tz)]


def _join_timestamp(parts: list[Any]) -> Any:
    _, value, zone = parts
    moment = _pandas().Timestamp(value)
    if zone is None:
        return moment
    return moment.tz_localize("UTC").tz_convert(zone)


PANDAS_FORMS = {
    form.tag: form
    for form in (
        StoredForm("DataFrame", _split_frame, _join_frame),
        StoredForm("Series", _split_series, _join_series),
        StoredForm("Timestamp", _split_timestamp, _join_timestamp),
        StoredForm("Timedelta", lambda span: [str(span), span.to_timedelta64()], lambda p: _pandas().Timedelta(p[1])),
        StoredForm("NAType", lambda _: ["<NA>"], lambda _: _pandas().NA),
        StoredForm("NaTType", lambda _: ["NaT"], lambda _: _pandas().NaT),
    )
}
"""By tag, which is the name of the class."""


def pandas_form_of(cls: type) -> StoredForm | None:
    """A subclass has none, since it may hold more."""
    if cls.__module__.partition(".")[0] == "pandas" and "pandas" in sys.modules:
        return PANDAS_FORMS.get(cls.__name__)
    return None
