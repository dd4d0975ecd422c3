"""`stepscope calls`, which lists a run's recorded calls, and the option that replaces one of them."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from stepscope.cli.common import JsonOption, RunOption, StoreOption, chosen_run, run_store_command
from stepscope.cli.frames import frame_entries
from stepscope.cli.output import CommandOutput
from stepscope.debug.calls.one_line import call_text, result_text
from stepscope.debug.calls.prices import dollars
from stepscope.debug.calls.typed_results import check_result
from stepscope.debug.calls.usage import usage_of_calls
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.call_rows import CallTrace, call_rows, status_of
from stepscope.errors import NotFoundError, StepscopeError, ValueRefused
from stepscope.history.call_records import OutcomeRecord
from stepscope.history.effects import ReuseOptions, call_of
from stepscope.history.records import Redo

_SHORT_ID_DIGITS = 14
_TEXT_WIDTH = 70

CallOption = Annotated[
    list[str] | None,
    typer.Option(
        "--call",
        metavar="ID=JSON",
        help="That call gives this instead; for a model, plain text is its answer. May be repeated.",
    ),
]


def calls(run: RunOption = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the model calls, tool calls, effects and reads of a run's current branch."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        navigator.select_run(chosen_run(navigator, run))
        selection = navigator.current_selection()
        index = selection.catalog.calls(selection.tree.root)
        rows = [row for row in _all_rows(selection) if not index.is_value(row.attempt)]
        if as_json:
            output.document = [_entry(selection, row, CallView(index.attempt(row.attempt))) for row in rows]
        elif rows:
            heading = ("ID", "STEP", "EXECUTOR", "KIND", "CALL", "STATUS", "SECONDS", "TOKENS", "COST", "RESULT")
            output.table([heading, *(_cells(selection, index, row) for row in rows)])
            if totals := usage_of_calls(index, rows).summary():
                output.line(" · ".join(totals), "bold")
        else:
            output.note(f"Run {selection.segment.run} has no recorded calls.")

    run_store_command(as_json, store, command)


def _all_rows(selection: Selection) -> list[CallRow]:
    traces = {segment: CallTrace() for segment, _ in selection.line.segment_counts}
    for segment, trace in traces.items():
        deque(trace.extend(selection.catalog.reader, selection.tree.line(segment)), maxlen=0)
    return call_rows(selection, traces.__getitem__)


def _entry(selection: Selection, row: CallRow, call: CallView) -> dict[str, Any]:
    status, remark = status_of(selection, row, call.attempt)
    return {
        "id": call.attempt.call,
        "step": row.step,
        "executor": call.record.executor,
        "kind": call.kind,
        "name": call.name,
        "request": call.request,
        "response": call.response,
        "seconds": call.seconds,
        "input_tokens": call.usage.input if call.usage else None,
        "output_tokens": call.usage.output if call.usage else None,
        "cost": call.cost,
        "reused": status == "reused" or row.is_reused,
        "status": status,
        "remark": remark or None,
        "error": (status != "interrupted" and call.outcome and call.outcome.error) or None,
        "file": call.record.file or None,
        "line": call.record.line or None,
        "frames": frame_entries(call.outcome.frames if call.outcome else []),
    }


def _cells(selection: Selection, index: CallIndex, row: CallRow) -> tuple[str, ...]:
    call = _without_conversation(selection, index, row.attempt)
    status, remark = status_of(selection, row, call.attempt)
    if remark and status != "reused":
        status = f"{status} ({remark})"
    stem, _, ordinal = call.attempt.call.partition("-")
    return (
        f"{stem[:_SHORT_ID_DIGITS]}-{ordinal}",
        str(row.step),
        call.record.executor or "(script)",
        call.kind,
        call.name if call.kind == "model" else call_text(call.attempt, _TEXT_WIDTH // 2),
        status,
        "" if call.seconds is None else f"{call.seconds:.2f}",
        f"{call.usage.input:,} → {call.usage.output:,}" if call.usage else "",
        "" if call.cost is None else dollars(call.cost),
        result_text(call.attempt, _TEXT_WIDTH),
    )


def _without_conversation(selection: Selection, index: CallIndex, key: str) -> CallView:
    """Reading each model call's request would cost the square of a conversation's length."""
    if not index.is_model_call(key):
        return CallView(index.attempt(key))
    outcome = selection.catalog.record_store.get(OutcomeRecord, index.root, key)
    return CallView(index.outline(key)._replace(outcome=outcome))


def parse_replacements(index: CallIndex, given: Sequence[str]) -> dict[str, str]:
    """By call, the text of each `--call`."""
    typed = {}
    for each in given:
        name, equals, text = each.partition("=")
        if not (equals and name.strip()):
            raise StepscopeError(f"--call takes ID=JSON, with an id from `stepscope calls`, not {each!r}.")
        call = CallView(index.attempt(_newest_attempt(index, name.strip())))
        if call.attempt.call in typed:
            raise StepscopeError(f"--call names the call {name.strip()} twice.")
        if call.kind != "model":
            try:
                check_result(call, text)
            except ValueRefused as error:
                raise ValueRefused(f"--call {name.strip()}: {error}") from None
        typed[call.attempt.call] = text
    return typed


def with_answers_of_run(navigator: HistoryNavigator, checkpoint: str, reuse: ReuseOptions) -> ReuseOptions:
    """The other calls give what they gave in the run that made the replaced ones, or these might never be made."""
    viewed = Selection.at(navigator.catalog, checkpoint, [navigator.selection.segment] if navigator.selection else [])
    index = viewed.catalog.calls(viewed.tree.root)
    for segment in (viewed.segment, *reversed(viewed.tree.segments)):
        if viewed.tree.line(segment).position_of(checkpoint) is None:
            continue
        rows = _all_rows(Selection(viewed.catalog, viewed.tree, segment))
        if reuse.typed.keys() <= {call_of(row.attempt) for row in rows}:
            kept = _answers_to_keep(index, rows, reuse.redo)
            return replace(reuse, redo=replace(reuse.redo, kept=kept))
    return reuse


def _answers_to_keep(index: CallIndex, rows: list[CallRow], redo: Redo) -> tuple[str, ...]:
    """A call with only one attempt leaves no choice."""
    attempts = Counter(map(call_of, index.begun))
    kept = {}
    for row in rows:
        call = call_of(row.attempt)
        if attempts[call] > 1 and index.is_done(row.attempt):
            begun = index.begun[row.attempt]
            if not redo.includes(call, begun.how, is_model_call=begun.is_model_call):
                kept[call] = row.attempt
    return tuple(kept.values())


def _newest_attempt(index: CallIndex, name: str) -> str:
    """`name` is a call's id. The part before its dash may be cut short, and the rest left out."""
    start, _, ordinal = name.partition("-")
    found = {
        call_of(key): key
        for key in index.begun
        if key.startswith(start) and ordinal in ("", key.split("-")[1]) and not index.is_value(key)
    }
    if not found:
        raise NotFoundError(f"The history of run {index.root} has no call {name}. `stepscope calls` lists the ids.")
    if len(found) > 1:
        raise StepscopeError(f"{name} is the beginning of {len(found):,} calls' ids. Give more of the id.")
    return next(iter(found.values()))
