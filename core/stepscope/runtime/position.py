"""Where a run stands between two steps."""

from msgspec import Struct

from stepscope.history.deliveries import MessageDelivery
from stepscope.history.document import CheckpointDocument
from stepscope.values.changes import Change


class Position(Struct):
    """The checkpoint that a run stands at, with its document and the messages that the next step delivers."""

    head: str
    step: int
    document: CheckpointDocument
    in_flight: list[MessageDelivery]
    unrecorded: list[Change] = []
    """How `document` differs from the head's because the code changed. The next step records it."""

    @property
    def has_step_due(self) -> bool:
        """Whether something runs next even if nobody answers. Another framework says so itself."""
        if "resume" in self.document:
            return not self.document["resume"]["idle"]
        return bool(self.in_flight)

    def why_stuck(self) -> str:
        """For a run that has nothing left to do. Other frameworks count a half-filled fan-in as a normal end."""
        if "resume" in self.document:
            return ""
        sentences = []
        for join in self.document["joins"].values():
            absent = [source for source in join["sources"] if source not in join["held"]]
            sentences.append(
                f"The fan-in into {join['target']} holds messages from {', '.join(join['held'])}, "
                f"but nothing is left to come from {', '.join(absent)}."
            )
        return " ".join(sentences)
