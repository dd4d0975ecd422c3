"""Finds secrets in a text: known values however they are escaped, and the passwords in URLs."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from html.entities import codepoint2name
from typing import NamedTuple
from urllib.parse import unquote

MIN_LENGTH = 8
"""A shorter value would be found in text that has nothing to do with it."""

UNKNOWN_PASSWORD = "password"
"""The name for a password in a URL that no variable holds."""

_MIN_CUT_LENGTH = 5
_BACKSLASHES = r"\\{1,8}"  # each level of JSON or repr doubles them
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", '"': '"', "'": "'", "/": "/", "\\": ""}
_LETTER_OR_DIGIT_CODE = "(3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])"
_ESCAPED_LETTERS_AND_DIGITS = [
    re.compile("%(?:25)?" + _LETTER_OR_DIGIT_CODE),
    re.compile(r"\\\\{0,15}(?:u00|x)" + _LETTER_OR_DIGIT_CODE),
]
_ELLIPSIS = re.compile(r"…+|\.\.\.+")

END_OF_PASSWORD = r"@(?!sha\d+:)"
"""In a URL. The @ before the digest of a container image follows a tag, which is no password."""

_PASSWORD_PATTERNS = [
    re.compile(r""":\\{0,8}/\\{0,8}/[^\s/?#:\["<>]{0,256}:(?!\d+[,;')\]])([^\s/?#"<>]{1,4096})""" + END_OF_PASSWORD),
    # Database drivers also take a password with a bare / ? or # in it. Digits before one of these are a port.
    re.compile(r"""://[^\s/?#:\["<>@]{0,256}:(?!\d*[/?#,;')\]])([^\s"<>@]{1,128})""" + END_OF_PASSWORD),
    re.compile(r"""password=(?<=[?&]password=)([^\s&#"'<>\\]+)"""),
]

STAND_IN = re.compile(
    r"(?i:\$?(my|your|db)?[_-]?pass(word)?|&lt;.*&gt;|%3C.*%3E)|[*.…]+"
    r"|\$[A-Z_][A-Z_\d]*|\$\(\w+\)|\$?\{.*\}|\[.*\]|<.*>|%(\(\w+\))?s|%[A-Z_]+%"
)
"""What stands in for a password in a manual or a template."""

EXAMPLE = re.compile(
    r"((my|your|db|user|some|example)[_-]?)*(pass(word|wd)?|pwd?|secret|token|api[_-]?key)([_-]?here)?"
    r"|(change|replace)[_-]?(me|it|this)|example|redacted|x{3,}",
    re.IGNORECASE,
)
"""The passwords of examples. One is a secret only if a variable holds it."""


class Match(NamedTuple):
    """A place in a text that holds a secret, with the secret's name."""

    start: int
    end: int
    name: str


def url_passwords(text: str) -> Iterator[re.Match[str]]:
    """Group 1 is the password. Stand-ins are left out."""
    if "@" not in text and "password=" not in text:
        return
    for pattern in _PASSWORD_PATTERNS:
        for match in pattern.finditer(text):
            if not STAND_IN.fullmatch(match[1]):
                yield match


def _character_pattern(character: str) -> str:
    """Matches the character as it is, and as a URL, a form, JSON, a repr or HTML would escape it."""
    utf8 = character.encode(errors="surrogatepass")
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    code = ord(character)
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(f"{_BACKSLASHES}u{unit}" for unit in utf16),
        "".join(f"{_BACKSLASHES}x{byte:02x}" for byte in utf8),
    ]
    if not (character.isascii() and character.isalnum()):
        escapes += [f"&#0*{code};", f"&#x0*{code:x};", f"{_BACKSLASHES}x{code:02x}"]
    if code in codepoint2name:
        escapes.append(f"&{codepoint2name[code]};")
    if character in _SHORT_ESCAPES:
        escapes.append(_BACKSLASHES + _SHORT_ESCAPES[character])
    if character == " ":
        escapes.append(r"\+")
    # Bytes are searched as Latin-1 text.
    plain = dict.fromkeys([utf8.decode("latin-1"), character])
    return f"(?:(?i:{'|'.join(escapes)})|{'|'.join(map(re.escape, plain))})"


class _KnownValue:
    """A secret whose value is known."""

    def __init__(self, name: str, value: str) -> None:
        self.name = name
        self.value = value
        self.plain_part: str = max(re.findall("[A-Za-z0-9]+", value), key=len, default="")
        """Its longest run of letters and digits, which is quick to look for."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.escape(self.value) + "|" + "".join(map(_character_pattern, self.value)))

    def parts_around(self, text: str, ellipsis: re.Match[str]) -> Iterator[Match]:
        """The beginning of the value before an ellipsis, and its end after it."""
        before, after = ellipsis.span()
        neighbours = text[max(before - _MIN_CUT_LENGTH, 0) : before], text[after : after + _MIN_CUT_LENGTH]
        if not any(len(each) == _MIN_CUT_LENGTH and each in self.value for each in neighbours):
            return
        for length in range(_MIN_CUT_LENGTH, len(self.value)):
            if text.endswith(self.value[:length], 0, before):
                yield Match(before - length, before, self.name)
            if text.startswith(self.value[-length:], after):
                yield Match(after, after + length, self.name)


class _ShortPassword(_KnownValue):
    """A known password that is too short to look for, except in its place in a URL or a connection string."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        value = re.escape(self.value)
        after_keyword = "|".join(f"(?<={word}={quote})" for word in ("password", "pwd") for quote in ("", "['\"{]"))
        return re.compile(rf"(?<=:){value}(?={END_OF_PASSWORD})|(?i:{after_keyword}){value}(?!\w)")

    def parts_around(self, text: str, ellipsis: re.Match[str]) -> Iterator[Match]:
        return iter(())


class SecretSearch:
    """A search for some secrets, which are given by name. With `in_urls` it also finds any password in a URL."""

    def __init__(self, values: Mapping[str, str], *, in_urls: bool) -> None:
        self.values = values
        self._in_urls = in_urls
        self._known = [_KnownValue(name, value) for name, value in values.items() if len(value) >= MIN_LENGTH]
        passwords = {name: value for name, value in values.items() if name.endswith(":password")}
        self._known += [_ShortPassword(name, value) for name, value in passwords.items() if len(value) < MIN_LENGTH]

    def _candidates(self, text: str) -> list[_KnownValue]:
        """The values that `text` may hold. Their exact patterns are too slow to try on every text."""
        if not self._known:
            return []
        unescaped = text
        for pattern in _ESCAPED_LETTERS_AND_DIGITS:
            unescaped = pattern.sub(lambda match: chr(int(match[1], 16)), unescaped)
        if len(unescaped) < len(text):
            text += unescaped
        return [each for each in self._known if each.plain_part in text]

    def may_match(self, text: str) -> bool:
        """A quick test, which also holds for the strings within `text` if that is JSON."""
        may_hold_url = self._in_urls and (("@" in text and "/" in text) or "password=" in text)
        return may_hold_url or bool(self._candidates(text))

    def matches(self, text: str, *, cut: bool = False, is_secret: Callable[[str], bool] = bool) -> list[Match]:
        """In order, and without overlaps. With `cut`, also what is left of a secret beside an ellipsis.

        `is_secret` decides about each password in a URL that is none of the known values.
        """
        found = [
            Match(*match.span(), each.name) for each in self._candidates(text) for match in each.pattern.finditer(text)
        ]
        if self._in_urls:
            for password in url_passwords(text):
                name = self._name_of(password[1])
                if name != UNKNOWN_PASSWORD or (not EXAMPLE.fullmatch(password[1]) and is_secret(password[1])):
                    found.append(Match(*password.span(1), name))
        if cut:
            for ellipsis in _ELLIPSIS.finditer(text):
                found += [match for each in self._known for match in each.parts_around(text, ellipsis)]

        def rank(match: Match) -> tuple[int, int, bool]:
            is_escaped = text[match.start : match.end] != self.values.get(match.name)
            return match.start, -match.end, is_escaped

        apart: list[Match] = []
        for match in sorted(found, key=rank):
            if not apart or match.start >= apart[-1].end:
                apart.append(match)
            elif match.end > apart[-1].end:
                apart.append(match._replace(start=apart[-1].end))
        return apart

    def _name_of(self, password: str) -> str:
        names = (name for name, value in self.values.items() if value in (password, unquote(password)))
        return next(names, UNKNOWN_PASSWORD)
