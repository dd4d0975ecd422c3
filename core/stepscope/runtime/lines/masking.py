"""Masks the secrets in the values of variables: those of the environment, and those whose name gives them away."""

from stepscope.runtime.options import is_named_a_secret
from stepscope.values.secrets import masked
from stepscope.values.tree import Tree

MASKED = "(masked)"


def is_secret(name: Tree, value: Tree) -> bool:
    return type(name) is str and type(value) is str and bool(value) and is_named_a_secret(name)


def masked_value(tree: Tree, name: str = "") -> Tree:
    """A snapshot without secrets. `name` is that of its variable."""
    return masked(_masked_by_name(name, tree))


def _masked_by_name(name: str, tree: Tree) -> Tree:
    if is_secret(name, tree):
        return MASKED
    if type(tree) is list:
        return [_masked_by_name("", item) for item in tree]
    if type(tree) is dict:
        return {key: _masked_by_name(key, item) for key, item in tree.items()}
    return tree
