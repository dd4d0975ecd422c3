"""Carries a change of the data into YAML text, by replacing only the stretches that differ."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from stepscope.design.model.design import DesignError, error_at
from stepscope.design.yaml.drafts import draft_of, is_same
from stepscope.design.yaml.rendering import BlockWriter, inline
from stepscope.design.yaml.syntax import YamlNode, parse

_GAP = r"(?:\s|#[^\n]*+)*+"
_DASH = re.compile(rf"{_GAP}(?:&\S+{_GAP})?-")
_COMMA = re.compile(rf"{_GAP},")
_COLON = re.compile(rf"{_GAP}:")
_SPACES = re.compile(r"[ \t]*")
_LINE_REST = re.compile(r"[ \t]*(#.*)?(\n|\Z)")


class _Splice(NamedTuple):
    """Text that replaces the characters from `start` to `end`."""

    start: int
    end: int
    text: str


class _DraftMember(NamedTuple):
    """An entry of a mapping or an item of a list, in the draft."""

    key: str | None
    value: Any
    old: int | None
    """Which member of the old collection it continues."""


def rewrite(text: str, root: YamlNode, file: Path, change: Callable[[dict[str, Any]], None]) -> tuple[str, YamlNode]:
    """The text and tree after `change` has altered a draft of `root`. The text is read back before it is trusted."""
    refusal = error_at(
        file, 1, "This edit cannot be made in the way that the file is written. Make it in a text editor."
    )
    for is_last_resort in (False, True):
        draft = draft_of(root)
        change(draft)
        if is_same(root, draft):
            return text, root
        for text_blocks in (True, False):
            splices = _Splicer(text, root, text_blocks).splices_for(draft)
            edited = _spliced(text, splices)
            try:
                tree = parse(edited, file)
            except DesignError as error:
                if "at most" in str(error):  # a limit, which says more than the general refusal
                    refusal = error
                continue
            if is_same(tree, draft):
                return edited, tree
        if not is_last_resort:
            text = _spliced(text, _expansions(text, root, splices))
            root = parse(text, file)
    raise refusal


def _expansions(text: str, root: YamlNode, splices: list[_Splice]) -> list[_Splice]:
    """Splices that write out the values that `splices` would change by accident: aliases, and text blocks nearby."""

    def is_touched(node: YamlNode) -> bool:
        return any(each.start <= node.end + 1 and node.start <= each.end for each in splices)

    def is_affected(node: YamlNode) -> bool:
        if node.alias_of is not None:
            return is_touched(node.alias_of) or any(map(is_affected, node.alias_of.walk()))
        return node.style in ("|", ">") and any(
            not text[node.end : each.start].strip() for each in splices if each.start >= node.end
        )

    affected = [node for node in root.walk() if is_affected(node)]
    return [_Splice(node.start, node.end, inline(draft_of(node))) for node in affected]


def _spliced(text: str, splices: list[_Splice]) -> str:
    whole = _with_final_newline(text)
    pieces = []
    position = 0
    for start, end, new in sorted(splices, key=lambda each: each[:2]):
        pieces += [whole[position:start], new]
        position = max(position, end)
    result = "".join(pieces) + whole[position:]
    if text.endswith("\n"):
        return result
    return result.removesuffix("\n")


def _with_final_newline(text: str) -> str:
    if text.endswith("\n"):
        return text
    return text + "\n"


def _members(node: YamlNode, new: Any) -> list[_DraftMember]:
    """The members of a changed collection, each matched with the old member that it continues, if any."""
    old_keys: list[Any]
    if isinstance(new, dict):
        pairs = list(new.items())
        old_keys = list(node.keys)
        new_keys = [getattr(key, "old", key) for key in new]
    else:
        pairs = [(None, item) for item in new]
        if isinstance(getattr(new, "origin", None), YamlNode):
            old_keys = node.items
            new_keys = [getattr(item, "origin", item) for item in new]
            new_keys = [mark if isinstance(mark, YamlNode) else None for mark in new_keys]
        else:
            old_keys = [repr(item.plain()) for item in node.items]
            new_keys = list(map(repr, new))
    continued: dict[int, int] = {}
    for verb, *ranges in difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes():
        if verb == "equal" or (verb == "replace" and isinstance(new, list)):
            continued.update(zip(range(*ranges[2:]), range(*ranges[:2]), strict=False))
    return [_DraftMember(key, value, continued.get(index)) for index, (key, value) in enumerate(pairs)]


class _Splicer:
    """Compares a draft with the tree that it was made from, and collects the splices that turn one into the other."""

    def __init__(self, text: str, root: YamlNode, text_blocks: bool) -> None:
        self._text = _with_final_newline(text)
        self._root = root
        self._splices: list[_Splice] = []
        nested = (next(iter(each.keys.values())) for each in root.values.values() if self._is_block_map(each))
        step = next((self._column(key.start) - self._column(next(iter(root.keys.values())).start) for key in nested), 2)
        self._writer = BlockWriter(text_blocks=text_blocks, step=step if step > 0 else 2)

    def splices_for(self, draft: dict[str, Any]) -> list[_Splice]:
        self._change(self._root, draft, None, False, 0)
        return self._splices

    def _put(self, start: int, end: int, text: str = "") -> None:
        self._splices.append(_Splice(start, end, text))

    def _column(self, index: int) -> int:
        return index - self._text.rfind("\n", 0, index) - 1

    def _begins_line(self, index: int) -> bool:
        return not self._text[index - self._column(index) : index].strip()

    def _next_line(self, index: int) -> int:
        return self._text.index("\n", min(index, len(self._text) - 1)) + 1

    def _past_spaces(self, index: int) -> int:
        spaces = _SPACES.match(self._text, index)
        return spaces.end() if spaces else index

    @staticmethod
    def _is_block_map(node: YamlNode) -> bool:
        return node.kind == "map" and not node.style and not node.alias_of

    def _spans(self, node: YamlNode) -> list[tuple[int, int]]:
        """Of each member, from its key or its dash."""
        if node.kind == "map":
            return [(key.start, node.values[name].end) for name, key in node.keys.items()]
        spans = []
        position = node.start
        for item in node.items:
            dash = None if node.style else _DASH.match(self._text, position)
            spans.append((dash.end() - 1 if dash else item.start, item.end))
            position = item.end
        return spans

    def _change(self, node: YamlNode, new: Any, key: YamlNode | None, in_flow: bool, depth: int) -> None:
        if is_same(node, new):
            return
        collection_type = dict if node.kind == "map" else list
        is_alike = node.kind != "scalar" and isinstance(new, collection_type) and not node.alias_of
        members = _members(node, new) if is_alike else []
        has_brackets = is_alike and node.style and node.head > node.start  # [a: 1] holds a mapping without any
        has_comments = "#" in self._text[node.start : node.end]
        if members and not node.style:
            self._change_block(node, members, depth)
        elif has_brackets and (has_comments or any(member.old is not None for member in members)):
            self._change_flow(node, members, depth)
        else:
            self._replace(node, new, key, in_flow, depth)

    def _replace(self, node: YamlNode, new: Any, key: YamlNode | None, in_flow: bool, depth: int) -> None:
        colon = _COLON.match(self._text, key.end) if key else None
        if key is None or colon is None or in_flow:
            if node.start < node.end:
                lead = ""
            elif key and not colon:
                lead = ": "
            else:
                lead = " "
            self._put(node.start, node.end, lead + inline(new))
            return
        written = self._writer.value(new, self._column(key.start), int(depth == 1 and isinstance(new, dict | list)))
        first, _, below = written.partition("\n")
        if node.kind != "scalar" and not node.style and not node.alias_of:
            self._put(colon.end(), colon.end(), first)
            if self._text[node.start] == "&":
                self._put(node.start, node.start + len(self._text[node.start : node.end].split(maxsplit=1)[0]))
            for span in self._spans(node):
                self._remove_block_member(*span)
            after = self._next_line(colon.end())
        else:
            gap = self._text[colon.end() : node.start]
            if gap and first:
                first = gap + first.lstrip()
            self._put(colon.end(), node.end, first)
            after = self._next_line(node.end)
        if below:
            self._put(after, after, below + "\n")

    def _continue(self, node: YamlNode, member: _DraftMember, depth: int) -> None:
        assert member.old is not None
        if member.key is None:
            self._change(node.items[member.old], member.value, None, bool(node.style), depth + 1)
            return
        key = node.keys[getattr(member.key, "old", member.key)]
        if key.text != member.key:
            self._put(key.start, key.end, inline(member.key))
        self._change(node.values[key.text], member.value, key, bool(node.style), depth + 1)

    def _levels(self, node: YamlNode, value: Any, depth: int) -> int:
        """A new member is written in the manner of its siblings."""
        if depth == 0:
            return int(isinstance(value, dict | list))
        siblings = [each for each in (*node.values.values(), *node.items) if each.kind == "map"]
        if not isinstance(value, dict) or (siblings and not self._is_block_map(siblings[-1])):
            return 0
        if siblings:
            return 2
        return int(depth == 2)

    def _change_block(self, node: YamlNode, members: list[_DraftMember], depth: int) -> None:
        spans = self._spans(node)
        column = self._column(spans[0][0])
        indent = " " * column
        previous = None
        for member in members:
            if member.old is not None:
                self._continue(node, member, depth)
                previous = member.old
                continue
            written = self._writer.member(member.key, member.value, column, self._levels(node, member.value, depth))
            if previous is not None:
                at = self._next_line(spans[previous][1])
                self._put(at, at, f"{indent}{written}\n")
            elif self._begins_line(spans[0][0]):
                at = spans[0][0] - column
                self._put(at, at, f"{indent}{written}\n")
            else:
                self._put(spans[0][0], spans[0][0], f"{written}\n{indent}")
        kept = {member.old for member in members}
        for index, (start, end) in enumerate(spans):
            if index in kept:
                continue
            follower = spans[index + 1][0] if index + 1 in kept else 0
            if follower and not self._begins_line(start) and not self._text[end:follower].strip():
                self._put(start, follower)
            else:
                self._remove_block_member(start, end)

    def _remove_block_member(self, start: int, end: int) -> None:
        """Removes the comment on its line too. Comments above it stay."""
        if self._begins_line(start):
            self._put(start - self._column(start), self._next_line(end))
        else:
            self._put(start, self._next_line(end) - 1)

    def _change_flow(self, node: YamlNode, members: list[_DraftMember], depth: int) -> None:
        spans = self._spans(node)
        commas = [_COMMA.match(self._text, end) for _, end in spans]
        kept = [member.old for member in members if member.old is not None]
        additions: dict[int | None, list[str]] = {}
        previous = None
        for member in members:
            if member.old is None:
                name = "" if member.key is None else f"{inline(member.key)}: "
                additions.setdefault(previous, []).append(name + inline(member.value))
            else:
                self._continue(node, member, depth)
                previous = member.old
        if not kept:
            self._put(node.head, node.head, ", ".join(additions.get(None, ())))
        for index, ((start, end), comma) in enumerate(zip(spans, commas, strict=True)):
            tail = comma.end() if comma else end
            has_own_lines = self._begins_line(start) and _LINE_REST.match(self._text, tail)
            indent = " " * self._column(start)
            if index not in kept:
                if has_own_lines:
                    self._put(start - len(indent), self._next_line(tail))
                elif comma:
                    self._put(start, self._past_spaces(tail))
                else:
                    self._put(start, end)
                continue
            if index == kept[0] and None in additions:
                joiner = f",\n{indent}" if has_own_lines else ", "
                self._put(start, start, "".join(each + joiner for each in additions[None]))
            added = additions.get(index, [])
            ends_bare = index == kept[-1] and commas[-1] is None
            separator = " ," if self._text[end - 1] == ":" else ","  # "key:," would be one word
            if added and has_own_lines:
                self._put(end, end, "" if comma else separator)
                ending = "\n" if ends_bare else ",\n"
                lines = ",\n".join(indent + each for each in added) + ending
                self._put(self._next_line(tail), self._next_line(tail), lines)
                continue
            self._put(end, end, f"{separator} {', '.join(added)}" if added else "")
            if ends_bare and comma:
                if _LINE_REST.match(self._text, tail):
                    comma_end = tail
                else:
                    comma_end = self._past_spaces(tail)
                self._put(tail - 1, comma_end)
