"""Large texts and files, stored once under their hash, beside the checkpoints that refer to them."""

import hashlib

from stepscope.errors import NotFoundError, ValueRefused
from stepscope.history.packing import Packer
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import ContentRecord
from stepscope.history.store import Lease
from stepscope.values.codec import Codec


def store_content(record_store: RecordStore, root: str, data: bytes | str, lease: Lease | None) -> str:
    """Store `data` in the history tree of the run `root`, unless it is there already. Returns its id."""
    id = content_id(data)
    if not record_store.raw(ContentRecord, root, first=id, last=id):
        packer = Packer()
        record = record_of(root, id, ContentRecord(packer.pack(Codec().encode(data, "The content"))))
        record_store.call(record_store.store.append, [record], packer.take_blobs(), lease)
    return id


def content_id(data: bytes | str) -> str:
    """The SHA-256 of the bytes. That of a text ends in `t`, so that each comes back as what it was."""
    if type(data) not in (bytes, str):
        raise ValueRefused(f"Content is bytes or text, not a {type(data).__name__}.")
    if isinstance(data, str):
        return hashlib.sha256(data.encode(errors="surrogatepass")).hexdigest() + "t"
    return hashlib.sha256(data).hexdigest()


def read_content(record_store: RecordStore, root: str, id: str) -> bytes | str:
    found = None
    if isinstance(id, str) and id.isascii():
        found = record_store.get(ContentRecord, root, id)
    if found is None:
        raise NotFoundError(f"The history of run {root} has no content {id!r}.")
    data: bytes | str = Codec().decode(found.data)
    return data
