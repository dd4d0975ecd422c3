"""What an audit is asked, and what it answers, as plain data. None of it is stored."""

import enum

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.values.changes import common_start
from stepscope.values.display import preview
from stepscope.values.tree import Tree

UNDECLARED = "undeclared"
"""The kind of note that warns of an attribute which changes but is in no checkpoint."""

HANDLERS_DO_RUN = "No recorded call is made, but handlers do run: whatever else they do happens again."


class Cause(enum.StrEnum):
    """The likely reason why a replayed step differs from the recorded one."""

    UNDECLARED_STATE = "undeclared state"
    RESTORE_HOOK = "restore hook"
    TIME_OR_RANDOMNESS = "time or randomness"
    OUTSIDE_INPUT = "outside input"
    CHANGED_CODE = "changed code"
    UNKNOWN = "unknown"


class AuditScope(msgspec.Struct, frozen=True):
    """The runs and steps that an audit checks."""

    runs: list[str]
    heads_only: bool = False
    """Only see whether each run can be resumed, and run no handler."""
    checkpoint: str = ""
    """Replay only the step that made this one."""


class Finding(msgspec.Struct, frozen=True):
    """One step that did not replay as it was recorded, with the likely cause and a fix."""

    run: str
    checkpoint: str
    step: int
    executor: str
    summary: str
    path: str
    """What differs; empty if the checkpoint could not be restored at all."""
    cause: Cause
    evidence: str
    fix: str
    file: str = ""
    line: int = 0
    recorded: Tree | UnsetType = UNSET
    replayed: Tree | UnsetType = UNSET

    def _value_previews(self, width: int) -> list[str]:
        """Long texts are shown from a little before their first difference."""
        sides: list[Tree] = [self.recorded, self.replayed]
        if type(sides[0]) is type(sides[1]) is str:
            common = common_start(sides[0], sides[1])
            if common > width // 2:
                return [f"…{preview(each[common - width // 4 :], width)}" for each in sides]
        return ["(absent)" if each is UNSET else preview(each, width) for each in sides]

    def facts(self, width: int = 400) -> list[tuple[str, str]]:
        """The lines of the finding, each with its heading."""
        facts = [("Path", self.path)]
        if self.path:
            facts += zip(("Recorded", "Replayed"), self._value_previews(width), strict=True)
        facts.append(("Likely cause", f"{self.cause.capitalize()}. {self.evidence}"))
        facts.append(("Fix", self.fix))
        if self.file:
            facts.append(("Code", f"{self.file}, line {self.line}"))
        return [(name, text) for name, text in facts if text]

    def __str__(self) -> str:
        facts = (f"  {name + ':':<14}{text}".replace("\n", "\n" + " " * 16) for name, text in self.facts())
        return "\n".join((self.summary, *facts))


class AuditReport(msgspec.Struct):
    """The progress and the findings of an audit. `done` and `total` count steps or, for `heads_only`, runs."""

    done: int = 0
    total: int = 0
    diverged_at: int | None = None
    """The step whose cause is being looked for."""
    is_complete: bool = False
    findings: list[Finding] = []
    remarks: list[str] = []
    """What was left out, and why."""
