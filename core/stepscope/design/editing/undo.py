"""A design's text, what it means, and the texts before it. Undo brings back an earlier text."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stepscope.design.checking.problems import problems_of
from stepscope.design.checking.resolving import ResolvedDesign, resolve
from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope.design.model.connections import Connection
from stepscope.design.model.design import Design, DesignError, Problem
from stepscope.design.topology import connections_of, topology_of
from stepscope.design.yaml.reading import read_tree
from stepscope.design.yaml.syntax import YamlNode, parse
from stepscope.design.yaml.textfile import check_size
from stepscope.graph.topology import Topology


class _UndoStep(NamedTuple):
    """A text to go back to, and the name of the edit that replaced it."""

    label: str
    text: str
    merge_key: object = None


class Revision:
    """One version of a design's text, and what it means. Unreadable text has no `root`, and an empty design."""

    def __init__(self, text: str, path: Path, root: YamlNode | None = None) -> None:
        self.text = text
        self.root: YamlNode | None = None
        self.is_blank = False
        try:
            tree = root or parse(text, path)
            self.is_blank = tree.is_null
            self.resolved = resolve(read_tree(tree, path))
            self.root = tree
        except DesignError as error:
            self.resolved = ResolvedDesign(Design(path), error.problems)

    @cached_property
    def problems(self) -> list[Problem]:
        if self.root is None:
            return self.resolved.problems
        return problems_of(self.resolved)

    @cached_property
    def topology(self) -> Topology:
        return topology_of(self.resolved)


class UndoableDesign:
    """A design's current text, with its undo and redo stacks. All else is derived from that text."""

    def __init__(self, text: str, path: Path) -> None:
        self.path = path
        self._current = Revision(text, path)
        self._merge_base = self._current
        self._undo: list[_UndoStep] = []
        self._redo: list[_UndoStep] = []

    def _on_change(self) -> None:
        """Called when the text may have changed."""

    @property
    def text(self) -> str:
        return self._current.text

    @property
    def design(self) -> Design:
        return self._current.resolved.design

    @property
    def entries(self) -> Mapping[str, CatalogueEntry]:
        """What each executor uses, if that can be found."""
        return self._current.resolved.entries

    @property
    def problems(self) -> list[Problem]:
        return self._current.problems

    @property
    def topology(self) -> Topology:
        return self._current.topology

    @property
    def connections(self) -> list[Connection]:
        """`connections[i]` is `topology.edges[i]`. The edges after them are inside sub-workflows."""
        return connections_of(self._current.resolved)

    @property
    def is_editable(self) -> bool:
        """False while the text is not YAML, or is of a newer version. `problems` says why."""
        return self._current.root is not None or self._current.is_blank

    def refresh(self) -> None:
        """Reads the Python files and designs that this one uses again."""
        self._current = Revision(self.text, self.path, self._current.root)

    @property
    def undo_label(self) -> str | None:
        if self._undo:
            return self._undo[-1].label
        return None

    @property
    def redo_label(self) -> str | None:
        if self._redo:
            return self._redo[-1].label
        return None

    def undo(self) -> None:
        self._pop_step(self._undo, self._redo)

    def redo(self) -> None:
        self._pop_step(self._redo, self._undo)

    def _pop_step(self, origin: list[_UndoStep], other: list[_UndoStep]) -> None:
        """Goes to the text on top of `origin`, and puts the current one on `other`."""
        if origin:
            step = origin.pop()
            other.append(_UndoStep(step.label, self.text))
            self._set_text(step.text)

    @contextlib.contextmanager
    def transaction(self, merge_key: object = None) -> Iterator[None]:
        """The edits inside are one step of undo, or none if one is refused.

        They replace the previous step if that had the same `merge_key`. So a value that is typed key by key
        changes the file as if it had been given at once.
        """
        old_undo = list(self._undo)
        old_redo = list(self._redo)
        old_revision = self._current
        if merge_key is not None and not self._redo and self._undo and self._undo[-1].merge_key == merge_key:
            text = self._undo.pop().text
            known = self._merge_base
            self._current = Revision(text, self.path, known.root if known.text == text else None)
        depth = len(self._undo)
        base = self._current
        self._merge_base = base
        try:
            yield
        except BaseException:
            self._undo = old_undo
            self._redo = old_redo
            self._current = old_revision
            self._on_change()
            raise
        self._undo[depth:] = [
            first._replace(merge_key=merge_key) for first in self._undo[depth : depth + 1] if first.text != self.text
        ]
        if self._current is base and base is not old_revision:
            self._on_change()

    def _commit(self, label: str, text: str, root: YamlNode | None = None) -> None:
        if text != self.text:
            check_size(text.encode(), self.path)
            self._undo.append(_UndoStep(label, self.text))
            self._redo.clear()
            self._set_text(text, root)

    def _set_text(self, text: str, root: YamlNode | None = None) -> None:
        self._current = Revision(text, self.path, root)
        self._on_change()

    def _move_to(self, path: Path, text: str) -> None:
        """If the text changes too, the earlier ones are dropped, as their relative paths do not fit the new folder."""
        if text != self.text:
            self._undo = []
            self._redo = []
        self.path = path
        self._current = Revision(text, path)
