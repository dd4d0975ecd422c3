"""Chooses the interpreter that runs a target: the one that the user named, the project's, or ours."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.adapters.targets import Target
from stepscope.runners.interpreters.finding import environments_for
from stepscope.runners.interpreters.interpreter import InterpreterError, is_ours
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.interpreters.packages import PackageSet
from stepscope.runtime.loading import LoadError, LoadResult

_ADVICE = "To choose another interpreter, use --python or the window's Run menu."


class ChosenInterpreter(NamedTuple):
    """The interpreter for a target, ready for use."""

    launch: Launch | None = None
    """None for our own."""
    warnings: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()
    """Why environments that were found are not used. It explains a missing module."""

    async def explaining(self, loading: Awaitable[LoadResult]) -> LoadResult:
        """Adds to the outcome of a load what the user should know about this choice."""
        try:
            loaded = await loading
        except LoadError as error:
            remarks = " ".join([*self.warnings, *self.passed_over])
            if not remarks or error.problems:
                raise
            failure = replace(error.failure, message=f"{error.failure.message}\n{remarks}")
            raise LoadError(f"{error}\n{remarks}", failure, error.files, error.choices) from error.__cause__
        cannot = dict(loaded.cannot)
        if self.launch is not None:
            cannot["embed"] = "Your code runs in another interpreter than Stepscope, so in a process of its own."
        return replace(loaded, cannot=cannot, warnings=[*self.warnings, *loaded.warnings])


async def choose_interpreter(
    target: Target,
    python: str = "",
    store: str = "",
    on_progress: Callable[[str], object] = lambda line: None,
    extras: Iterable[PackageSet] = (),
) -> ChosenInterpreter:
    """`python` is an interpreter or an environment's folder. If it is empty, the choice is automatic.

    None of the user's code runs. `on_progress` gets a line when a one-time set-up begins. Raises LoadError.
    `extras` are set up beside those that the target's imports ask for.
    """
    if python:
        candidates = [python]
    elif target.kind == "example":
        candidates = []
    else:
        candidates = environments_for(target)
    if all(map(is_ours, candidates)):
        return ChosenInterpreter()
    # Late, so that nothing is slower where the interpreter is ours.
    from stepscope.runners.interpreters import preparing
    from stepscope.runners.interpreters.search import Search
    from stepscope.runners.interpreters.target_imports import imports_of

    imports = await asyncio.to_thread(imports_of, target)
    search = Search(target, imports)
    try:
        interpreter = await search.examine(python) if python else await search.best_of(candidates)
        warnings = [f"{problem} So it is not used." for problem in search.problems]
        launch = None
        if interpreter is not None:
            launch, more_warnings = await preparing.prepare(interpreter, imports, store, on_progress, extras)
            warnings += more_warnings
    except InterpreterError as error:
        raise LoadError(f"{error}\n{_ADVICE}") from error
    return ChosenInterpreter(launch, tuple(warnings), tuple(search.passed_over))
