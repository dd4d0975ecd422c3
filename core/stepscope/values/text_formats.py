"""The checks behind a schema's `format`, `pattern` and `x-rules`. This module is slow to import.

pydantic judges the text, as it will when the code converts it. JSON Schema's own rules differ: they refuse a date-time
without a zone, for one. A format that is not listed here, such as a path, is left to the code.
"""

import datetime as dt
import ipaddress
import json
import re
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Annotated, Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pydantic_core
from pydantic.types import UuidVersion
from pydantic_core import core_schema

from stepscope.values.display import shorten

# pydantic's own type for this needs a package that only the workflow's process may have. So only the shape is checked.
_Email = Annotated[str, pydantic.Field(pattern=r"^(.*<)?\s*[^\s@]+@[^\s@]+\s*>?\s*$")]

_FORMATS: dict[str, tuple[Any, str]] = {
    "date-time": (dt.datetime, "a date and time, such as 2030-01-02T15:30"),
    "date": (dt.date, "a date, such as 2030-01-02"),
    "time": (dt.time, "a time, such as 15:30"),
    "duration": (dt.timedelta, "a duration, such as 01:30:00 or P2D"),
    "zoneinfo": (ZoneInfo, "a time zone, such as Europe/Paris"),
    "decimal": (Annotated[Decimal, pydantic.AllowInfNan()], "a number, such as 2.50"),
    "fraction": (Fraction, "a fraction, such as 3/4"),
    "uuid": (UUID, "a UUID"),
    **{f"uuid{n}": (Annotated[UUID, UuidVersion(n)], f"a UUID of version {n}") for n in (1, 3, 4, 5, 6, 7, 8)},
    "email": (_Email, "an email address"),
    "name-email": (_Email, "an email address"),
    "uri": (pydantic.AnyUrl, "a URL, such as https://example.com/page"),
    "multi-host-uri": (pydantic_core.MultiHostUrl, "a URL, such as postgres://host/database"),
    "ipv4": (ipaddress.IPv4Address, "an IPv4 address"),
    "ipv6": (ipaddress.IPv6Address, "an IPv6 address"),
    "ipv4network": (ipaddress.IPv4Network, "an IPv4 network"),
    "ipv6network": (ipaddress.IPv6Network, "an IPv6 network"),
    "ipv4interface": (ipaddress.IPv4Interface, "an IPv4 interface"),
    "ipv6interface": (ipaddress.IPv6Interface, "an IPv6 interface"),
    "ipvanyaddress": (pydantic.IPvAnyAddress, "an IP address"),
    "ipvanynetwork": (pydantic.IPvAnyNetwork, "an IP network"),
    "ipvanyinterface": (pydantic.IPvAnyInterface, "an IP interface"),
    "regex": (re.Pattern, "a regular expression"),
    "base64": (pydantic.Base64Bytes, "base64"),
    "base64url": (pydantic.Base64UrlBytes, "base64"),
}


@cache
def _adapter(format: str) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(_FORMATS[format][0])


def format_fault(text: str, format: str, *, strict: bool) -> str | None:
    if format not in _FORMATS:
        return None
    try:
        _adapter(format).validate_json(json.dumps(text), strict=strict)
    except (ValueError, ArithmeticError, OSError):  # the last two from Fraction and ZoneInfo, which pydantic lets pass
        return f"{shorten(repr(text), 60)} is not {_FORMATS[format][1]}"
    return None


def rules_fault(value: Any, rules: Any, *, strict: bool) -> str | None:
    """The rules of a dict are about its keys."""
    if isinstance(value, dict):
        value = dict.fromkeys(map(str, value))
    elif not isinstance(value, (str, int, float)):
        return None
    try:
        pydantic_core.SchemaValidator(rules).validate_json(json.dumps(value), strict=strict)
    except (pydantic_core.SchemaError, TypeError):  # from another version of pydantic, so the code has to judge
        return None
    except pydantic_core.ValidationError as error:
        problem = error.errors()[0]
        subject = "The key " if problem["loc"] else ""
        return f"{subject}{shorten(repr(problem['input']), 60)} does not fit: {problem['msg'].rstrip('.')}"
    return None


@lru_cache(maxsize=64)
def _pattern_validator(pattern: str) -> pydantic_core.SchemaValidator:
    return pydantic_core.SchemaValidator(core_schema.str_schema(pattern=pattern))


def pattern_fault(text: str, pattern: str) -> str | None:
    """pydantic's engine takes linear time, where Python's can take years over a short text."""
    try:
        validator = _pattern_validator(pattern)
    except pydantic_core.SchemaError:
        return _python_pattern_fault(text, pattern)
    return None if validator.isinstance_python(text) else _mismatch(text, pattern)


def _python_pattern_fault(text: str, pattern: str) -> str | None:
    """For a pattern that looks ahead or behind, which the code also gives to Python's engine."""
    try:
        return None if re.search(pattern, text) else _mismatch(text, pattern)
    except re.error as error:
        return f"The schema's pattern {pattern!r} cannot be read: {error}"


def _mismatch(text: str, pattern: str) -> str:
    return f"{shorten(repr(text), 60)} does not match {pattern!r}"
