"""A request port whose form is plain data."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from stepscope.design.formulas import MESSAGE_ONLY, Scope, as_text
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph.ports import RequestPort
from stepscope.values.conversion import DeclaredType
from stepscope.values.expressions import ParsedExpression

FormField = Mapping[str, Any]

_TYPES = {"text": str, "long_text": str, "integer": int, "number": float, "boolean": bool, "date": datetime.date}


class Request(RequestPort):
    """A request port that asks for one value (`answer`, by default text), or for a dict of `fields`."""

    def __init__(self, id: str, *, answer: FormField | None = None, fields: Sequence[FormField] = ()) -> None:
        if answer and fields:
            raise StepscopeError("A request takes answer or fields, not both.")
        if fields:
            response = _form(fields)
        else:
            response = _field(answer or {}, "the answer", in_form=False)
        super().__init__(id, response=response, prefill=_prefill(answer or {}, fields))


def _prefill(answer: FormField, fields: Sequence[FormField]) -> Callable[[Any], Any] | None:
    if "prefill" in answer:
        return _field_prefill(answer)
    by_name = {each["name"]: _field_prefill(each) for each in fields if "prefill" in each}
    if not by_name:
        return None

    def prefill(message: Any) -> dict[str, Any]:
        values = {name: offer(message) for name, offer in by_name.items()}
        return {name: value for name, value in values.items() if value is not None}

    return prefill


def _field_prefill(field: FormField) -> Callable[[Any], Any]:
    expression = ParsedExpression(field["prefill"], MESSAGE_ONLY)
    is_text = _TYPES[field.get("type", "text")] is str

    def prefill(message: Any) -> Any:
        value = Scope(message).value(expression)
        return as_text(value) if is_text and value is not None else value

    return prefill


def _form(fields: Sequence[FormField]) -> Any:
    members: dict[str, Any] = {}
    for each in fields:
        if each["name"] in members:
            raise StepscopeError(f"Two fields are called {each['name']!r}.")
        annotation = _field(each, f"the field {each['name']!r}", in_form=True)
        if "default" in each or each.get("optional"):
            annotation = NotRequired[annotation]
        members[each["name"]] = annotation
    make: Any = TypedDict
    return make("Form", members)


def _field(field: FormField, what: str, *, in_form: bool) -> Any:
    import pydantic

    kind = field.get("type", "text")
    low = field.get("minimum")
    high = field.get("maximum")
    if (low, high) != (None, None) and kind not in ("integer", "number"):
        raise StepscopeError(f"A minimum or maximum needs the type integer or number, but {what} is {kind}.")
    if low is not None and high is not None and low > high:
        raise StepscopeError(f"The minimum of {what} is above its maximum.")
    if kind == "integer" and any(bound is not None and bound % 1 for bound in (low, high)):
        raise StepscopeError(f"The minimum and maximum of {what} must be whole numbers.")
    if field.get("choices") and kind != "text":
        raise StepscopeError(f"Choices need the type text, but {what} is {kind}.")
    base: Any = _TYPES[kind]
    if field.get("choices"):
        base = Literal[tuple(field["choices"])]
    extra: dict[str, Any] = {"format": "multiline"} if kind == "long_text" else {}
    details: dict[str, Any] = {
        "title": field.get("title"),
        "description": field.get("description"),
        "ge": low,
        "le": high,
    }
    if in_form and base is str and not field.get("optional") and field.get("default") != "":
        details["min_length"] = 1

    def annotated(**more: Any) -> Any:
        optional = base | None if field.get("optional") else base
        return Annotated[optional, pydantic.Field(**details, json_schema_extra=dict(extra), **more)]

    if "default" not in field:
        if field.get("optional"):
            return annotated(default=None)
        return annotated()
    try:
        default = DeclaredType(annotated()).convert(field["default"])
    except ValueRefused as error:
        raise StepscopeError(f"The default of {what} does not fit. {error}") from None
    extra["default"] = field["default"]
    if in_form:
        return annotated(default=default)
    return annotated()
