"""YAML text as a tree of nodes with their positions. It is built event by event, so limits stop it early."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from stepscope.design.model.design import DesignError, error_at

MAX_NESTING = 30
MAX_VALUES = 50_000
MAX_CHARACTERS = 4 * 2**20
"""Of all keys and values, with aliases expanded."""

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,2000}|0o[0-7]{1,2000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TEXT_TAG = "tag:yaml.org,2002:str"
_NOT_BLANK = re.compile(r"[^ \t]")
_NO_BREAK_SPACE = re.compile(r"^ *(-|[\w-]+:)?\xa0", re.MULTILINE)
_COLON = re.compile(r"[ \t]*:")

_ADVICE = {
    "mapping values are not allowed": "Put text that holds ': ' in quotes, and check this line's indentation.",
    "expected <block end>": "Line this up with the lines that it belongs with, and put text with quotes inside quotes.",
    "could not find expected ':'": "Write a colon and a space after the key.",
    "expected ',' or": "Close the bracket, or put text that holds brackets or commas in quotes.",
    "escape": "Inside double quotes, write \\\\ for a backslash, or use single quotes.",
    "cannot start any token": "Put the text in quotes.",
    "unexpected end of stream": "Close the quote.",
}


@dataclass(eq=False)
class YamlNode:
    """A YAML scalar, mapping or list, with its line and its offsets in the text."""

    kind: Literal["scalar", "map", "list"]
    line: int
    start: int
    end: int
    head: int = 0
    """Where a collection's opening bracket or anchor ends."""
    text: str = ""
    scalar: Any = None
    style: str = ""
    """`flow` for a collection in brackets; for a scalar, its quote or block sign."""
    keys: dict[str, "YamlNode"] = field(default_factory=dict)
    values: dict[str, "YamlNode"] = field(default_factory=dict)
    items: list["YamlNode"] = field(default_factory=list)
    alias_of: "YamlNode | None" = None

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and self.scalar is None

    def plain(self) -> Any:
        if self.kind == "map":
            return {key: value.plain() for key, value in self.values.items()}
        if self.kind == "list":
            return [item.plain() for item in self.items]
        return self.scalar

    def expanded_size(self) -> tuple[int, int]:
        """How many keys and values it has, and how many characters, with aliases expanded."""
        nodes = [self]
        for node in nodes:
            nodes += (*node.keys.values(), *node.values.values(), *node.items)
        return len(nodes), sum(len(node.text) for node in nodes)

    def walk(self) -> Iterator["YamlNode"]:
        """Every node as it is written, without looking behind aliases."""
        yield self
        if self.alias_of:
            return
        for child in (*self.keys.values(), *self.values.values(), *self.items):
            yield from child.walk()


def unquoted(text: str) -> Any:
    """What text without quotes means in YAML 1.2, where `no` and `2024-01-02` are text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    if _FLOAT.fullmatch(text):
        return float(text)
    return text


def parse(text: str, file: Path) -> YamlNode:
    """Raises DesignError. A text with nothing but comments gives a null."""
    return _TreeBuilder(text, file).compose()


def _scanner_for(text: str) -> type[Scanner]:
    class TabTolerantScanner(Scanner):
        """A scanner that allows tabs between tokens, as YAML does. ruamel.yaml's own does not."""

        def scan_to_next_token(self) -> None:
            super().scan_to_next_token()
            while self.reader.peek() == "\t":
                at = self.reader.index
                after = next((match.start() for match in _NOT_BLANK.finditer(text, at)), len(text))
                indents = not text[text.rfind("\n", 0, at) + 1 : at].strip() and text[after : after + 1] not in "#\n"
                if indents and not self.flow_level:
                    return
                self.reader.forward(after - at)
                super().scan_to_next_token()

    return TabTolerantScanner


class _TreeBuilder:
    """Builds the tree from the parser's events, and enforces the limits on size and depth."""

    def __init__(self, text: str, file: Path) -> None:
        self._text = text
        self._file = file
        self._breaks = [match.start() for match in re.finditer("\n", text)]
        yaml = YAML(typ="safe", pure=True)
        yaml.Scanner = _scanner_for(text)
        self._events = yaml.parse(text)
        self._anchors: dict[str, tuple[YamlNode, int, int, int]] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def _line(self, index: int) -> int:
        return bisect.bisect_left(self._breaks, min(index, len(self._text) - 1)) + 1

    def _refusal(self, index: int, message: str) -> DesignError:
        return error_at(self._file, self._line(index), message)

    def compose(self) -> YamlNode:
        root = YamlNode("scalar", 1, len(self._text), len(self._text))
        try:
            for event in self._events:
                if isinstance(event, events.NodeEvent):
                    node = self._node(event, 0)
                    if not (node.is_null or root.is_null):
                        raise self._refusal(node.start, "A file holds one document. Remove the --- above this line.")
                    if not node.is_null:
                        root = node
        except MarkedYAMLError as error:
            raise self._explain(error) from None
        except ReaderError as error:
            raise self._refusal(error.position, f"Remove the control character U+{error.character:04X}.") from None
        except (AssertionError, ValueError, OverflowError):
            raise error_at(self._file, 1, "The file has a %YAML line or a \\U escape that cannot be read.") from None
        return root

    def _explain(self, error: Any) -> DesignError:
        problem = str(error.problem)
        index = error.problem_mark.index
        if conflict := re.search(r"^<{7} ", self._text, re.MULTILINE):
            return self._refusal(conflict.start(), "A merge conflict begins here. Resolve it first.")
        if self._text.startswith("```", index):
            return self._refusal(index, "Remove the ``` lines around the YAML.")
        if odd := _NO_BREAK_SPACE.search(self._text):
            return self._refusal(odd.end() - 1, "This line has a no-break space (U+00A0). Type a plain space instead.")
        if self._text[index : index + 1] == "\t":
            return self._refusal(index, "This line is indented with a tab. Use spaces.")
        if error.context_mark and any(sign in problem for sign in ("end of stream", "expected ':'", "expected ','")):
            index = error.context_mark.index
        advice = next((advice for sign, advice in _ADVICE.items() if sign in problem), "")
        return self._refusal(index, f"This is not valid YAML: {problem}. {advice}".strip())

    def _count(self, index: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_NESTING:
            raise self._refusal(index, f"A file may be nested at most {MAX_NESTING} levels deep.")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} keys and values, and {MAX_CHARACTERS // 2**20} MB of text"
            raise self._refusal(index, f"With its aliases expanded, a file may hold at most {limits}.")

    def _node(self, event: Any, depth: int) -> YamlNode:
        start = event.start_mark.index
        end = event.end_mark.index
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                advice = "If it is text, put it in quotes."
                raise self._refusal(start, f"*{event.anchor} names no finished anchor above it. {advice}")
            node, values, characters, height = self._anchors[event.anchor]
            self._count(start, values, characters, depth + height)
            return replace(node, line=self._line(start), start=start, end=end, alias_of=node)
        is_scalar = isinstance(event, events.ScalarEvent)
        if event.tag is not None and not (is_scalar and event.tag == _TEXT_TAG):
            raise self._refusal(start, "This format has no tags. If text begins with !, put it in quotes.")
        values = self._values
        characters = self._characters
        deepest = self._deepest
        self._deepest = 0
        if is_scalar:
            self._count(start, 1, len(event.value), depth)
            node = self._scalar(event, start, end)
        else:
            self._count(start, 1, 0, depth)
            node = self._collection(event, start, end, depth)
        if event.anchor:
            grown = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (node, *grown)
        self._deepest = max(deepest, self._deepest)
        return node

    def _scalar(self, event: Any, start: int, end: int) -> YamlNode:
        try:
            # JSON writes an emoji as two escapes, which the parser leaves apart.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self._refusal(
                start, "This text holds half of a surrogate pair. Write the character itself."
            ) from None
        style = event.style or ""
        if style in ("|", ">"):
            written = self._text[start:end]
            if text.endswith("\n\n"):
                end = start + len(written.removesuffix("\n"))
            else:
                end = start + len(written.rstrip())
            text = text.replace("\a", "")  # ruamel.yaml's mark for where a line was folded
        scalar = text if style or event.tag else unquoted(text)
        return YamlNode("scalar", self._line(start), start, end, text=text, scalar=scalar, style=style)

    def _collection(self, event: Any, start: int, head: int, depth: int) -> YamlNode:
        is_map = isinstance(event, events.MappingStartEvent)
        node = YamlNode("map" if is_map else "list", self._line(start), start, head, head)
        node.style = "flow" if event.flow_style else ""
        while True:
            event = next(self._events)
            if isinstance(event, events.CollectionEndEvent):
                break
            child = self._node(event, depth + 1)
            if is_map:
                key = self._checked_key(child, node)
                child = self._node(next(self._events), depth + 1)
                if child.start == child.end:  # the parser puts an absent value at the next token
                    colon = _COLON.match(self._text, key.end)
                    child.start = colon.end() if colon else key.end
                    child.end = child.start
                    child.line = key.line
                node.keys[key.text] = key
                node.values[key.text] = child
            else:
                node.items.append(child)
            node.end = child.end
        if event.end_mark.index > event.start_mark.index:
            node.end = event.end_mark.index
        return node

    def _checked_key(self, key: YamlNode, parent: YamlNode) -> YamlNode:
        if key.kind != "scalar":
            raise self._refusal(key.start, "A key must be text. Put text that begins with {{ in quotes.")
        if key.text == "<<" and not key.style:
            raise self._refusal(key.start, "YAML 1.2 has no merge keys (<<). Alias a whole value, or write it out.")
        if key.text in parent.keys:
            first = parent.keys[key.text].line
            raise self._refusal(key.start, f"The key {key.text!r} is also on line {first}. Rename or remove one.")
        return key
