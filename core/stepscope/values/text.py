"""Turns bytes into text. Libraries tell the encoding, and never by statistics, which misread short texts."""

import json

_ANY_BYTES = "iso-ir-100"
"""A name of Latin-1 that no content declares. All bytes are valid in it."""


def encoding_of(data: bytes) -> str:
    """The encoding of a file that Stepscope reads: UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    Decoding with it drops the mark, and raises UnicodeDecodeError for a file in any other encoding.
    """
    return json.detect_encoding(data)


def decoded_text(data: bytes, encodings: list[str]) -> str | None:
    """The text of content that may be in a code page. None if it has no mark, and is in none of the `encodings`."""
    from bs4.dammit import UnicodeDammit

    if not data:  # the library takes an empty text for a failure
        return ""
    # The last encoding keeps the library from going on to statistics, and from replacing bytes.
    decoded = UnicodeDammit(data, user_encodings=[*encodings, _ANY_BYTES])
    return None if decoded.original_encoding == _ANY_BYTES else decoded.unicode_markup
