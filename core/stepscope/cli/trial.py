"""`stepscope trial`: forks a checkpoint many times with fresh model calls, and says how often the result is right."""

import contextlib
import os
import shlex
import sys
from typing import Annotated, Any

import typer

from stepscope.adapters.targets import parse_target
from stepscope.cli import running
from stepscope.cli.common import (
    FAILED,
    OK,
    CheckpointArgument,
    JsonOption,
    StoreOption,
    TargetArgument,
    note_if_copied,
    run_command,
)
from stepscope.cli.driving import close_debugger
from stepscope.cli.interpreters import PythonOption, use_python
from stepscope.cli.output import CommandOutput
from stepscope.cli.run_loop import agrees
from stepscope.debug.debugger import Debugger
from stepscope.debug.trials import results
from stepscope.debug.trials.running import DEFAULT_TIMES, MOST_TIMES, TrialRun
from stepscope.errors import StepscopeError
from stepscope.history.trials import ForkRecord, Spending, Trial, TrialSettings
from stepscope.runtime.options import parse_options
from stepscope.values.display import counted, shorten
from stepscope.values.tree import storable_text

_STYLES = {"passed": "green", "failed": "red", "undecided": "yellow"}

ExpectOption = Annotated[
    str,
    typer.Option(
        "--expect",
        metavar="EXPR",
        help="What must be true where a fork ends. Besides the state, it can read last_answer and tools_called.",
    ),
]
TimesOption = Annotated[
    int, typer.Option("--times", metavar="N", min=1, max=MOST_TIMES, help="How many forks to make.")
]
AllowToolOption = Annotated[
    list[str] | None,
    typer.Option("--allow-tool", metavar="NAME", help="Really call this tool if it has no record. May be repeated."),
]
NameOption = Annotated[str, typer.Option("--name", metavar="TEXT", help="What the window calls this trial.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask about the cost, or before a script is run again.")]


def trial(
    target: TargetArgument,
    checkpoint: CheckpointArgument,
    expect: ExpectOption,
    times: TimesOption = DEFAULT_TIMES,
    edit: running.EditOption = None,
    allow_tool: AllowToolOption = None,
    name: NameOption = "",
    config: running.ConfigOption = None,
    context: running.ContextOption = None,
    limit: running.LimitOption = None,
    yes: YesOption = False,
    python: PythonOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fork a checkpoint many times with fresh model calls, and count the forks that end as expected."""

    async def command(output: CommandOutput) -> int:
        options = parse_options(config, context)
        edits = {path: given.text for path, given in map(running.parse_edit, edit or ())}
        parsed = parse_target(target)
        debugger = Debugger(str(parsed.default_store) if store is None else store, create=False, stops_at_lines=False)
        try:
            note_if_copied(debugger.history, output)
            use_python(debugger, python, output)
            # What handlers print is in each fork's log.
            with open(os.devnull, "w", errors="replace") as nowhere, contextlib.redirect_stdout(nowhere):
                await debugger.workflow.load(parsed, options or None)
                id = running.checkpoint_to_fork(debugger, checkpoint)
                settings = TrialSettings(id, expect, times, storable_text(name.strip()), edits, allow_tool or [], limit)
                run = TrialRun(debugger, settings, options)
                await _get_consent(debugger, run, settings, output, yes=yes)
                status = await _run(run, output, store or debugger.history.store)
        finally:
            is_closed = await close_debugger(debugger, output)
        return status if is_closed else FAILED

    run_command(as_json, command)


async def _get_consent(
    debugger: Debugger, run: TrialRun, settings: TrialSettings, output: CommandOutput, *, yes: bool
) -> None:
    remark, has_value = run.expectation.on_recording(run.recorded)
    output.note(remark, "dim" if has_value else "yellow")
    for repeats in debugger.workflow.reuse.remarks_on_repeats(settings.checkpoint):
        output.note(repeats, "yellow")
    question = results.likely_cost_text(run.recorded.spending, settings.times)
    rerun = debugger.workflow.rerun_question_at(settings.checkpoint)
    if rerun:
        question += f"\nFor each fork: {rerun}"
    if not yes and sys.stdin and sys.stdin.isatty():
        if not await agrees(output, question):
            raise StepscopeError("Nothing was run.")
    elif rerun and not yes:
        raise StepscopeError(f"{question} Nothing was run. To agree, add --yes.")
    else:
        output.note(question, "yellow")


async def _run(run: TrialRun, output: CommandOutput, store: str) -> int:
    trial = await run.begin()
    for change in trial.record.changes:
        output.note(f"Changed: {change}", "yellow")
    output.document = _as_json(trial)

    def show_progress(fork: ForkRecord) -> None:
        output.document = _as_json(trial)  # now, as Ctrl+C may have to end the process
        output.note(f"Fork {len(trial.forks):,} of {trial.settings.times:,}: {fork.verdict}", _STYLES[fork.verdict])

    try:
        await run.run(trial, show_progress)
    finally:
        _print(trial, output, store)
    return OK if results.all_pass(trial) else FAILED


def _as_json(trial: Trial) -> dict[str, Any]:
    spending = results.spending_of(trial)
    return {
        "passed": trial.count("passed"),
        "failed": trial.count("failed"),
        "undecided": trial.count("undecided"),
        "interval": list(results.interval_of(trial)),
        "cost": results.dollars_of(spending),
        "runs": [fork.run for fork in trial.forks],
        "forks": [
            {
                "run": fork.run,
                "verdict": fork.verdict,
                "reason": fork.reason or None,
                "answer": fork.answer,
                "cost": results.dollars_of(fork.spending or Spending()),
            }
            for fork in trial.forks
        ],
        "error": None,
    }


def _print(trial: Trial, output: CommandOutput, store: str) -> None:
    forks = counted(trial.settings.times, "fork")
    output.line(f"Trial from step {trial.record.step}, {results.label_of(trial)}: {forks}", "bold")
    rows = [
        (str(number), fork.run, fork.verdict, shorten(" ".join((fork.reason or fork.answer).split()), 160))
        for number, fork in enumerate(trial.forks, 1)
    ]
    output.table([("FORK", "RUN", "VERDICT", "LAST ANSWER, OR REASON"), *rows])
    score = f"{results.score_text(trial)}: {results.counts_text(trial)}."
    output.line(score, "green" if results.all_pass(trial) else "red")
    output.line(results.rate_text(trial))
    output.line(f"Cost: {results.spending_text(results.spending_of(trial))}.")
    if tools := results.needed_tools(trial):
        flags = shlex.join(word for name in tools for word in ("--allow-tool", name))
        output.note(f"To let the forks really call {', '.join(tools)}, add {flags}", "yellow")
    if trial.forks:
        output.note(f"To see a fork: stepscope history --store {shlex.quote(store)} --run RUN", "dim")
