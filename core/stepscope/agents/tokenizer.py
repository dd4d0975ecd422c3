"""Splits text into words for searching. Whatever a user types is only words, so a query has no syntax."""

import re
import unicodedata
from itertools import groupby, pairwise

_CJK_RUN = re.compile("([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+)")
_STOP_WORDS = frozenset(
    """a about an and are as at be been but by can did do does for from had has have how i if in is it its me my of
    on or s so t that the their them then there these they this to was we were what when where which who why will
    with you your""".split()  # noqa: SIM905
)


def words_of(text: str) -> list[str]:
    """Chinese, Japanese and Korean give each character, and each pair of neighbours."""
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = ("".join(run) for is_word, run in groupby(text, _is_word_character) if is_word)
    words: list[str] = []
    for run in runs:
        for index, piece in enumerate(_CJK_RUN.split(run)):
            if index % 2:  # what the pattern matched
                words += [*piece, *map("".join, pairwise(piece))]
            elif piece:
                words.append(piece)
    return words


def _is_word_character(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def keywords_of(text: str) -> list[str]:
    """Each word once, less the commonest English ones unless there are no others."""
    words = list(dict.fromkeys(words_of(text)))
    return [word for word in words if word not in _STOP_WORDS] or words
