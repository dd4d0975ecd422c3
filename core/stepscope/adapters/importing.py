"""Imports a target's code afresh, and turns what goes wrong into a LoadError. This runs the user's code."""

import contextlib
import importlib
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.adapters.targets import EXAMPLES_PACKAGE, Target
from stepscope.errors import StepscopeError
from stepscope.graph.importing import import_file, importing_afresh, search_in
from stepscope.history.records import Failure
from stepscope.runtime.failures import failure_of, is_library
from stepscope.runtime.loading import LoadError, Stamps, stamps_of
from stepscope.values.schemas import did_you_mean


@contextlib.contextmanager
def loading(target: Target) -> Iterator[tuple[set[str], Stamps]]:
    """Around importing a target afresh. Gives the user's files, which the block may add to, and later their stamps."""
    file = target.file
    stamps = stamps_of([str(file)] if file else [])
    files = set(stamps)
    linecache.checkcache()
    try:
        with importing_afresh(files), _without_our_arguments(target):
            yield files, stamps
    except (Exception, SystemExit) as error:
        failure = _failure_to_load(error)
        where = ""
        if failure.file and failure.file not in str(failure):
            where = f" ({failure.file}, line {failure.line})"
        watched = stamps_of(files | ({failure.file} if failure.file else set()))
        raise LoadError(f"{target.title} cannot be loaded{where}: {failure}", failure, watched) from error
    stamps.update(stamps_of(files - stamps.keys()))


@contextlib.contextmanager
def _without_our_arguments(target: Target) -> Iterator[None]:
    """A script that parses its command line on import gets its defaults."""
    ours = sys.argv
    sys.argv = [target.location]
    try:
        yield
    finally:
        sys.argv = ours


def _failure_to_load(error: BaseException) -> Failure:
    failure = failure_of("", error)
    if isinstance(error, StepscopeError):  # a design's errors know their own place
        failure.file = str(getattr(error, "file", "") or failure.file)
        failure.line = getattr(error, "line", 0) or failure.line
    if isinstance(error, ModuleNotFoundError):
        failure.message += (
            f". Stepscope runs your code with {sys.executable}. "
            "Install the module there, or install Stepscope in your project's environment."
        )
        if is_library(failure.file):  # the target itself is missing, so no line of the user's is to blame
            failure.file = ""
            failure.line = 0
            failure.traceback = ""
    if isinstance(error, SystemExit) or "running event loop" in failure.message:
        advice = 'Put what the script does when it is run under if __name__ == "__main__":'
        if failure.message:
            failure.message = f"{failure.message.rstrip('.')}. {advice}"
        else:
            failure.message = advice
    return failure


def import_target(target: Target) -> ModuleType:
    file = target.file
    if file is None:
        search_in(Path.cwd())
        if (Path.cwd() / "src").is_dir():
            search_in(Path.cwd() / "src", last=True)
        sys.modules.pop(target.location, None)  # an installed module, too, must give new objects
        return importlib.import_module(target.location)
    if target.kind == "example":
        return importlib.import_module(f"{EXAMPLES_PACKAGE}.{file.stem}")
    return import_file(file)


def find_named(module: ModuleType, name: str) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise StepscopeError(f"it has no {name}.{did_you_mean(name, vars(module))}")
        found = getattr(found, part)
    return found
