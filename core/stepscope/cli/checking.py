"""`stepscope check`: finds what is wrong with a workflow without running it."""

from pathlib import Path
from typing import Any

from stepscope.backends.choice import make_backend
from stepscope.backends.protocol import LoadError
from stepscope.backends.targets import Target, parse_target
from stepscope.cli.common import BAD_USAGE, OK, JsonOption, StoreOption, TargetArgument, perform
from stepscope.cli.output import Output
from stepscope.debug.lessons.model import is_lesson_file


def check(target: TargetArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Check that a workflow loads and builds. Its Python is imported, but no handler runs."""

    async def command(output: Output) -> int:
        parsed = parse_target(target)
        is_lesson = is_lesson_file(parsed.location)
        problems = _of_lesson(parsed) if is_lesson else _of_design(parsed) or await _of_loading(parsed, output)
        output.document = {"problems": problems}
        for each in problems:
            place = "".join(f"{part}:" for part in (each["file"], each["line"]) if part)
            output.line(f"{place} {each['message']}".strip(), "red")
        if not problems:
            output.line(f"{parsed.title} has no problems.")
        return BAD_USAGE if problems else OK

    perform(as_json, command)


def _of_lesson(target: Target) -> list[dict[str, Any]]:
    from stepscope.debug.lessons.reading import check_lesson

    found = check_lesson(Path(target.location))
    return [{"file": str(each.file), "line": each.line, "message": each.message} for each in found]


def _of_design(target: Target) -> list[dict[str, Any]]:
    if target.file is None or not target.is_design:
        return []
    from stepscope.blueprint.problems import check_design

    return [{"file": str(each.file), "line": each.line, "message": each.message} for each in check_design(target.file)]


async def _of_loading(target: Target, output: Output) -> list[dict[str, Any]]:
    backend = make_backend("", lambda said: None, isolated=False)
    try:
        loaded = await backend.load(str(target))
        for warning in loaded.warnings:
            output.aside(f"Warning: {warning}", "yellow")
        if loaded.is_script:
            output.aside(f"{target.title} is a script, so it was only compiled. To check its graph, name that.", "dim")
    except LoadError as error:
        return [{"file": error.failure.file, "line": error.failure.line, "message": str(error.failure)}]
    finally:
        await backend.close()
    return []
