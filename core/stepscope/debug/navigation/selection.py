"""Which checkpoint is selected, and along which branch. Every pane shows this one checkpoint."""

from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import HistoryLine, HistoryTree, Segment
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Failure
from stepscope.history.runs import RunInfo


class Selection:
    """The selected checkpoint, and the branch along which it is viewed.

    A selection at the head of its branch moves with the head.
    """

    def __init__(self, catalog: Catalog, tree: HistoryTree, segment: Segment, checkpoint: str | None = None) -> None:
        if segment.run in catalog.deleted:
            checkpoint = checkpoint or segment.head
            segment = _heir_of(catalog, tree, segment, checkpoint)
        self.catalog = catalog
        self.tree = tree
        self.segment = segment
        self.line: HistoryLine = tree.line(segment)
        if not self.line:
            raise NotFoundError(f"No checkpoint of run {segment.run} is left in {catalog.record_store.name}.")
        position = self.line.position_of(checkpoint) if checkpoint else len(self.line) - 1
        if position is None:
            raise NotFoundError(f"There is no checkpoint {checkpoint} in {catalog.record_store.name}.")
        self.position = position
        self.checkpoint = self.line[position]
        self.call: CallRow | None = None
        """The selected call of this checkpoint's step, or of the next step if that has no checkpoint."""
        self.checkpoint_data: CheckpointData | None = None
        self.topology: Topology | None = None
        self.problem = ""
        """Why the checkpoint cannot be read."""
        try:
            self.checkpoint_data = catalog.reader.checkpoint_data(self.checkpoint)
            self.topology = catalog.reader.topology(self.checkpoint_data)
        except StepscopeError as error:
            self.checkpoint_data = None
            self.problem = str(error)

    @classmethod
    def at_head_of(cls, catalog: Catalog, run: str) -> "Selection":
        tree = catalog.tree(run)
        return cls(catalog, tree, tree.current_segment(run))

    @classmethod
    def at(cls, catalog: Catalog, checkpoint: str, preferred: list[Segment]) -> "Selection":
        """Along the first of `preferred` that leads through the checkpoint, else along its own branch."""
        tree = catalog.tree(split_checkpoint_id(checkpoint)[0])
        for segment in (*preferred, tree.segment_of(checkpoint)):
            if (
                segment is not None
                and segment in tree.segments
                and tree.line(segment).position_of(checkpoint) is not None
            ):
                return cls(catalog, tree, segment, checkpoint)
        raise NotFoundError(f"There is no checkpoint {checkpoint} in {catalog.record_store.name}.")

    def moved_to(self, position: int) -> "Selection":
        return Selection(self.catalog, self.tree, self.segment, self.line[max(0, min(position, len(self.line) - 1))])

    def refreshed(self) -> "Selection":
        if not self.is_at_head:
            return Selection(self.catalog, self.tree, self.segment, self.checkpoint)
        return Selection(self.catalog, self.tree, self.segment)

    @property
    def run(self) -> RunInfo:
        return self.catalog.run(self.segment.run)

    @property
    def shown_segments(self) -> list[Segment]:
        """Those of the tree, but a trial's fork only if it is viewed, or an ordinary branch goes on from it.

        A deleted run's are shown only as the past of others.
        """
        segments = self.tree.segments
        deleted = self.catalog.deleted
        wanted = [
            each for each in segments if each is self.segment or not (each.record.redo.is_trial or each.run in deleted)
        ]
        if len(wanted) == len(segments):
            return segments
        on_the_way = {part for each in wanted for part, _ in self.tree.line(each).segment_counts}
        return [each for each in segments if each in on_the_way]

    @property
    def is_at_head(self) -> bool:
        return self.position == len(self.line) - 1

    @property
    def is_present(self) -> bool:
        """Whether this is where its run stands now."""
        return self.is_at_head and self.segment is self.tree.current_segment(self.segment.run)

    @property
    def failures(self) -> list[Failure]:
        """Of the step after this checkpoint, if that is how this branch ends."""
        return self.final_failures if self.is_at_head else []

    @property
    def final_failures(self) -> list[Failure]:
        """Of the step after this branch's last checkpoint, wherever the selection is."""
        return self.failures_after(self.segment)

    def failures_after(self, segment: Segment) -> list[Failure]:
        """Of the step after the last checkpoint of any branch of this history."""
        if segment is self.tree.current_segment(segment.run):
            return self.catalog.run(segment.run).failures
        if not segment.numbers:
            return []
        return self.catalog.failures.get(segment.id_at(-1), [])

    def parent(self) -> CheckpointData | None:
        """The checkpoint before, unless there is none or it cannot be read."""
        if (
            self.checkpoint_data is None
            or self.position == 0
            or self.line[self.position - 1] != self.checkpoint_data.record.parent
        ):
            return None
        try:
            return self.catalog.reader.checkpoint_data(self.line[self.position - 1])
        except StepscopeError:
            return None


def _heir_of(catalog: Catalog, tree: HistoryTree, deleted: Segment, checkpoint: str | None) -> Segment:
    """The branch along which to view a deleted run's checkpoint: the first that has it in its past."""
    living = [each for each in tree.segments if each.run not in catalog.deleted]
    for segment in sorted(living, key=lambda each: each.record.redo.is_trial):
        if checkpoint and tree.line(segment).position_of(checkpoint) is not None:
            return segment
    raise NotFoundError(f"Run {deleted.run} was deleted from {catalog.record_store.name}.")
