"""How a database store compresses bodies: zstd, with a dictionary of the words that every record repeats."""

import contextlib
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any

import zstandard

from stepscope.history.store import Record, new_tuple
from stepscope.values.tree import MAX_BYTES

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
_MAX_BODY_BYTES = 8 * MAX_BYTES


class Compression:
    """The compressors and decompressors of one store. They are not thread-safe.

    A body that cannot be unpacked is returned empty, for its checksum to report.
    """

    def __init__(self) -> None:
        dictionary = zstandard.ZstdCompressionDict(_DICTIONARY, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
        self.pack_record = zstandard.ZstdCompressor(3, dict_data=dictionary, write_dict_id=False).compress
        self.pack_blob = zstandard.ZstdCompressor(1).compress  # on a few KB, as small as level 3 and quicker
        self._record_decompressor = zstandard.ZstdDecompressor(dict_data=dictionary)
        self.unpack_blob = partial(_unpack, zstandard.ZstdDecompressor())

    def records(self, rows: Sequence[Sequence[Any]]) -> list[Record]:
        """Records from database rows, in which the body is packed. It runs no Python code for each."""
        if not rows:
            return []
        kinds, runs, keys, packed, checksums, positions = zip(*rows, strict=True)
        fields = zip(kinds, runs, keys, self._bodies(packed), checksums, positions, strict=True)
        return list(map(new_tuple, repeat(Record), fields))

    def _bodies(self, packed: Sequence[bytes]) -> list[bytes]:
        with contextlib.suppress(zstandard.ZstdError, TypeError):  # then one by one, to tell which
            sizes = set(map(zstandard.frame_content_size, packed))
            if min(sizes) >= 0 and max(sizes) <= _MAX_BODY_BYTES:
                return list(map(self._record_decompressor.decompress, packed))
        return [_unpack(self._record_decompressor, each) for each in packed]


def _unpack(decompressor: zstandard.ZstdDecompressor, packed: bytes) -> bytes:
    try:
        if 0 <= zstandard.frame_content_size(packed) <= _MAX_BODY_BYTES:
            return decompressor.decompress(packed)
    except (zstandard.ZstdError, TypeError):
        pass
    return b""
