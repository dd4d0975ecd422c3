"""Masks the secrets in the values of variables: those of the environment, and those whose name gives them away.

A secret that was seen under its name is masked wherever else it shows. So all values are noted before any is masked.
"""

import base64
from collections.abc import Callable, Iterable
from types import FrameType

from stepscope.runtime.lines.variables.scopes import locals_of
from stepscope.runtime.lines.variables.secret_names import Secrecy, secrecy_of
from stepscope.runtime.lines.variables.secret_texts import SecretTexts
from stepscope.runtime.lines.variables.snapshots import Limits, mapping_tree, snapshot
from stepscope.values.parts import RECORD_TAGS
from stepscope.values.tree import PAYLOAD, TAG, Tree, tag_of

_SEARCHED = Limits(items=200, characters=2_000, parts=500, depth=8)
"""How far a variable that is not shown is searched for secrets."""
_BASE64_TAGS = ("bytes", "bytearray", "str")
_TEXT_TAGS = ("opaque", "Path", "PurePosixPath", "PureWindowsPath")
_CONTAINER_TAGS = ("tuple", "set", "frozenset", "OrderedDict", "Counter", "deque", "defaultdict", "registered")

_TextChange = Callable[[str, Secrecy, bool], str]
"""Is given a text, what its names say about it, and whether a limit has cut it."""


class Masker:
    """The masking of some snapshots that are shown together."""

    def __init__(self) -> None:
        self.texts = SecretTexts()

    def note(self, tree: Tree, secrecy: Secrecy = Secrecy.NONE) -> None:
        _with_texts(tree, secrecy, self._noted)

    def _noted(self, text: str, secrecy: Secrecy, is_cut: bool) -> str:
        self.texts.note(text, secrecy, is_cut)
        return text

    def note_variables(self, variables: Iterable[tuple[str, object]]) -> None:
        """Of live values, by name."""
        for name, value in variables:
            self.note(snapshot(value, _SEARCHED), secrecy_of(name))

    def note_frame(self, frame: FrameType) -> None:
        self.note_variables([each for each in locals_of(frame).items() if type(each[0]) is str])
        self.note_globals(frame)

    def note_globals(self, frame: FrameType) -> None:
        """Those that the frame's code names, and those whose name is a secret's."""
        named = frame.f_code.co_names
        variables = [each for each in list(frame.f_globals.items()) if type(each[0]) is str]
        self.note_variables((name, value) for name, value in variables if name in named or secrecy_of(name))

    def masked(self, tree: Tree, secrecy: Secrecy = Secrecy.NONE) -> Tree:
        return _with_texts(tree, secrecy, self.texts.masked)


def masked_value(tree: Tree, name: str = "", frame: FrameType | None = None) -> Tree:
    """One snapshot without secrets. `name` is its variable or expression. With `frame`, that one's secrets go too."""
    masker = Masker()
    if frame is not None:
        masker.note_frame(frame)
    masker.note(tree, secrecy_of(name))
    return masker.masked(tree, secrecy_of(name))


def secrecy_under(key: Tree, inherited: Secrecy) -> Secrecy:
    """Of the value that has this key."""
    if tag_of(key) == "bytes":
        key = _decoded(key)
    return inherited.under(key) if type(key) is str else inherited


def _decoded(tree: Tree) -> str:
    return base64.b64decode(tree[PAYLOAD]).decode("latin-1")


def _with_texts(tree: Tree, secrecy: Secrecy, change: _TextChange, is_cut: bool = False) -> Tree:
    if type(tree) is str:
        return change(tree, secrecy, is_cut)
    if type(tree) is list:
        return _with_items(tree, secrecy.of_items(), change)
    if type(tree) is not dict:
        return tree
    if TAG not in tree or tree[TAG] == "dict":
        return _with_pairs(tree, secrecy.of_items(), change)
    tag = tree[TAG]
    payload = tree[PAYLOAD]
    if tag in _BASE64_TAGS:
        payload = base64.b64encode(change(_decoded(tree), secrecy, is_cut).encode("latin-1", "replace")).decode()
    elif tag in _TEXT_TAGS:
        payload = change(payload, Secrecy.NONE, False)
    elif tag in RECORD_TAGS and type(payload) is dict and TAG not in payload:
        inherited = secrecy.of_items(is_object=True)
        payload = {name: _with_texts(item, inherited.under(name), change) for name, item in payload.items()}
    elif tag in ("deque", "defaultdict"):
        payload = {**payload, "items": _with_texts(payload["items"], secrecy, change)}
    elif tag in (*_CONTAINER_TAGS, *RECORD_TAGS, "partial"):
        payload = _with_texts(payload, secrecy, change, is_cut=tag == "partial")
    return {**tree, PAYLOAD: payload}


def _with_items(items: list[Tree], inherited: Secrecy, change: _TextChange) -> Tree:
    if inherited is Secrecy.HEADERS and len(items) == 2:  # a header's name and its value
        secrecies = [inherited, secrecy_under(items[0], inherited)]
        return [_with_texts(item, secrecy, change) for item, secrecy in zip(items, secrecies, strict=True)]
    return [_with_texts(item, inherited, change) for item in items]


def _with_pairs(tree: Tree, inherited: Secrecy, change: _TextChange) -> Tree:
    pairs = tree[PAYLOAD] if TAG in tree else tree.items()
    keys = [_with_texts(key, Secrecy.NONE, change) for key, _ in pairs]
    values = [_with_texts(value, secrecy_under(key, inherited), change) for key, value in pairs]
    return mapping_tree(keys, values)
