"""What the Debugger's state shows that a learner has done, and whether they have gone past what was asked."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from stepscope.debug.debugger import Debugger
from stepscope.debug.lessons.model import PANES, Instruction
from stepscope.debug.queries.conditions import CheckpointCondition, pending_deliveries
from stepscope.history.records import Status
from stepscope.values.budget import OverLimit
from stepscope.values.expressions import ExpressionError
from stepscope.values.schemas import Schema

_COUNT: Schema = {"type": "integer", "minimum": 0}
_FLAG: Schema = {"type": "boolean"}
FACTS: dict[str, Schema] = {
    "step": _COUNT,
    "past": _FLAG,
    "status": {"type": "string", "enum": [each.value for each in Status]},
    "branch": {"type": "string", "enum": ["start", "restore", "rehydrate"]},
    "from": _COUNT,
    "runs": _COUNT,
    "alive": _FLAG,
    "bypass": _FLAG,
    "audit": {"type": "string", "enum": ["clean", "finding"]},
    "pane": {"type": "string", "enum": list(PANES)},
    "holds": {"type": "string", "format": "condition"},
}


class WindowState(NamedTuple):
    """The facts for a lesson that only the window knows: the visible panes, and the last audit's result."""

    panes: Collection[str] = ()
    audit: str = ""


def is_idle(debugger: Debugger) -> bool:
    return not (debugger.workflow.is_running or debugger.workflow.busy or debugger.history.is_seeking)


def is_done(wanted: Mapping[str, Any], debugger: Debugger, window_state: WindowState) -> bool:
    """Raises ExpressionError if `holds` names something that the workflow does not have, or costs too much."""
    selection = debugger.history.selection
    facts: dict[str, Any] = {"alive": debugger.workflow.live is not None, "audit": window_state.audit}
    facts |= {"runs": len(debugger.history.catalog.runs), "bypass": debugger.workflow.reuse.bypasses_reads}
    if wanted.get("pane") in window_state.panes:
        facts["pane"] = wanted["pane"]
    if selection is not None and selection.checkpoint_data is not None:
        branch = selection.segment.record
        facts |= {
            "step": selection.checkpoint_data.step,
            "past": not selection.is_present,
            "status": selection.run.status.value,
        }
        facts |= {"branch": branch.how, "from": branch.step}
        if "holds" in wanted:
            condition = CheckpointCondition(wanted["holds"], selection.topology)
            try:
                holds = condition.holds(
                    selection.checkpoint_data, pending_deliveries(selection.checkpoint_data.record.messages)
                )
            except OverLimit:
                raise
            except ExpressionError:  # such as an output that is not there yet
                holds = False
            facts["holds"] = holds and wanted["holds"]
    return all(name in facts and facts[name] == value for name, value in wanted.items())


class HistorySize(NamedTuple):
    """The size of a store's history, in forks and steps."""

    forks: int
    steps: int


def history_size(debugger: Debugger) -> HistorySize:
    catalog = debugger.history.catalog
    trees = {info.record.root: catalog.tree(run) for run, info in catalog.runs.items()}
    segments = [segment for tree in trees.values() for segment in tree.segments]
    return HistorySize(len(segments) - len(trees), sum(len(each.numbers) for each in segments) - len(trees))


def has_gone_too_far(moves: Sequence[Instruction], before: HistorySize, debugger: Debugger) -> bool:
    """For a task that is not done: whether history has already grown by all that its moves would add."""
    words = [move.word for move in moves]
    now = history_size(debugger)
    selection = debugger.history.selection
    forks = now.forks - before.forks
    steps = now.steps - before.steps
    wanted_forks = sum(map(words.count, ("restore", "rehydrate", "fork")))
    wanted_steps = words.count("step") + words.count("fork")  # an edit is a checkpoint too
    if forks > wanted_forks:
        return True
    if "run" in words or "answer" in words:
        return (
            steps > 0
            and selection is not None
            and selection.is_present
            and selection.run.status in (Status.FINISHED, Status.FAILED)
        )
    return steps > wanted_steps or (forks + steps > 0 and (forks, steps) == (wanted_forks, wanted_steps))
