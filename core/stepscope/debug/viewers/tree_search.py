"""Finds the parts of a value by their names or their text."""

from collections.abc import Iterator

from stepscope.debug.viewers.tables import searched_text
from stepscope.debug.viewers.work import MOST_MATCHES, Work
from stepscope.values.parts import parts_of, size_of
from stepscope.values.paths import Steps
from stepscope.values.tree import Tree


def find_parts(tree: Tree, text: str) -> Work[list[Steps]]:
    wanted = text.casefold()
    found = []
    for steps, part in _all_parts(tree, ()):
        name = steps[-1]
        is_named = type(name) is str and wanted in name.casefold()
        if is_named or (size_of(part) is None and wanted in searched_text(part)):
            found.append(steps)
        if len(found) == MOST_MATCHES:
            break
        yield
    return found


def _all_parts(tree: Tree, holder: Steps) -> Iterator[tuple[Steps, Tree]]:
    for part in parts_of(tree):
        steps = (*holder, part.step)
        yield steps, part.tree
        yield from _all_parts(part.tree, steps)
