"""The option --python."""

import sys
from typing import Annotated

import typer

from stepscope.cli.output import CommandOutput
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.runners.interpreters.interpreter import absolute, is_ours


def _path(given: str | None) -> str | None:
    if given == "":
        raise typer.BadParameter("it needs an interpreter, or an environment's folder.")
    return given and absolute(given)


PythonOption = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        callback=_path,
        help="The interpreter for your code, or its environment's folder; by default the project's.",
    ),
]


def refuse_python_on_a_fleet(python: str | None) -> None:
    if python and not is_ours(python):
        raise StepscopeError(
            f"--python does not apply to a fleet, whose code runs in the interpreter of Stepscope itself "
            f"({sys.executable}). Install Stepscope and the workflow's packages in one environment, and start it there."
        )


def use_python(debugger: Debugger, python: str | None, output: CommandOutput) -> None:
    """Call it before the workflow is loaded, and after its fleet is set."""
    setting = debugger.workflow.interpreter
    if debugger.workflow.fleet:
        refuse_python_on_a_fleet(python)
    setting.python = python or ""
    setting.on_note = output.note
