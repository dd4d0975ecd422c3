"""The option --debugpy."""

import re
from typing import Annotated

import typer

from stepscope.cli.output import CommandOutput
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.runners.editor.server import DEFAULT_PORT
from stepscope.runtime.debugpy_link import LOOPBACK

_OPTION = "--debugpy"
_MEANT_AS_VALUE = re.compile(r"-?\d+|\S*:\d+")
"""A host and port is taken too, so that it is refused for what it is."""

DebugpyOption = Annotated[
    str | None,
    typer.Option(
        _OPTION,
        metavar="[PORT]",
        help=f"Wait for an editor to attach through debugpy, at {LOOPBACK} and this port; by default {DEFAULT_PORT}.",
    ),
]


def with_debugpy_port(arguments: list[str]) -> list[str]:
    """Fill in the port where it is left out. typer has no option whose value is optional."""
    filled = list(arguments)
    for index, word in enumerate(arguments):
        if word == "--":  # the rest is a script's
            break
        following = "".join(arguments[index + 1 : index + 2])
        if word == _OPTION and not _MEANT_AS_VALUE.fullmatch(following):
            filled[index] = f"{_OPTION}={DEFAULT_PORT}"
    return filled


def use_debugpy(debugger: Debugger, port: str | None, output: CommandOutput) -> None:
    """Call it before the workflow is loaded, and after its fleet is set."""
    if port is None:
        return
    if not re.fullmatch(r"[0-9]{1,9}", port):
        raise StepscopeError(f"{_OPTION} takes a port's number, not {port!r}. The host is always {LOOPBACK}.")
    if debugger.workflow.fleet:
        raise StepscopeError(f"{_OPTION} does not apply to a fleet, whose workers run the code.")
    editor = debugger.workflow.editor
    editor.use_port(int(port))
    server = editor.server
    assert server is not None
    server.waits = True
    was_waiting = False
    was_attached = False

    def report() -> None:
        nonlocal was_waiting, was_attached
        if server.is_waiting and not was_waiting:
            output.note(f"Waiting for an editor to attach at {editor.address}. Your code runs in a separate process.")
        if server.is_attached and not was_attached:
            output.note(f"An editor is attached at {editor.address}.")
        was_waiting = server.is_waiting
        was_attached = server.is_attached

    editor.changed.connect(report)
