"""The rows of the checkpoint list that are not checkpoints: calls, and a step that has no checkpoint."""

from collections.abc import Sequence

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.debug.queries.call_rows import status_in
from stepscope.debug.queries.step_story import in_few
from stepscope.debug.queries.summaries import WIDTH
from stepscope.errors import StepscopeError
from stepscope.history.records import Failure, Status
from stepscope.values.display import shorten
from stepscope_gui.panes.calls.labels import STATUS_MARKS, joined, name_of, seconds_text, tokens_text
from stepscope_gui.panes.checkpoints.wording import RowWording
from stepscope_gui.widgets.table import Cell

_LONGEST_CAUSE = 600
_MOST_CAUSES = 5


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
    """A step without a checkpoint: one that failed, or one that has made calls and has not ended."""

    tint = ""
    id = None

    def __init__(
        self,
        catalog: Catalog,
        tree: HistoryTree,
        segment: Segment,
        calls: Sequence[CallRow],
        failures: Sequence[Failure],
        wording: RowWording,
    ) -> None:
        self.segment = segment
        self.subject = self
        self.failures = failures
        self.step = calls[-1].step if calls else wording.summary(segment.head or "").step + 1
        if failures:
            paths = [each.executor for each in failures if each.executor]
            self.status = Cell(failures[0].type or shorten(failures[0].message, WIDTH), "failed")
            causes = (shorten(str(each), _LONGEST_CAUSE) for each in failures[:_MOST_CAUSES])
            self.hint = "\n".join([f"Step {self.step} failed, and left no checkpoint.", *causes])
        else:
            paths = [catalog.calls(tree.root).begun[each.attempt].executor for each in calls]
            self.status = _status_of_unended(catalog, tree, segment)
            self.hint = f"Step {self.step} has no checkpoint. These are the calls that it has on record."
        self.actors = list(map(wording.name, dict.fromkeys(paths)))
        self.who = in_few(self.actors)

    @property
    def cells(self) -> list[Cell]:
        return [Cell(str(self.step)), Cell(self.who), self.status]


def _status_of_unended(catalog: Catalog, tree: HistoryTree, segment: Segment) -> Cell:
    status = catalog.run(segment.run).status if segment is tree.current_segment(segment.run) else None
    if status is Status.RUNNING:
        return Cell("running…", "accent")
    return Cell("has not ended" if status in (Status.PAUSED, Status.WAITING) else "did not end", "dim")
