"""Checks that a project's packages can run our code, and sets up what they lack."""

from collections.abc import Callable, Iterable

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from stepscope.adapters.targets import Target
from stepscope.history.stores.postgres_address import is_address
from stepscope.runners.interpreters import packages
from stepscope.runners.interpreters.cache import installed
from stepscope.runners.interpreters.interpreter import Interpreter, InterpreterError, describe
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.interpreters.probe import version_of
from stepscope.runners.interpreters.target_imports import TargetImports


def _names(requirements: Iterable[str]) -> list[str]:
    return [Requirement(each).name for each in requirements]


async def examine(path: str, modules: Iterable[str]) -> Interpreter:
    """Describe an interpreter, with its versions of the packages that we use."""
    return await describe(path, _names(each for set in packages.ALL_SETS for each in set.requirements), modules)


def _version_in(interpreter: Interpreter, package: str) -> Version | None:
    """None if it is not installed, or its version says nothing."""
    try:
        return Version(interpreter.packages.get(package, ""))
    except InvalidVersion:
        return None


def _mismatches(interpreter: Interpreter, requirements: Iterable[str]) -> str:
    """Says which of the project's packages do not meet the requirements. Empty if all do."""
    found = []
    for requirement in map(Requirement, requirements):
        version = _version_in(interpreter, requirement.name)
        if version is not None and not requirement.specifier.contains(version, prereleases=True):
            wanted = ",".join(sorted(map(str, requirement.specifier), reverse=True))
            found.append(f"{requirement.name} {version}, where Stepscope needs {requirement.name}{wanted}")
    return f"The environment {interpreter.prefix} has {', and '.join(found)}." if found else ""


def check_packages(interpreter: Interpreter, target: Target) -> None:
    """Raises if the project has a version of a package that our code cannot run with."""
    used = packages.ALWAYS_USED + (packages.USED_BY_DESIGNS if target.is_design else ())
    if problem := _mismatches(interpreter, used):
        raise InterpreterError(problem)


def _extras(imports: TargetImports, store: str) -> list[packages.PackageSet]:
    extras = []
    if is_address(store):
        extras.append(packages.POSTGRES)
    if any(name.startswith("stepscope.agents") for name in imports.ours):
        extras.append(packages.MODELS)
    if imports.ours & {"stepscope.agents", "stepscope.agents.Memory"}:
        extras.append(packages.EMBEDDINGS)
    return extras


async def prepare(
    interpreter: Interpreter,
    imports: TargetImports,
    store: str,
    on_progress: Callable[[str], object],
    wanted_too: Iterable[packages.PackageSet],
) -> tuple[Launch, list[str]]:
    """Also returns warnings. Trouble with an extra is only that, since the workflow may do without it."""
    limit = _version_in(interpreter, "typing-extensions")
    base = await installed(packages.BASE, interpreter, limit, on_progress)
    folders = [str(base.folder)]
    warnings: list[str] = []
    for extra in (*_extras(imports, store), *wanted_too):
        warnings += filter(None, [_mismatches(interpreter, extra.requirements)])
        # An extra that Stepscope was installed without is not wanted here either.
        named = zip(_names(extra.requirements), extra.requirements, strict=True)
        lacking = tuple(each for name, each in named if version_of(name) and name not in interpreter.packages)
        if not lacking:
            continue
        try:
            wanted = extra._replace(requirements=lacking)
            more = await installed(wanted, interpreter, limit or base.typing_extensions, on_progress)
            folders.append(str(more.folder))
        except InterpreterError as error:
            warnings.append(f"The extra {extra.name} is not available. {error}")
    return Launch(interpreter.executable, tuple(folders), tuple(_names(packages.PRIVATE))), warnings
