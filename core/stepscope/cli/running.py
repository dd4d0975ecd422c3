"""The commands that run users' code: run, resume and rehydrate."""

from typing import Annotated, Literal

import typer
from msgspec import UNSET
from msgspec.structs import replace

from stepscope.cli.calls import CallOption, parse_replacements, with_answers_of_run
from stepscope.cli.common import (
    CheckpointArgument,
    JsonOption,
    RunOption,
    StoreOption,
    TargetArgument,
    chosen_checkpoint,
    chosen_run,
    refuse_if_newer_is_damaged,
)
from stepscope.cli.driving import RunSettings, run_target
from stepscope.cli.editor import DebugpyOption
from stepscope.cli.fleet import DetachOption, TemporalOption
from stepscope.cli.interpreters import PythonOption
from stepscope.cli.output import CommandOutput
from stepscope.debug.calls.one_line import call_text
from stepscope.debug.control.matching import newest_run
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.errors import NotFoundError, ValueRefused
from stepscope.history.effects import REPLACING_SOURCES, ReuseOptions, call_of, parse_reuse_options
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.runners.protocol import UserInput
from stepscope.runtime.calls.journal import is_recording_on
from stepscope.runtime.failed_answers import reopen_failed_answers
from stepscope.runtime.options import Options
from stepscope.values.paths import split_assignment

_MOST_EFFECTS_LISTED = 20

AnswerOption = Annotated[
    list[str] | None, typer.Option("--answer", metavar="JSON", help="The answer to the next request. May be repeated.")
]
LimitOption = Annotated[
    int | None,
    typer.Option("--max-supersteps", metavar="N", min=0, help=f"Stop at this step; by default {DEFAULT_LIMIT:,}."),
]
ConfigOption = Annotated[
    str | None,
    typer.Option("--config", metavar="JSON", help="Another framework's config for the run. It is stored with it."),
]
ContextOption = Annotated[
    str | None,
    typer.Option("--context", metavar="JSON", help="Another framework's context for the run. It is stored with it."),
]
AfterOption = Annotated[
    str | None,
    typer.Option("--after", metavar="RUN", help="Give the input to the state in which that run ended: its next turn."),
]
EditOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="PATH=JSON", help="Change a value first. May be repeated.")
]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask before a script is run again.")]
NoRecordOption = Annotated[
    bool, typer.Option("--no-record", help="Neither record nor reuse the model and tool calls of unmodified code.")
]
EffectsOption = Annotated[
    Literal["reuse", "refresh", "redo"],
    typer.Option("--effects", help="Reuse recorded calls, refresh the reads and model calls, or redo all calls."),
]


def run(
    target: TargetArgument,
    input: Annotated[str | None, typer.Option("--input", metavar="JSON", help="The first message.")] = None,
    after: AfterOption = None,
    config: ConfigOption = None,
    context: ContextOption = None,
    effects: EffectsOption = "reuse",
    no_record: NoRecordOption = False,
    answer: AnswerOption = None,
    limit: LimitOption = None,
    yes: YesOption = False,
    temporal: TemporalOption = None,
    detach: DetachOption = False,
    python: PythonOption = None,
    debugpy: DebugpyOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a workflow from its start, or give a run its next turn."""

    async def open_run(debugger: Debugger, output: CommandOutput, options: Options) -> None:
        debugger.workflow.reuse.bypasses_reads = effects != "reuse"
        debugger.workflow.reuse.records_calls = not no_record
        message = None if input is None else UserInput(input)
        try:
            if after is None:
                await debugger.workflow.start(message, DEFAULT_LIMIT if limit is None else limit, options)
            else:
                await debugger.workflow.next_turn(chosen_run(debugger.history, after), message, limit, options)
        except ValueRefused as error:
            loaded = debugger.workflow.loaded
            if input is None and loaded is not None and loaded.default_input is UNSET:
                raise ValueRefused(f"{error} Give it with --input.") from None
            raise

    settings = RunSettings(target, store, python, config, context, answer or [], yes, temporal, detach, debugpy)
    run_target(settings, open_run, as_json, is_first_run=after is None)


def resume(
    target: TargetArgument,
    run: RunOption = None,
    config: ConfigOption = None,
    context: ContextOption = None,
    answer: AnswerOption = None,
    limit: LimitOption = None,
    yes: YesOption = False,
    temporal: TemporalOption = None,
    detach: DetachOption = False,
    python: PythonOption = None,
    debugpy: DebugpyOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on with a run that waits, failed or was interrupted."""

    async def open_run(debugger: Debugger, output: CommandOutput, options: Options) -> None:
        chosen = _newest(debugger) if run is None else chosen_run(debugger.history, run)
        if answer:
            reopen_failed_answers(debugger.history.catalog.record_store, chosen)
        await debugger.workflow.resume(chosen, limit, options)

    settings = RunSettings(target, store, python, config, context, answer or [], yes, temporal, detach, debugpy)
    run_target(settings, open_run, as_json)


def rehydrate(
    target: TargetArgument,
    checkpoint: CheckpointArgument,
    edit: EditOption = None,
    call: CallOption = None,
    config: ConfigOption = None,
    context: ContextOption = None,
    effects: EffectsOption = "reuse",
    no_record: NoRecordOption = False,
    answer: AnswerOption = None,
    limit: LimitOption = None,
    yes: YesOption = False,
    temporal: TemporalOption = None,
    detach: DetachOption = False,
    python: PythonOption = None,
    debugpy: DebugpyOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on from any checkpoint in a new run, with the code as it is now."""

    async def open_run(debugger: Debugger, output: CommandOutput, options: Options) -> None:
        id = checkpoint_to_fork(debugger, checkpoint)
        index, ahead = debugger.workflow.reuse.effects_ahead(id)
        reuse = replace(parse_reuse_options(effects), typed=parse_replacements(index, call or ()))
        if reuse.typed:
            reuse = with_answers_of_run(debugger.history, id, reuse)
        debugger.workflow.reuse.records_calls = not no_record
        reuse = debugger.workflow.reuse.with_settings(reuse)
        _list_effects(index, ahead, reuse, output)
        await debugger.workflow.rehydrate(id, dict(map(parse_edit, edit or ())), limit, reuse, options)

    settings = RunSettings(target, store, python, config, context, answer or [], yes, temporal, detach, debugpy)
    run_target(settings, open_run, as_json)


def _list_effects(index: CallIndex, ahead: list[str], reuse: ReuseOptions, output: CommandOutput) -> None:
    is_recording = is_recording_on() and not reuse.redo.unrecorded
    kept_replacements = (key for key in reuse.redo.kept if index.source_of(key) in REPLACING_SOURCES)
    replaced = {*reuse.typed, *map(call_of, kept_replacements)}
    for attempt in map(index.attempt, ahead[:_MOST_EFFECTS_LISTED]):
        if attempt.call in replaced:
            fate = "is replaced"
        elif reuse.redo.what == "all" or (attempt.record.role and not is_recording):
            fate = "is made again"
        elif attempt.is_done and attempt.record.role:
            fate = "is reused unless the tool has changed"
        elif attempt.is_done:
            fate = "is reused"
        else:
            fate = "is in doubt"
        output.note(f"Already called at step {attempt.record.step}, and {fate}: {call_text(attempt)}", "yellow")
    if len(ahead) > _MOST_EFFECTS_LISTED:
        output.note(f"The same goes for {len(ahead) - _MOST_EFFECTS_LISTED:,} more effects.", "yellow")


def checkpoint_to_fork(debugger: Debugger, text: str) -> str:
    """A step is one of the loaded workflow's newest run."""
    return chosen_checkpoint(debugger.history, text, _newest(debugger) if text.isdecimal() else None)


def parse_edit(text: str) -> tuple[str, UserInput]:
    path, value = split_assignment(text, "--set takes")
    return path, UserInput(value)


def _newest(debugger: Debugger) -> str:
    controller = debugger.workflow.controller
    assert controller is not None and controller.code.loaded is not None
    found = newest_run(debugger.history.catalog, controller.target, controller.code.loaded.topology.name)
    refuse_if_newer_is_damaged(debugger.history, found)
    if found is None:
        raise NotFoundError(f"{debugger.history.store} has no run of {controller.target.title}. Name one with its id.")
    return found
