"""`stepscope audit`: proves that a run's checkpoints restore, or that today's code can resume the waiting runs."""

import contextlib
import os
from typing import Annotated, Any

import typer
from msgspec import UNSET

from stepscope.adapters.targets import parse_target
from stepscope.cli.common import (
    FAILED,
    OK,
    JsonOption,
    RunOption,
    StoreOption,
    TargetArgument,
    chosen_run,
    refuse_if_newer_is_damaged,
    run_command,
)
from stepscope.cli.interpreters import PythonOption
from stepscope.cli.output import CommandOutput
from stepscope.debug.control import auditing
from stepscope.debug.control.matching import newest_run
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.history.findings import HANDLERS_DO_RUN, AuditReport, AuditScope, Finding
from stepscope.values.display import plain

_PROGRESS_WIDTH = 50

WaitingOption = Annotated[
    bool, typer.Option("--waiting", help="Check that this code can resume every waiting run. No handler runs.")
]


def audit(
    target: TargetArgument,
    run: RunOption = None,
    waiting: WaitingOption = False,
    python: PythonOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay a run from each of its checkpoints, and report the first divergence.

    No recorded call of a model, a tool or an effect is made, but handlers do run: whatever else they do happens again.
    """

    async def command(output: CommandOutput) -> int:
        if waiting and run is not None:
            raise StepscopeError("Give --run or --waiting, not both.")
        parsed = parse_target(target)
        navigator = HistoryNavigator(str(parsed.default_store) if store is None else store, create=False)
        heads = auditing.WaitingRuns(navigator.catalog, parsed)
        runs: list[str] = []

        def scope(workflow: str) -> AuditScope:
            if waiting:
                chosen = heads.scope(workflow)
                runs.extend(chosen.runs)
                return chosen
            if run is None:
                id = newest_run(navigator.catalog, parsed, workflow)
                refuse_if_newer_is_damaged(navigator, id)
            else:
                id = chosen_run(navigator, run)
            if id is None:
                raise NotFoundError(f"{navigator.store} has no run of {parsed.title}. Run it first, or name a run.")
            output.note(f"Auditing run {id}. {HANDLERS_DO_RUN}", "dim")
            runs.append(id)
            return AuditScope(runs)

        def show_progress(report: AuditReport) -> None:
            if output.has_terminal:
                output.prompt(f"{auditing.progress_of(report, is_waiting=waiting):{_PROGRESS_WIDTH}}\r")

        try:
            # What handlers print was printed when the run was made.
            with open(os.devnull, "w", errors="replace") as nowhere, contextlib.redirect_stdout(nowhere):
                report = await auditing.audit(
                    navigator.store,
                    parsed,
                    scope,
                    isolated=False,
                    progress=show_progress,
                    python=python or "",
                    on_note=output.note,
                )
        finally:
            if output.has_terminal:
                output.prompt(f"{'':{_PROGRESS_WIDTH}}\r")
            navigator.close()
        _print(output, report, runs, [*heads.remarks, *report.remarks], is_waiting=waiting)
        return FAILED if report.findings else OK

    run_command(as_json, command)


def _as_json(finding: Finding) -> dict[str, Any]:
    names = ("run", "checkpoint", "step", "executor", "path", "cause", "evidence", "fix", "file", "line")
    sides = {"recorded": finding.recorded, "replayed": finding.replayed}
    return {name: getattr(finding, name) for name in names} | {
        name: plain(tree) for name, tree in sides.items() if tree is not UNSET
    }


def _print(
    output: CommandOutput, report: AuditReport, runs: list[str], remarks: list[str], *, is_waiting: bool
) -> None:
    findings = [_as_json(each) for each in report.findings]
    steps = 0 if is_waiting else report.done
    output.document = {"runs": runs, "steps": steps, "findings": findings, "remarks": remarks, "error": None}
    for finding in report.findings:
        summary, _, facts = str(finding).partition("\n")
        output.line(summary, "red")
        output.line(f"{facts}\n  {'Checkpoint:':<14}{finding.checkpoint}\n")
    for remark in remarks:
        output.line(remark, "yellow")
    output.line(auditing.outcome_of(report, is_waiting=is_waiting), "" if findings else "green")
