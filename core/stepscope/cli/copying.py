"""The command that copies a run into another store."""

import contextlib
from typing import Annotated

import typer

from stepscope.cli.common import JsonOption, StoreOption, chosen_run, run_store_command
from stepscope.cli.output import CommandOutput
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history.copying import copy_run
from stepscope.history.locations import open_or_defer_store
from stepscope.history.record_store import RecordStore


def copy(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id or its beginning.")],
    to: Annotated[str, typer.Argument(metavar="TO", help="A SQLite file, a folder or a postgresql:// URL.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a run, with the past that it inherited, into another store. Again, it adds what is new."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        id = chosen_run(navigator, run)
        with contextlib.closing(open_or_defer_store(to)) as other:
            target = RecordStore(other)
            added = copy_run(navigator.catalog.record_store, id, target)
        output.document = {"run": id, "store": target.name, "records": added}
        if added:
            output.line(f"Run {id} is in {target.name}: {added:,} new records.")
        else:
            output.line(f"Run {id} is in {target.name} already.")

    run_store_command(as_json, store, command)
