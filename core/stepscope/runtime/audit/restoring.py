"""What can be wrong with restoring a checkpoint, on any engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stepscope.errors import ChangedCodeError
from stepscope.history.findings import Cause
from stepscope.history.records import Failure
from stepscope.runtime.audit.causes import Advice, AuditProblem, LikelyCause, changed_code, hook_changes
from stepscope.runtime.audit.results import Divergence, ResultKey, first_difference, is_shuffled
from stepscope.values.codec import Codec
from stepscope.values.display import preview
from stepscope.values.tree import MISSING, Tree


class SavedTwice(NamedTuple):
    """An executor's state as a checkpoint has it, and as two saves gave it right after that was restored."""

    stored: Mapping[str, Tree]
    saved: Mapping[str, Tree]
    again: Mapping[str, Tree]


def changed_code_problem(error: ChangedCodeError, advice: Advice) -> AuditProblem:
    return cannot_resume(error.problems, advice)


def cannot_resume(problems: Sequence[str], advice: Advice) -> AuditProblem:
    evidence = "\n".join(f"{each[:1].upper()}{each[1:].rstrip('.')}." for each in problems)
    return AuditProblem("", LikelyCause(Cause.CHANGED_CODE, evidence, advice.for_changed_graph))


def hook_failed(failure: Failure, changes: Sequence[str], hook: str, advice: Advice) -> AuditProblem:
    if failure.type:
        raised = f"{failure.type}: {failure.message}"
    else:
        raised = failure.message
    evidence = f"{hook} of {failure.executor} fails: {raised}"
    if changed := hook_changes(failure.executor, changes):
        cause = changed_code(changed)._replace(fix=advice.for_changed_hook)
        cause = cause._replace(evidence=f"{evidence}\n{cause.evidence}")
    else:
        fix = f"Make {advice.restore_hook} read just what {advice.save_hook} writes."
        cause = LikelyCause(Cause.RESTORE_HOOK, evidence, fix)
    return AuditProblem(failure.executor, cause._replace(file=failure.file, line=failure.line))


def lost_in_restoring(
    path: str, states: SavedTwice, codec: Codec, advice: Advice, code_of_hook: tuple[str, int]
) -> AuditProblem | None:
    """Saving an executor that was just restored must give back what was stored."""
    for key, tree in states.stored.items():
        now = states.saved.get(key, MISSING)
        # What differs with each save, like a time stamp or the step, does not come from the restored object.
        if first_difference(now, states.again.get(key, MISSING)) or is_shuffled(tree, now):
            continue
        if found := first_difference(codec.encode(codec.decode(tree)), now):
            divergence = Divergence(ResultKey(path, "state", key), *found)
            evidence = (
                f"The checkpoint has {divergence.path} as {preview(found[1])}, "
                f"but saving right after restoring it gives {preview(found[2])}."
            )
            fix = f"Make {advice.restore_hook} put back all that {advice.save_hook} saves."
            return AuditProblem(path, LikelyCause(Cause.RESTORE_HOOK, evidence, fix, *code_of_hook), divergence)
    return None
