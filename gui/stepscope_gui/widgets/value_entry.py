"""One row of a tree of values: what it holds, how it changed, and the words for both."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.debug.queries.chats import last_turn, one_line_summary
from stepscope.debug.queries.phrases import THE_TURN
from stepscope.history.value_paths import ValuePath
from stepscope.values.data_frames import is_data_frame
from stepscope.values.display import fits, preview
from stepscope.values.key_search import excerpt
from stepscope.values.parts import RECORD_TAGS, fields_of, follow, is_sequence, parts_of, size_of, type_name
from stepscope.values.paths import Step
from stepscope.values.summaries import change_texts, count_text, growth_text, part_noun, summary, whole_size
from stepscope.values.tree import MISSING, Tree, same, tag_of
from stepscope.values.turns import should_respond
from stepscope_gui.widgets.table import Cell

_LONGEST = 160
NARROW = 28
"""About how many characters of a value a side pane has room for."""


class Wording(NamedTuple):
    """How a tree puts its values into words."""

    quotes_text: bool = True
    is_exact: bool = False
    """Whether values are written as Python writes them, and not summed up."""
    room: int = 100
    """A list or a record that takes more characters than this is summed up."""
    wanted: str = ""
    """The text that is being searched for, in lower case."""


USUAL_WORDING = Wording()


class EntryTexts(NamedTuple):
    """What a row says beside its name."""

    now: str
    struck: str = ""
    """What the value was."""
    mark: str = ""
    """A word for a change that the other two do not show."""


@dataclass
class ValueEntry:
    """One row of a ValueTree: a named value, or a heading that has `parts` instead.

    `old` is what to compare with. It is MISSING if the value is new.
    """

    name: str
    new: Tree = MISSING
    old: Tree = MISSING
    value_path: ValuePath | None = None
    link: Any = None
    parts: Callable[[], Iterable["ValueEntry"]] | None = None
    remark: str = ""
    starts_open: bool = False
    key: tuple[str, ...] = ()
    is_open: bool = False
    is_more: bool = False
    wording: Wording = USUAL_WORDING
    title: str = ""
    """What is shown in place of the name."""
    nested_names: Sequence[str] = ()
    """Those within what is shown, which keep their ends when it is cut."""
    is_quiet: bool = False

    @property
    def subject(self) -> "ValueEntry":
        return self

    @property
    def value(self) -> Tree:
        return self.new

    @property
    def label(self) -> str:
        return self.title or self.name

    @property
    def is_heading(self) -> bool:
        return self.new is MISSING and not self.is_more

    @property
    def can_open(self) -> bool:
        has_parts = self.new is not MISSING and size_of(self.new) and artifact_in(self.new) is None
        return self.parts is not None or bool(has_parts)

    @cached_property
    def tint(self) -> str:
        if self.new is MISSING or same(self.old, self.new):
            return ""
        return "done" if self.old is MISSING else "changed"

    @cached_property
    def texts(self) -> EntryTexts:
        if self.new is MISSING:
            return EntryTexts(self.remark)
        if self.tint == "changed":
            return self._change_texts()
        return EntryTexts(self._text(), mark="new" if self.tint else "")

    def _text(self) -> str:
        tree = self.new
        wording = self.wording
        if (artifact := artifact_in(tree)) is not None:
            return str(artifact)
        if wording.wanted and type(tree) is str and len(tree) > wording.room:
            return excerpt(tree, wording.wanted, _LONGEST) or preview(tree, _LONGEST)
        if self.is_open and wording.is_exact:
            return f"{type_name(tree)} ({whole_size(tree):,})"
        if self.is_open and tag_of(tree) in RECORD_TAGS:
            return type_name(tree)
        if self.is_open:
            return count_text(tree)
        if wording.is_exact:
            return one_line_summary(tree, _LONGEST, quote=wording.quotes_text, exact=True)
        if whole_size(tree) > 1 and part_noun(tree) == "message":
            return count_text(tree)
        if last_turn(tree):
            return one_line_summary(tree, _LONGEST, terse=bool(self.title))  # a title names the speaker
        if self.title and should_respond(tree):  # a message has a title unless internals are shown
            return THE_TURN
        return summary(tree, _LONGEST, quote=wording.quotes_text, small=wording.room)

    def _change_texts(self) -> EntryTexts:
        old = self.old
        new = self.new
        if artifact_in(new) is not None or (is_data_frame(new) and summary(old) == summary(new)):
            return EntryTexts(self._text(), mark="changed")
        if size_of(old) is None or size_of(new) is None or type_name(old) != type_name(new):
            return self._both_sides()
        if removed := removed_text(new, old):
            return EntryTexts(self._text(), mark=removed)
        if whole_size(old) != whole_size(new):
            return EntryTexts(growth_text(old, new))
        if not self.is_open and fits(old, NARROW) and fits(new, NARROW):
            return self._both_sides()
        return EntryTexts(self._text(), mark="changed")

    def _both_sides(self) -> EntryTexts:
        was, now = change_texts(self.old, self.new, _LONGEST, quote=self.wording.quotes_text)
        if size_of(self.new) or self.wording.wanted:
            now = self._text()
        exact = preview(self.old, _LONGEST), preview(self.new, _LONGEST)
        if self.wording.is_exact and exact[0] != exact[1]:
            was, now = exact
        return EntryTexts(now, was)

    @property
    def cells(self) -> list[Cell]:
        now, struck, mark = self.texts
        text = f"{struck} → {now}" if struck else now
        return [Cell(self.label), Cell(f"{text} ({mark})" if mark else text)]

    @property
    def hint(self) -> str:
        if self.new is MISSING:
            return self.name
        if (artifact := artifact_in(self.new)) is not None:
            return f"{self.value_path or self.name}: the artifact {artifact}\nDouble-click to preview or save it."
        lines = [f"{self.value_path or self.name}: {type_name(self.new)}", preview(self.new, 500)]
        if self.title and self.value_path and self.value_path.section == "messages":
            lines.insert(0, self.name)
        if self.tint == "changed":
            lines.append(f"was {preview(self.old, 500)}")
        return "\n".join([*lines, "Double-click to open it."])

    def looks_like(self, other: "ValueEntry") -> bool:
        """It goes by the identity of the values, which costs nothing. False does not mean that they differ."""
        if other is self or self.new is not other.new or self.old is not other.old:
            return False
        looks = attrgetter("key", "remark", "is_open", "can_open", "title", "wording")
        return bool(looks(self) == looks(other))

    def children(self) -> Iterable["ValueEntry"]:
        if self.parts:
            return self.parts()
        return entries_of(self.new, self._old_of_parts, self.value_path, self.link)

    @property
    def _old_of_parts(self) -> Tree:
        """A value that is new is marked once, and not again in each of its parts."""
        return self.new if self.old is MISSING else self.old

    @property
    def item_count(self) -> int | None:
        """How many rows its parts take, if they are the items of a list and so can be made one by one."""
        return size_of(self.new) if self.parts is None and is_sequence(self.new) else None

    def part(self, step: Step) -> "ValueEntry":
        now = follow(self.new, (step,))
        was = follow(self._old_of_parts, (step,))
        return ValueEntry(step_name(step), now, was, self.value_path and self.value_path.child(step), self.link)


def step_name(step: Step) -> str:
    return f"[{step}]" if isinstance(step, int) else step


def removed_text(new: Tree, old: Tree) -> str:
    """How many keys a mapping has lost, if it has lost any."""
    if old is new or is_sequence(old) or "partial" in (tag_of(old), tag_of(new)):
        return ""
    if fields_of(old) and fields_of(new):
        gone: Set[Step] = fields_of(old).keys() - fields_of(new).keys()
    else:
        gone = {part.step for part in parts_of(old)} - {part.step for part in parts_of(new)}
    return f"{len(gone):,} removed" if gone else ""


def entries_of(new: Tree, old: Tree, value_path: ValuePath | None, link: Any = None) -> Iterator[ValueEntry]:
    for part in parts_of(new):
        was = part.tree if old is new else follow(old, (part.step,))
        yield ValueEntry(step_name(part.step), part.tree, was, value_path and value_path.child(part.step), link)
