"""Tells from the name of a variable, a field or a key whether its value is a secret."""

import enum
import string
from functools import lru_cache

from stepscope.runtime.calls.hooks.credentials import is_secret_field, is_secret_header
from stepscope.runtime.options import is_named_a_secret

_LAST_WORDS = ("auth", "pwd", "creds")
_KEY_CHARACTERS = frozenset(string.ascii_letters + string.digits + "-_")
_SHORTEST_RANDOM_KEY = 24


class Secrecy(enum.IntEnum):
    """What the names that lead to a value say about it."""

    NONE = 0
    HEADERS = 1
    """It holds HTTP headers, whose names are judged more strictly."""
    IF_RANDOM = 2
    """As `stripe_key` or `cache_key`: it is a secret if it looks like one."""
    FIELD = 3
    """A field of an object that is a secret. The objects within it are judged on their own."""
    PROBABLE = 4
    """A `token`, which may also be a word, or an item of a secret."""
    CERTAIN = 5

    def hides(self, text: str) -> bool:
        return _looks_random(text) if self is Secrecy.IF_RANDOM else self >= Secrecy.FIELD and bool(text)

    def of_items(self, *, is_object: bool = False) -> "Secrecy":
        """What the parts of such a value inherit."""
        if self >= Secrecy.PROBABLE:
            return Secrecy.FIELD if is_object else Secrecy.PROBABLE
        return Secrecy.NONE if is_object or self is Secrecy.IF_RANDOM else self

    def under(self, name: str) -> "Secrecy":
        """For a part that inherits this, and has a name."""
        if self is Secrecy.HEADERS and is_secret_header(name):
            return Secrecy.PROBABLE
        return max(self, secrecy_of(name))


@lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    """`name` may be an expression, such as `config["api_key"]`."""
    name = name[-100:].rstrip("\"')]} _" + string.digits).lower()
    last_word = name.replace("-", "_").replace(".", "_").rpartition("_")[2]
    if name.endswith("headers"):
        return Secrecy.HEADERS
    if name.endswith("token"):
        return Secrecy.PROBABLE
    if is_named_a_secret(name) or is_secret_field(name) or last_word in _LAST_WORDS:
        return Secrecy.CERTAIN
    return Secrecy.IF_RANDOM if last_word == "key" and name != "key" else Secrecy.NONE


def _looks_random(text: str) -> bool:
    """Unlike a hash, a UUID or a path."""
    if len(text) < _SHORTEST_RANDOM_KEY or not _KEY_CHARACTERS.issuperset(text):
        return False
    return all(any(map(test, text)) for test in (str.isupper, str.islower, str.isdigit))
