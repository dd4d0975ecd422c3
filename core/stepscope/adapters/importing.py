"""Imports a target's code afresh, and turns what goes wrong into a LoadError. This runs the user's code."""

import contextlib
import importlib
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from stepscope.adapters.projects import SeveralWorkflows
from stepscope.adapters.targets import EXAMPLES_PACKAGE, Target
from stepscope.design.model.design import DesignError
from stepscope.errors import StepscopeError
from stepscope.graph.code_owners import is_library
from stepscope.graph.importing import import_file, importing_afresh, search_in
from stepscope.history.records import Failure
from stepscope.runtime.failures import failure_of
from stepscope.runtime.loading import LoadError, Stamps, stamps_of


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
        choices = error.names if isinstance(error, SeveralWorkflows) else []
        message = f"{target.title} cannot be loaded{where}: {failure}"
        raise LoadError(message, failure, watched, choices, _problems_of(error)) from error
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


def _problems_of(error: BaseException) -> list[Failure]:
    if not isinstance(error, DesignError):
        return []
    return [Failure("", "", each.message, file=str(each.file), line=each.line) for each in error.problems]


def _failure_to_load(error: BaseException) -> Failure:
    failure = failure_of("", error)
    if isinstance(error, StepscopeError):  # a design's errors know their own place
        failure.file = str(getattr(error, "file", "") or failure.file)
        failure.line = getattr(error, "line", 0) or failure.line
    if isinstance(error, ModuleNotFoundError):
        failure.message += (
            f". Stepscope runs your code with {sys.executable}. "
            "Install the module there, or choose your project's interpreter with --python or in the Run menu."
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
