"""Without the code, text in a format is accepted if and only if the code would accept it."""

import datetime as dt
import enum
import ipaddress
import re
from decimal import Decimal
from fractions import Fraction
from typing import Annotated
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest

from stepscope.errors import ValueRefused
from stepscope.values.conversion import DeclaredType
from stepscope.values.schemas import check

TYPES = [
    *(dt.datetime, dt.date, dt.time, dt.timedelta, ZoneInfo, Decimal, Fraction, UUID, pydantic.UUID4, re.Pattern),
    *(pydantic.AnyUrl, pydantic.IPvAnyAddress, pydantic.IPvAnyNetwork, pydantic.IPvAnyInterface, pydantic.Base64Bytes),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Interface),
    Annotated[str, pydantic.Field(pattern=r"^\p{Lu}")],
    Annotated[str, pydantic.Field(pattern=re.compile(r"^(?!next)"))],
    *(
        pydantic.AwareDatetime,
        pydantic.NaiveDatetime,
        pydantic.PastDate,
        pydantic.HttpUrl,
        pydantic.PostgresDsn,
        complex,
    ),
    Annotated[Decimal, pydantic.Field(gt=Decimal("2.5"), max_digits=5)],
    Annotated[Decimal, pydantic.AllowInfNan()],
    Annotated[dt.date, pydantic.Field(ge=dt.date(2000, 1, 1))],
    Annotated[dt.timedelta, pydantic.Field(gt=dt.timedelta(days=1, hours=2))],
]
TEXTS = [
    *("next tuesday", "", "(", "2030-01-02", "2030-02-30", "20300102", "2030-01-02T15:30", "2030-01-02 15:30:00+01:00"),
    *("15:30", "25:00", "P2D", "1 day, 01:30:00", "Europe/Paris", "Europe", "2.50", "1e3", "3/4", "3/0", "1700000000"),
    *("3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c", "3f2b8c1e7a4d1e9b9c550d6e1f2a3b4c", "https://example.com/a"),
    *("10.0.0.1", "10.0.0.0/8", "10.0.0.256", "::1", "fe80::1%eth0", "aGk="),
    *("ftp://a/b", "postgres://a/b", "/relative/path", "NaN", "-Infinity", "1+2j", "1999-01-02", "1", "-1", "true"),
]


def accepts(function, *arguments):
    try:
        function(*arguments)
    except ValueRefused:
        return False
    return True


@pytest.mark.parametrize("annotation", TYPES, ids=lambda each: getattr(each, "__name__", ""))
def test_the_schema_and_the_code_agree(annotation):
    for declared, wrap in [
        (DeclaredType(annotation), lambda text: text),
        (DeclaredType(dict[str, list[annotation | None]]), lambda text: {"key": [None, text]}),
    ]:
        by_code = [text for text in TEXTS if accepts(declared.convert, wrap(text))]
        assert [text for text in TEXTS if accepts(check, wrap(text), declared.schema)] == by_code
        assert 0 < len(by_code) < len(TEXTS)


class Level(enum.IntEnum):
    LOW = 1


@pytest.mark.parametrize("key", [int, pydantic.PositiveInt, float, bool, Decimal, Level, pydantic.AwareDatetime])
def test_the_schema_and_the_code_agree_on_keys(key):
    declared = DeclaredType(dict[key, int])
    by_code = [text for text in TEXTS if accepts(declared.convert, {text: 1})]
    assert [text for text in TEXTS if accepts(check, {text: 1}, declared.schema)] == by_code
    assert 0 < len(by_code) < len(TEXTS)


@pytest.mark.parametrize(
    ("annotation", "answer"),
    [
        (Annotated[str, pydantic.Field(json_schema_extra={"format": "uri"})], "/relative/path"),
        (Annotated[str | None, pydantic.Field(json_schema_extra={"format": "date"})], "soon"),
        (Annotated[str, pydantic.Field(json_schema_extra=lambda made: made.update(pattern="^a"))], "b"),
        (Annotated[str, pydantic.WithJsonSchema({"type": "string", "format": "uuid"})], "x"),
        (pydantic.SkipValidation[pydantic.AwareDatetime], "soon"),
        (Annotated[str, pydantic.Field(pattern=re.compile("^abc$", re.IGNORECASE))], "ABC"),
        (Annotated[str, pydantic.StringConstraints(pattern="^a$", strip_whitespace=True)], " a "),
        (Annotated[str, pydantic.Field(pattern="^A$"), pydantic.BeforeValidator(str.upper)], "a"),
        (Annotated[dict[int, int], pydantic.BeforeValidator(lambda given: {1: given["one"]})], {"one": 1}),
        (Decimal, "NaN"),
    ],
)
def test_what_the_code_accepts_is_accepted(annotation, answer):
    class Form(pydantic.BaseModel, allow_inf_nan=True):
        field: annotation
        end: pydantic.AwareDatetime

    declared = DeclaredType(Form)
    data = {"field": answer, "end": "2030-01-02T15:30Z"}
    declared.convert(data)
    check(data, declared.schema)
    with pytest.raises(ValueRefused, match=r"^end: '2030-01-02T15:30' does not fit: .* timezone"):
        check(data | {"end": "2030-01-02T15:30"}, declared.schema)


def test_a_schema_that_pydantic_made_alone_tells_a_url_from_text_that_is_called_one():
    class Links(pydantic.BaseModel):
        url: pydantic.HttpUrl | None = None
        text: str = pydantic.Field("", json_schema_extra={"format": "uri"})

    assert accepts(check, {"text": "/relative/path"}, Links.model_json_schema())
    assert not accepts(check, {"url": "/relative/path"}, Links.model_json_schema())


def test_a_refusal_names_the_place_and_gives_an_example():
    class Meeting(pydantic.BaseModel):
        at: dt.datetime | None = None

    with pytest.raises(ValueRefused, match=r"^\[0\].at: 'next tuesday' is not a date and time, such as 2030"):
        check([{"at": "next tuesday"}], DeclaredType(list[Meeting]).schema)


def test_an_email_address_is_checked_for_its_shape():
    texts = ["ada@example.com", "Ada L <ada@例え.jp>", "ada", "ada@", "ask ada@example.com today"]
    assert [text for text in texts if accepts(check, text, {"type": "string", "format": "email"})] == texts[:2]


def test_text_that_a_validator_reads_first_is_left_to_it():
    def read(text):
        return dt.datetime(2030, 1, 8) if text == "next tuesday" else text

    class Slot(pydantic.BaseModel):
        at: dt.datetime

    class Meeting(pydantic.BaseModel):
        start: Annotated[dt.datetime, pydantic.BeforeValidator(read)]
        slot: Annotated[Slot, pydantic.BeforeValidator(lambda given: Slot(at=read(given["at"])))]
        end: dt.datetime

    declared = DeclaredType(Meeting)
    answer = {"start": "next tuesday", "slot": {"at": "next tuesday"}, "end": "2030-01-09T10:00"}
    assert accepts(declared.convert, answer) and accepts(check, answer, declared.schema)
    assert not accepts(check, answer | {"end": "next tuesday"}, declared.schema)


def test_a_pattern_that_backtracks_in_python_is_checked_as_the_code_does():
    with pytest.raises(ValueRefused, match="does not match"):
        check("a" * 100 + "!", {"type": "string", "pattern": "^(a+)+$"})
