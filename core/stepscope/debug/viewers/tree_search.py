"""Finds the parts of a value by their names or their text."""

from stepscope.debug.viewers.work import MOST_MATCHES, Work
from stepscope.values.key_search import find_text
from stepscope.values.paths import Steps
from stepscope.values.tree import Tree


def find_parts(tree: Tree, text: str) -> Work[list[Steps]]:
    found = []
    for steps in find_text(tree, text.lower()):
        if steps:
            found.append(steps)
        if len(found) == MOST_MATCHES:
            break
        yield
    return found
