"""Without the code, text in a format is accepted if and only if the code would accept it."""

import datetime as dt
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
]
TEXTS = [
    *("next tuesday", "", "(", "2030-01-02", "2030-02-30", "20300102", "2030-01-02T15:30", "2030-01-02 15:30:00+01:00"),
    *("15:30", "25:00", "P2D", "1 day, 01:30:00", "Europe/Paris", "Europe", "2.50", "1e3", "3/4", "3/0", "1700000000"),
    *("3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c", "3f2b8c1e7a4d1e9b9c550d6e1f2a3b4c", "https://example.com/a"),
    *("10.0.0.1", "10.0.0.0/8", "10.0.0.256", "::1", "fe80::1%eth0", "aGk="),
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
