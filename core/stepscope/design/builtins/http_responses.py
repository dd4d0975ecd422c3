"""Turns an HTTP response into the plain data that the `http` built-in sends on."""

import codecs
import contextlib
import json
import logging
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.secret_search import MIN_LENGTH
from stepscope.values.secrets import current_value, without_secrets
from stepscope.values.text import encoding_of

if TYPE_CHECKING:
    import httpx

MAX_RESPONSE_BYTES = 10 * 2**20

_MAX_COMPRESSIONS = 4
_SLICE_BYTES = 256
_GZIP_FIRST_BYTE = 0x1F
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_TEXT_TYPE = re.compile(r"text/.*|.*json|.*[/+](xml|(x-)?(javascript|yaml))")
_BINARY_TYPE = re.compile(r"(image|audio|video|font)/[^+]*|application/(pdf|zip|gzip|wasm|(x-)?(protobuf|msgpack))")

_log = logging.getLogger("stepscope.http")


class UnreadableBody(Exception):
    """The reason why a response's body cannot be used, in words that follow "The response"."""


async def read_response(response: "httpx.Response", secret_names: Sequence[str]) -> dict[str, Any]:
    """The status, headers and body, with `${NAME}` wherever they repeat the value of one of these variables."""
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        _check_size(data)
    compressions = response.headers.get_list("content-encoding", split_commas=True) if data else []
    if len(compressions) > _MAX_COMPRESSIONS:
        raise UnreadableBody(f"is compressed more than {_MAX_COMPRESSIONS} times")
    content = bytes(data)
    for compression in reversed(compressions):
        content = _unpacked(content, compression.lower())
    headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}
    return {
        "status": response.status_code,
        "headers": _hidden(headers, secret_names),
        "body": _body(content, response, secret_names),
    }


def _check_size(data: bytes | bytearray) -> None:
    if len(data) > MAX_RESPONSE_BYTES:
        raise UnreadableBody(f"is larger than {MAX_RESPONSE_BYTES // 2**20} MB")


def _unpacked(data: bytes, compression: str) -> bytes:
    """It stops soon after the limit, since a small body may unpack to gigabytes."""
    import httpx

    # Each slice is unpacked at once, so the slices are small.
    slices = (data[start : start + _SLICE_BYTES] for start in range(0, len(data), _SLICE_BYTES))
    if compression in ("gzip", "x-gzip"):
        chunks = _gunzipped(slices)
    else:
        chunks = httpx.Response(200, headers={"content-encoding": compression}, content=slices).iter_bytes()
    content = bytearray()
    try:
        for chunk in chunks:
            content += chunk
            _check_size(content)
    except (EOFError, zlib.error, httpx.DecodingError) as error:
        raise UnreadableBody(f"cannot be unpacked as {compression}: {error}") from None
    return bytes(content)


def _gunzipped(slices: Iterable[bytes]) -> Iterator[bytes]:
    """All members of a gzip stream. Other bytes after them are ignored.

    The gzip module would refuse those, and httpx would take a stream that is cut short for a whole one.
    """
    member = zlib.decompressobj(wbits=31)
    for data in slices:
        while data:
            if member.eof:
                if data[0] != _GZIP_FIRST_BYTE:
                    return
                member = zlib.decompressobj(wbits=31)
            yield member.decompress(data)
            data = member.unused_data
    if not member.eof:
        raise EOFError("it is cut short")


def _hidden(value: Any, secret_names: Sequence[str]) -> Any:
    codec = Codec()
    return codec.decode(without_secrets(codec.encode(value), *secret_names))


def _encoding(content: bytes, response: "httpx.Response") -> str:
    """A byte order mark counts for more than the declared charset, as in a browser."""
    declared = response.charset_encoding
    if declared and not content.startswith(_BYTE_ORDER_MARKS):
        with contextlib.suppress(LookupError, ValueError):  # it names no encoding of text
            "a".encode(declared, "replace")
            return declared
    return encoding_of(content)


def _body(content: bytes, response: "httpx.Response", secret_names: Sequence[str]) -> Any:
    """Parsed JSON, or else text, or else the bytes as they came. Secrets are masked last, when no escape hides them."""
    content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_text = _TEXT_TYPE.fullmatch(content_type) is not None
    if content and not is_text and _BINARY_TYPE.fullmatch(content_type):
        return _hidden(content, secret_names)
    encoding = _encoding(content, response) if is_text else response.encoding or "utf-8"
    try:
        text = content.decode(encoding)
    except (ValueError, LookupError):
        if not is_text:
            return _hidden(content, secret_names)
        _log.warning("The response is not valid %s. Its invalid bytes were replaced with U+FFFD.", encoding)
        text = content.decode(encoding, "replace")
    if "\0" in text and not is_text:
        return _hidden(content, secret_names)
    text = text.removeprefix("\ufeff")
    if content_type.endswith("json"):
        with contextlib.suppress(ValueError, ArithmeticError, RecursionError, ValueRefused):
            return _hidden(_parsed(text, secret_names), secret_names)
    return _hidden(text, secret_names)


def _parsed(text: str, secret_names: Sequence[str]) -> Any:
    secrets = {value for value in map(current_value, secret_names) if len(value) >= MIN_LENGTH}

    def integer(digits: str) -> int | str:
        # A key that is all digits may come back as a number. As text, it is masked.
        return digits if digits in secrets else int(digits)

    def real(digits: str) -> float | Decimal:
        number = float(digits)
        return number if math.isfinite(number) else Decimal(digits)

    return json.loads(text, parse_int=integer, parse_float=real)
