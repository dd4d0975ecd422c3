"""The likely causes of a divergence, in words."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from stepscope.graph.code import code_of
from stepscope.graph.object_fingerprints import is_users_module
from stepscope.graph.topology import Topology
from stepscope.history.findings import Cause
from stepscope.history.records import StepRecord
from stepscope.runtime.audit.results import Divergence
from stepscope.runtime.audit.tracing import UnrecordedInput

_MAX_CHANGES = 8

_RUN_AGAIN = "If the change is meant, record a new run and audit that."


class Advice(NamedTuple):
    """The fixes that a finding offers, in the terms of one engine."""

    save_hook: str
    restore_hook: str
    unrecorded: str
    """Completes "It uses the clock ..."."""
    for_chance: str
    for_outside_input: str
    for_lost_state: str
    """Where that is not an executor's attribute."""
    for_changed_graph: str
    for_changed_hook: str


class LikelyCause(NamedTuple):
    """The likely cause of a problem, with the evidence, a fix, and a place in the user's code."""

    cause: Cause
    evidence: str
    fix: str
    file: str = ""
    line: int = 0


class AuditProblem(NamedTuple):
    """A problem that an audit found in an executor, with its likely cause."""

    executor: str
    cause: LikelyCause
    divergence: Divergence | None = None


def listed(things: Sequence[object]) -> str:
    *others, last = map(str, things)
    return f"{', '.join(others)} and {last}" if others else last


def changes_to(executor: str, changes: Sequence[str]) -> list[str]:
    """Those that name an executor, or none at all, as a type's do."""
    naming = re.compile(rf"(?<![\w/-]){re.escape(executor)}(?![\w/-])")
    return [each for each in changes if naming.search(each) or re.search("field|gets its default|shared key", each)]


def hook_changes(executor: str, changes: Sequence[str]) -> list[str]:
    return [each for each in changes if f"{executor}.on_checkpoint" in each]


def changed_code(changes: Sequence[str]) -> LikelyCause:
    shown = [each.rstrip(".") for each in changes[:_MAX_CHANGES]]
    if len(changes) > _MAX_CHANGES:
        shown.append(f"{len(changes) - _MAX_CHANGES} more")
    evidence = f"Since the recording, {listed(shown)}."
    return LikelyCause(Cause.CHANGED_CODE, evidence, _RUN_AGAIN)


def saved_since(files: Sequence[str]) -> LikelyCause:
    evidence = (
        f"{listed([os.path.basename(each) for each in files])} was saved after the recording. The handler's own "
        "code is the same, so look at constructors' arguments, texts and other values that it uses."
    )
    return LikelyCause(Cause.CHANGED_CODE, evidence, _RUN_AGAIN)


def unrecorded_input(seen: UnrecordedInput, executor: str, advice: Advice, finding: str = "") -> LikelyCause:
    cause = Cause.TIME_OR_RANDOMNESS
    fix = advice.for_chance
    evidence = f"{executor} uses {seen.what} {advice.unrecorded}."
    if seen.kind == "world":
        cause = Cause.OUTSIDE_INPUT
        fix = advice.for_outside_input
    elif seen.kind == "set":
        evidence = f"Only the order differs, and {executor} uses a set, whose order changes from process to process."
        fix = "Sort the set before its order matters."
    return LikelyCause(cause, f"{finding} {evidence}".strip(), fix, seen.file, seen.line)


def with_lost_secret(cause: LikelyCause, call: str, held: str) -> LikelyCause:
    evidence = f"The recorded result of {call!r} held {held}."
    if cause.cause is not Cause.UNKNOWN:
        return cause._replace(evidence=f"{cause.evidence} {evidence}")
    fix = "Audit with the secrets that the run had, or keep them out of the call's result and record a new run."
    return LikelyCause(Cause.OUTSIDE_INPUT, evidence, fix)


def unknown(advice: Advice) -> LikelyCause:
    return LikelyCause(
        Cause.UNKNOWN,
        "Two replays agree with each other, objects that ran on do the same, and no change to the code was seen.",
        f"Look for what comes from outside: a setting, a library, a file or a service. {advice.for_outside_input}",
    )


def code_of_hook(executor: object, advice: Advice) -> tuple[str, int]:
    """The file and line of the user's restore hook, or else of the save hook."""
    for name in (advice.restore_hook, advice.save_hook):
        hook = getattr(executor, name, None)
        if (code := code_of(hook)) and is_users_module(hook.__module__):
            return code.co_filename, code.co_firstlineno
    return "", 0


def at_executor(cause: LikelyCause, topology: Topology, executor: str, record: StepRecord) -> LikelyCause:
    """A cause that has no place in the code gets that of the handler."""
    if cause.file or (node := topology.node(executor)) is None:
        return cause
    handler = next((call.handler for call in record.calls if call.executor == executor), "")
    return cause._replace(file=node.file, line=node.lines.get(handler) or min(node.lines.values(), default=0))
