"""Tells the ids and times that a framework makes up, which differ in every run, from those of the user's code."""

import contextlib
import functools
import inspect
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar

from stepscope.graph.object_fingerprints import is_users_module
from stepscope.values.tree import PAYLOAD, TAG, TYPE, Tree
from stepscope.values.type_names import split_name

_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,32})")
_KNOWN_BY = 8
"""An id is known by its first digits, since some are cut short."""
_GENERATORS = ("uuid1", "uuid4", "uuid6", "uuid7")
_GO_BETWEENS = ("uuid", "uuid_utils", "pydantic", "pydantic_core", "dataclasses", "attr", __name__.partition(".")[0])
"""The packages that make an id only for their caller, as a field's default."""
_STAMPS = frozenset(("created_at", "updated_at", "timestamp"))
_OWN_IDS = frozenset(("id", "message_id"))


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class MadeUpValues:
    """The knowledge of who made each UUID while `watching` lasted."""

    since_start: ClassVar["MadeUpValues | None"] = None
    """In a process that is only for a replay, it has watched since before the user's code was loaded."""

    def __init__(self) -> None:
        self._by_libraries: set[str] = set()
        self._by_user: set[str] = set()

    @classmethod
    def watch_from_start(cls) -> None:
        if cls.since_start is None:
            cls.since_start = cls()
            cls.since_start._patch()

    def _patch(self) -> dict[str, Any]:
        """The class is patched, since code that has imported `uuid4` by name would miss a patch of that."""
        originals = {name: vars(uuid.UUID)[name] for name in ("__init__", "_from_int") if name in vars(uuid.UUID)}
        for name, original in originals.items():
            noting = self._noting(getattr(original, "__func__", original))
            setattr(uuid.UUID, name, classmethod(noting) if isinstance(original, classmethod) else noting)
        return originals

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        originals = {} if self is self.since_start else self._patch()
        try:
            yield
        finally:
            for name, original in originals.items():
                setattr(uuid.UUID, name, original)

    def _noting(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def make_and_note(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            made = make(owner, *args, **kwargs)
            frame = inspect.currentframe()
            if frame and frame.f_back and frame.f_back.f_code.co_name in _GENERATORS:
                self._note(made or owner, frame.f_back)
            return made

        return make_and_note

    def _note(self, id: uuid.UUID, frame: FrameType) -> None:
        while frame.f_back is not None and _package_of(frame) in _GO_BETWEENS:
            frame = frame.f_back
        is_users = is_users_module(frame.f_globals.get("__name__", ""))
        (self._by_user if is_users else self._by_libraries).add(id.hex[:_KNOWN_BY])

    def aligned(self, recorded: Tree, replayed: Tree) -> Tree:
        """`replayed`, with the recording's value in each place where the framework has made up another."""
        if type(recorded) is not type(replayed) or recorded == replayed:
            return replayed
        if type(replayed) is str:
            return recorded if self._is_alike(recorded, replayed, self._by_libraries.__contains__) else replayed
        if type(replayed) is list:
            return [*map(self.aligned, recorded, replayed), *replayed[len(recorded) :]]
        if type(replayed) is not dict:
            return replayed
        if "kept" in recorded.get("more", ()) and TAG in recorded and recorded.get(TYPE) == replayed.get(TYPE):
            return recorded  # it could not be stored, so there is nothing to compare
        fields = self._aligned_fields(recorded, replayed)
        if _is_librarys_object(recorded) and _is_librarys_object(replayed) and recorded[TAG] == replayed[TAG]:
            fields[PAYLOAD] = self._with_recorded_stamps(recorded[PAYLOAD], fields[PAYLOAD])
            fields = _with_recorded_unset(recorded, fields)
        return fields

    def _aligned_fields(self, recorded: dict[str, Tree], replayed: dict[str, Tree]) -> dict[str, Tree]:
        """A key may be an id too."""
        gone = [key for key in recorded if key not in replayed]
        new = [key for key in replayed if key not in recorded]
        renamed = {key: self.aligned(old, key) for old, key in zip(gone, new, strict=False)}
        fields = {renamed.get(key, key): tree for key, tree in replayed.items()}
        return {key: self.aligned(recorded[key], tree) if key in recorded else tree for key, tree in fields.items()}

    def _with_recorded_stamps(self, recorded: dict[str, Tree], replayed: dict[str, Tree]) -> dict[str, Tree]:
        """Compiled code makes some of a library's own ids, unseen."""
        stamps = {name: recorded[name] for name in _STAMPS & recorded.keys() & replayed.keys()}
        for name in _OWN_IDS & recorded.keys() & replayed.keys():
            old, new = recorded[name], replayed[name]
            if type(old) is type(new) is str and self._is_alike(old, new, lambda id: id not in self._by_user):
                stamps[name] = old
        return replayed | stamps

    def _is_alike(self, recorded: str, replayed: str, is_made_up: Callable[[str], bool]) -> bool:
        """Whether two texts differ only in ids that are made up."""
        old = _ID.split(recorded)
        new = _ID.split(replayed)
        if old[::2] != new[::2]:
            return False
        ids = zip(old[1::2], new[1::2], strict=True)
        return all(before == now or is_made_up(now[:_KNOWN_BY]) for before, now in ids)


def _with_recorded_unset(recorded: dict[str, Tree], replayed: dict[str, Tree]) -> dict[str, Tree]:
    """Which fields of its model a library has left at their defaults depends on the way by which it made the object."""
    if not all(each.get("more", {}).keys() <= {"unset"} for each in (recorded, replayed)):
        return replayed
    return {key: tree if key == "more" else replayed[key] for key, tree in recorded.items()}


def _is_librarys_object(tree: dict[str, Tree]) -> bool:
    if TAG not in tree or TYPE not in tree or type(tree.get(PAYLOAD)) is not dict:
        return False
    module, _ = split_name(tree[TYPE])
    return module in sys.modules and not is_users_module(module)
