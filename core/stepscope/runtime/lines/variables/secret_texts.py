"""Masks secrets within texts: those of the environment, and those that were seen under a secret's name."""

import re
from functools import cached_property
from urllib.parse import quote

from stepscope.runtime.lines.variables.secret_names import Secrecy, secrecy_of
from stepscope.values.secret_search import EXAMPLE, MIN_LENGTH, STAND_IN, SecretSearch
from stepscope.values.secrets import PLACEHOLDER, message_masker, unfinished_length

MASKED = "(masked)"

_SHORTEST_ALIAS = 4
_SHORTEST_WITHIN_TEXT = 6
_SHORTEST_WORD = 16
_LONGEST_ESCAPED = 300
"""The pattern for all spellings of a longer secret takes too long to compile."""
_MOST_SEARCHED = 200
"""Further secrets are masked only where they are a whole text."""
_AFTER_SCHEME = re.compile(r"\w+ (\S+)")
_CUT_URL_PASSWORD = re.compile(r"://[^\s/:@]*+:(?!\d*+(?:/|$))([^\s@]++)$")
_NAMED_TEXTS = [
    # As in JSON, a repr or source code.
    re.compile(r"""(?<![\w-])([\w-]++)["']?\]?(?:: *+str *+=| *+[:=]) *+b?(?:"([^"\n]++)|'([^'\n]++))"""),
    re.compile(r"""[?&]([\w-]++)=([^\s?&#"'<>]++)"""),
]


class SecretTexts:
    """The secrets that have been noted. Note them all before masking the first text."""

    def __init__(self) -> None:
        self._without_environment = message_masker()
        self._values: dict[str, bool] = {}
        """With whether each is only the beginning of its secret."""
        self._read: set[str] = set()
        self._masked: dict[str, str] = {}

    def note(self, text: str, secrecy: Secrecy = Secrecy.NONE, is_cut: bool = False) -> None:
        if secrecy and secrecy.hides(text):
            value = self._without_environment(text).strip()
            self._add(value, secrecy, is_cut)
            if credential := _AFTER_SCHEME.fullmatch(value):
                self._add(credential[1], Secrecy.PROBABLE, is_cut)
        elif (":" in text or "=" in text) and text not in self._read:
            self._read.add(text)
            for pattern in _NAMED_TEXTS:
                for match in pattern.finditer(text):
                    secrecy = secrecy_of(match[1]) if _is_named_secret(match) else Secrecy.NONE
                    self.note(match[match.lastindex or 0], secrecy)

    def _add(self, value: str, secrecy: Secrecy, is_cut: bool) -> None:
        """A value that may well be an ordinary word is masked only under its name."""
        if len(value) < _SHORTEST_ALIAS or STAND_IN.fullmatch(value) or EXAMPLE.fullmatch(value):
            return
        is_word = len(value) < MIN_LENGTH or (value.isalpha() and len(value) < _SHORTEST_WORD)
        if secrecy is Secrecy.CERTAIN or not is_word:
            self._values[value] = is_cut

    @cached_property
    def _searched(self) -> list[str]:
        """The longest first, since one may hold another."""
        values = [value for value in self._values if len(value) >= _SHORTEST_WITHIN_TEXT]
        return sorted(values, key=len, reverse=True)[:_MOST_SEARCHED]

    @cached_property
    def _spellings(self) -> SecretSearch:
        values = [value for value in self._searched if len(value) <= _LONGEST_ESCAPED]
        return SecretSearch({str(number): value for number, value in enumerate(values)}, in_urls=False)

    def masked(self, text: str, secrecy: Secrecy = Secrecy.NONE, is_cut: bool = False) -> str:
        if secrecy and secrecy.hides(text):
            shown = self._without_environment(text)
            return shown if PLACEHOLDER.fullmatch(shown) else MASKED
        if text not in self._masked:
            self._masked[text] = self._without_secrets(text)
        return self._without_cut_secret(self._masked[text]) if is_cut else self._masked[text]

    def _without_secrets(self, text: str) -> str:
        text = self._without_environment(text)
        if text in self._values:
            return MASKED
        if self._values:
            text = self._without_noted(text)
        if ":" in text or "=" in text:
            for pattern in _NAMED_TEXTS:
                text = pattern.sub(_without_named_secret, text)
        return text

    def _without_noted(self, text: str) -> str:
        for value in self._searched:
            if value not in text:
                continue
            # Where a secret was cut, nobody knows how far it goes on.
            text = text.partition(value)[0] + MASKED if self._values[value] else text.replace(value, MASKED)
        for match in reversed(self._spellings.matches(text, cut=True)):
            text = text[: match.start] + MASKED + text[match.end :]
        return text

    def _without_cut_secret(self, text: str) -> str:
        """The limit may have fallen within a secret."""
        lengths = [unfinished_length(text)]
        for value in self._searched:
            lengths += [_overlap(text, value), _overlap(text, quote(value, safe="", errors="replace"))]
        if password := _CUT_URL_PASSWORD.search(text):
            lengths.append(len(password[1]))
        length = max(lengths)
        return text[: len(text) - length] + MASKED if length >= _SHORTEST_ALIAS else text


def _overlap(text: str, value: str) -> int:
    """The length of the longest beginning of `value` with which `text` ends, unless that is very short."""
    beginning = value[:_SHORTEST_ALIAS]
    start = text.find(beginning, max(len(text) - len(value), 0))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(beginning, start + 1)
    return len(text) - start if start >= 0 else 0


def _is_named_secret(match: re.Match[str]) -> bool:
    value = match[match.lastindex or 0]
    return secrecy_of(match[1]).hides(value) and not PLACEHOLDER.search(value) and not STAND_IN.fullmatch(value)


def _without_named_secret(match: re.Match[str]) -> str:
    """A quoted text that is no secret may hold one, in the other kind of quotes."""
    value = match[match.lastindex or 0]
    name = match[0].removesuffix(value)
    return name + (MASKED if _is_named_secret(match) else match.re.sub(_without_named_secret, value))
