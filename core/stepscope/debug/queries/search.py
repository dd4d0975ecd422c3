"""Finds checkpoints by text, by executor, or by a condition."""

import re
from collections.abc import Iterator

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import records_of, walk_checkpoints
from stepscope.debug.queries.conditions import CheckpointCondition, pending_deliveries
from stepscope.debug.queries.step_story import StepStory
from stepscope.graph.node_names import NodeNames
from stepscope.graph.topology import Topology, is_within
from stepscope.history.document import changes_of
from stepscope.history.records import StepRecord
from stepscope.values.budget import OverLimit
from stepscope.values.display import preview
from stepscope.values.expressions import ExpressionError
from stepscope.values.parts import parts_of, size_of, type_name
from stepscope.values.tree import Tree, tag_of

_OPERATOR = re.compile(r"[<>]|[=!]=|=|\b(len|any|all)\(|\.(starts|ends)with\(|['\"] (not )?in \w|\S is (not )?None\b")
_PAGE = 128


def unquoted(text: str) -> str:
    quoted = re.fullmatch(r"\"([^\"]+)\"|'([^']+)'", text)
    return quoted[1] or quoted[2] if quoted else text


def is_condition(text: str) -> bool:
    """Whether what was typed into a filter compares something, and is not text to look for."""
    return unquoted(text) == text and _OPERATOR.search(text) is not None


class CheckpointSearch:
    """A search for checkpoints, as typed into the filter.

    `judge` or `@judge` is an executor, text with a comparison is a condition, and anything else, or anything in
    quotes, is text. `is:bookmarked` finds bookmarks. Raises ExpressionError for a bad condition.
    With `names`, an executor also goes by its title, and did not run where it only took a broadcast in.
    """

    def __init__(self, text: str, topology: Topology | None, catalog: Catalog, names: NodeNames | None = None) -> None:
        text = text.strip()
        self._catalog = catalog
        self._names = names
        self._condition: CheckpointCondition | None = None
        self.problem = ""
        """Why a condition had no value at any checkpoint so far, or why the search stopped."""
        self._is_over_limit = False
        self._has_evaluated = False
        if unquoted(text) != text:
            self.kind = "text"
            text = unquoted(text)
        elif text == "is:bookmarked":
            self.kind = "bookmarks"
        elif topology is not None and topology.node(text.removeprefix("@")):
            self.kind = "executor"
            text = text.removeprefix("@")
        elif names and (path := names.path_named(text.removeprefix("@"))):
            self.kind = "executor"
            text = path
        elif is_condition(text):
            self.kind = "condition"
            self._condition = CheckpointCondition(text, topology)
        else:
            self.kind = "text"
        self._text = text
        if self.kind == "text":
            self._text = text.casefold()

    def scan(self, line: HistoryLine, start: int) -> Iterator[tuple[int, bool]]:
        """Whether each checkpoint of the line's last segment matches, by index, from `start` on."""
        reader = self._catalog.reader
        offset = len(line) - line.segment_counts[-1][1]
        if self._condition is None:
            for first in range(offset + start, len(line), _PAGE):
                page = records_of(reader, line, first, first + _PAGE)
                yield from ((index, self._matches(*pair)) for index, pair in enumerate(page, first - offset))
            return
        if self._is_over_limit:
            return
        for transition in filter(None, walk_checkpoints(reader, line, offset + start, len(line))):
            record = transition.after.record
            try:
                found = self._condition.holds(transition.after, pending_deliveries(record.messages))
                self._has_evaluated = True
                self.problem = ""
            except OverLimit as error:  # it would probably take as long again at every checkpoint
                self._is_over_limit = True
                self.problem = f"The search stopped at step {transition.after.step}. {error}"
                return
            except ExpressionError as error:
                found = False
                if not self._has_evaluated:
                    self.problem = str(error)
            yield transition.position - offset, found

    def _matches(self, id: str, record: StepRecord) -> bool:
        mark = self._catalog.marks.get(id)
        if self.kind == "bookmarks":
            return mark is not None and mark.bookmarked
        if self.kind == "executor":
            if not any(is_within(call.executor, self._text) for call in record.calls):
                return False
            acting = StepStory(self._catalog.reader, id, record, self._names).acting if self._names else record.calls
            return any(is_within(call.executor, self._text) for call in acting)
        values: list[Tree] = [record.label, mark.text if mark else "", *(each.value for each in record.messages)]
        for change in changes_of(record):
            if change.op != "delete" and change.path[0] in ("state", "shared", "outputs"):
                values.append(change.value)
            elif change.op == "set" and change.path[0] == "requests" and len(change.path) == 2:
                values.append(change.value["data"])
        for call in record.calls:
            values += [call.executor, self._names.name(call.executor) if self._names else ""]
            values += [part for note in call.notes for part in (note.text, note.data) if part is not None]
        return any(map(self._is_in, values))

    def _is_in(self, tree: Tree) -> bool:
        if type(tree) is str:
            return self._text in tree.casefold()
        if size_of(tree) is None:
            return self._text in preview(tree, 1000).casefold()
        if tag_of(tree) and self._text in type_name(tree).casefold():
            return True
        return any(
            (type(part.step) is str and self._is_in(part.step)) or self._is_in(part.tree) for part in parts_of(tree)
        )
