"""Audits, each on a runner of its own, so that the live run and its objects are left alone."""

import os
from collections import Counter
from collections.abc import Callable

from stepscope.adapters.targets import Target
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.debug.control.matching import is_run_of
from stepscope.debug.control.own_runner import own_runner
from stepscope.debug.navigation.catalog import Catalog
from stepscope.errors import DamagedError
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.records import Status
from stepscope.history.runs import RunInfo
from stepscope.runners.choice import make_runner
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import Runner
from stepscope.values.display import counted


async def audit(
    store: str,
    target: Target,
    scope: Callable[[str], AuditScope],
    *,
    isolated: bool,
    progress: Callable[[AuditReport], object] = lambda report: None,
    python: str = "",
    on_note: Callable[[str], object] = lambda line: None,
) -> AuditReport:
    """`scope` is given the name of the loaded workflow. To stop the audit, cancel it."""
    interpreter = InterpreterSetting(store)
    interpreter.python = python
    interpreter.on_note = on_note

    def make(launch: Launch | None) -> Runner:
        return make_runner(store, lambda chunk: None, target, isolated=isolated, launch=launch)

    async with own_runner(make, target, interpreter) as (runner, loaded):
        wanted = scope(loaded.topology.name)
        while not (report := await runner.audit(wanted)).is_complete:
            progress(report)
        return report


def _is_meant_for(run: RunInfo, target: Target, workflow: str) -> bool:
    """A release often lies in another folder than the code that began the run."""
    is_same_file = os.path.basename(run.record.target) == os.path.basename(str(target))
    return is_run_of(run, target, workflow) or (is_same_file and run.record.workflow == workflow)


class WaitingRuns:
    """The runs of a store that wait for an answer, sorted into one workflow's and the rest."""

    def __init__(self, catalog: Catalog, target: Target) -> None:
        self._catalog = catalog
        self._target = target
        self.remarks: list[str] = []

    def scope(self, workflow: str) -> AuditScope:
        catalog = self._catalog
        for problem in catalog.problems.values():
            raise DamagedError(f"{problem} So it is not known which runs are waiting.")
        asking = {request.run for request in catalog.open_requests.values()}
        waiting = [run for run in catalog.runs.values() if run.status is Status.WAITING or run.id in asking]
        waiting = [run for run in waiting if not run.is_trial_fork]
        own = dict.fromkeys(run.id for run in waiting if _is_meant_for(run, self._target, workflow))
        others = Counter(run.record.target or run.record.workflow for run in waiting if run.id not in own)
        self.remarks = [f"Not checked: {counted(count, 'waiting run')} of {name}." for name, count in others.items()]
        return AuditScope(list(own), heads_only=True)


def progress_of(report: AuditReport, *, is_waiting: bool) -> str:
    if report.diverged_at is not None:
        return f"Step {report.diverged_at} diverges. Looking for the cause…"
    if is_waiting:
        return f"Checked {report.done:,} of {counted(report.total, 'run')}…"
    return f"Replayed {report.done:,} of {counted(report.total, 'step')}…"


def outcome_of(report: AuditReport, *, is_waiting: bool) -> str:
    if not is_waiting:
        if not report.done and report.findings:
            return "No step comes before that."
        if not report.done:
            return "This run has no step to replay yet."
        if report.findings:
            return f"Before that, {counted(report.done, 'step')} replayed as recorded."
        return f"No divergence: {counted(report.done, 'step')} replayed as recorded."
    if not report.total:
        return "No run of this workflow is waiting."
    if report.total == 1:
        return f"The waiting run {'cannot' if report.findings else 'can'} be resumed."
    runs = counted(report.total, "waiting run")
    if report.findings:
        return f"{len(report.findings):,} of {runs} cannot be resumed."
    return f"{runs} can be resumed."
