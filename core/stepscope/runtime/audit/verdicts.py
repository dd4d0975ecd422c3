"""The likely causes of a divergence, in words."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from stepscope.engine.replay.variables import Variable
from stepscope.engine.undeclared import RESTORE, SAVE
from stepscope.graph.code import code_of
from stepscope.graph.executors import Executor, overrides
from stepscope.history.findings import Cause
from stepscope.runtime.audit.tracing import Sighting

_MOST_CHANGES = 8

RECORD_IT = "Use ctx.now(), ctx.random() or ctx.uuid(), or make the call through ctx.read, so that it is recorded."
_RUN_AGAIN = "If the change is meant, record a new run and audit that."


class Verdict(NamedTuple):
    cause: Cause
    evidence: str
    fix: str
    file: str = ""
    line: int = 0


def listed(things: Sequence[object]) -> str:
    *others, last = map(str, things)
    return f"{', '.join(others)} and {last}" if others else last


def code_of_hook(node: Executor) -> tuple[str, int]:
    code = code_of(getattr(node, RESTORE if overrides(node, RESTORE) else SAVE))
    return (
        (code.co_filename, code.co_firstlineno)
        if code and (overrides(node, RESTORE) or overrides(node, SAVE))
        else ("", 0)
    )


def changes_to(executor: str, changes: Sequence[str]) -> list[str]:
    """Those that name an executor, or none at all, as a type's do."""
    naming = re.compile(rf"(?<![\w/-]){re.escape(executor)}(?![\w/-])")
    return [each for each in changes if naming.search(each) or re.search("field|gets its default|shared key", each)]


def hook_changes(executor: str, changes: Sequence[str]) -> list[str]:
    return [each for each in changes if f"{executor}.on_checkpoint" in each]


def changed_code(changes: Sequence[str]) -> Verdict:
    more = [f"{len(changes) - _MOST_CHANGES} more"] if len(changes) > _MOST_CHANGES else []
    evidence = f"Since the recording, {listed([*(each.rstrip('.') for each in changes[:_MOST_CHANGES]), *more])}."
    return Verdict(Cause.CHANGED_CODE, evidence, _RUN_AGAIN)


def saved_since(files: Sequence[str]) -> Verdict:
    evidence = (
        f"{listed([os.path.basename(each) for each in files])} was saved after the recording. The handler's own "
        "code is the same, so look at constructors' arguments, texts and other values that it uses."
    )
    return Verdict(Cause.CHANGED_CODE, evidence, _RUN_AGAIN)


def sighted(seen: Sighting, executor: str, experiment: str = "") -> Verdict:
    cause = Cause.TIME_OR_RANDOMNESS
    fix = RECORD_IT
    evidence = f"{executor} uses {seen.what} outside an effect."
    if seen.kind == "world":
        cause = Cause.OUTSIDE_INPUT
        fix = "Read it through ctx.read, so that it is recorded."
    elif seen.kind == "set":
        evidence = f"Only the order differs, and {executor} uses a set, whose order changes from process to process."
        fix = "Sort the set before its order matters."
    return Verdict(cause, f"{experiment} {evidence}".strip(), fix, seen.file, seen.line)


def move_into_state(variables: Sequence[Variable]) -> str:
    if all(each.kind == "shared" for each in variables):
        return "Leave checkpointed=False out of add_shared."
    return "Keep it in ctx.state or ctx.shared, or in an attribute that checkpointed names."


UNKNOWN = Verdict(
    Cause.UNKNOWN,
    "Two replays agree with each other, objects that ran on do the same, and no change to the code was seen.",
    "Look for what comes from outside: a setting, a library, a file or a service. Read it through ctx.read.",
)
