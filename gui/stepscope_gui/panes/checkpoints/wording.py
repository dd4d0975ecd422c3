"""The words of the checkpoint list's rows, each made once."""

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
        self._summaries: dict[str, StepSummary] = {}

    def name(self, path: str) -> str:
        return self.names.name(path) if self.names else path

    def summary(self, id: str) -> StepSummary:
        if id not in self._summaries:
            if len(self._summaries) > _REMEMBERED:
                self._summaries.clear()
            self._summaries[id] = self._read(id)
        return self._summaries[id]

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
