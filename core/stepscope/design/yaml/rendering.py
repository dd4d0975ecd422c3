"""Data as YAML text that reads back exactly, in tools that follow YAML 1.1 too."""

import math
import re
from typing import Any

from stepscope.design.yaml.syntax import Node, unquoted

_WIDTH = 90
_BARE = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*")
_OLD_BOOLEANS = ("y", "n", "yes", "no", "on", "off")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def _text(text: str) -> str:
    if _BARE.fullmatch(text) and isinstance(unquoted(text), str) and text.lower() not in _OLD_BOOLEANS:
        return text
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return '"' + "".join(_ESCAPES.get(each) or (each if each.isprintable() else _escape(each)) for each in text) + '"'


def _escape(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


def inline(value: Any) -> str:
    if isinstance(value, Node):
        return _text(value.text) if isinstance(value.scalar, str) else value.text or "null"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_text(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return repr(value).replace("inf", ".inf").replace("nan", ".nan")
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    return "null" if value is None else str(value).lower()


def _literal_lines(value: Any) -> list[str]:
    """The lines of text that can be written as a block, else nothing."""
    text = value.scalar if isinstance(value, Node) else value
    if not isinstance(text, str) or "\n" not in text.strip():
        return []
    lines = text.removesuffix("\n").split("\n")
    is_tidy = lines[-1] and lines[0][:1].strip() and all(each.isprintable() and each == each.rstrip() for each in lines)
    return ["|" if text.endswith("\n") else "|-", *lines] if is_tidy else []


def _holds_lines(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_lines, value.values() if isinstance(value, dict) else value))
    return bool(_literal_lines(value))


class BlockWriter:
    """Writes members of collections that are laid out by indentation. `levels` of them are; the rest are if long."""

    def __init__(self, *, text_blocks: bool = True, step: int = 2) -> None:
        self._text_blocks = text_blocks
        self._step = step

    def value(self, value: Any, column: int, levels: int) -> str:
        """What follows the colon of a key at `column`: it begins with a space or a line break."""
        inner = column + self._step
        if self._is_block(value, levels):
            members = value.items() if isinstance(value, dict) else ((None, item) for item in value)
            return "".join(f"\n{' ' * inner}{self.member(key, item, inner, levels - 1)}" for key, item in members)
        if self._text_blocks and (lines := _literal_lines(value)):
            return f" {lines[0]}" + "".join(f"\n{' ' * inner}{line}" if line else "\n" for line in lines[1:])
        return f" {inline(value)}"

    def member(self, key: str | None, value: Any, column: int, levels: int) -> str:
        """An entry, or without a key an item, to be put at `column`."""
        if key is not None:
            return f"{_text(key)}:{self.value(value, column, levels)}"
        if isinstance(value, dict) and self._is_block(value, levels):
            entries = (self.member(name, item, column + 2, levels - 1) for name, item in value.items())
            return "- " + f"\n{' ' * (column + 2)}".join(entries)
        return f"- {inline(value)}"

    def document(self, data: dict[str, Any]) -> str:
        return "".join(f"{self.member(key, value, 0, 1)}\n" for key, value in data.items())

    def _is_block(self, value: Any, levels: int) -> bool:
        if not isinstance(value, dict | list) or not value:
            return False
        return levels > 0 or len(inline(value)) > _WIDTH or (self._text_blocks and _holds_lines(value))
