"""Which characters a workflow's name or a node's id may hold.

`str.isprintable` would refuse ordinary text: the joiners in Persian and in emoji, every space but one, and whatever is
newer than this Python. So only what breaks a line of text, a file or the text around the name is refused.
"""

import re
import unicodedata

_REFUSED = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029"  # controls and line breaks
    r"\u202a-\u202e\u2066-\u2069"  # these change the direction of the text that follows
    r"\ud800-\udfff\ufeff\ufffe\uffff]"  # these are no text in UTF-8, YAML or XML
)
_CONTROL_NAMES = {"\0": "NULL", "\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\x1b": "ESCAPE"}
_KINDS = {"Cc": "a control character", "Cs": "half of a surrogate pair"}


def refused_character(name: str) -> str | None:
    """The code point and name of the first character that a name may not hold."""
    found = _REFUSED.search(name)
    return _described(found[0]) if found else None


def _described(character: str) -> str:
    name = _CONTROL_NAMES.get(character) or unicodedata.name(character, "")
    return f"U+{ord(character):04X} ({name or _KINDS.get(unicodedata.category(character), 'a noncharacter')})"


def id_fault(id: str) -> str | None:
    """Why a text cannot be an id."""
    if character := refused_character(id):
        return f"it holds {character}"
    if "/" in id:
        return f"it holds a slash, {_described('/')}"
    if not id:
        return "it is empty"
    if all(unicodedata.category(each) in ("Zs", "Cf") for each in id):
        return f"it holds only blank characters, such as {_described(id[0])}"
    return None
