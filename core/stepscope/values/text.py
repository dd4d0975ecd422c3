"""Turns bytes into text. Libraries tell the encoding, and never by statistics, which misread short texts."""

import json
import math


def encoding_of(data: bytes) -> str:
    """The encoding of a file that Stepscope reads: UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    Decoding with it drops the mark, and raises UnicodeDecodeError for a file in any other encoding.
    """
    return json.detect_encoding(data)


def decoded_text(data: bytes, allowed: list[str]) -> str | None:
    """The text of content that may be in a code page. None if it is in none of the `allowed` encodings."""
    import charset_normalizer

    # With a sample of one byte and no threshold, what decides is the mark and whether all the bytes are valid.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=allowed, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    return None if match is None else str(match)
