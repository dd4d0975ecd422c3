"""The words of the checkpoint list's rows, each made once."""

from functools import lru_cache

from stepscope.debug.queries.step_story import StepStory
from stepscope.debug.queries.summaries import WIDTH, StepSummary, summary_of
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader

_REMEMBERED = 5000
_LONGEST_HINT = 1500


class RowWording:
    """A cache of checkpoints' summaries. Without `names`, they are as stored."""

    def __init__(self, reader: Reader, names: NodeNames | None) -> None:
        self.reader = reader
        self.names = names
        self.summary = lru_cache(_REMEMBERED)(self._read)

    def name(self, path: str) -> str:
        return self.names.name(path) if self.names else path

    def whole_summary(self, id: str) -> StepSummary:
        """For a tooltip."""
        return self._read(id, _LONGEST_HINT)

    def _read(self, id: str, limit: int = WIDTH) -> StepSummary:
        try:
            record = self.reader.record(id)
            if self.names is None:
                return summary_of(record, limit, terse=True)
            return StepStory(self.reader, id, record, self.names, limit).summary()
        except StepscopeError:
            return StepSummary(split_checkpoint_id(id)[1], "damaged", "cannot be read", "damaged")
