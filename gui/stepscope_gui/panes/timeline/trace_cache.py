"""Keeps the traces that the timeline, the plots and the log draw from, and reads them on in the background."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from PySide6.QtCore import QObject

from stepscope.debug.agents.calls import AgentCallTrace
from stepscope.debug.evaluation.trace import ExpressionTrace
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.queries.call_rows import CallTrace
from stepscope.debug.queries.traces import ActivityTrace, SizeTrace, Trace, ValueTrace, plottable
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.graph.topology import Topology
from stepscope.history.value_paths import ValuePath
from stepscope_gui.shell.session import Session

T = TypeVar("T", bound=Trace)

Plotted = ValuePath | str
"""A value in state, or the text of a watch."""

_SHOW_EVERY_SECONDS = 0.25
_WORK_SECONDS = 0.003
_REST_SECONDS = 0.06  # while refreshes are throttled, the run comes first
_PLOTTED_AT_FIRST = 3
_READ_AT_ONCE = 4
"""So many new checkpoints do not wait for the background, or their calls would flicker in the lists."""


class TraceCache(QObject):
    """The cache of the selected history tree's traces. `version` grows as more of them is read."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._task: asyncio.Task[None] | None = None
        self.version = 0
        self._shows_internals = session.shows_internals
        self._forget()
        session.opened.connect(self._forget)
        session.plot_asked.connect(self._plot)
        session.restyled.connect(self._follow_internals)
        session.changed.connect(self._drop_removed_watches)

    def _forget(self) -> None:
        self._chosen: list[Plotted] | None = None
        self._usual: list[Plotted] = []
        self._switch_to(None)

    def _follow_internals(self) -> None:
        if self._shows_internals != self._session.shows_internals:
            self._shows_internals = self._session.shows_internals
            self._usual = []
            self._switch_to(None)
            self.version += 1

    def _switch_to(self, tree: HistoryTree | None) -> None:
        if self._task is not None:
            self._task.cancel()
        self._tree = tree
        self._task = None
        self._topologies: dict[int, Topology] = {}
        self._names = NodeNames()
        self._traces: dict[tuple[Segment, type | str], Trace] = {}
        """By their class, but a watch's by its text."""
        self._behind: dict[Trace, Segment] = {}
        self._broken: dict[Trace, str] = {}
        """With why each cannot be read on."""

    @property
    def problem(self) -> str:
        """Why history could not be read on."""
        return next((why for trace, why in self._broken.items() if not isinstance(trace, ExpressionTrace)), "")

    @property
    def plot_problem(self) -> str:
        """That, or why the curve of a watch ends early."""
        return self.problem or next(iter(self._broken.values()), "")

    def names(self, selection: Selection) -> NodeNames | None:
        """Of every node of this history that has been seen, as a topology may grow. None while internals are shown."""
        if selection.tree is not self._tree:
            self._switch_to(selection.tree)
        topology = selection.topology
        if topology is not None and id(topology) not in self._topologies:
            self._topologies[id(topology)] = topology
            self._names = NodeNames(*self._topologies.values())
        return None if self._shows_internals else self._names

    def plotted(self, selection: Selection) -> list[Plotted]:
        """What is plotted: the user's choice, else the first few numbers in state."""
        if self._chosen is None and selection.checkpoint_data is not None and len(self._usual) < _PLOTTED_AT_FIRST:
            found = plottable(selection.checkpoint_data, 20, self.names(selection))
            more = [each for each in found if each not in self._usual]
            if more:
                self._usual = [*self._usual, *more][:_PLOTTED_AT_FIRST]
                self._drop_values()
        return self._usual if self._chosen is None else self._chosen

    def choose(self, plotted: list[Plotted]) -> None:
        self._chosen = list({str(each): each for each in plotted}.values())  # a watch may be just a path
        self._drop_values()
        self._session.note_change()

    def _plot(self, plotted: Plotted) -> None:
        self.choose([*(self._chosen or ()), plotted])

    def _drop_removed_watches(self) -> None:
        if self._chosen and (debugger := self._session.debugger) is not None:
            watched = debugger.watches.expressions
            left = [each for each in self._chosen if isinstance(each, ValuePath) or each in watched]
            if left != self._chosen:
                self.choose(left)

    def _drop_values(self) -> None:
        for segment, kind in list(self._traces):
            if kind is ValueTrace or (isinstance(kind, str) and kind not in (self._chosen or ())):
                trace = self._traces.pop((segment, kind))
                self._behind.pop(trace, None)
                self._broken.pop(trace, None)
        self.version += 1

    def activity(self, selection: Selection, segment: Segment) -> ActivityTrace:
        return self._get(selection, segment, ActivityTrace, lambda: ActivityTrace(as_stored=self._shows_internals))

    def sizes(self, selection: Selection, segment: Segment) -> SizeTrace:
        return self._get(selection, segment, SizeTrace, SizeTrace)

    def agent_calls(self, selection: Selection, segment: Segment) -> AgentCallTrace:
        index = selection.catalog.calls(selection.tree.root)
        return self._get(selection, segment, AgentCallTrace, lambda: AgentCallTrace(index, segment), _READ_AT_ONCE)

    def uses(self, selection: Selection, segment: Segment) -> CallTrace:
        trace = self._get(selection, segment, CallTrace, CallTrace, _READ_AT_ONCE)
        return trace.place(selection.catalog.calls(selection.tree.root), segment)

    def uses_so_far(self, selection: Selection, segment: Segment) -> CallTrace:
        """As `uses`, but nothing more is read."""
        trace = self._traces.get((segment, CallTrace))
        if not isinstance(trace, CallTrace):
            return CallTrace()
        return trace.place(selection.catalog.calls(selection.tree.root), segment)

    def values(self, selection: Selection, segment: Segment) -> ValueTrace:
        value_paths = [each for each in self.plotted(selection) if isinstance(each, ValuePath)]
        return self._get(selection, segment, ValueTrace, lambda: ValueTrace(value_paths))

    def watched(self, selection: Selection, text: str, segment: Segment) -> ExpressionTrace:
        return self._get(selection, segment, ExpressionTrace, lambda: ExpressionTrace(text), name=text)

    def _get(
        self,
        selection: Selection,
        segment: Segment,
        kind: type[T],
        make: Callable[[], T],
        at_once: int = 0,
        name: str = "",
    ) -> T:
        """The trace as far as it has been read; the rest follows, unless it is at most `at_once` checkpoints."""
        if selection.tree is not self._tree:
            self._switch_to(selection.tree)
        key = segment, name or kind
        trace = self._traces.get(key) or self._traces.setdefault(key, make())
        assert isinstance(trace, kind)
        if 0 < len(segment.numbers) - trace.done <= at_once and trace not in self._behind.keys() | self._broken.keys():
            with contextlib.suppress(StepscopeError):  # reading on in the background meets it again, and says so
                deque(trace.extend(selection.catalog.reader, selection.tree.line(segment)), maxlen=0)
        if trace.done < len(segment.numbers) and trace not in self._broken:
            self._behind[trace] = segment
            if self._task is None or self._task.done():
                self._task = self._session.spawn(self._catch_up(selection))
        return trace

    def _work(self, selection: Selection) -> Iterator[Trace]:
        """A watch may take very long, so its trace is put aside whenever another is behind."""
        begun: dict[Trace, Iterator[None]] = {}
        while self._behind:
            begun = {trace: steps for trace, steps in begun.items() if trace in self._behind}
            trace = min(self._behind, key=lambda each: isinstance(each, ExpressionTrace))
            if trace not in begun:
                begun[trace] = trace.extend(selection.catalog.reader, selection.tree.line(self._behind[trace]))
            waiting = len(self._behind)
            try:
                for _ in begun[trace]:
                    yield trace
                    if trace not in self._behind or len(self._behind) != waiting:
                        break
                else:
                    self._behind.pop(trace, None)
            except StepscopeError as error:
                self._broken[trace] = str(error)
                self._behind.pop(trace, None)

    async def _catch_up(self, selection: Selection) -> None:
        shown = time.monotonic()
        rested = shown
        scheduler = self._session.scheduler
        async for trace in iterate_cooperatively(self._work(selection), scheduler.yield_to_ui):
            # A slow watch would keep a run from ever getting fast enough to be throttled.
            gives_way = scheduler.is_throttled or (isinstance(trace, ExpressionTrace) and scheduler.is_at_full_pace)
            if gives_way and time.monotonic() - rested > _WORK_SECONDS:
                await asyncio.sleep(_REST_SECONDS)
                rested = time.monotonic()
            if time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                self._grown()
                shown = time.monotonic()
        self._grown()

    def _grown(self) -> None:
        self.version += 1
        self._session.note_change()
