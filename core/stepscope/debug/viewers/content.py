"""What a value is to a reader, and so which viewers fit it."""

import base64
import re
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from stepscope.debug.agents.artifacts import ArtifactRef, artifact_in, text_of
from stepscope.debug.viewers.raw_text import hex_dump
from stepscope.debug.viewers.tables import RecordTable, ValueTable, table_in
from stepscope.values.codec import Codec
from stepscope.values.display import counted
from stepscope.values.json_text import json_in
from stepscope.values.parts import is_sequence, parts_of, size_of, type_name
from stepscope.values.paths import Steps
from stepscope.values.pictures import picture_header
from stepscope.values.summaries import summary
from stepscope.values.tree import MISSING, PAYLOAD, Tree, tag_of, tagged

_CHARACTERS_SAMPLED = 5000
_PARTS_SEARCHED = 2000
_MOST_PARTS = 200
_BLOCK_KEYS = frozenset(("image_url", "url", "uri", "source", "data", "base64", "inline_data", "image", "bytes"))
_MARKDOWN_SIGN = re.compile(
    r"\A#{1,6} \S|^#{2,6} \S|^```|^> \S|^ {0,3}(?:[-*]|\d{1,3}\.) \S.*\n {0,3}(?:[-*]|\d{1,3}\.) \S|^\|? ?:?-{3,}:? ?\|"
    r"|(?<![A-Za-z0-9)])\*\*[^\s*][^*\n]{0,200}\*\*|`[^`\n]{1,200}`|\[[^\[\]\n]{1,200}\]\(http",
    re.MULTILINE,
)


class Viewer(StrEnum):
    """A way to show a value, by the name that the user sees."""

    MARKDOWN = "Markdown"
    TEXT = "Text"
    BYTES = "Bytes"
    PICTURE = "Picture"
    TABLE = "Table"
    TREE = "Tree"
    JSON = "JSON"
    RAW = "Raw"


@dataclass
class Content:
    """A value, with what each of the viewers that fit it shows. The best of them comes first, and Raw last."""

    raw: Tree
    viewers: list[Viewer] = field(default_factory=list)
    text: str = ""
    structure: Tree = MISSING
    """For the tree: the value itself, or what its JSON spells."""
    table: ValueTable | None = None
    pictures: dict[Steps, Tree] = field(default_factory=dict)


def content_of(tree: Tree) -> Content:
    content = Content(tree)
    kept = tree[PAYLOAD] if tag_of(tree) == "partial" else tree
    if picture_header(tree):
        content.pictures = {(): tree}
        content.viewers.append(Viewer.PICTURE)
    elif type(kept) is str:
        _add_text(content, kept)
    elif tag_of(kept) in ("bytes", "bytearray"):
        _add_bytes(content, base64.b64decode(kept[PAYLOAD]), "")
    else:
        _add_structure(content, tree, Viewer.TREE)
    content.viewers.append(Viewer.RAW)
    return content


def content_of_artifact(reference: Tree, artifact: ArtifactRef, data: bytes) -> Content:
    """The raw form of a text is that text, and of anything else the `reference` that the state holds."""
    content = Content(reference)
    if picture_header(Codec().encode(data[:32])):
        content.pictures = {(): Codec().encode(data)}
        content.viewers.append(Viewer.PICTURE)
    else:
        _add_bytes(content, data, artifact.media_type)
        if Viewer.BYTES not in content.viewers:
            content.raw = content.text
    content.viewers.append(Viewer.RAW)
    return content


def old_table_in(tree: Tree) -> ValueTable | None:
    """The table to compare with. An empty list counts as one, so that the first rows show as added."""
    return RecordTable([], {}) if tree == [] else content_of(tree).table


def size_remark(tree: Tree) -> str:
    """What the viewers do not say themselves about a value's kind and size."""
    if (artifact := artifact_in(tree)) is not None:
        return f"{artifact} · {artifact.media_type}"
    if tag_of(tree) == "partial":
        return "only its beginning was kept"
    if tag_of(tree) == "ndarray":
        dtype = Codec().decode(tagged("ndarray", tree[PAYLOAD] | {"shape": [0], "data": ""})).dtype
        return f"{summary(tree)}, {dtype.name}"
    if type(tree) is str:
        return "" if picture_header(tree) else counted(len(tree), "character")
    return "" if tree is MISSING or type(tree) is list else type_name(tree)


def _add_bytes(content: Content, data: bytes, media_type: str) -> None:
    text = text_of(data, media_type)
    if text is None:
        content.text = hex_dump(data)
        content.viewers.append(Viewer.BYTES)
    else:
        _add_text(content, text, media_type)


def is_markdown(text: str) -> bool:
    """Whether its beginning has any of Markdown's marks."""
    return _MARKDOWN_SIGN.search(text[:_CHARACTERS_SAMPLED]) is not None


def _add_text(content: Content, text: str, media_type: str = "") -> None:
    content.text = text
    if spelled := json_in(text):
        _add_structure(content, spelled, Viewer.JSON)
    elif media_type.startswith("text/markdown") or is_markdown(text):
        content.viewers.append(Viewer.MARKDOWN)
    else:
        content.viewers.append(Viewer.TEXT)


def _add_structure(content: Content, tree: Tree, tree_viewer: Viewer) -> None:
    content.table = table_in(tree)
    if content.table is not None:
        content.viewers.append(Viewer.TABLE)
    if size_of(tree):
        content.structure = tree
        content.viewers.append(tree_viewer)
        content.pictures = _pictures_in(tree)
    if content.pictures:
        is_block = all(_BLOCK_KEYS.issuperset(steps) for steps in content.pictures)
        is_album = is_sequence(tree) and all(len(steps) == 1 for steps in content.pictures)
        content.viewers.insert(0 if is_block or is_album else len(content.viewers), Viewer.PICTURE)


def _pictures_in(tree: Tree) -> dict[Steps, Tree]:
    """Such as the image blocks of a chat message, whatever its provider. The search is bounded."""
    pictures = {}
    pending: deque[tuple[Steps, Tree]] = deque([((), tree)])
    room = _PARTS_SEARCHED
    while pending and room > 0:
        steps, holder = pending.popleft()
        for part in islice(parts_of(holder), _MOST_PARTS):
            room -= 1
            if size_of(part.tree):
                pending.append(((*steps, part.step), part.tree))
            elif picture_header(part.tree):
                pictures[*steps, part.step] = part.tree
    return pictures
