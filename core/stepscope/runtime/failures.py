"""From an exception to plain data that points at the user's own code."""

import os
import re
import traceback
from collections.abc import Sequence

from msgspec import UNSET

from stepscope.errors import StepscopeError
from stepscope.graph.code_owners import is_library, is_ours
from stepscope.history.records import Failure, FailureFrame, Note
from stepscope.runtime.events import RunError
from stepscope.values.display import preview, shorten
from stepscope.values.secrets import masked_message
from stepscope.values.tree import Tree, storable_text

_MAX_CHARACTERS = 20_000
_VALUE_CHARACTERS = 80
_VARIABLES_CHARACTERS = 600


class StepFailed(Exception):
    """The error that ends a step. `calls_to_repeat` are the finished calls whose results caused it."""

    def __init__(self, failure: Failure, cause: BaseException | None, calls_to_repeat: Sequence[int] = ()) -> None:
        self.failure = failure
        self.cause = cause
        self.calls_to_repeat = calls_to_repeat

    def as_error(self) -> RunError:
        error = RunError(str(self.failure), self.failure.executor, self.failure.traceback)
        error.__cause__ = self.cause
        return error


def as_stepscope_error(cause: BaseException) -> StepscopeError:
    """For an error in our own code, which ends a run like any other."""
    if isinstance(cause, StepscopeError):
        return cause
    message = masked_message(f"The run was stopped by an unexpected {cause!r}.")
    error = RunError(message, "", masked_message("".join(traceback.format_exception(cause))))
    error.__cause__ = cause
    return error


def _hint(error: BaseException, source: str) -> str:
    """For a mistake that people bring from other frameworks."""
    is_awaited = (
        isinstance(error, TypeError) and "await" in str(error) and re.search(r"await \w+\.(send|output)\(", source)
    )
    if is_awaited:
        return ". The context's send and output are plain calls: remove await."
    return ""


def failure_of(executor: str, error: BaseException, input: Tree = UNSET, notes: Sequence[Note] = ()) -> Failure:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not is_ours(frame.filename)]
        link = link.__cause__ or link.__context__
    frames = [frame for frame in report.stack if not is_library(frame.filename)] or report.stack
    file = ""
    line: int | None = 0
    source = ""
    if frames:
        file = frames[-1].filename
        line = frames[-1].lineno
        source = frames[-1].line or ""
    if isinstance(error, SyntaxError) and error.filename:
        file = error.filename
        line = error.lineno
    hint = _hint(error, source)
    text = masked_message("".join(report.format())) if file else ""
    if len(text) > _MAX_CHARACTERS:
        # A secret that is cut in two is later found by the ellipsis beside it.
        text = f"{text[: _MAX_CHARACTERS // 2]}…\n…\n…{text[-_MAX_CHARACTERS // 2 :]}"
    return Failure(
        executor,
        "" if isinstance(error, StepscopeError) else type(error).__name__,
        storable_text(shorten(masked_message(str(report)) + hint, _MAX_CHARACTERS)),
        storable_text(text),
        storable_text(file),
        line or 0,
        input,
        list(notes),
    )


def where_raised(frames: Sequence[FailureFrame]) -> str:
    """The user's innermost frame in words, such as "at shop.py:12 in refund, where cents = 0"."""
    frame = next(each for each in reversed(frames) if each.is_users)
    place = f"at {os.path.basename(frame.file)}:{frame.line} in {frame.function}"
    if not frame.locals:
        return place
    variables = ", ".join(f"{name} = {preview(tree, _VALUE_CHARACTERS)}" for name, tree in frame.locals.items())
    return f"{place}, where {shorten(variables, _VARIABLES_CHARACTERS)}"


def located(failure: Failure) -> str:
    """The cause, and where in the user's code."""
    if failure.type:
        cause = f"{failure.type}: {failure.message}"
    else:
        cause = failure.message
    if failure.file:
        return f"{cause} ({failure.file}, line {failure.line})"
    return cause
