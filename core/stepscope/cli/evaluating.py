"""The command that evaluates an expression at a checkpoint, from history alone."""

from typing import Annotated

import typer

from stepscope.cli.common import JsonOption, RunOption, StoreOption, chosen_checkpoint, chosen_run, run_store_command
from stepscope.cli.output import CommandOutput
from stepscope.debug.evaluation.evaluator import Evaluator
from stepscope.debug.evaluation.records import cell_text, columns_of
from stepscope.debug.evaluation.scope import Scope
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.queries.chats import one_line_summary
from stepscope.values.display import full_text, plain, preview
from stepscope.values.parts import is_sequence, parts_of, size_of, type_name
from stepscope.values.paths import format_steps
from stepscope.values.tree import Tree

_WIDTH = 120
_LONGEST_PART = 200


def eval(
    expression: Annotated[str, typer.Argument(metavar="EXPR", help="As in a condition, such as 'len(shared.rows)'.")],
    checkpoint: Annotated[
        str | None,
        typer.Argument(metavar="[CHECKPOINT]", help="A checkpoint's id, or a step; by default the run's head."),
    ] = None,
    run: RunOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print an expression's value at a checkpoint. None of your code runs."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        if checkpoint is None:
            navigator.select_run(chosen_run(navigator, run))
            id = navigator.current_selection().checkpoint
        else:
            id = chosen_checkpoint(navigator, checkpoint.strip(), None if run is None else chosen_run(navigator, run))
        scope = Scope(navigator.catalog.reader.checkpoint_data(id))
        evaluator = Evaluator(expression)
        value = evaluator.value(scope)
        if warning := evaluator.warning(scope):
            output.note(warning, "yellow")
        if as_json:
            output.document = {"value": plain(value)}
        else:
            _print(output, value)

    run_store_command(as_json, store, command)


def _print(output: CommandOutput, value: Tree) -> None:
    """Text as it is, records as a table, and what is too long for one line, a part on each."""
    if columns := columns_of(value):
        rows = [tuple(cell_text(part.tree, column) for column in columns) for part in parts_of(value)]
        output.table([tuple(map(format_steps, columns)), *rows])
    elif not size_of(value):
        output.line(value if type(value) is str else preview(value, len(full_text(value)) + _WIDTH))
    elif len(line := preview(value, _WIDTH + 1)) <= _WIDTH:
        output.line(line)
    else:
        output.line(f"{type_name(value)} ({size_of(value):,})", "bold")
        for part in parts_of(value):
            name = f"[{part.step}]" if is_sequence(value) else part.step
            output.line(f"  {name} = {one_line_summary(part.tree, _LONGEST_PART, exact=True)}")
