"""Moves the large parts of a tree into blobs, named by their content, so that each is stored once.

A large list, dict or text becomes `{"$": "blobs", "v": [ids]}`: the value is the blobs' contents joined.
Parts are packed before the whole, so an item packs the same way when it is appended and in a snapshot.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from stepscope.history.document import CheckpointDocument
from stepscope.values.changes import Change, RawPath
from stepscope.values.tree import CONTAINER_TYPES, PAYLOAD, TAG, Tree, dumps, tagged

INLINE_BYTES = 512
MAX_UNFOLDED_BYTES = 2**30
"""The most JSON that one step's record, or one checkpoint's document, may be."""

_CHUNK_BYTES = 4096
_TEXT_CHUNK = 16384
_IDS_PER_BLOB = 64
_GROUP_ENDINGS = "0123"
_LARGEST_GROUP = 16
_LISTS = ("outputs", "made")
_MAX_KNOWN_BLOBS = 50_000
_MAX_REPEATED_BYTES = MAX_UNFOLDED_BYTES * 5 // 4  # the references in blobs count too, and add less than a quarter
_START = b'{"$":"blobs","v":['
_REFERENCE = re.compile(re.escape(_START) + rb'((?:"[0-9a-f]{32}",?)+)\]\}')


def blob_id(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:32]


@dataclass
class _GrowingList:
    """The chunks of a list that are full, and so stay as they are while it grows."""

    items: int = 0
    ids: list[str] = field(default_factory=list)


class Packer:
    """The packer of one writer's values. It remembers the blobs that it has handed out, which are then stored."""

    def __init__(self) -> None:
        self._new: dict[str, bytes] = {}
        self._known: set[str] = set()
        self._packed: dict[RawPath, Tree] = {}
        self._growing: dict[RawPath, _GrowingList] = {}

    def take_blobs(self) -> dict[str, bytes]:
        """The blobs that must be stored with what was packed since the last call."""
        if not self._new:
            return {}
        blobs = self._new
        self._new = {}
        if len(self._known) > _MAX_KNOWN_BLOBS:
            self._known.clear()
        self._known.update(blobs)
        return blobs

    def _blob(self, body: bytes) -> str:
        id = blob_id(body)
        if id not in self._known:
            self._new[id] = body
        return id

    def _reference(self, ids: list[str]) -> Tree:
        while len(ids) > _IDS_PER_BLOB:
            groups = (ids[start : start + _IDS_PER_BLOB] for start in range(0, len(ids), _IDS_PER_BLOB))
            ids = [self._blob(dumps(tagged("blobs", group))) for group in groups]
        return tagged("blobs", ids)

    def pack(self, tree: Tree) -> Tree:
        cls = type(tree)
        if cls is str:
            return tree if len(tree) <= INLINE_BYTES else self._pack_text(tree)
        if (cls is not list and cls is not dict) or (len(tree) < INLINE_BYTES and len(dumps(tree)) <= INLINE_BYTES):
            return tree
        if cls is dict and tree.get(TAG) == "blobs":
            return tree
        parts = tree.copy()
        entries = enumerate(tree) if cls is list else tree.items()
        for key, part in entries:
            if type(part) in CONTAINER_TYPES or (type(part) is str and len(part) > INLINE_BYTES):
                parts[key] = self.pack(part)
        if len(parts) < INLINE_BYTES and len(dumps(parts)) <= INLINE_BYTES:
            return parts
        items = parts if cls is list else parts.items()
        return self._chunked(items, cls, _GrowingList())

    def pack_request(self, tree: Tree) -> Tree:
        """For a model call's arguments, whose lists mostly repeat the items of the call before."""
        if type(tree) is dict and TAG not in tree:
            return self.pack({key: self.pack_request(part) for key, part in tree.items()})
        if type(tree) is list and len(tree) > 1 and type(tree[0]) is dict:
            items = [dumps([item]) for item in tree]
            if sum(map(len, items)) > INLINE_BYTES:
                return self._shared_reference([self._item_blob(*each) for each in zip(tree, items, strict=True)])
        return self.pack(tree)

    def _item_blob(self, item: Tree, body: bytes) -> str:
        return self._blob(body if len(body) <= _TEXT_CHUNK else dumps([self.pack(item)]))

    def _shared_reference(self, ids: list[str]) -> Tree:
        """A tree of blobs in which an id decides where its group ends, so lists that overlap share most groups."""
        ungrouped: list[str] = []
        while len(ids) > 1:
            groups = []
            group: list[str] = []
            for id in ids:
                group.append(id)
                if len(group) == _LARGEST_GROUP or (len(group) > 1 and id[-1] in _GROUP_ENDINGS):
                    groups.append(self._blob(dumps(tagged("blobs", group))))
                    group = []
            ungrouped = group + ungrouped
            ids = groups
        return tagged("blobs", ids + ungrouped)

    def _pack_text(self, text: str) -> Tree:
        if len(text) > _TEXT_CHUNK:
            pieces = (text[start : start + _TEXT_CHUNK] for start in range(0, len(text), _TEXT_CHUNK))
            return self._reference([self._blob(dumps(piece)) for piece in pieces])
        return {TAG: "blobs", PAYLOAD: [self._blob(dumps(text))]}

    def _pack_list(self, items: list[Tree], sealed: _GrowingList) -> Tree:
        return self._chunked(map(self.pack, items[sealed.items :]), list, sealed)

    def _chunked(
        self, items: Iterable[Tree], container_type: Callable[[list[Tree]], Tree], sealed: _GrowingList
    ) -> Tree:
        chunk: list[Tree] = []
        size = 0
        for item in items:
            chunk.append(item)
            size += len(dumps(item))
            if size >= _CHUNK_BYTES:
                sealed.ids.append(self._blob(dumps(container_type(chunk))))
                sealed.items += len(chunk)
                chunk = []
                size = 0
        if not sealed.ids and size <= INLINE_BYTES:
            return container_type(chunk)
        ids = list(sealed.ids)
        if chunk:
            ids.append(self._blob(dumps(container_type(chunk))))
        return self._reference(ids)

    def track_changes(self, changes: Iterable[Change]) -> None:
        """Keep track of which values the next snapshot must pack again."""
        for change in changes:
            # A value is a whole list of the document, or lies at (section, owner, key).
            depth = 1 if change.path[0] in _LISTS else 3
            key = change.path[:depth]
            if len(key) < 3 and key[0] in ("state", "shared"):
                self._packed.clear()
                self._growing.clear()
            self._packed.pop(key, None)
            if change.op != "append" or len(change.path) > len(key):
                self._growing.pop(key, None)

    def pack_document(self, document: CheckpointDocument) -> dict[str, Tree]:
        """The cost depends on what changed since the last time, not on the size of the document."""
        packed: dict[str, Tree] = {}
        content: Tree
        for section, content in document.items():
            if section in ("state", "shared"):
                packed[section] = {
                    owner: {key: self._pack_value((section, owner, key), item) for key, item in values.items()}
                    for owner, values in content.items()
                }
            elif section in _LISTS:
                packed[section] = self._pack_value((section,), content)
            else:
                packed[section] = content
        # Packing what is already packed moves only large groups of small values.
        return {section: self.pack(content) for section, content in packed.items()}

    def _pack_value(self, key: RawPath, tree: Tree) -> Tree:
        if key not in self._packed:
            if type(tree) is list:
                self._packed[key] = self._pack_list(tree, self._growing.setdefault(key, _GrowingList()))
            else:
                self._packed[key] = self.pack(tree)
        return self._packed[key]


def _ids_in(listed: bytes) -> list[str]:
    return listed.decode().replace('"', "").split(",")


def referenced_blobs(body: bytes) -> list[str]:
    """Quotes inside JSON text are escaped, so no user's text can look like a reference."""
    if _START not in body:
        return []
    return [id for listed in _REFERENCE.findall(body) for id in _ids_in(listed)]


def fetch_blobs(bodies: Iterable[bytes], fetch: Callable[[Collection[str]], dict[str, bytes]]) -> dict[str, bytes]:
    """All blobs that `bodies` need, fetched in one batch for each level of nesting."""
    found: dict[str, bytes] = {}
    while wanted := {id for body in bodies for id in referenced_blobs(body) if id not in found}:
        fetched = fetch(wanted)
        found |= fetched
        bodies = fetched.values()
    return found


def needs_more_blobs(body: bytes, fetch: Callable[[Collection[str]], dict[str, bytes]], most: int) -> bool:
    """Whether it unfolds from more than `most` blobs. No more than that are fetched to find out."""
    bodies: Iterable[bytes] = [body]
    while wanted := [id for each in bodies for id in referenced_blobs(each)]:
        most -= len(wanted)
        if most < 0:
            return True
        bodies = fetch(set(wanted)).values()
    return False


class Unpacker:
    """The inverse of Packer: it replaces the references in a record's body with the contents of their blobs."""

    def __init__(self, blobs: dict[str, bytes]) -> None:
        self._blobs = blobs
        self._sizes: dict[str, int] = {}
        self._errors: dict[bytes, Exception] = {}

    def is_too_large(self, bodies: Sequence[bytes], checkpoints: int) -> bool:
        """Whether blobs that come again and again make these unfold to more than so many checkpoints may hold."""
        size = 0
        for body in bodies:
            try:
                size += self._size_of_blobs(body)
            except (KeyError, RecursionError) as error:
                self._errors[body] = error
        return size - sum(map(_weight, self._blobs.values())) > checkpoints * _MAX_REPEATED_BYTES

    def _size_of_blobs(self, body: bytes) -> int:
        ids = referenced_blobs(body)
        for id in ids:
            if id not in self._sizes:
                self._sizes[id] = _weight(self._blobs[id]) + self._size_of_blobs(self._blobs[id])
        return sum(self._sizes[id] for id in ids)

    def unpack(self, body: bytes) -> bytes:
        """Only after `is_too_large`. Raises KeyError for a blob that is missing."""
        if _START not in body:
            return body
        if body in self._errors:
            raise self._errors[body]
        unfolded = bytearray()
        self._write(body, unfolded, 0)
        return bytes(unfolded)

    def _write(self, body: bytes, unfolded: bytearray, skipped: int) -> None:
        """Adds `body` without its first `skipped` bytes. No part is copied twice, however deep it lies."""
        if _START not in body:
            unfolded += body[skipped:]
            return
        start, *rest = _REFERENCE.split(body)
        unfolded += start[skipped:]
        if start:
            skipped = 0
        for listed, following in zip(rest[::2], rest[1::2], strict=True):
            first, *others = _ids_in(listed)
            self._write(self._blobs[first], unfolded, skipped)
            for id in others:
                # Two parts are joined by dropping the closing and the opening quote or bracket between them.
                is_text = unfolded.endswith(b'"')
                unfolded[-1:] = b"" if is_text else b","
                self._write(self._blobs[id], unfolded, 1)
            unfolded += following
            skipped = 0


def _weight(blob: bytes) -> int:
    """A tiny blob takes more time to unfold than its size says."""
    return max(len(blob), INLINE_BYTES // 2)
