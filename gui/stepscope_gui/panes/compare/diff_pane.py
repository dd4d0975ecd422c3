"""What differs between the selected checkpoint and another, old beside new."""

from collections.abc import Iterator

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.differences import Difference, differences, in_context, line_pairs
from stepscope.history.document import CheckpointData
from stepscope.values.changes import common_start
from stepscope.values.display import preview, shorten
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.panes.compare.baseline import Baseline, BaselineBox, checkpoint_name
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, STRETCH, Label, column, row
from stepscope_gui.widgets.dialogs import show_value
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.table import Cell, Row, Table

_MOST_ROWS = 5000
_CONTEXT_LINES = 2
_WIDTH = 400
_PREFIXES = {"messages": "in flight  ", "joins": "held  ", "requests": "request  "}


class DiffPane(CheckpointPane):
    title = "Diff"
    when_empty = "Run the workflow, then select a checkpoint to see what it changed."

    def __init__(self, session: Session, baseline: Baseline) -> None:
        super().__init__(session)
        self._baseline = baseline
        self.heading = Label("", "dim")
        self.box = BaselineBox(baseline)
        self.box.setFixedWidth(240)
        self.table = Table("Differences", (26, 0, 0), ("What", "Old", "New"))
        self.set_content(
            column(row(self.heading, self.box, STRETCH, margins=PANE_MARGINS), self.table, gap=2), self.table
        )
        self.table.entered_row.connect(
            lambda each: show_value(self, each.path, each.old if each.new is MISSING else each.new)
        )

    def reset(self) -> None:
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        return super().depends_on(debugger), self._baseline.checkpoint

    def show_moment(self, view: Selection, checkpoint: CheckpointData) -> str | None:
        old = self._baseline.checkpoint_data(view)
        self.heading.setText(f"Step {checkpoint.step}, compared with")
        self.box.show_choices(view)
        was = f"Old: {checkpoint_name(view, old.id)}" if old else "Old"
        self.table.set_headings(["What", was, f"New: {checkpoint_name(view, checkpoint.id)}"])
        found = (each for difference in differences(old, checkpoint) for each in _rows(difference)) if old else iter(())
        rows = [each for _, each in zip(range(_MOST_ROWS), found, strict=False)]
        if len(rows) == _MOST_ROWS or not rows:
            remark = (
                "Only the first differences are shown; stepscope diff prints all."
                if rows
                else "They hold the same."
                if old
                else "Nothing comes before this checkpoint."
            )
            rows.append(Row([Cell(remark, "dim")], is_heading=True))
        self.table.set_rows(rows)
        return None


def _side(tree: Tree, sign: str, wash: str) -> Cell:
    return Cell("absent", "dim") if tree is MISSING else Cell(f"{sign} {preview(tree, _WIDTH)}", mono=True, wash=wash)


def _rows(difference: Difference) -> Iterator[Row]:
    name = Cell(_PREFIXES.get(difference.section, "") + difference.path, mono=True)
    if not difference.is_long_text:
        yield Row([name, _side(difference.old, "−", "failed"), _side(difference.new, "+", "done")], difference)
        return
    yield Row([name], difference, is_heading=True)
    for number, (old, new) in in_context(line_pairs(difference.old, difference.new), _CONTEXT_LINES):
        start = _first_difference(old, new)
        sides = [
            Cell()
            if text is None
            else Cell(
                f"{' ' if old == new else sign} {'…' * bool(start)}{shorten(text[start : start + _WIDTH + 1], _WIDTH)}",
                "dim" if old == new else "text",
                True,
                wash="" if old == new else wash,
            )
            for text, sign, wash in ((old, "−", "failed"), (new, "+", "done"))
        ]
        yield Row([Cell(f"    line {number:,}", "dim"), *sides], difference)


def _first_difference(old: str | None, new: str | None) -> int:
    """Where to begin showing two long lines, so that what differs is in view."""
    return max(0, common_start(old, new) - 20) if old and new and old != new else 0
