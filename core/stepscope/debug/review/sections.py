"""The parts of a request that need more than a line: texts, records, lists, tables and pictures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from stepscope.debug.agents.artifacts import ArtifactRef, artifact_in, text_of
from stepscope.debug.queries.chats import last_turn, role_and_fields
from stepscope.debug.review.plain_words import is_fact, label_of, words_of
from stepscope.debug.viewers.content import is_markdown
from stepscope.debug.viewers.tables import ValueTable, table_in
from stepscope.errors import StepscopeError
from stepscope.values.data_frames import is_data_frame
from stepscope.values.display import counted
from stepscope.values.json_text import json_in
from stepscope.values.parts import is_sequence, items_of, parts_of, size_of
from stepscope.values.paths import Step
from stepscope.values.pictures import picture_header
from stepscope.values.questions import is_blank
from stepscope.values.tree import PAYLOAD, Tree, tag_of

MOST_FIELDS = 40
MOST_SECTIONS = 12

_DEEPEST = 4
_MOST_ITEMS = 20
_LONGEST_ITEM = 300
_MOST_UNFOLDED = 5
_MOST_ROWS = 10
_MOST_COLUMNS = 8
_LONGEST_JSON = 20_000
_LARGEST_FILE = 200_000
_MOST_DECODED = 5000
"""The cells of a DataFrame or an array are decoded all at once, so a larger one is left to its viewer."""


class Fact(NamedTuple):
    """A short field, in words."""

    label: str
    text: str


@dataclass
class Section:
    """One part of a request under a label of its own. Its `kind` says which of its fields is shown."""

    kind: Literal["text", "markdown", "facts", "list", "table", "picture", "link"]
    label: str
    value: Tree
    """All of it, for its viewer."""
    text: str = ""
    facts: list[Fact] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    """The first has the names of the columns."""
    link: str = ""
    """The words for a link to its viewer, if not all of it is shown."""


def text_section(label: str, text: str) -> Section:
    return Section("markdown" if is_markdown(text) else "text", label, text, text=text.strip("\n"))


def without_excerpts(sections: list[Section]) -> list[Section]:
    """A text may be there only to give the beginning of a file, which is now shown itself."""
    files = [each.text for each in sections if artifact_in(each.value)]

    def is_excerpt(section: Section) -> bool:
        text = section.text if type(section.value) is str else ""
        return bool(text) and any(each.startswith(text) for each in files)

    return [each for each in sections if not is_excerpt(each)]


class SectionReader:
    """Sorts fields into facts and sections, and counts those for which there is no room."""

    def __init__(self, read_artifact: Callable[[ArtifactRef], bytes]) -> None:
        self._read_artifact = read_artifact
        self.sections: list[Section] = []
        self.left_out = 0

    def read_fields(self, fields: Iterable[tuple[Step, Tree]], count: int, path: tuple[str, ...] = ()) -> list[Fact]:
        """Returns the facts among `count` fields, and adds a section for each of the others."""
        facts = []
        self.left_out += max(count - MOST_FIELDS, 0)
        for name, value in islice(fields, MOST_FIELDS):
            if is_blank(value):
                continue
            if is_fact(value):
                facts.append(Fact(label_of(name), words_of(value)))
            else:
                self.read_value(value, (*path, label_of(name)))
        return facts

    def read_value(self, value: Tree, path: tuple[str, ...]) -> None:
        label = " › ".join(path)
        value = json_in(value, _LONGEST_JSON) or value
        if len(self.sections) >= MOST_SECTIONS:
            self.left_out += 1
        elif (section := self._whole_section(label, value)) is not None:
            self.sections.append(section)
        elif len(path) > _DEEPEST:
            self.sections.append(_link_section(label, value))
        elif is_sequence(value):
            self._read_list(value, path)
        else:
            self._read_record(value, path)

    def _whole_section(self, label: str, value: Tree) -> Section | None:
        """None for a record or a list, whose parts may need sections of their own."""
        if header := picture_header(value):
            return Section("picture", label, value, link=f"Open the {header}")
        if type(value) is str:
            return text_section(label, value)
        if (artifact := artifact_in(value)) is not None:
            return self._file_section(label, value, artifact)
        if role_and_fields(value)[0] and (turn := last_turn(value)) is not None and turn.text:
            return text_section(label, turn.text)
        if is_data_frame(value) or tag_of(value) == "ndarray":
            return _frame_section(label, value)
        return _link_section(label, value) if size_of(value) is None else None

    def _file_section(self, label: str, value: Tree, artifact: ArtifactRef) -> Section:
        if not artifact.media_type.startswith("text/") or artifact.size > _LARGEST_FILE:
            return _link_section(label, value)
        try:
            text = text_of(self._read_artifact(artifact), artifact.media_type)
        except StepscopeError as error:
            return Section("text", label, value, text=f"{artifact.name} cannot be read. {error}")
        if text is None:
            return _link_section(label, value)
        section = text_section(f"{label or 'File'} ({artifact})", text)
        section.value = value
        return section

    def _read_record(self, value: Tree, path: tuple[str, ...]) -> None:
        """Its own section comes before those of its parts."""
        place = len(self.sections)
        section = Section("facts", " › ".join(path), value)
        self.sections.append(section)
        fields = ((part.step, part.tree) for part in parts_of(value))
        section.facts = self.read_fields(fields, size_of(value) or 0, path)
        if not section.facts:
            del self.sections[place]

    def _read_list(self, value: Tree, path: tuple[str, ...]) -> None:
        label = " › ".join(path)
        items = items_of(value)
        table = table_in(value)
        is_few = len(items) <= _MOST_UNFOLDED
        if table is not None and not (is_few and _needs_more_room(table)):
            self.sections.append(_table_section(label, value, table))
        elif is_few and not all(map(_is_item, items)):
            for number, item in enumerate(items, 1):
                self.read_value(item, (*path[:-1], f"{path[-1] if path else 'Item'} {number} of {len(items)}"))
        else:
            shown = items[:_MOST_ITEMS]
            section = Section("list", label, value, items=[words_of(each, _LONGEST_ITEM) for each in shown])
            if len(shown) < len(items) or not all(map(_is_item, shown)):
                section.link = f"Open all {counted(len(items), 'item')}"
            self.sections.append(section)


def _is_item(value: Tree) -> bool:
    """Whether a line of a list holds all of it."""
    if type(value) is str and not picture_header(value):
        return len(value) <= _LONGEST_ITEM and "\n" not in value
    return is_fact(value)


def _link_section(label: str, value: Tree) -> Section:
    if is_fact(value):
        return text_section(label, words_of(value))
    return Section("link", label, value, link=f"Open {words_of(value, depth=0)}")


def _frame_section(label: str, value: Tree) -> Section:
    if tag_of(value) == "ndarray" and len(value[PAYLOAD]["data"]) > _MOST_DECODED * 8:
        return _link_section(label, value)
    table = table_in(value)
    if table is None or table.row_count * len(table.names) > _MOST_DECODED:
        return _link_section(label, value)
    return _table_section(label, value, table)


def _needs_more_room(table: ValueTable) -> bool:
    """Whether a table would hide something of these rows."""
    if len(table.names) > _MOST_COLUMNS:
        return True
    rows = range(min(table.row_count, _MOST_ROWS))
    return not all(is_fact(table.cell(row, column)) for row in rows for column in range(len(table.names)))


def _table_section(label: str, value: Tree, table: ValueTable) -> Section:
    columns = range(min(len(table.names), _MOST_COLUMNS))
    rows = [[label_of(table.names[column].replace(".", "_")) for column in columns]]
    for row in range(min(table.row_count, _MOST_ROWS)):
        rows.append([words_of(table.cell(row, column)) for column in columns])
    section = Section("table", label, value, rows=rows)
    if table.row_count > _MOST_ROWS or _needs_more_room(table):
        section.link = f"Open all {counted(table.row_count, 'row')} × {counted(len(table.names), 'column')}"
    return section
