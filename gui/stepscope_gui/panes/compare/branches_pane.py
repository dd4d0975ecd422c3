"""Two branches or runs side by side, aligned by step."""

import bisect
import time
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from stepscope.debug.control.matching import are_of_one_workflow
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryLine, Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.queries.comparison import ComparedStep, compare
from stepscope.debug.queries.differences import differences
from stepscope.debug.queries.summaries import duration
from stepscope.graph.node_names import NodeNames
from stepscope.history.records import Status
from stepscope.values.summaries import summary
from stepscope_gui.panes.checkpoints.wording import RowWording
from stepscope_gui.panes.runs.labels import origin_of
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, ElidedLabel, button, column, combo, row
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

Choice = tuple[str, int]
"""A run and one of its branches."""

_SHOW_EVERY_SECONDS = 0.15
_REST_FACTOR = 5
"""While a side runs, comparing again waits this many times as long as comparing took."""
_UNDER_WAY = (Status.RUNNING, Status.PAUSED, Status.WAITING)
_HEADINGS = ("Step", "Left", "Took", "Right", "Took")


class _Side(NamedTuple):
    """A compared branch, as far as it has come."""

    segment: Segment
    length: int
    status: Status | None
    """None unless it may still go on."""


class ComparePane(Pane):
    """The pane that shows two branches side by side, and finds the first step at which they differ."""

    title = "Compare"
    empty_text = (
        "Two branches or runs can be compared here.\nRestore a checkpoint, edit one, or run the workflow again."
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.boxes = combo("Left branch"), combo("Right branch")
        self.verdict = ElidedLabel(bold=True)
        self.diff_button = button(
            "Diff", self._diff, hint="Show what differs at the selected step, or at the first divergence"
        )
        self.table = Table("Comparison", (8, 0, 9, 0, 9), _HEADINGS)
        header = row(*self.boxes, self.verdict, self.diff_button, margins=PANE_MARGINS)
        for index in range(3):
            header.setStretch(index, 1)
        self.set_content(column(header, self.table, gap=2), self.table)
        for box in self.boxes:
            box.setPlaceholderText("Choose a run")
            box.activated.connect(self._choose)
        self.table.row_selected.connect(self._pick)
        self.table.row_activated.connect(self._diff)
        session.compare_asked.connect(self._compare_with)
        session.restyled.connect(self._reword)
        self.reset()

    def reset(self) -> None:
        self._choices: list[Choice] = []
        self._chosen: list[Choice] = []
        self._pairs: list[ComparedStep] = []
        self._first: int | None = None
        self._compared: list[_Side] = []
        self._rests_until = 0.0
        self._live: Choice | None = None
        self._followed = ""
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        return super().depends_on(debugger), debugger.history.catalog.version, debugger.workflow.is_running

    def _compare_with(self, other: Segment | None) -> None:
        selection = self.session.selection
        self._chosen = []
        if selection and other and other is not selection.segment:
            self._chosen = [(each.run, each.branch) for each in (other, selection.segment)]
        self._live = self._live_branch()
        self.force_refresh()

    def _live_branch(self) -> Choice | None:
        segment = self.session.debugger.history.live_segment() if self.session.debugger else None
        return (segment.run, segment.branch) if segment else None

    def _choose(self) -> None:
        indexes = [box.currentIndex() for box in self.boxes]
        self._chosen = [self._choices[index] for index in indexes] if min(indexes) >= 0 else []
        self.force_refresh()

    def refresh(self, debugger: Debugger) -> str | None:
        catalog = debugger.history.catalog
        selection = debugger.history.selection
        names = dict(_choices(catalog))
        if len(names) < 2 or selection is None:
            return self.empty_text
        self._choices = list(names)
        live = self._live_branch()
        # What the user chose holds until a new run or branch begins, or one of the two is deleted.
        if live not in (None, self._live) or any(choice not in names for choice in self._chosen):
            self._chosen = []
        self._live = live
        tree = selection.tree
        end = tree.last_turn_of(selection.segment)
        if end.run not in catalog.runs:
            end = selection.segment
        right = end.run, end.branch
        own_turns = {(each.run, each.branch) for each in tree.segments if each.number == end.number}
        ends = (each for each in tree.segments if not tree.is_continued(each))
        relatives = [(each.run, each.branch) for each in ends if each.run in catalog.runs]
        alike = (each for each in reversed(names) if are_of_one_workflow(catalog.run(each[0]), selection.run))
        left = next((each for each in chain(relatives, alike) if each not in own_turns), None)
        chosen = self._chosen or sorted(filter(None, (left, right)), key=self._choices.index)
        for box, choice in zip(self.boxes, [None, *chosen][-2:], strict=True):
            if not box.view().isVisible():
                box.clear()
                box.addItems(list(names.values()))
                box.setCurrentIndex(self._choices.index(choice) if choice else -1)
        self.diff_button.setEnabled(len(chosen) == 2)
        if len(chosen) < 2:
            self._show_nothing()
            return None
        segments = [_segment(catalog, choice) for choice in chosen]
        sides = [_side(catalog, each) for each in segments]
        if sides != self._compared and not self._is_catching_up(sides):
            is_update = self._has_same_branches(sides)
            self._compared = sides
            self.start_work(self._compare(catalog, sides, is_update=is_update))
        elif selection.checkpoint != self._followed and selection.checkpoint_data is not None:
            self._mark(selection.checkpoint_data.step)
        self._followed = selection.checkpoint
        return None

    def _has_same_branches(self, sides: list[_Side]) -> bool:
        return [side.segment for side in sides] == [side.segment for side in self._compared]

    def _is_catching_up(self, sides: list[_Side]) -> bool:
        """Whether to leave a running side's newest steps for later. The verdict then says how far it holds."""
        was_running, is_running = (
            any(side.status is Status.RUNNING for side in each) for each in (self._compared, sides)
        )
        is_busy = self.is_working or time.monotonic() < self._rests_until
        return was_running and is_running and is_busy and self._has_same_branches(sides)

    def _mark(self, step: int) -> None:
        row = bisect.bisect_left(self._pairs, step, key=attrgetter("step"))
        is_listed = row < self.table.rows.rowCount() and self._pairs[row : row + 1] and self._pairs[row].step == step
        self.table.set_current_row(row if is_listed else None)

    def _show_nothing(self) -> None:
        self.stop_work()
        self._pairs = []
        self._first = None
        self._compared = []
        self._conclude("")
        self.table.set_headings(_HEADINGS)
        advice = "This workflow has one branch. Restore a checkpoint, or run it again."
        self.table.set_rows([Row([Cell(advice, "dim")], is_heading=True)])

    async def _compare(self, catalog: Catalog, sides: list[_Side], *, is_update: bool) -> None:
        """An update leaves what is shown in place until it is done."""
        began = time.monotonic()
        left, right = (catalog.tree(side.segment.run).line(side.segment) for side in sides)
        outputs = [_outputs(catalog, line, side) for line, side in zip((left, right), sides, strict=True)]
        may_go_on = sides[0].status is not None, sides[1].status is not None
        known = self._first if is_update else None
        pairs: list[ComparedStep] = []
        first = None
        if not is_update:
            self._show_pairs(catalog, pairs, None)
            self._conclude("Comparing…")
        self.table.set_headings(["Step", outputs[0], "", outputs[1], ""])
        shown = began
        steps = compare(catalog.reader, left, right, may_go_on)
        async for pair in iterate_cooperatively(steps, self.session.scheduler.yield_to_ui):
            pairs.append(pair)
            if pair.differs and first is None:
                first = len(pairs) - 1
                self._conclude(f"First divergence at step {pair.step}", f"Differ from step {pair.step}")
            if not is_update and time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                self._show_pairs(catalog, pairs, first)
                shown = time.monotonic()
        self._show_pairs(catalog, pairs, first)
        totals = [
            duration(sum(side.took for side in one if side))
            for one in ((p.left for p in pairs), (p.right for p in pairs))
        ]
        self.table.set_headings(["Step", outputs[0], f"Σ {totals[0]}", outputs[1], f"Σ {totals[1]}"])
        if first is None and any(may_go_on):
            step = max((pair.step for pair in pairs if pair.left and pair.right), default=0)
            self._conclude(f"They agree so far, up to step {step}", f"Agree up to step {step}")
        elif first is None:
            self._conclude("They agree at every step", "They agree")
        elif first != known:
            self.table.bring_into_view(first, centred=True)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)

    def _conclude(self, text: str, short: str = "") -> None:
        self.verdict.short_text = short
        self.verdict.setText(text)

    def _show_pairs(self, catalog: Catalog, pairs: list[ComparedStep], first: int | None) -> None:
        self._pairs = pairs
        self._first = first
        selection = self.session.selection
        names = None if self.session.shows_internals else NodeNames(selection.topology if selection else None)
        wording = RowWording(catalog.reader, names)
        self.table.set_rows(LazyRows(len(pairs), lambda index: _row(wording, pairs[index], is_first=index == first)))

    def _reword(self) -> None:
        if self._pairs and self.session.debugger is not None:
            self._show_pairs(self.session.debugger.history.catalog, self._pairs, self._first)

    def _pick(self, pair: ComparedStep) -> None:
        on_left = self.table.currentIndex().column() in (1, 2)
        side = pair.right or pair.left
        if on_left and pair.left:
            side = pair.left
        if side is not None:
            self.session.select(side.checkpoint)

    def _diff(self) -> None:
        pair = self.table.subject
        if pair is None and self._first is not None:
            pair = self._pairs[self._first]
        if pair is not None and pair.left and pair.right:
            self.session.select(pair.right.checkpoint)
            self.session.diff_asked.emit(pair.left.checkpoint)


def _choices(catalog: Catalog) -> Iterator[tuple[Choice, str]]:
    known = catalog.known_segments()
    distinct = (each for each in known if len(catalog.tree(each.run).segments) > 1 or each.subject in catalog.marks)
    ordinals = {(each.run, each.branch): catalog.branch_name(each) for each in distinct}
    for id, run in catalog.runs.items():
        for branch in range(1, run.branch + 1):
            name = ordinals.get((id, branch), f"branch {branch}" if run.branch > 1 else origin_of(run))
            yield (id, branch), f"{catalog.run_title(id)} · {name}"


def _segment(catalog: Catalog, choice: Choice) -> Segment:
    return next(each for each in catalog.tree(choice[0]).segments if (each.run, each.branch) == choice)


def _side(catalog: Catalog, segment: Segment) -> _Side:
    run = catalog.run(segment.run)
    may_go_on = segment.branch == run.branch and run.status in _UNDER_WAY
    return _Side(segment, len(segment.numbers), run.status if may_go_on else None)


def _outputs(catalog: Catalog, line: HistoryLine, side: _Side) -> str:
    if side.status is not None:
        return f"No result yet: {side.status}"
    if not line:
        return "Output: none"
    outputs = catalog.reader.checkpoint_data(line[-1]).document["outputs"]
    failures = catalog.failures.get(line[-1], [])
    if failures and not outputs:
        return f"Failed: {failures[0].type or failures[0].message[:120]}"
    texts = (summary(value, 120, quote=False, small=120) for value in outputs[:10])
    return "Output: " + (" · ".join(texts) or "none")


def _row(wording: RowWording, pair: ComparedStep, *, is_first: bool) -> Row:
    summaries = [side and wording.summary(side.checkpoint) for side in (pair.left, pair.right)]
    texts = [f"{each.who}  {each.what}".strip() if each else "—" for each in summaries]
    if pair.differs and pair.left and pair.right and texts[0] == texts[1]:
        # They did the same, so say what they hold that differs.
        both = (wording.reader.checkpoint_data(side.checkpoint) for side in (pair.left, pair.right))
        if found := next(differences(*both), None):
            texts = [f"{found.path} = {text}" for text in found.texts(80)]
    mark = ""
    if is_first:
        mark = "  ◆"
    elif pair.differs:
        mark = "  ≠"
    cells = [Cell(f"{pair.step}{mark}", "changed" if pair.differs else "dim", True)]
    for side, step, text in zip((pair.left, pair.right), summaries, texts, strict=True):
        role = "dim"
        if step:
            role = {"output": "done", "edit": "changed", "plumbing": "dim"}.get(step.kind, "text")
        cells += [
            Cell(text, role, names=step.actors if step else ()),
            Cell(duration(side.took) if side and side.took else "", "dim"),
        ]
    return Row(cells, pair, "changed" if is_first else "")
