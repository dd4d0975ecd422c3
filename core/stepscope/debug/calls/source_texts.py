"""Finds the line of a workflow's own files that has a prompt's text. The files are parsed, and never run."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stepscope.adapters.targets import DESIGN_SUFFIXES
from stepscope.debug.calls.prompt_files import prompt_files_of
from stepscope.graph.code_owners import is_library
from stepscope.graph.source_imports import follow_imports, parsed
from stepscope.runtime.calls.intercepted import SourceLine
from stepscope.runtime.loading import saved_at

_HOLE = "\0"
_PLACEHOLDER = re.compile(r"\0|\{[^{}]*\}|[{}]|%(?:\(\w+\))?[-.\d]*[sdrf%]|\$\w+")
"""Of an f-string, `str.format`, Jinja, `%` or `string.Template`."""
_SHORTEST_TEMPLATE = 6
_SHORTEST_PART = 20
"""A text that is only part of a message needs to be this long, or it may be there by chance."""
_MOST_PARTS = 3
_LARGEST_FILE = 2_000_000


class _SourceText(NamedTuple):
    """A string in a file, with single spaces for all white space."""

    place: SourceLine
    whole: str
    fixed: list[str]
    """The pieces around its placeholders."""

    def score(self, text: str) -> int:
        """How many characters of `text` it accounts for; 0 if it does not fit."""
        if self.whole == text:
            return len(text) + 1
        at = 0
        for piece in self.fixed:
            at = text.find(piece, at)
            if at < 0:
                return 0
            at += len(piece)
        size = sum(map(len, self.fixed))
        is_filled_in = len(self.fixed) > 1 and text.startswith(self.fixed[0]) and text.endswith(self.fixed[-1])
        has_words = any(character.isalpha() for piece in self.fixed for character in piece)
        return size if has_words and size >= (_SHORTEST_TEMPLATE if is_filled_in else _SHORTEST_PART) else 0

    def taken_from(self, text: str) -> str:
        """A text that it fits, with a hole for each piece that it accounts for."""
        if self.whole == text:
            return ""
        for piece in filter(None, self.fixed):
            text = text.replace(piece, _HOLE, 1)
        return text


class SourceTexts:
    """The strings of some files, and of the user's files that these import or name."""

    def __init__(self, files: Iterable[str]) -> None:
        self._texts: list[_SourceText] = []
        self._stamps: dict[Path, float] = {}
        for file in map(Path, files):
            if file in self._stamps or not _can_read(file):
                continue
            if file.suffix in DESIGN_SUFFIXES:
                self._add_yaml(file)
            elif file.suffix == ".py":
                for each in follow_imports(file)[0]:
                    self._add_python(each)

    @property
    def is_outdated(self) -> bool:
        return any(saved_at(file) != stamp for file, stamp in self._stamps.items())

    def find(self, text: str) -> list[SourceLine]:
        """The string that accounts for the most of a text, and then those that account for most of the rest."""
        text = " ".join(text.split())
        places: list[SourceLine] = []
        fitting = self._texts
        while text and len(places) < _MOST_PARTS and (fitting := [each for each in fitting if each.score(text)]):
            best = max(fitting, key=lambda each: each.score(text))
            places.append(best.place)
            text = best.taken_from(text)
        return list(dict.fromkeys(places))

    def _add(self, file: Path, line: int, text: str) -> None:
        whole = " ".join(text.split())
        fixed = [piece.strip() for piece in _PLACEHOLDER.split(whole)]
        self._texts.append(_SourceText(SourceLine(str(file), line), whole, fixed))

    def _take_up(self, file: Path) -> bool:
        if file in self._stamps or not _can_read(file):
            return False
        self._stamps[file] = saved_at(file)
        return True

    def _add_python(self, file: Path) -> None:
        if not self._take_up(file):
            return
        for node in ast.walk(parsed(file)):
            if isinstance(node, (ast.Constant, ast.JoinedStr)) and (text := _template_of(node)).strip(_HOLE):
                self._add(file, node.lineno, text)
        for each in prompt_files_of(file):
            if each.suffix in DESIGN_SUFFIXES:
                self._add_yaml(each)
            else:
                self._add_plain(each)

    def _add_plain(self, file: Path) -> None:
        """A prompt may be the whole file, or only some of its paragraphs."""
        if not self._take_up(file):
            return
        try:
            text = file.read_text("utf-8")
        except (OSError, UnicodeError):  # it gets no link; the code that reads it says why
            return
        self._add(file, 1, text)
        line = 1
        for paragraph in text.split("\n\n"):
            self._add(file, line, paragraph)
            line += paragraph.count("\n") + 2

    def _add_yaml(self, file: Path) -> None:
        if self._take_up(file):
            for line, text in _scalars_in(file):
                self._add(file, line, text)


def _can_read(file: Path) -> bool:
    """A store may name any path."""
    is_own = file.is_absolute() and not is_library(str(file))
    return is_own and os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_FILE


def _template_of(node: ast.expr) -> str:
    """A string's text, with a hole for each value that is put into it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_template_of, node.values))
    return _HOLE


def _scalars_in(file: Path) -> Iterator[tuple[int, str]]:
    from ruamel.yaml import YAML, events  # slow, and most workflows have no YAML
    from ruamel.yaml.error import YAMLError

    try:
        for event in YAML(typ="safe", pure=True).parse(file.read_text("utf-8")):
            if isinstance(event, events.ScalarEvent):
                yield event.start_mark.line + 1, event.value
    except (OSError, UnicodeError, YAMLError):  # a file that cannot be read gets no link; loading it says why
        return
