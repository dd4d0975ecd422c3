"""`stepscope prune`: deletes history that is no longer wanted."""

import dataclasses
from typing import Annotated

import typer

from stepscope.cli.common import JsonOption, StoreOption, chosen_checkpoint, chosen_run, run_store_command
from stepscope.cli.output import CommandOutput
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history import pruning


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

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        names = []
        for name in keep or ():
            if "-" in name:
                names.append(chosen_checkpoint(navigator, name))
            else:
                names.append(chosen_run(navigator, name))
        pruned = pruning.prune(navigator.catalog.record_store, names, keep_runs, keep_last, dry_run)
        output.document = dataclasses.asdict(pruned)
        verb = "Would delete" if dry_run else "Deleted"
        output.line(
            f"{verb} {pruned.checkpoints:,} checkpoints and {pruned.runs:,} runs; {pruned.kept:,} checkpoints stay."
        )

    run_store_command(as_json, store, command)
