"""Secrets come from the environment, and are recorded as the names of their variables."""

import os
import re
from collections.abc import Callable, Collection
from functools import lru_cache

from stepscope.errors import StepscopeError
from stepscope.values.tree import Tree

_MIN_LENGTH = 8  # a shorter value would be found in text that has nothing to do with it
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)

_requested_names: set[str] = set()


def secret(name: str) -> str:
    """The value of an environment variable. Recorded calls, errors, prints and logs show `${name}` in its place."""
    value = os.environ.get(name, "").strip()
    if not value:
        raise StepscopeError(f"The environment variable {name} is not set.")
    _requested_names.add(name)
    return value


@lru_cache(maxsize=1)
def _named_like_secrets(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(filter(_SECRET_NAME.search, names))


def _values_of(names: Collection[str]) -> list[tuple[str, str]]:
    """Names and values, the longest value first, as one may contain another."""
    values = [(name, os.environ.get(name, "").strip()) for name in names]
    found = [(name, value) for name, value in values if len(value) >= _MIN_LENGTH]
    return sorted(found, key=lambda pair: (-len(pair[1]), pair[0]))


def _with_texts(tree: Tree, change: Callable[[str], str]) -> Tree:
    if type(tree) is list:
        return [_with_texts(item, change) for item in tree]
    if type(tree) is dict:
        return {change(key): _with_texts(item, change) for key, item in tree.items()}
    if type(tree) is str:
        return change(tree)
    return tree


def _mask(text: str, secrets: list[tuple[str, str]], found: set[str] | None = None) -> str:
    for name, value in secrets:
        if value in text:
            text = text.replace(value, f"${{{name}}}")
            if found is not None:
                found.add(name)
    return text


def without_secrets(text: str, *names: str) -> str:
    """`text` with `${name}` in place of the value of each of these environment variables.

    Use it on a server's response, which may repeat the key that it was sent, before that goes into state.
    """
    return _mask(text, _values_of(names))


def masked(tree: Tree, found: set[str] | None = None) -> Tree:
    """`tree` with each secret replaced by its name, which is added to `found`."""
    secrets = _values_of(_named_like_secrets(tuple(os.environ)) | _requested_names)
    if not secrets:
        return tree
    return _with_texts(tree, lambda text: _mask(text, secrets, found))


def unmasked(tree: Tree, names: Collection[str]) -> Tree:
    """`tree` with each of `names` replaced by the current value of that variable, if it is set."""
    if not names:
        return tree

    def unmask(text: str) -> str:
        for name in names:
            text = text.replace(f"${{{name}}}", os.environ.get(name, "").strip() or f"${{{name}}}")
        return text

    return _with_texts(tree, unmask)
