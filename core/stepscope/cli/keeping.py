"""The commands that look after a store: export and prune."""

import dataclasses
from typing import Annotated

import typer

from stepscope.cli.common import JsonOption, StoreOption, browse, chosen_checkpoint, chosen_run
from stepscope.cli.output import Output
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history import pruning
from stepscope.history.event_log import export_by_suffix


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id or its beginning.")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A new file, such as run.stepscope, or run.jsonl for the event log.")
    ],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run as one file, which opens in the window without the code, or as an event log."""

    def command(browser: HistoryNavigator, output: Output) -> None:
        id = chosen_run(browser, run)
        remark = export_by_suffix(browser.catalog.record_store, id, file)
        output.document = {"run": id, "file": file}
        output.line(f"Run {id} is in {file}. {remark}")

    browse(as_json, store, command)


def prune(
    keep: Annotated[
        list[str] | None, typer.Option("--keep", metavar="ID", help="Keep a run or a checkpoint. May be repeated.")
    ] = None,
    keep_runs: Annotated[
        int | None, typer.Option("--keep-runs", metavar="N", min=0, help="Keep the newest N runs.")
    ] = None,
    keep_last: Annotated[
        int | None, typer.Option("--keep-last", metavar="N", min=0, help="Keep the last N checkpoints of every run.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete all but what you name. Live runs, bookmarks and the heads of waiting runs always stay."""

    def command(browser: HistoryNavigator, output: Output) -> None:
        names = [chosen_checkpoint(browser, name) if "-" in name else chosen_run(browser, name) for name in keep or ()]
        pruned = pruning.prune(browser.catalog.record_store, names, keep_runs, keep_last, dry_run)
        output.document = dataclasses.asdict(pruned)
        verb = "Would delete" if dry_run else "Deleted"
        output.line(
            f"{verb} {pruned.checkpoints:,} checkpoints and {pruned.runs:,} runs; {pruned.kept:,} checkpoints stay."
        )

    browse(as_json, store, command)
