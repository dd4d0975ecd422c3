"""JSON within a text, as models and tools often give it."""

import json
import re

from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

LONGEST_JSON = 2_000_000

_START = re.compile(r"\s{0,100}(?:```(?:json)?\s{1,100})?[\[{]")
_FENCE = re.compile(r"^ {0,3}```.*\n?", re.MULTILINE)


def json_in(text: Tree, longest: int = LONGEST_JSON) -> Tree:
    """The list or mapping that a text spells, also within a code fence. None for any other text or value."""
    if type(text) is not str or len(text) > longest or (start := _START.match(text)) is None:
        return None
    try:
        return Codec().encode(json.loads(text[start.end() - 1 :].rstrip().removesuffix("```")))
    except (ValueError, RecursionError, ValueRefused):  # it only begins like JSON, or is nested too deeply
        return None


def split_at_json(text: str, shortest: int) -> list[str]:
    """Markdown in pieces. Every second one is a code fence with JSON, of at least `shortest` characters."""
    fences = list(_FENCE.finditer(text))
    pieces = []
    done = 0
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        block = text[opening.start() : closing.end()]
        if len(block) >= shortest and json_in(block):
            pieces += [text[done : opening.start()], block]
            done = closing.end()
    return [*pieces, text[done:]]
