"""`stepscope check`: finds what is wrong with a workflow without running it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from stepscope.adapters.targets import Target, parse_target
from stepscope.cli.common import BAD_USAGE, OK, JsonOption, StoreOption, TargetArgument, run_command
from stepscope.cli.interpreters import PythonOption
from stepscope.cli.output import CommandOutput
from stepscope.debug.lessons.model import is_lesson_file
from stepscope.errors import StepscopeError
from stepscope.runners.choice import make_runner
from stepscope.runners.interpreters.choosing import choose_interpreter
from stepscope.runtime.loading import LoadError
from stepscope.runtime.options import GivenOptions, parse_options


def check(
    target: TargetArgument,
    config: Annotated[str | None, typer.Option("--config", metavar="JSON", help="The config for a factory.")] = None,
    context: Annotated[str | None, typer.Option("--context", metavar="JSON", help="The context for a factory.")] = None,
    python: PythonOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that a workflow loads and builds. Its Python is imported, but no handler runs."""

    async def command(output: CommandOutput) -> int:
        parsed = parse_target(target)
        if is_lesson_file(parsed.location):
            if python:
                raise StepscopeError("--python does not apply to a lesson, since checking one runs no code.")
            problems = _of_lesson(parsed)
        else:
            options = GivenOptions(parse_options(config, context))
            problems = await _of_loading(parsed, python or "", options, output)
        output.document = {"problems": problems}
        for each in problems:
            location = "".join(f"{part}:" for part in (each["file"], each["line"]) if part)
            output.line(f"{location} {each['message']}".strip(), "red")
        if not problems:
            output.line(f"{parsed.title} has no problems.")
        return BAD_USAGE if problems else OK

    run_command(as_json, command)


def _problem(file: Path | str, line: int, message: str) -> dict[str, Any]:
    return {"file": str(file), "line": line, "message": message}


def _of_lesson(target: Target) -> list[dict[str, Any]]:
    from stepscope.debug.lessons.reading import check_lesson

    return [_problem(each.file, each.line, each.message) for each in check_lesson(Path(target.location))]


async def _of_loading(
    target: Target, python: str, options: GivenOptions, output: CommandOutput
) -> list[dict[str, Any]]:
    chosen = await choose_interpreter(target, python, on_progress=output.note)
    runner = make_runner("", lambda chunk: None, target, isolated=False, launch=chosen.launch)
    try:
        loaded = await chosen.explaining(runner.load(str(target), options))
        for warning in loaded.warnings:
            output.note(f"Warning: {warning}", "yellow")
        if loaded.is_script:
            output.note(f"{target.title} is a script, so it was only compiled. To check its graph, name that.", "dim")
    except LoadError as error:
        if error.problems:
            return [_problem(each.file, each.line, each.message) for each in error.problems]
        failure = error.failure
        return [_problem(failure.file, failure.line, str(failure) if failure.file else str(error))]
    finally:
        await runner.close()
    return []
