"""JSON within a text, as models and tools often give it."""

import json
import re

from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

LONGEST_JSON = 2_000_000

_START = re.compile(r"\s{0,100}(?:```(?:json)?\s{1,100})?[\[{]")


def json_in(text: Tree, longest: int = LONGEST_JSON) -> Tree:
    """The list or mapping that a text spells, also within a code fence. None for any other text or value."""
    if type(text) is not str or len(text) > longest or (start := _START.match(text)) is None:
        return None
    try:
        return Codec().encode(json.loads(text[start.end() - 1 :].rstrip().removesuffix("```")))
    except (ValueError, RecursionError, ValueRefused):  # it only begins like JSON, or is nested too deeply
        return None
