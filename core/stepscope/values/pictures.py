"""Pictures among stored values, known by their first bytes. Nothing here draws or unpacks one."""

import base64
import binascii
import struct
from typing import NamedTuple

from stepscope.values.tree import PAYLOAD, Tree, tag_of

_HEAD = 128_000
"""How many characters of Base64 are read. A JPEG's size comes after its metadata."""
_BASE64_STARTS = ("iVBORw0KGg", "R0lGOD", "/9j/", "UklGR")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class PictureHeader(NamedTuple):
    """What the start of a picture says about it. The sizes are 0 if it does not say them."""

    format: str
    width: int = 0
    height: int = 0

    def __str__(self) -> str:
        if self.width and self.height:
            return f"{self.format} picture, {self.width} × {self.height}"
        return f"{self.format} picture"


def picture_header(tree: Tree) -> PictureHeader | None:
    """Of bytes, Base64 or a `data:` URL that hold a picture."""
    encoded = "".join(_encoded(tree, _HEAD).split())
    try:
        return _header(base64.b64decode(encoded[: len(encoded) // 4 * 4]))
    except (binascii.Error, struct.error, ValueError):
        return None  # it only begins like a picture


def picture_bytes(tree: Tree) -> bytes:
    """Of a value that has a `picture_header`. Raises ValueError if the rest of it is not Base64."""
    return base64.b64decode(_encoded(tree, None) + "==")


def _encoded(tree: Tree, limit: int | None) -> str:
    if tag_of(tree) in ("bytes", "bytearray"):
        return str(tree[PAYLOAD][:limit])
    if type(tree) is not str:
        return ""
    if tree.startswith("data:image/"):
        return tree[:limit].partition(";base64,")[2]
    return tree[:limit] if tree.startswith(_BASE64_STARTS) else ""


def _header(data: bytes) -> PictureHeader | None:
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return PictureHeader("PNG", *struct.unpack_from(">II", data, 16))
    if data.startswith((b"GIF87a", b"GIF89a")):
        return PictureHeader("GIF", *struct.unpack_from("<HH", data, 6))
    if data.startswith(b"\xff\xd8\xff"):
        return PictureHeader("JPEG", *_jpeg_size(data))
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return PictureHeader("WebP")
    if data.startswith(b"BM") and data[6:10] == bytes(4):
        return PictureHeader("BMP")
    return None


def _jpeg_size(data: bytes) -> tuple[int, int]:
    place = 2
    while place + 9 <= len(data) and data[place] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, place + 1)
        if marker in _JPEG_FRAMES:
            return width, height
        place += 2 + length
    return 0, 0
