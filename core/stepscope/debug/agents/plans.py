"""Plans, known by their shape: a goal, and steps that have a status."""

from typing import NamedTuple

from stepscope.debug.queries.find_by_shape import ShapeMatch, find_matches
from stepscope.history.document import CheckpointData
from stepscope.values.parts import fields_of, is_sequence, items_of, text_in
from stepscope.values.tree import Tree

_SYNONYMS = {"completed": "done", "complete": "done", "in_progress": "running", "todo": "pending"}
_SETTLED = ("done", "failed", "skipped")


class CheckItem(NamedTuple):
    """One step of a plan."""

    title: str
    status: str
    note: str


class Checklist(NamedTuple):
    """An agent's plan, in the same form whichever library made it."""

    goal: str
    summary: str
    items: list[CheckItem]

    @property
    def current(self) -> int | None:
        """The first unfinished step, where a run goes on."""
        return next((index for index, item in enumerate(self.items) if item.status not in _SETTLED), None)

    @property
    def progress(self) -> str:
        counts = [(status, sum(item.status == status for item in self.items)) for status in _SETTLED]
        others = "".join(f", {count:,} {status}" for status, count in counts[1:] if count)
        return f"{counts[0][1]:,} of {len(self.items):,} done{others}"


def is_plan(tree: Tree) -> bool:
    fields = fields_of(tree)
    if type(fields.get("goal")) is not str or not is_sequence(fields.get("steps")):
        return False
    return all("status" in fields_of(step) for step in items_of(fields["steps"])[:1])


def plans(checkpoint: CheckpointData) -> list[ShapeMatch]:
    return list(find_matches(checkpoint, is_plan))


def checklist_of(plan: Tree) -> Checklist:
    def item(step: Tree) -> CheckItem:
        fields = fields_of(step)
        status = text_in(fields, "status") or "pending"
        title = text_in(fields, "title", "name", "description", "text")
        if type(step) is str:
            title = step
        return CheckItem(title, _SYNONYMS.get(status, status), text_in(fields, "note", "result"))

    fields = fields_of(plan)
    return Checklist(fields["goal"], text_in(fields, "summary"), [item(step) for step in items_of(fields["steps"])])
