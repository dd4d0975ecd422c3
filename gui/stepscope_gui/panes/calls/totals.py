"""The sums of model calls for the status bar."""

import asyncio
from collections.abc import Iterator

from stepscope.debug.agents.calls import AgentCallHistory
from stepscope.debug.calls.usage import Usage, usage_of_call
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.errors import StepscopeError
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session


class CallTotals:
    """The totals of the viewed branch, and of its whole tree if other branches made calls too."""

    def __init__(self, session: Session, traces: TraceCache) -> None:
        self._session = session
        self._traces = traces
        self._task: asyncio.Task[None] | None = None
        self._start(None)
        session.opened.connect(lambda: self._start(None))

    def _start(self, index: CallIndex | None) -> None:
        if self._task is not None:
            self._task.cancel()
        self._task = None
        self._index = index
        self._counted = 0
        self._of_tree = Usage()

    def words(self) -> list[str]:
        selection = self._session.selection
        if selection is None:
            return []
        # The setting outlasts the window, and nothing else would show why the calls are missing.
        remarks = ["model and tool calls not recorded"] if selection.segment.record.redo.unrecorded else []
        if not selection.catalog.has_calls(selection.tree.root):
            return remarks
        try:
            return [*remarks, *self._words(selection)]
        except StepscopeError as error:
            return [f"The model calls cannot be counted: {error}"]

    def _words(self, selection: Selection) -> list[str]:
        index = selection.catalog.calls(selection.tree.root)
        if not index.model_calls:
            return []
        line = selection.line
        history = AgentCallHistory(line, len(line) - 1, lambda segment: self._traces.agent_calls(selection, segment))
        if self._traces.problem and not history.is_complete:
            raise StepscopeError(self._traces.problem)
        usage = history.usage
        words = usage.summary()
        if not history.is_complete:
            return [*words, "counting…"]
        if selection.tree.branch_count > 1 and (of_tree := self._tree_usage(index)).made_calls > usage.made_calls:
            words.append(f"all branches: {', '.join(of_tree._replace(reused_calls=0).summary())}")
        return words

    def _tree_usage(self, index: CallIndex) -> Usage:
        """Nothing until all of it has been counted."""
        if index is not self._index:
            self._start(index)
        if self._counted == len(index.model_calls):
            return self._of_tree
        if self._task is None:
            self._task = self._session.spawn(self._catch_up(index))
        return Usage()

    def _count(self, index: CallIndex) -> Iterator[None]:
        while self._counted < len(index.model_calls):
            self._of_tree = self._of_tree.plus(usage_of_call(index, index.model_calls[self._counted]))
            self._counted += 1
            yield None

    async def _catch_up(self, index: CallIndex) -> None:
        async for _ in iterate_cooperatively(self._count(index), self._session.scheduler.yield_to_ui):
            pass
        self._task = None
        self._session.note_change()
