"""A design's text, what it means, and the texts before it. The text is the truth: undo brings one back."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stepscope.design.checking.builtin_entries import Entry
from stepscope.design.checking.problems import problems_of
from stepscope.design.checking.resolving import Resolved, resolve
from stepscope.design.model.design import Design, DesignError, Problem
from stepscope.design.model.topology import arrows_of, topology_of
from stepscope.design.model.wiring import Arrow
from stepscope.design.yaml.reading import read_tree
from stepscope.design.yaml.syntax import Node, parse
from stepscope.design.yaml.textfile import check_size
from stepscope.graph.topology import Topology


class _Step(NamedTuple):
    label: str
    text: str
    series: object = None


class Version:
    """One text, and what it means. A text that cannot be read has no `root`, and an empty design."""

    def __init__(self, text: str, path: Path, root: Node | None = None) -> None:
        self.text = text
        self.root: Node | None = None
        self.is_blank = False
        try:
            tree = root or parse(text, path)
            self.is_blank = tree.is_null
            self.resolved = resolve(read_tree(tree, path))
            self.root = tree
        except DesignError as error:
            self.resolved = Resolved(Design(path), error.problems)

    @cached_property
    def problems(self) -> list[Problem]:
        return problems_of(self.resolved) if self.root else self.resolved.problems

    @cached_property
    def topology(self) -> Topology:
        return topology_of(self.resolved)


class Revisions:
    def __init__(self, text: str, path: Path) -> None:
        self.path = path
        self._now = self._before_series = Version(text, path)
        self._undo: list[_Step] = []
        self._redo: list[_Step] = []

    def _note_change(self) -> None:
        """Called when the text may have become another."""

    @property
    def text(self) -> str:
        return self._now.text

    @property
    def design(self) -> Design:
        return self._now.resolved.design

    @property
    def entries(self) -> Mapping[str, Entry]:
        """What each executor uses, if that can be found."""
        return self._now.resolved.entries

    @property
    def problems(self) -> list[Problem]:
        return self._now.problems

    @property
    def topology(self) -> Topology:
        return self._now.topology

    @property
    def arrows(self) -> list[Arrow]:
        """`arrows[i]` is `topology.edges[i]`. The edges after them are inside sub-workflows."""
        return arrows_of(self._now.resolved)

    @property
    def is_editable(self) -> bool:
        """False while the text is not YAML, or is of a newer version. `problems` says why."""
        return self._now.root is not None or self._now.is_blank

    def refresh(self) -> None:
        """Look again at the Python files and designs that this one uses."""
        self._now = Version(self.text, self.path, self._now.root)

    @property
    def undo_label(self) -> str | None:
        return self._undo[-1].label if self._undo else None

    @property
    def redo_label(self) -> str | None:
        return self._redo[-1].label if self._redo else None

    def undo(self) -> None:
        self._travel(self._undo, self._redo)

    def redo(self) -> None:
        self._travel(self._redo, self._undo)

    def _travel(self, origin: list[_Step], other: list[_Step]) -> None:
        if origin:
            step = origin.pop()
            other.append(_Step(step.label, self.text))
            self._show(step.text)

    @contextlib.contextmanager
    def as_one(self, series: object = None) -> Iterator[None]:
        """The edits inside are one step of undo, or none if one is refused.

        They take the place of the step before if that was of the same `series`. So a value that is typed key by key
        changes the file as if it had been given at once.
        """
        before = list(self._undo), list(self._redo), self._now
        if series is not None and not self._redo and self._undo and self._undo[-1].series == series:
            text = self._undo.pop().text
            known = self._before_series
            self._now = Version(text, self.path, known.root if known.text == text else None)
        depth = len(self._undo)
        base = self._before_series = self._now
        try:
            yield
        except BaseException:
            self._undo, self._redo, self._now = before
            self._note_change()
            raise
        self._undo[depth:] = [
            first._replace(series=series) for first in self._undo[depth : depth + 1] if first.text != self.text
        ]
        if self._now is base and base is not before[2]:
            self._note_change()

    def _commit(self, label: str, text: str, root: Node | None = None) -> None:
        if text != self.text:
            check_size(text.encode(), self.path)
            self._undo.append(_Step(label, self.text))
            self._redo.clear()
            self._show(text, root)

    def _show(self, text: str, root: Node | None = None) -> None:
        self._now = Version(text, self.path, root)
        self._note_change()

    def _move_to(self, path: Path, text: str) -> None:
        """If the text changes too, the earlier ones are forgotten, as they do not fit the new place."""
        if text != self.text:
            self._undo = []
            self._redo = []
        self.path = path
        self._now = Version(text, path)
