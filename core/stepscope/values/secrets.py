"""Secrets come from the environment, and are recorded as the names of their variables."""

import os
import re
from collections.abc import Callable, Collection
from functools import lru_cache

from stepscope.errors import StepscopeError
from stepscope.values.tree import Tree

_SHORTEST = 8  # a shorter value would be found in text that has nothing to do with it
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)

_asked_for: set[str] = set()


def secret(name: str) -> str:
    """The value of an environment variable. Recorded calls, errors, prints and logs show `${name}` in its place."""
    value = os.environ.get(name, "").strip()
    if not value:
        raise StepscopeError(f"The environment variable {name} is not set.")
    _asked_for.add(name)
    return value


@lru_cache(maxsize=1)
def _named_like_secrets(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(filter(_SECRET_NAME.search, names))


def _values_of(names: Collection[str]) -> list[tuple[str, str]]:
    """Names and values, the longest value first, as one may contain another."""
    found = [(name, value) for name in names if len(value := os.environ.get(name, "").strip()) >= _SHORTEST]
    return sorted(found, key=lambda pair: (-len(pair[1]), pair[0]))


def _with_texts(tree: Tree, change: Callable[[str], str]) -> Tree:
    if type(tree) is list:
        return [_with_texts(item, change) for item in tree]
    if type(tree) is dict:
        return {change(key): _with_texts(item, change) for key, item in tree.items()}
    return change(tree) if type(tree) is str else tree


def _mask(text: str, secrets: list[tuple[str, str]], found: set[str] | None = None) -> str:
    for name, value in secrets:
        if value in text:
            text = text.replace(value, f"${{{name}}}")
            if found is not None:
                found.add(name)
    return text


def without_secrets(text: str, *names: str) -> str:
    """`text` with `${name}` in place of the value of each of these environment variables.

    For what a server says, which may repeat the key that it was sent, and goes on into state.
    """
    return _mask(text, _values_of(names))


def masked(tree: Tree, found: set[str] | None = None) -> Tree:
    """`tree` with each secret replaced by its name, which is added to `found`."""
    secrets = _values_of(_named_like_secrets(tuple(os.environ)) | _asked_for)
    return _with_texts(tree, lambda text: _mask(text, secrets, found)) if secrets else tree


def unmasked(tree: Tree, names: Collection[str]) -> Tree:
    """With today's values of those of the variables that are set."""

    def unmask(text: str) -> str:
        for name in names:
            text = text.replace(f"${{{name}}}", os.environ.get(name, "").strip() or f"${{{name}}}")
        return text

    return _with_texts(tree, unmask) if names else tree
