"""The question among the fields of a request to a person, known by its name."""

from collections.abc import Mapping
from typing import Any

from stepscope.values.tree import PAYLOAD, Tree, tag_of

SUBJECT_FIELDS = ("subject", "title", "headline", "heading")
QUESTION_FIELDS = ("question", "prompt", "message")

_PLACEHOLDER_MEMBERS = ("INIT", "UNSET", "UNSPECIFIED")


def name_of_text(fields: Mapping[Any, Tree], names: tuple[str, ...]) -> str:
    """The first of these fields that holds text. Empty if none does."""
    return next((name for name in names if type(fields.get(name)) is str and not is_blank(fields[name])), "")


def is_blank(tree: Tree) -> bool:
    """Whether it only stands where there is no value yet: None, an empty text, or a member such as `UNSET`."""
    if type(tree) is str:
        return not tree or tree.isspace()
    if tag_of(tree) == "enum":
        return tree[PAYLOAD] in _PLACEHOLDER_MEMBERS
    return tree is None
