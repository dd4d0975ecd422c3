"""How a database store compresses bodies: zstd, primed with the words that every record repeats."""

from functools import partial

import zstandard

from stepscope.values.tree import MAX_BYTES

# Part of format version 1: records cannot be read without these exact bytes.
_PRIMER = (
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
_LARGEST_BODY = 8 * MAX_BYTES


class Compression:
    """Not thread-safe. A body that cannot be unpacked is returned empty, for its checksum to report."""

    def __init__(self) -> None:
        primer = zstandard.ZstdCompressionDict(_PRIMER, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
        self.pack_record = zstandard.ZstdCompressor(3, dict_data=primer, write_dict_id=False).compress
        self.pack_blob = zstandard.ZstdCompressor(3).compress
        self.unpack_record = partial(_unpack, zstandard.ZstdDecompressor(dict_data=primer))
        self.unpack_blob = partial(_unpack, zstandard.ZstdDecompressor())


def _unpack(decompressor: zstandard.ZstdDecompressor, packed: bytes) -> bytes:
    try:
        return decompressor.decompress(packed) if 0 <= zstandard.frame_content_size(packed) <= _LARGEST_BODY else b""
    except (zstandard.ZstdError, TypeError):
        return b""
