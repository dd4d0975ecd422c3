"""What a call's record keeps of the secrets that were masked in it, so that only the same text is ever put back.

It keeps a check of the masked text. That is a salted scrypt hash, so that each guess at a weak password costs 32 MB
and about a tenth of a second. A process pays this once for each set of secrets, and not for each call.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from stepscope.history.call_records import Masking, OutcomeRecord
from stepscope.history.records import CallKind
from stepscope.values.secret_search import UNKNOWN_PASSWORD
from stepscope.values.secrets import Removed, current_value, masked_reversibly, name_of, unmasked, variable_of
from stepscope.values.tree import Tree, dumps

_SPELLINGS: dict[str, Callable[[str], str]] = {
    "plain": lambda value: value,
    "url": lambda value: quote(value, safe="", errors="surrogatepass"),
    "path": lambda value: quote(value, errors="surrogatepass"),
    "form": lambda value: quote_plus(value, errors="surrogatepass"),
    "json": lambda value: json.dumps(value)[1:-1],
    "json-slashes": lambda value: json.dumps(value)[1:-1].replace("/", "\\/"),
    "repr": lambda value: repr(value)[1:-1],
    "bytes": lambda value: value.encode(errors="surrogatepass").decode("latin-1"),
}
_OTHER = "other"
"""The spelling of a text that cannot be made from a variable."""

_ARGUMENT = "argument-"
"""With a number, the spelling of such a text if it was masked in the call's arguments too."""

_SALT = os.urandom(16).hex()

_masked_here: dict[str, dict[str, str]] = {}
"""By check: the texts that this process masked in results, so that it can put back even those that no variable has."""


@lru_cache(maxsize=1024)
def _hash(salt: str, texts: str) -> str:
    return hashlib.scrypt(texts.encode(), salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26, dklen=16).hex()


def _check_of(texts: Mapping[str, str], salt: str = _SALT) -> str:
    if not texts:
        return ""
    return f"{salt}:{_hash(salt, json.dumps(texts, sort_keys=True))}"


@lru_cache(maxsize=1024)
def _random_id(texts: tuple[tuple[str, str], ...]) -> str:
    """Equal texts share an id, so that they are held in memory once."""
    return os.urandom(16).hex()


def _passes(check: str, texts: Mapping[str, str]) -> bool:
    return check == _check_of(texts, check.partition(":")[0])


class MaskedArguments:
    """The name and arguments of a call, with their secrets masked.

    A new key makes no new call, so neither a variable's value nor its spelling is checked. They are for a cached call,
    whose result other runs share: they may have the key of another account.
    """

    def __init__(self, kind: CallKind, tree: Tree) -> None:
        self._is_cached = kind == "cached"
        self.tree, labels = masked_reversibly(tree, by_name=not self._is_cached)
        self._labels = dict.fromkeys(labels.values(), "")
        self._checked = {
            label: each.text for each, label in labels.items() if self._is_cached or each.name == UNKNOWN_PASSWORD
        }
        self.texts = {f"{_ARGUMENT}{number}": each.text for number, each in enumerate(labels)}
        """What was masked, by the spelling with which an outcome refers to it."""
        self.by_label = {label: each.text for each, label in labels.items()}

    @property
    def has_secrets(self) -> bool:
        return bool(self._labels)

    def masking(self) -> Masking | None:
        """Without labels, it says that what looks like a placeholder in the arguments is plain text."""
        if b"${" not in dumps(self.tree) and not self._labels:
            return None
        return Masking(self._labels, _check_of(self._checked))

    def agree_with(self, recorded: Masking | None) -> bool:
        """Whether a recorded call with the same masked arguments had the same real ones. Release 0.1 does not say."""
        if recorded is None:
            return True
        return recorded.labels == self._labels and _passes(recorded.check, self._checked)

    def is_secret_in_result(self, password: str) -> bool:
        """Whether to mask a URL's password that no variable holds.

        A cached call's result follows from its arguments, so a password that is not from there is an example.
        Masking one that the recorded arguments show would hide nothing.
        """
        if unquote(password) in map(unquote, self.texts.values()):
            return True
        return not (self._is_cached or re.search(rf"(?<!\w){re.escape(password)}(?!\w)", dumps(self.tree).decode()))


def _spelling_of(removed: Removed, arguments: MaskedArguments) -> str:
    value = current_value(removed.name)
    texts = {spelling: spell(value) for spelling, spell in _SPELLINGS.items()} | arguments.texts
    return next((spelling for spelling, text in texts.items() if text == removed.text), _OTHER)


def masked_result(tree: Tree, arguments: MaskedArguments, *, is_error: bool = False) -> tuple[Tree, Masking | None]:
    """What to record of a call's result, or of its error, which may quote a part of a secret."""
    if is_error:
        result, removed = masked_reversibly(tree, cut=True)
    else:
        result, removed = masked_reversibly(tree, is_secret=arguments.is_secret_in_result)
    if not removed:
        return result, None
    texts = {label: each.text for each, label in removed.items()}
    labels = {label: _spelling_of(each, arguments) for each, label in removed.items()}
    # No other process can make such texts again, so a hash of them would serve only a guesser.
    check = _random_id(tuple(texts.items())) if _OTHER in labels.values() else _check_of(texts)
    _masked_here[check] = texts
    return result, Masking(labels, check)


def variables_in(masking: Masking | None) -> list[str]:
    """The environment variables whose secrets were masked."""
    if masking is None:
        return []
    return sorted({variable_of(name_of(label)) for label in masking.labels} - {UNKNOWN_PASSWORD})


def _original_texts(masking: Masking, arguments: MaskedArguments | None) -> dict[str, str] | None:
    if masking.check in _masked_here:
        return _masked_here[masking.check]
    texts = {}
    for label, spelling in masking.labels.items():
        if spelling in _SPELLINGS:
            texts[label] = _SPELLINGS[spelling](current_value(name_of(label)))
        elif arguments is not None and spelling in arguments.texts:
            texts[label] = arguments.texts[spelling]
        else:
            return None
    return texts if _passes(masking.check, texts) else None


def why_lost(outcome: OutcomeRecord, arguments: MaskedArguments | None = None) -> str:
    """Why the text that was masked in an outcome cannot be put back, as in "its result held ...". Empty if it can.

    It is also empty if that depends on today's arguments of the call, and these are not given.
    """
    masking = outcome.masking
    if masking is None:
        if outcome.secrets:
            return f"the value of {' and '.join(outcome.secrets)}, and Stepscope 0.1 did not record which value"
        return ""
    if _original_texts(masking, arguments) is not None:
        return ""
    others = sorted({name_of(label) for label, spelling in masking.labels.items() if spelling == _OTHER})
    if UNKNOWN_PASSWORD in others:
        return "a password in a URL, which is not stored"
    if others:
        return f"an escaped or partial copy of {' and '.join(others)}, which is not stored"
    if arguments is None and any(spelling.startswith(_ARGUMENT) for spelling in masking.labels.values()):
        return ""
    variables = variables_in(masking)
    if len(variables) == 1:
        return f"the value of {variables[0]}, which has changed or is not set"
    return f"the values of {' and '.join(variables)}, one of which has changed or is not set"


def restored(tree: Tree, outcome: OutcomeRecord, arguments: MaskedArguments) -> Tree:
    """A part of an outcome with its secrets put back. A live run first asks `why_lost`; only a replay goes on then.

    A replay keeps the placeholders of lost secrets. For a record of release 0.1 it tries today's values, as its
    comparison with the recording shows if they are not the same.
    """
    if outcome.masking is not None:
        return unmasked(tree, _original_texts(outcome.masking, arguments) or {})
    return unmasked(tree, {name: value for name in outcome.secrets if (value := current_value(name))})
