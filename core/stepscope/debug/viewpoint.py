"""Which checkpoint is selected, and along which branch. Every pane shows this one moment."""

from stepscope.debug.catalog import Catalog
from stepscope.debug.tree import HistoryTree, Line, Segment
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.moment import Moment
from stepscope.history.records import Failure, split_checkpoint_id
from stepscope.history.runs import RunInfo


class Viewpoint:
    """A selection at the head of its branch moves with the head."""

    def __init__(self, catalog: Catalog, tree: HistoryTree, segment: Segment, checkpoint: str | None = None) -> None:
        self.catalog, self.tree, self.segment = catalog, tree, segment
        self.line: Line = tree.line(segment)
        if not self.line:
            raise NotFoundError(f"No checkpoint of run {segment.run} is left in {catalog.ledger.name}.")
        position = self.line.position_of(checkpoint) if checkpoint else len(self.line) - 1
        if position is None:
            raise NotFoundError(f"There is no checkpoint {checkpoint} in {catalog.ledger.name}.")
        self.position = position
        self.checkpoint = self.line[position]
        self.moment: Moment | None = None
        self.topology: Topology | None = None
        self.problem = ""
        """Why the checkpoint cannot be read."""
        try:
            self.moment = catalog.reader.moment(self.checkpoint)
            self.topology = catalog.reader.topology(self.moment)
        except StepscopeError as error:
            self.moment, self.problem = None, str(error)

    @classmethod
    def at_head_of(cls, catalog: Catalog, run: str) -> "Viewpoint":
        tree = catalog.tree(run)
        return cls(catalog, tree, tree.current_segment(run))

    @classmethod
    def at(cls, catalog: Catalog, checkpoint: str, preferred: list[Segment]) -> "Viewpoint":
        """Along the first of `preferred` that leads through the checkpoint, else along its own branch."""
        tree = catalog.tree(split_checkpoint_id(checkpoint)[0])
        for segment in (*preferred, tree.segment_of(checkpoint)):
            if (
                segment is not None
                and segment in tree.segments
                and tree.line(segment).position_of(checkpoint) is not None
            ):
                return cls(catalog, tree, segment, checkpoint)
        raise NotFoundError(f"There is no checkpoint {checkpoint} in {catalog.ledger.name}.")

    def moved_to(self, position: int) -> "Viewpoint":
        return Viewpoint(self.catalog, self.tree, self.segment, self.line[max(0, min(position, len(self.line) - 1))])

    def refreshed(self) -> "Viewpoint":
        if not self.is_at_head:
            return Viewpoint(self.catalog, self.tree, self.segment, self.checkpoint)
        return Viewpoint(self.catalog, self.tree, self.segment)

    @property
    def run(self) -> RunInfo:
        return self.catalog.run(self.segment.run)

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
        if self.segment is self.tree.current_segment(self.segment.run):
            return self.run.failures
        return self.catalog.failures.get(self.line[-1], []) if self.segment.numbers else []

    def parent(self) -> Moment | None:
        """The checkpoint before, unless there is none or it cannot be read."""
        if self.moment is None or self.position == 0 or self.line[self.position - 1] != self.moment.record.parent:
            return None
        try:
            return self.catalog.reader.moment(self.line[self.position - 1])
        except StepscopeError:
            return None
