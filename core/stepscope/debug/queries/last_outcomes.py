"""What came of each executor's last run before a checkpoint, in a few words."""

from collections.abc import Collection

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.step_story import StepStory
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames

NOT_REACHED = "not reached"

_MOST_STEPS_BACK = 24
_LONGEST = 40


def last_outcomes(selection: Selection, paths: Collection[str], names: NodeNames) -> dict[str, str]:
    """By path. It looks only a few steps back, and leaves out the executors that those do not tell about."""
    reader = selection.catalog.reader
    outcomes: dict[str, str] = {}
    left = set(paths)
    for position in range(selection.position, max(selection.position - _MOST_STEPS_BACK, -1), -1):
        if not left:
            break
        id = selection.line[position]
        try:
            record = reader.record(id)
            story = StepStory(reader, id, record, names, _LONGEST)
            outcomes |= {path: story.outcome_of(path) for path in left & {call.executor for call in record.calls}}
        except StepscopeError:  # the checkpoint list tells of a damaged step
            break
        left -= outcomes.keys()
        if record.parent is None and record.step == 0:
            outcomes |= dict.fromkeys(left, NOT_REACHED)
        elif record.cause == "migration":  # before it, the executors may have had other names
            break
    return outcomes
