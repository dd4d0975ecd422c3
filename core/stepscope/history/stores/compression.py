"""How a database store compresses bodies: zstd, with a dictionary of the words that every record repeats."""

import contextlib
import math
import struct
from collections.abc import Hashable, Sequence
from itertools import repeat
from operator import truediv
from typing import Any

import zstandard

from stepscope.errors import StoreError
from stepscope.history.store import Record, new_tuple

# Part of format version 1: records cannot be read without these exact bytes.
_DICTIONARY = (
    b'{"status":"running","status":"finished","status":"waiting","head":"topology":"'
    b'{"document":{"topology":"","state":{"shared":{"":{}},"joins":{},"requests":{},"outputs":[],"traffic":{'
    b'"notes":[{"kind":"stdout","text":"\\n"}],"outputs":[{"$":"dataclass","type":"{"$":"model","type":"'
    b'"status":"buffered","reason":"waiting for the fan-in","status":"dropped","reason":" is false"} is true"}'
    b'{"call":{"executor":"","sends":[{"$":"tuple","v":[{"$":"enum","type":"'
    b'{"role":"assistant","content":"text":["set",["state",""],null],["append",["shared","","'
    b'{"parent":"-","step":1,"at":1800000000.0,"calls":[{"executor":"","handler":"","took":1,"changes":[["append",'
    b'["state","",[{"$":"blobs","v":[""]}}],null]]}],"messages":[{"source":"","value":,"routes":[{"target":""}],'
    b'"call":0}]}'
)

MAX_RATIO = 100
"""No body is stored in less than a hundredth of its size, so that a small store cannot unpack to a huge one."""

# Earlier versions packed without that limit. These are how many bytes beyond it they may unpack to, in one store.
_RECORDS_ALLOWANCE = 64 * 2**20
_BLOBS_ALLOWANCE = 384 * 2**20  # a value of the largest size, in base64
_ZSTD_RATIO = 2**15  # zstd packs no better: a block of 128 KB takes at least 4 bytes
_SKIPPABLE_FRAME = 0x184D2A50


class Compression:
    """The compressors and decompressors of one store. They are not thread-safe.

    A body that cannot be unpacked is returned empty, for its checksum to report.
    """

    def __init__(self, store: str) -> None:
        dictionary = zstandard.ZstdCompressionDict(_DICTIONARY, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
        self._record_compressor = zstandard.ZstdCompressor(3, dict_data=dictionary, write_dict_id=False)
        self._blob_compressor = zstandard.ZstdCompressor(1)  # on a few KB, as small as level 3 and quicker
        self._records = _Decompressor(dictionary, _RECORDS_ALLOWANCE, f"The records of {store}")
        self._blobs = _Decompressor(None, _BLOBS_ALLOWANCE, f"The blobs of {store}")

    def pack_record(self, body: bytes) -> bytes:
        return _padded(self._record_compressor.compress(body), len(body))

    def pack_blob(self, body: bytes) -> bytes:
        return _padded(self._blob_compressor.compress(body), len(body))

    def records(self, rows: Sequence[Sequence[Any]]) -> list[Record]:
        """Records from database rows, in which the body is packed."""
        if not rows:
            return []
        kinds, runs, keys, packed, checksums, positions = zip(*rows, strict=True)
        fields = zip(kinds, runs, keys, self._records.unpack(positions, packed), checksums, positions, strict=True)
        return list(map(new_tuple, repeat(Record), fields))

    def blobs(self, rows: Sequence[Sequence[Any]]) -> dict[str, bytes]:
        """Blobs from database rows, each an id's bytes and a packed body."""
        ids = [id.hex() for id, _ in rows]
        return dict(zip(ids, self._blobs.unpack(ids, [packed for _, packed in rows]), strict=True))


def _padded(packed: bytes, size: int) -> bytes:
    """Adds a frame that zstd skips, if the body would break MAX_RATIO."""
    missing = math.ceil(size / MAX_RATIO) - len(packed)
    if missing <= 0:
        return packed
    return packed + struct.pack("<II", _SKIPPABLE_FRAME, missing) + bytes(missing)


class _Decompressor:
    """A decompressor that first adds up the sizes which frames declare, and refuses those that are far too large."""

    def __init__(self, dictionary: zstandard.ZstdCompressionDict | None, allowance: int, subject: str) -> None:
        self._decompress = zstandard.ZstdDecompressor(dict_data=dictionary).decompress
        self._allowance = allowance
        self._subject = subject
        self._used = 0
        self._counted: set[Hashable] = set()

    def unpack(self, names: Sequence[Hashable], packed: Sequence[bytes]) -> list[bytes]:
        # Most reads need no Python code for each body.
        with contextlib.suppress(zstandard.ZstdError, TypeError, ValueError):
            sizes = list(map(zstandard.frame_content_size, packed))
            if min(sizes) >= 0 and max(map(truediv, sizes, map(len, packed))) <= MAX_RATIO:
                return list(map(self._decompress, packed))
        sizes = list(map(_declared_size, packed))
        self._count_excess(
            {name: size - MAX_RATIO * len(each) for name, size, each in zip(names, sizes, packed, strict=True) if size}
        )
        return [self._unpack_one(each) if size else b"" for size, each in zip(sizes, packed, strict=True)]

    def _count_excess(self, excess: dict[Hashable, int]) -> None:
        """Each body counts once, however often it is read."""
        new = {name: size for name, size in excess.items() if size > 0 and name not in self._counted}
        if self._used + sum(new.values()) > self._allowance:
            raise StoreError(
                f"{self._subject} unpack to more than the limit of {MAX_RATIO} times their size "
                f"and {self._allowance // 2**20} MB more."
            )
        self._used += sum(new.values())
        self._counted.update(new)

    def _unpack_one(self, packed: bytes) -> bytes:
        try:
            return self._decompress(packed)
        except zstandard.ZstdError:
            return b""


def _declared_size(packed: bytes) -> int:
    """0 for a frame that is damaged or declares no size."""
    try:
        size = zstandard.frame_content_size(packed)
    except (zstandard.ZstdError, TypeError):
        return 0
    return size if 0 <= size <= _ZSTD_RATIO * len(packed) else 0
