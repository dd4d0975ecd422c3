"""What came of each executor's last run before a checkpoint, in a few words."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.step_story import StepStory
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.history.reader import Reader

NOT_REACHED = "not reached"

_MOST_STEPS_BACK = 24
_LONGEST = 40
_REMEMBERED = 2000


class _Step(NamedTuple):
    """What one step says of the executors that ran in it."""

    outcomes: dict[str, str]
    is_first: bool
    may_rename: bool
    """Before a migration, the executors may have had other names."""


class LastOutcomes:
    """The finder of some executors' last outcomes. It looks only a few steps back, and opens no large step."""

    def __init__(self, paths: Collection[str], names: NodeNames) -> None:
        self._paths = frozenset(paths)
        self._names = names
        self._reader: Reader | None = None
        self._step = lru_cache(_REMEMBERED)(self._read)

    def at(self, selection: Selection) -> dict[str, str]:
        """By path, without the executors that those steps do not tell about."""
        if selection.catalog.reader is not self._reader:  # the cache's keys would keep the old one in memory
            self._reader = selection.catalog.reader
            self._step.cache_clear()
        outcomes: dict[str, str] = {}
        for position in range(selection.position, max(selection.position - _MOST_STEPS_BACK, -1), -1):
            if len(outcomes) == len(self._paths):
                break
            try:
                step = self._step(self._reader, selection.line[position])
            except StepscopeError:  # the checkpoint list tells of a damaged step
                break
            outcomes = step.outcomes | outcomes
            if step.is_first:
                return dict.fromkeys(self._paths, NOT_REACHED) | outcomes
            if step.may_rename:
                break
        return outcomes

    def _read(self, reader: Reader, id: str) -> _Step:
        info = reader.info(id)
        ran = self._paths.intersection(info.executors)
        is_first = info.parent is None and info.step == 0
        if info.executors and not ran:
            return _Step({}, is_first, may_rename=False)
        if any(reader.is_large(each) for each in (id, info.parent) if each):  # a story reads the step before, too
            return _Step(dict.fromkeys(ran, f"ran in step {info.step:,}"), is_first, may_rename=not info.executors)
        record = reader.record(id)
        story = StepStory(reader, id, record, self._names, _LONGEST)
        return _Step({path: story.outcome_of(path) for path in ran}, is_first, record.cause == "migration")
