"""A value written out in full, a little at a time."""

import json
from typing import Any

from stepscope.debug.viewers.work import Work
from stepscope.values.codec import Codec
from stepscope.values.data_frames import StoredFrame, is_data_frame
from stepscope.values.display import full_text, plain
from stepscope.values.parts import is_sequence, parts_of, size_of, unwrap
from stepscope.values.tree import CONTAINER_TYPES, Tree, tag_of

_BYTES_DUMPED = 64 * 1024


def raw_text(tree: Tree, limit: int | None = None) -> Work[str]:
    """What `full_text` gives. With `limit`, it stops soon after that many characters."""
    if size_of(tree) is None and tag_of(tree) != "ndarray" and not is_data_frame(tree):
        return full_text(tree)
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, check_circular=False, default=_one_level)
    blocks = []
    pieces = []
    length = 0
    for piece in encoder.iterencode(_Unread(tree)):
        pieces.append(piece)
        length += len(piece)
        if limit is not None and length > limit:
            break
        if len(pieces) == 500:
            blocks.append("".join(pieces))
            pieces.clear()
            yield
    return "".join(blocks + pieces)


class _Unread:
    """A tree that the JSON encoder does not know, and so asks about only when it gets there."""

    __slots__ = ("tree",)

    def __init__(self, tree: Tree) -> None:
        self.tree = tree


def _later(tree: Tree) -> Any:
    return _Unread(tree) if type(tree) in CONTAINER_TYPES else tree


def _one_level(unread: Any) -> Any:
    if not isinstance(unread, _Unread):  # an array, or a row of one
        return list(unread) if unread.ndim > 1 else _later(Codec().encode(unread.tolist()))
    tree = unread.tree
    if is_sequence(tree):
        return list(map(_later, unwrap(tree)[0]))
    if size_of(tree) is not None:
        return {str(part.step): _later(part.tree) for part in parts_of(tree)}
    if is_data_frame(tree):
        return [dict(zip(row, map(_later, row.values()), strict=True)) for row in StoredFrame(tree).records()]
    return Codec().decode(tree) if tag_of(tree) == "ndarray" else plain(tree)


def hex_dump(data: bytes) -> str:
    lines = [f"{at:04x}  {data[at : at + 16].hex(' ')}" for at in range(0, min(len(data), _BYTES_DUMPED), 16)]
    if len(data) > _BYTES_DUMPED:
        lines.append(f"… and {len(data) - _BYTES_DUMPED:,} more bytes")
    return "\n".join(lines)
