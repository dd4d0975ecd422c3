"""Names and values as people write them, and not as Python does."""

import re
from itertools import islice

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.values.display import preview, shorten
from stepscope.values.parts import is_sequence, items_of, parts_of, size_of
from stepscope.values.paths import Step
from stepscope.values.pictures import picture_header
from stepscope.values.questions import is_blank
from stepscope.values.summaries import count_text, summary, text_summary
from stepscope.values.tree import MISSING, PAYLOAD, Tree, tag_of

LONGEST_FACT = 80

_LONGEST_LABEL = 60
_LONGEST_ABBREVIATION = 3
_MOST_LISTED = 8
_DEEPEST = 2
_WORD_BREAK = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")
_ABBREVIATIONS = ("id", "url", "sku", "api", "sql", "vat", "iban")


def label_of(name: Step) -> str:
    """`order_id` and `orderId` become `Order ID`. A key that is no name, such as an address, stays as it is."""
    text = shorten(str(name), _LONGEST_LABEL)
    if not text.isidentifier():
        return " ".join(text.split())
    label = " ".join(_word(each) for each in _WORD_BREAK.split(text) if each)
    return label[:1].upper() + label[1:]


def _word(word: str) -> str:
    is_abbreviation = word.isupper() and len(word) <= _LONGEST_ABBREVIATION
    return word.upper() if is_abbreviation or word.lower() in _ABBREVIATIONS else word.lower()


def words_of(tree: Tree, limit: int = LONGEST_FACT, depth: int = _DEEPEST) -> str:
    """A value in one line, at a cost that does not grow with it."""
    if tree is None or tree is MISSING:
        return ""
    if size_of(tree) is None:
        return shorten(_leaf_words(tree, limit), limit)
    if (artifact := artifact_in(tree)) is not None:
        return shorten(str(artifact), limit)
    if not size_of(tree):
        return "none"
    if not depth or len(items_of(tree)) > _MOST_LISTED:
        return count_text(tree)
    parts = [part for part in islice(parts_of(tree), _MOST_LISTED) if not is_blank(part.tree)]
    words = [words_of(part.tree, limit, depth - 1) for part in parts]
    if not is_sequence(tree):
        words = [f"{label_of(part.step)}: {each}" for part, each in zip(parts, words, strict=True)]
    return shorten(", ".join(words), limit)


def _leaf_words(tree: Tree, limit: int) -> str:
    tag = tag_of(tree)
    if type(tree) is bool:
        return "Yes" if tree else "No"
    if type(tree) is float:
        return f"{tree:.15g}"  # all that was meant, without the noise of binary fractions
    if type(tree) is str and not picture_header(tree):
        return tree if is_short_text(tree, limit) else text_summary(tree, limit)
    if tag == "enum":
        return _member_words(str(tree[PAYLOAD]))
    if tag == "datetime":
        return preview(tree, limit).replace("T", " ", 1)
    return summary(tree, limit, quote=False, terse=True)


def _member_words(name: str) -> str:
    return label_of(name.lower() if "_" in name else name)


def is_short_text(text: str, limit: int = LONGEST_FACT) -> bool:
    return len(text) <= limit and "\n" not in text


def is_fact(tree: Tree) -> bool:
    """Whether `words_of` says all of it: a number, a few words, or a short list of such."""
    if size_of(tree) is None:
        return _is_short_leaf(tree)
    items = items_of(tree)
    if len(items) != size_of(tree) or len(items) > _MOST_LISTED:
        return False
    if not all(size_of(each) is None and _is_short_leaf(each) for each in items):
        return False
    words = [words_of(each) for each in items]
    is_phrase = any(" " in each or "," in each for each in words)
    return len(", ".join(words)) <= LONGEST_FACT and not (is_phrase and len(words) > 1)


def _is_short_leaf(tree: Tree) -> bool:
    if tag_of(tree) in ("DataFrame", "Series", "ndarray", "bytes", "bytearray"):
        return False
    if type(tree) is str:
        return is_short_text(tree) and not picture_header(tree)
    return len(words_of(tree, LONGEST_FACT + 1)) <= LONGEST_FACT
