"""Data as YAML text that reads back exactly, in tools that follow YAML 1.1 too."""

import math
import re
from typing import Any

from stepscope.design.yaml.syntax import YamlNode, unquoted

_WIDTH = 90
_BARE = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*")
_OLD_BOOLEANS = ("y", "n", "yes", "no", "on", "off")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def _text(text: str) -> str:
    if _BARE.fullmatch(text) and isinstance(unquoted(text), str) and text.lower() not in _OLD_BOOLEANS:
        return text
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    if ord(character) <= 0xFFFF:
        return f"\\u{ord(character):04x}"
    return f"\\U{ord(character):08x}"


def inline(value: Any) -> str:
    """A value in flow style, on one line."""
    if isinstance(value, YamlNode):
        if isinstance(value.scalar, str):
            return _text(value.text)
        return value.text or "null"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_text(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return repr(value).replace("inf", ".inf").replace("nan", ".nan")
        if "." in repr(value):
            return repr(value)
        return repr(value).replace("e", ".0e")
    if value is None:
        return "null"
    return str(value).lower()


def _literal_lines(value: Any) -> list[str]:
    """The lines of text that can be written as a block, else nothing."""
    text = value.scalar if isinstance(value, YamlNode) else value
    if not isinstance(text, str) or "\n" not in text.strip():
        return []
    lines = text.removesuffix("\n").split("\n")
    is_tidy = lines[-1] and lines[0][:1].strip() and all(each.isprintable() and each == each.rstrip() for each in lines)
    if not is_tidy:
        return []
    indicator = "|" if text.endswith("\n") else "|-"
    return [indicator, *lines]


def _holds_lines(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_lines, value.values()))
    if isinstance(value, list):
        return any(map(_holds_lines, value))
    return bool(_literal_lines(value))


class BlockWriter:
    """A writer of YAML in block style, where indentation shows the nesting.

    The first `levels` levels of a value are written as blocks. Deeper ones are blocks only if they are long.
    """

    def __init__(self, *, text_blocks: bool = True, step: int = 2) -> None:
        self._text_blocks = text_blocks
        self._step = step

    def value(self, value: Any, column: int, levels: int) -> str:
        """What follows the colon of a key at `column`: it begins with a space or a line break."""
        inner = column + self._step
        new_line = "\n" + " " * inner
        if self._is_block(value, levels):
            if isinstance(value, dict):
                members = list(value.items())
            else:
                members = [(None, item) for item in value]
            return "".join(new_line + self.member(key, item, inner, levels - 1) for key, item in members)
        if self._text_blocks and (lines := _literal_lines(value)):
            return f" {lines[0]}" + "".join(new_line + line if line else "\n" for line in lines[1:])
        return f" {inline(value)}"

    def member(self, key: str | None, value: Any, column: int, levels: int) -> str:
        """An entry, or without a key an item, to be put at `column`."""
        if key is not None:
            return f"{_text(key)}:{self.value(value, column, levels)}"
        if isinstance(value, dict) and self._is_block(value, levels):
            entries = (self.member(name, item, column + 2, levels - 1) for name, item in value.items())
            new_line = "\n" + " " * (column + 2)
            return "- " + new_line.join(entries)
        return f"- {inline(value)}"

    def document(self, data: dict[str, Any]) -> str:
        return "".join(f"{self.member(key, value, 0, 1)}\n" for key, value in data.items())

    def _is_block(self, value: Any, levels: int) -> bool:
        if not isinstance(value, dict | list) or not value:
            return False
        return levels > 0 or len(inline(value)) > _WIDTH or (self._text_blocks and _holds_lines(value))
