"""Reads the command line: a command is run here, and anything else asks for the window."""

import io
import json
import os
import re
import sys
from collections.abc import Callable
from importlib import metadata
from itertools import pairwise
from typing import Annotated, Any

import typer

from stepscope.adapters.targets import example_files, with_arguments
from stepscope.cli import (
    auditing,
    calls,
    checking,
    copying,
    evaluating,
    export,
    fleet,
    prune,
    running,
    tracing,
    trial,
    viewing,
)
from stepscope.cli.common import BAD_USAGE, OK, StoreOption
from stepscope.cli.editor import with_debugpy_port
from stepscope.cli.interpreters import PythonOption
from stepscope.cli.passwords import without_passwords
from stepscope.errors import ValueRefused
from stepscope.runners.interpreters.interpreter import InterpreterError, executable_at
from stepscope.runtime.options import Options, parse_options
from stepscope.values.schemas import did_you_mean

OpenWindow = Callable[..., int]
"""Takes the target, the store, the input and, if given, the interpreter and the options. It returns the exit status."""

_COMMANDS: list[Callable[..., None]] = [
    *(running.run, running.resume, running.rehydrate, trial.trial),
    *(fleet.worker, fleet.stop),
    *(viewing.runs, viewing.history, viewing.show, viewing.diff, evaluating.eval, calls.calls),
    *(checking.check, auditing.audit, tracing.trace, export.export, copying.copy, prune.prune),
]
_NAMES = [command.__name__ for command in _COMMANDS]
_HELP = """Design, run and debug checkpointed workflows.

Without a command, the window opens: stepscope [TARGET] [--store STORE] [--input JSON] [--python PATH]

A script's own arguments follow two dashes: stepscope run script.py -- ARGUMENTS

Exit status: 0 finished, 1 the run or audit failed, 2 bad usage or input, 3 waiting for an answer."""
_OPTIONS_WITH_VALUE = (
    *("--store", "--input", "--answer", "--run", "--set", "--effects", "--max-supersteps"),
    *("--keep", "--keep-runs", "--keep-last", "--temporal", "--slots", "--failover", "--python"),
    *("--config", "--context", "--after", "--call", "--debugpy"),
    *("--expect", "--times", "--allow-tool", "--name", "--executor", "--print"),
)
_UsageError: Any = typer.BadParameter.__base__  # typer does not export it


def _first_word(arguments: list[str]) -> int | None:
    """Where the first argument is that is neither an option nor an option's value."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in _OPTIONS_WITH_VALUE else 1
    return index if index < len(arguments) else None


def _refuse_mistyped_command(word: str) -> None:
    if re.fullmatch(r"[^\W\d][\w-]*", word) and not os.path.exists(word):
        hint = did_you_mean(word, [*_NAMES, *(f"example:{name}" for name in example_files())])
        if word in example_files():
            hint = f" Did you mean example:{word}?"
        raise _UsageError(f"{word!r} is neither a command nor a target.{hint} See stepscope --help.")


def _with_script_arguments(arguments: list[str]) -> list[str]:
    """What follows two dashes becomes part of the script's target."""
    end = arguments.index("--") if "--" in arguments else 0
    for index, word in enumerate(arguments[:end]):
        if word.lower().endswith(".py") and not (index and arguments[index - 1] in _OPTIONS_WITH_VALUE):
            return [*arguments[:index], with_arguments(word, arguments[end + 1 :]), *arguments[index + 1 : end]]
    return arguments


def _with_minus_protected(arguments: list[str]) -> list[str]:
    """An expression such as `-shared.debt` would be taken for an option. A space before it changes nothing else."""
    protected = []
    for before, word in pairwise(["", *arguments]):
        is_option = re.match(r"-h$|--$|--[a-zA-Z][\w-]*(=|$)", word)
        is_expression = word.startswith("-") and not is_option and before not in _OPTIONS_WITH_VALUE
        protected.append(f" {word}" if is_expression else word)
    return protected


def _check_python(python: str, opened: str | None) -> None:
    """Before the window opens, since that remembers it."""
    if opened is None:
        raise _UsageError("--python needs a target to run.")
    try:
        executable_at(python)
    except InterpreterError as error:
        raise _UsageError(str(error)) from None


def _window_options(target: str | None, config: str | None, context: str | None) -> Options:
    if target is None:
        raise _UsageError("--config and --context need a target to run.")
    try:
        return parse_options(config, context)
    except ValueRefused as error:
        raise _UsageError(str(error)) from None


def _dispatch(arguments: list[str], open_window: OpenWindow) -> int:
    arguments = _with_script_arguments(with_debugpy_port(without_passwords(arguments)))
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, help=_HELP)
    index = _first_word(arguments)
    word = "" if index is None else arguments[index]
    if word in _NAMES or (not word and {"-h", "--help"} & set(arguments)):
        for command in _COMMANDS:
            app.command()(command)
        if index is None:
            arguments = ["--help"]
        else:
            others = arguments[:index] + arguments[index + 1 :]
            arguments = [word, *(_with_minus_protected(others) if word == "eval" else others)]
    else:
        _refuse_mistyped_command(word)

        @app.command()
        def window(
            target: Annotated[str | None, typer.Argument(help="A workflow, a store or an exported run.")] = None,
            store: StoreOption = None,
            input: Annotated[str | None, typer.Option("--input", metavar="JSON", help="Start a run with this.")] = None,
            python: PythonOption = None,
            config: running.ConfigOption = None,
            context: running.ContextOption = None,
        ) -> None:
            """Open the window."""
            if input is not None and target is None:
                raise _UsageError("--input needs a target to run.")
            if python is not None:
                _check_python(python, target or store)
            if config is not None or context is not None:
                raise typer.Exit(open_window(target, store, input, python, _window_options(target, config, context)))
            if python is not None:
                raise typer.Exit(open_window(target, store, input, python))
            raise typer.Exit(open_window(target, store, input))

    return app(arguments, prog_name="stepscope", standalone_mode=False, help_option_names=["-h", "--help"]) or OK


def main(arguments: list[str], open_window: OpenWindow) -> int:
    """Returns the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if arguments == ["--version"]:
        print(f"stepscope {metadata.version('stepscope')}")
        return OK
    try:
        return _dispatch(arguments, open_window)
    except _UsageError as error:
        if "unexpected extra argument" in error.message and any(each.lower().endswith(".py") for each in arguments):
            error.message += ". A script's own arguments follow two dashes: script.py -- ARGUMENTS"
        error.show()
        if "--json" in arguments:
            print(json.dumps({"error": error.format_message()}, indent=2))
        return BAD_USAGE
