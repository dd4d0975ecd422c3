"""`stepscope trace`: replays one past step line by line, with prints that are added afterwards."""

import re
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from stepscope.adapters.targets import Target, parse_target
from stepscope.cli import running
from stepscope.cli.common import (
    OK,
    CheckpointArgument,
    JsonOption,
    StoreOption,
    TargetArgument,
    chosen_checkpoint,
    note_if_copied,
    refuse_if_newer_is_damaged,
    run_command,
)
from stepscope.cli.interpreters import PythonOption, use_python
from stepscope.cli.output import CommandOutput
from stepscope.cli.run_loop import agrees
from stepscope.cli.trace_report import report_replay
from stepscope.debug.control.matching import is_run_of, newest_run
from stepscope.debug.control.replay_consent import has_consent, replay_question
from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.file_names import file_named
from stepscope.debug.lines.past_steps import PastStep, step_after
from stepscope.debug.lines.replayed import check_print
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.loaded_sources import source_as_loaded
from stepscope.history.ids import split_checkpoint_id
from stepscope.runtime.lines.recorder.prints import compile_expression
from stepscope.runtime.lines.recording import LinePrint
from stepscope.runtime.options import GivenOptions, parse_options

_PRINT = re.compile(r"(.+?):([1-9][0-9]{0,8})\s*=(.*\S.*)", re.DOTALL)
_PROGRESS_WIDTH = 50

ExecutorOption = Annotated[str, typer.Option("--executor", metavar="ID", help="Keep only this executor's lines.")]
PrintOption = Annotated[
    list[str] | None,
    typer.Option(
        "--print", metavar="FILE:LINE=EXPR", help="Evaluate Python just before each run of a line. May be repeated."
    ),
]
YesOption = Annotated[bool, typer.Option("--yes", help="Agree that the step's code runs again.")]


def trace(
    target: TargetArgument,
    checkpoint: CheckpointArgument,
    executor: ExecutorOption = "",
    prints: PrintOption = None,
    config: running.ConfigOption = None,
    context: running.ContextOption = None,
    yes: YesOption = False,
    python: PythonOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay the step that follows a checkpoint, line by line.

    No recorded call of a model, a tool or an effect is made, but handlers do run: whatever else they do happens again.
    """

    async def command(output: CommandOutput) -> int:
        typed = [_parse_print(each) for each in prints or ()]
        options = GivenOptions(parse_options(config, context))
        parsed = parse_target(target)

        def prints_in(files: Collection[str]) -> list[LinePrint]:
            return list(dict.fromkeys(_located(each, files) for each in typed))

        async with Debugger(
            str(parsed.default_store) if store is None else store, create=False, stops_at_lines=False
        ) as debugger:
            note_if_copied(debugger.history, output)
            use_python(debugger, python, output)
            step = _step_after(debugger.history, parsed, checkpoint)
            step.check_executor(executor)
            await _get_consent(debugger, parsed, step, output, yes=yes)
            replays = debugger.replays
            replays.changed.connect(lambda: _show_progress(output, replays.progress))
            try:
                replay = await replays.replay(parsed, step, executor, prints_in, options)
            finally:
                _show_progress(output, "")
        report_replay(replay, output)
        return OK

    run_command(as_json, command)


def _show_progress(output: CommandOutput, progress: str) -> None:
    if output.has_terminal:
        output.prompt(f"{progress:{_PROGRESS_WIDTH}}\r")


def _step_after(history: HistoryNavigator, target: Target, checkpoint: str) -> PastStep:
    """A step's number is one of the target's newest run. No code is loaded to find that, as nobody has agreed yet."""
    catalog = history.catalog
    run = _newest_run(history, target) if checkpoint.isdecimal() else None
    id = chosen_checkpoint(history, checkpoint, run)
    run = run or split_checkpoint_id(id)[0]
    return step_after(Selection.at(catalog, id, [catalog.tree(run).current_segment(run)]))


def _newest_run(history: HistoryNavigator, target: Target) -> str:
    """Failing one that names the target, one that may be of it, such as a run that a program started."""
    catalog = history.catalog
    runs = (each for each in reversed(catalog.runs.values()) if not each.is_trial_fork)
    possible = (each.id for each in runs if is_run_of(each, target, each.record.workflow))
    found = newest_run(catalog, target, None) or next(possible, None)
    refuse_if_newer_is_damaged(history, found)
    if found is None:
        raise NotFoundError(f"{history.store} has no run of {target.title}. Run it first, or give a checkpoint's id.")
    return found


async def _get_consent(debugger: Debugger, target: Target, step: PastStep, output: CommandOutput, *, yes: bool) -> None:
    """Only an answer at the terminal is remembered."""
    if has_consent(target):
        return
    question = replay_question(target, step.before.document)
    if yes:
        output.note(question, "dim")
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise StepscopeError(f"{question} Nothing was run. To agree, add --yes.")
    debugger.replays.confirm = lambda question: agrees(output, question)
    if not await debugger.replays.get_consent(target, step):
        raise StepscopeError("Nothing was run.")
    if debugger.notices.current is not None:
        output.note(debugger.notices.current.text, "yellow")


def _parse_print(text: str) -> LinePrint:
    match = _PRINT.fullmatch(text)
    if match is None:
        raise StepscopeError(f"--print takes FILE:LINE=EXPR, such as flow.py:12=row.id, not {text!r}.")
    compile_expression(match[3])
    return LinePrint(match[1], int(match[2]), match[3].strip())


def _located(typed: LinePrint, files: Collection[str]) -> LinePrint:
    file = file_named(typed.file, files, "a print")
    if not is_users_file(file):
        raise StepscopeError(f"{typed.file} is a library's. Only the lines of your own code are recorded.")
    located = LinePrint(file, typed.line, typed.expression)
    check_print(located, source_as_loaded(located.file))
    return located
