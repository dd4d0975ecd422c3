"""What differs between the selected checkpoint and another, old beside new."""

from collections.abc import Iterator
from itertools import islice

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.differences import Difference, differences, in_context, line_pairs
from stepscope.history.document import CheckpointData
from stepscope.values.changes import common_start
from stepscope.values.display import shorten
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.panes.compare.baseline import Baseline, BaselineBox, checkpoint_name
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, STRETCH, Label, column, row
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.table import Cell, Row, Table

_MOST_ROWS = 5000
_CONTEXT_LINES = 2
_WIDTH = 400
_PREFIXES = {"messages": "in flight  ", "joins": "held  ", "requests": "request  "}


class DiffPane(CheckpointPane):
    """The pane that lists what differs between the baseline and the selected checkpoint."""

    title = "Diff"
    empty_text = "Run the workflow, then select a checkpoint to see what it changed."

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
        self.table.row_activated.connect(
            lambda each: show_in_full(
                self, session, each.path, each.old if each.new is MISSING else each.new, old=each.old
            )
        )

    def reset(self) -> None:
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        return super().depends_on(debugger), self._baseline.checkpoint

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        old = self._baseline.checkpoint_data(selection)
        self.heading.setText(f"Step {checkpoint.step}, compared with")
        self.box.show_choices(selection)
        was = f"Old: {checkpoint_name(selection, old.id)}" if old else "Old"
        self.table.set_headings(["What", was, f"New: {checkpoint_name(selection, checkpoint.id)}"])
        rows: list[Row] = []
        if old is not None:
            found = (each for difference in differences(old, checkpoint) for each in _rows(difference))
            rows = list(islice(found, _MOST_ROWS))
        remark = ""
        if old is None:
            remark = "Nothing comes before this checkpoint."
        elif not rows:
            remark = "They hold the same."
        elif len(rows) == _MOST_ROWS:
            remark = "Only the first differences are shown; stepscope diff prints all."
        if remark:
            rows.append(Row([Cell(remark, "dim")], is_heading=True))
        self.table.set_rows(rows)
        return None


def _side(tree: Tree, text: str, sign: str, tint: str) -> Cell:
    if tree is MISSING:
        return Cell("absent", "dim")
    return Cell(f"{sign} {text}", mono=True, tint=tint)


def _rows(difference: Difference) -> Iterator[Row]:
    name = Cell(_PREFIXES.get(difference.section, "") + difference.path, mono=True, names=difference.path.split(" → "))
    if not difference.is_long_text:
        was, now = difference.texts(_WIDTH)
        sides = [_side(difference.old, was, "−", "failed"), _side(difference.new, now, "+", "done")]
        yield Row([name, *sides], difference)
        return
    yield Row([name], difference, is_heading=True)
    for number, (old, new) in in_context(line_pairs(difference.old, difference.new), _CONTEXT_LINES):
        if old == new:
            sides = [Cell(f"  {_excerpt(old or '', 0)}", "dim", True)] * 2
        else:
            start = _first_difference(old, new)
            sides = [_changed_line(old, start, "−", "failed"), _changed_line(new, start, "+", "done")]
        yield Row([Cell(f"    line {number:,}", "dim"), *sides], difference)


def _changed_line(text: str | None, start: int, sign: str, tint: str) -> Cell:
    if text is None:
        return Cell()
    return Cell(f"{sign} {_excerpt(text, start)}", "text", True, tint=tint)


def _excerpt(text: str, start: int) -> str:
    excerpt = shorten(text[start : start + _WIDTH + 1], _WIDTH)
    return f"…{excerpt}" if start else excerpt


def _first_difference(old: str | None, new: str | None) -> int:
    """Where to begin showing two long lines, so that what differs is in view."""
    if not old or not new:
        return 0
    return max(0, common_start(old, new) - 20)
