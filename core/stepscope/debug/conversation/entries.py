"""The things that were said along a line of checkpoints, and how each stood at one of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stepscope.debug.conversation.parts import Part
from stepscope.graph.node_roles import title_of
from stepscope.graph.topology import Topology, parent_of

_PARTS_OF_AN_AGENT = ("model", "agent", "tools", "call_model")


class StepOnLine(NamedTuple):
    """A checkpoint, with its position on the line."""

    position: int
    checkpoint: str
    step: int


NOWHERE = StepOnLine(-1, "", 0)
"""For what is shown apart from the run's own conversation, or is still being written."""


def speaker_of(topology: Topology, executor: str) -> str:
    """A node with a name such as `model` speaks as the sub-workflow that holds it."""
    group = topology.node(parent_of(executor))
    node = group if group and executor.rpartition("/")[2] in _PARTS_OF_AN_AGENT else topology.node(executor)
    return title_of(node) if node else executor


@dataclass(eq=False)
class Entry:
    """One thing that was said, with all that happened to it later."""

    part: Part
    moment: StepOnLine
    executor: str
    speaker: str
    """Empty for the person."""
    home: object = None
    """The list in which it was first seen."""
    attempt: str = ""
    """The recorded call that gave it."""
    request: str = ""
    """The request that it answers."""
    is_typed: bool = False
    is_consumed: bool = False
    """Whether its own step went on to send it to a model."""
    is_quotation: bool = False
    """Whether its node only put it together from other things that the same step said."""
    edits: list[tuple[StepOnLine, Part]] = field(default_factory=list)
    removed: StepOnLine | None = None
    result: "Entry | None" = None
    call: "Entry | None" = None
    """Of a result."""
    was_held_up: bool = False
    """Of a call: whether a person was asked before its result came."""
    handed_to: str = ""
    """Of a call that is a handoff: who takes over."""
    remark: str = ""
    is_pending: bool = False
    """Whether it is of the step in progress."""

    @property
    def newest_part(self) -> Part:
        return self.edits[-1][1] if self.edits else self.part

    @property
    def tool(self) -> str:
        """A result need not name its tool, so its call is asked."""
        return (self.call or self).part.tool

    def as_of(self, position: int, *, is_final: bool = False) -> "EntryAtStep":
        edits = [each for each in self.edits if each[0].position <= position]
        changed, part = edits[-1] if edits else (self.moment, self.part)
        result = self.result.as_of(position) if self.result and self.result.moment.position <= position else None
        removed = self.removed if self.removed and self.removed.position <= position else None
        is_new = changed.position == position or (result is not None and result.is_new)
        return EntryAtStep(self, part, changed, result, removed, is_new, is_final)


class EntryAtStep(NamedTuple):
    """An entry as it stood at a checkpoint."""

    entry: Entry
    part: Part
    changed: StepOnLine
    """When it got the text that it has."""
    result: "EntryAtStep | None" = None
    removed: StepOnLine | None = None
    is_new: bool = False
    """Whether that checkpoint's step said or changed it, or gave its result."""
    is_final: bool = False

    @property
    def speaker(self) -> str:
        return self.entry.speaker or "User"

    @property
    def shown_moment(self) -> StepOnLine:
        """The step that said it, or for a call whose result is new, the step that gave that."""
        return self.result.changed if self.result and self.result.is_new else self.changed

    @property
    def is_edited(self) -> bool:
        return self.entry.is_typed or self.changed != self.entry.moment

    @property
    def handed_to(self) -> str:
        return self.entry.handed_to

    @property
    def is_prompt(self) -> bool:
        """Whether code wrote it for a model to read."""
        if self.part.kind != "text":
            return False
        is_scripted = self.part.role == "user" and bool(self.entry.speaker) and not self.part.speaker
        return self.part.role == "system" or is_scripted or self.entry.is_quotation

    @property
    def is_reply(self) -> bool:
        return self.part.kind == "text" and bool(self.entry.speaker) and not self.is_prompt

    def __str__(self) -> str:
        part = self.part
        if self.handed_to:
            return f"{self.speaker} hands over to {self.handed_to}"
        if part.kind == "call":
            result = f" → {self.result.part.text}" if self.result else ""
            return f"{self.speaker} calls {part.tool}({part.text}){result}"
        if part.kind == "result" and self.entry.call:
            return f"{self.entry.tool} → {part.text}"
        if part.kind == "question" and part.tool:
            return f"Approval asked for {part.text}"
        if part.kind == "question":
            return f"{self.speaker} asks: {part.text}"
        remark = " (final answer)" if self.is_final else " (prompt)" if self.is_prompt else ""
        return f"{self.speaker}{remark}: {'[picture]' if part.kind == 'picture' else part.text}"
