"""The rows of the checkpoint list that are not checkpoints: calls, and the step of those that have no checkpoint."""

from collections.abc import Sequence

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.debug.queries.call_rows import status_in
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope_gui.panes.calls.labels import STATUS_MARKS, joined, name_of, seconds_text, tokens_text
from stepscope_gui.widgets.table import Cell


class CallListRow:
    """A call, under its step."""

    tint = ""
    id = None

    def __init__(self, catalog: Catalog, tree: HistoryTree, segment: Segment, call: CallRow) -> None:
        self.segment = segment
        self.call = call
        self.subject = self
        self.kind = "read"
        self.name = "cannot be read"
        self.figures = ""
        self.short_figures = ""
        self.status = Cell()
        try:
            self._read(catalog, CallView(catalog.calls(tree.root).outline(call.attempt)))
        except StepscopeError as error:
            self.hint = str(error)

    def _read(self, catalog: Catalog, view: CallView) -> None:
        status, remark = status_in(catalog.run(self.segment.run), self.call, view.attempt)
        self.kind = view.kind
        self.name = name_of(view)
        # A reused call took no time on this branch.
        seconds = "" if status == "reused" else seconds_text(view.seconds)
        self.figures = joined(seconds, tokens_text(view))
        self.short_figures = tokens_text(view) or seconds
        sign, role = STATUS_MARKS[status]
        if status != "done":
            self.status = Cell(f"{sign} {status}", role)
        elif remark not in ("", "miss"):
            self.status = Cell(remark, "changed")
        self.hint = joined(f"{view.kind} {self.name}, by {view.record.executor}", self.status.text, self.figures)

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.name), self.status, Cell(self.figures)]


class UnfinishedRow:
    """A step that made calls but has no checkpoint, because it failed or has not ended."""

    tint = ""
    id = None

    def __init__(self, catalog: Catalog, tree: HistoryTree, segment: Segment, calls: Sequence[CallRow]) -> None:
        self.segment = segment
        self.subject = self
        self.step = calls[-1].step
        begun = catalog.calls(tree.root).begun
        self.who = ", ".join(dict.fromkeys(begun[each.attempt].executor for each in calls))
        run = catalog.run(segment.run)
        self.status = Cell("did not end", "dim")
        if segment is not tree.current_segment(segment.run):
            if segment.numbers and segment.head in catalog.failures:
                self.status = Cell("failed", "failed")
        elif run.failures:
            self.status = Cell("failed", "failed")
        elif run.status is Status.RUNNING:
            self.status = Cell("running…", "accent")
        elif run.status in (Status.PAUSED, Status.WAITING):
            self.status = Cell("has not ended", "dim")
        self.hint = f"Step {self.step} has no checkpoint. These are the calls that it has on record."

    @property
    def cells(self) -> list[Cell]:
        return [Cell(str(self.step)), Cell(self.who), self.status]
