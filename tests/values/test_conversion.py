import datetime as dt
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from pydantic import AfterValidator, Field

import stepscope as ss
from stepscope.values.conversion import DeclaredType, TypedText
from tests.values.samples import Colour, exactly


@dataclass
class Paint:
    colour: Colour
    due: dt.date | None = None


class Row(TypedDict):
    count: int
    colour: NotRequired[Colour]


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (float, 1, 1.0),
        (tuple[int, str], [1, "a"], (1, "a")),
        (Colour, "RED", Colour.RED),
        (Paint, {"colour": "red", "due": "2020-01-02"}, Paint(Colour.RED, dt.date(2020, 1, 2))),
        (Row, {"count": 1, "colour": "red"}, {"count": 1, "colour": Colour.RED}),
        (int, TypedText("42"), 42),
        (str, TypedText("42"), "42"),
        (str, TypedText('"a"'), "a"),
        (Any, TypedText("not json"), "not json"),
        (dict[int, bool], TypedText('{"1": true}'), {1: True}),
    ],
)
def test_values_are_converted_to_the_declared_type(annotation, given, expected):
    assert exactly(DeclaredType(annotation).convert(given), expected)


@pytest.mark.parametrize(
    ("annotation", "given", "reason"),
    [
        (int, "42", "Expected int"),
        (int, True, "Expected int"),
        (Literal["yes", "no"], "maybe", "'yes' or 'no'"),
        (Paint, {"color": "red"}, "Did you mean colour"),
        (Paint, {}, "colour: Field required"),
        (Paint, TypedText("{"), "Not valid JSON"),
        (Row, {"count": "many"}, "count: "),
        (Annotated[str, Field(min_length=3)], TypedText('"a"'), "at least 3"),
        (Annotated[int, AfterValidator(lambda n: 1 / n)], 0, "ZeroDivisionError"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(annotation, given, reason):
    with pytest.raises(ss.StepscopeError, match=reason):
        DeclaredType(annotation).convert(given)
