"""Secrets come from the environment, and are recorded as the names of their variables."""

import base64
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from stepscope.errors import StepscopeError
from stepscope.values.secret_search import (
    END_OF_PASSWORD,
    MIN_LENGTH,
    STAND_IN,
    UNKNOWN_PASSWORD,
    Match,
    SecretSearch,
    url_passwords,
)
from stepscope.values.tree import PAYLOAD, TAG, TYPE, Tree, dumps

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|KEY_BASE)(_?\d+)?$", re.IGNORECASE)
_SECRET_NAME_IN_0_1 = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# In a variable, a URL's password reaches to the last @ before the query or the next URL, whatever it holds.
_PASSWORD_IN_URL = re.compile(
    r"""(?:(https?|ssh|git|wss?)|\w)://[^\s/?#:\["]*:(?!\d+[,;])"""
    r"""(?P<password>(?:(?!://|\?\w+=)(?(1)[^\s"/]|[^\s"]))+)"""  # the path of a web address may hold an @
    + END_OF_PASSWORD
)
_PASSWORDS_IN_VARIABLES = [
    re.compile(r"\b(?:password|pwd)\s*=\s*\{((?:[^}]|\}\})+)\}", re.IGNORECASE),
    re.compile(r"\b(?:password|pwd)\s*=\s*'([^']+)'", re.IGNORECASE),
    re.compile(r'\b(?:password|pwd)\s*=\s*"([^"]+)"', re.IGNORECASE),
    re.compile(r";\s*(?:password|pwd)\s*=\s*([^;\n]*[^;\s])", re.IGNORECASE),
    re.compile(r"(?:\bpassword|^pwd|\bAccountKey)=([^\s;&]+)", re.IGNORECASE),
    re.compile(r"://([^\s/?#:@]{20,})@"),  # a token in place of a user's name
]
_PASSWORD_IN_DSN = re.compile(r"^\w+[:/](?!/)(\S+)@")
_BASE64_TAGS = ("bytes", "bytearray", "str")
_BASE64_NODE = re.compile(rf'"\$":"(?:{"|".join(_BASE64_TAGS)})"')
PLACEHOLDER = re.compile(r"\$\{([^${}]+)\}")

_requested_names: set[str] = set()


def secret(name: str) -> str:
    """The value of an environment variable. Recorded calls, errors, prints and logs show `${name}` in its place."""
    value = os.environ.get(name, "").strip()
    if not value:
        raise StepscopeError(f"The environment variable {name} is not set.")
    _requested_names.add(name)
    return value


def _passwords_in(variable: str, value: str) -> dict[str, str]:
    """By name: the password of the URL or connection string in a variable, as it is written and as it is meant.

    The rest of the value is no secret: a call to another host must stay another call.
    """
    patterns = _PASSWORDS_IN_VARIABLES
    if variable.upper().endswith("DSN"):
        patterns = [*patterns, _PASSWORD_IN_DSN]
    found = [match["password"] for match in _PASSWORD_IN_URL.finditer(value)]
    found += [match[1] for match in url_passwords(value)]
    found += [match[1] for pattern in patterns if (match := pattern.search(value))]
    password = next((each for each in found if not STAND_IN.fullmatch(each)), None)
    if password is None:
        return {}
    is_in_braces = f"{{{password}}}" in value
    decoded = password.replace("}}", "}") if is_in_braces else unquote(password)
    return {f"{variable}:password": password, f"{variable}:decoded-password": decoded}


def variable_of(name: str) -> str:
    """The environment variable that holds the secret of this name."""
    return name.partition(":")[0]


def current_value(name: str) -> str:
    """Today's value of the secret of this name, or an empty text."""
    variable = variable_of(name)
    value = os.environ.get(variable, "").strip()
    if name == variable:
        return value
    return _passwords_in(variable, value).get(name, "")


@lru_cache(maxsize=1)
def _search_of(environment: tuple[tuple[str, str], ...], requested: frozenset[str]) -> SecretSearch:
    variables = {name: value.strip() for name, value in sorted(environment)}
    values = {name: value for name, value in variables.items() if name in requested or _SECRET_NAME.search(name)}
    for name, value in variables.items():
        values |= _passwords_in(name, value)
    return SecretSearch(values, in_urls=True)


def _search() -> SecretSearch:
    """The search for all of today's secrets."""
    return _search_of(tuple(os.environ.items()), frozenset(_requested_names))


def _with_texts(tree: Tree, change: Callable[[str], str]) -> Tree:
    """`tree` with each text changed. Bytes count as Latin-1 text; the names of types are left alone."""
    if type(tree) is list:
        return [_with_texts(item, change) for item in tree]
    if type(tree) is str:
        return change(tree)
    if type(tree) is not dict:
        return tree
    if TAG not in tree:
        return {change(key): _with_texts(item, change) for key, item in tree.items()}
    if tree[TAG] in _BASE64_TAGS:
        text = change(base64.b64decode(tree[PAYLOAD]).decode("latin-1"))
        return {**tree, PAYLOAD: base64.b64encode(text.encode("latin-1", "replace")).decode()}
    return {key: item if key in (TAG, TYPE) else _with_texts(item, change) for key, item in tree.items()}


def _may_hold_secrets(tree: Tree, search: SecretSearch) -> bool:
    """Most values hold none, and one look at their JSON is much quicker than a walk."""
    if type(tree) is str:
        return search.may_match(tree)
    text = dumps(tree).decode()
    return search.may_match(text) or _BASE64_NODE.search(text) is not None


def _placeholder(label: str) -> str:
    return f"${{{label}}}"


def _replaced(text: str, matches: Sequence[Match], label_of: Callable[[str, str], str] = lambda name, _: name) -> str:
    """`label_of` is given the name of each secret, and the text that spells it."""
    parts = []
    position = 0
    for start, end, name in matches:
        parts += [text[position:start], _placeholder(label_of(name, text[start:end]))]
        position = end
    return "".join([*parts, text[position:]])


def _masked_by(search: SecretSearch, tree: Tree) -> Tree:
    if not _may_hold_secrets(tree, search):
        return tree
    return _with_texts(tree, lambda text: _replaced(text, search.matches(text)))


def masked(tree: Tree) -> Tree:
    """`tree` with `${NAME}` in place of each secret."""
    return _masked_by(_search(), tree)


def without_secrets(tree: Tree, *names: str) -> Tree:
    """`tree` with `${name}` in place of the value of each of these environment variables.

    Use it on a server's response, which may repeat the key that it was sent, before that goes into state.
    """
    return _masked_by(SecretSearch({name: current_value(name) for name in names}, in_urls=False), tree)


def masked_message(text: str) -> str:
    """For the text of an error, which may quote a secret that was shortened with an ellipsis."""
    return _replaced(text, _search().matches(text, cut=True))


def message_masker() -> Callable[[str], str]:
    """`masked_message` for many texts. It reads the environment once."""
    search = _search()

    def mask(text: str) -> str:
        if search.may_match(text) or "…" in text or "..." in text:
            return _replaced(text, search.matches(text, cut=True))
        return text

    return mask


def masked_pieces(pieces: Sequence[str]) -> list[str]:
    """The pieces of one text, masked as a whole. A secret's name goes into the piece in which it begins."""
    matches = _search().matches("".join(pieces), cut=True)
    matches.reverse()
    results = []
    offset = 0
    covered = 0  # how far the last secret reaches
    for piece in pieces:
        start = max(offset, covered)
        rest = piece[start - offset :]
        offset += len(piece)
        own = []
        while matches and matches[-1].start < offset:
            match = matches.pop()
            own.append(Match(match.start - start, match.end - start, match.name))
            covered = match.end
        results.append(_replaced(rest, own))
    return results


def unfinished_length(text: str) -> int:
    """How many characters at the end of `text` may be the beginning of a secret whose rest is still to come."""
    search = _search()
    matches = search.matches(text)
    rest = text[matches[-1].end :] if matches else text
    values = [value for value in search.values.values() if len(value) >= MIN_LENGTH]
    lengths = (length for value in values for length in range(1, len(value)) if rest.endswith(value[:length]))
    return max(lengths, default=0)


class Removed(NamedTuple):
    """A piece of text that was masked, with the name of the secret that it spells."""

    name: str
    text: str


def masked_reversibly(
    tree: Tree, *, cut: bool = False, by_name: bool = False, is_secret: Callable[[str], bool] = bool
) -> tuple[Tree, dict[Removed, str]]:
    """`tree` with `${label}` in place of each secret, and the label of each text that was removed.

    A label is the secret's name. It is numbered, as in `NAME#2`, if that already stands for other text or for itself.
    With `by_name`, all spellings of a variable's secret share a label, so that the result is the same for any value.
    `cut` and `is_secret` are as in `SecretSearch.matches`.
    """
    search = _search()
    if not (cut or _may_hold_secrets(tree, search)):
        return tree, {}
    taken: set[str] = set()
    labels: dict[Removed, str] = {}
    label_of_secret: dict[Removed | str, str] = {}

    def note_placeholders(text: str) -> str:
        taken.update(PLACEHOLDER.findall(text))
        return text

    def label_of(name: str, text: str) -> str:
        removed = Removed(name, text)
        identity: Removed | str = removed
        if by_name and name != UNKNOWN_PASSWORD:
            identity = name = name.replace(":decoded-password", ":password")
        if identity not in label_of_secret:
            label = name
            number = len(label_of_secret) + 1
            while label in taken:
                number += 1
                label = f"{name}#{number}"
            taken.add(label)
            label_of_secret[identity] = label
        labels[removed] = label_of_secret[identity]
        return labels[removed]

    def mask(text: str) -> str:
        return _replaced(text, search.matches(text, cut=cut, is_secret=is_secret), label_of)

    _with_texts(tree, note_placeholders)
    return _with_texts(tree, mask), labels


def name_of(label: str) -> str:
    """The name of the secret that a label stands for."""
    return label.partition("#")[0]


def unmasked(tree: Tree, texts: Mapping[str, str]) -> Tree:
    """`tree` with the placeholder of each label in `texts` replaced by its text."""
    if not texts:
        return tree
    return _with_texts(tree, lambda text: PLACEHOLDER.sub(lambda match: texts.get(match[1], match[0]), text))


def masked_as_in_0_1(tree: Tree) -> Tree:
    """As release 0.1 masked a call's arguments, which made the ids of the calls that it recorded."""
    names = {*filter(_SECRET_NAME_IN_0_1.search, os.environ), *_requested_names}
    values = [(name, current_value(name)) for name in names]
    values.sort(key=lambda pair: (-len(pair[1]), pair[0]))

    def mask(part: Tree) -> Tree:
        if type(part) is list:
            return [mask(item) for item in part]
        if type(part) is dict:
            return {mask(key): mask(item) for key, item in part.items()}
        if type(part) is str:
            for name, value in values:
                if len(value) >= MIN_LENGTH:
                    part = part.replace(value, _placeholder(name))
        return part

    return mask(tree)
