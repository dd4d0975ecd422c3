"""`stepscope export`: writes a run as one file."""

from typing import Annotated

import typer

from stepscope.cli.common import JsonOption, StoreOption, chosen_run, run_store_command
from stepscope.cli.output import CommandOutput
from stepscope.debug.navigation.navigator import HistoryNavigator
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

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        id = chosen_run(navigator, run)
        remark = export_by_suffix(navigator.catalog.record_store, id, file)
        output.document = {"run": id, "file": file}
        output.line(f"Run {id} is in {file}. {remark}")

    run_store_command(as_json, store, command)
