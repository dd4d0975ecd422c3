"""Keeps the frames of a failure, with their variables and the lines around them, in bounded size."""

import dis
import traceback
from importlib.util import decode_source
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.diagnostics import log_error
from stepscope.graph.code_owners import is_library, is_users_file
from stepscope.graph.loaded_sources import source_as_loaded
from stepscope.history.records import Failure, FailureFrame, Note
from stepscope.runtime.lines.variables.masking import Masker
from stepscope.runtime.lines.variables.scopes import variables_of
from stepscope.runtime.lines.variables.secret_names import secrecy_of
from stepscope.runtime.lines.variables.snapshots import Limits, left_out, snapshot
from stepscope.values.display import shorten
from stepscope.values.parts import type_name
from stepscope.values.tree import Tree, dumps, storable_text

OUTER_FRAMES = 10
INNER_FRAMES = 30
"""Of the user's. Those between the outer and the inner ones are left out."""
LIBRARY_FRAMES = 30
"""In a row."""
VARIABLES_OF_A_FRAME = 100
MAX_VARIABLES = 500
MAX_BYTES = 200_000
"""Of all values."""
LIMITS = Limits(items=200, characters=2_000, parts=2_000, depth=10)
SOURCE_LINES = 30

_SMALLER_LIMITS = (Limits(50, 500, 300, 6), Limits(20, 200, 40, 3), Limits(5, 40, 5, 1))
_BYTES_OF_ANY_VARIABLE = MAX_BYTES // 2 // MAX_VARIABLES
_LINE_CHARACTERS = 200
_CAUSE_CHARACTERS = 2_000
_MOST_LINKS = 100


class _Place(NamedTuple):
    """A frame, and the line at which an exception left it."""

    frame: FrameType
    line: int

    @property
    def is_users(self) -> bool:
        return is_users_file(self.frame.f_code.co_filename)


def with_frames(failure: Failure, error: BaseException | None) -> Failure:
    """For a failure that will be stored. It then points at the user's frame that raised, whatever wrapped the error."""
    if error is None:
        return failure
    try:
        return _with_frames(failure, error)
    except Exception as problem:  # it must not take the place of the user's error
        log_error("Keeping a failure's frames", problem)
        note = Note("log", storable_text(f"The failure's variables could not be kept: {problem!r}"), "WARNING")
        return replace(failure, notes=[*failure.notes, note])


def frames_of(error: BaseException) -> list[FailureFrame]:
    """For an error that need not fail a step. Empty if none of the user's code was on its stack."""
    return with_frames(Failure("", "", ""), error).frames


def _with_frames(failure: Failure, error: BaseException) -> Failure:
    places, raised = _stack_of(error, set())
    if not any(place.is_users for place in places):
        return failure
    keeper = _FrameKeeper()
    frames = keeper.frames_of(places)
    cause = "" if raised is error else storable_text(traceback.format_exception_only(raised)[0].strip())
    texts = keeper.masker.texts
    for text in (failure.message, failure.traceback, cause):
        texts.note(text)
    innermost = next(frame for frame in reversed(frames) if frame.is_users)
    return replace(
        failure,
        message=texts.masked(failure.message),
        traceback=texts.masked(failure.traceback),
        notes=[replace(note, text=texts.masked(note.text)) for note in failure.notes],
        file=innermost.file,
        line=innermost.line,
        frames=[_masked(frame, keeper.masker) for frame in frames],
        cause=shorten(texts.masked(cause), _CAUSE_CHARACTERS),
    )


def _masked(frame: FailureFrame, masker: Masker) -> FailureFrame:
    if frame.locals is None:
        return frame
    variables = {name: masker.masked(tree, secrecy_of(name)) for name, tree in frame.locals.items()}
    source = [shorten(masker.texts.masked(line), _LINE_CHARACTERS) for line in frame.source]
    return replace(frame, locals=variables, source=source)


def _entries_of(error: BaseException) -> list[TracebackType]:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _stack_of(error: BaseException, seen: set[int]) -> tuple[list[_Place], BaseException]:
    """The stack, outermost first, as it was when the exception behind `error` was raised, and that exception."""
    seen.add(id(error))
    places = [_Place(each.tb_frame, each.tb_lineno or 0) for each in _entries_of(error)]
    for origin in _origins_of(error):
        if id(origin) in seen or len(seen) > _MOST_LINKS:
            continue
        inner, raised = _stack_of(origin, seen)
        if any(place.is_users for place in inner):
            caught_at = next((index for index, each in enumerate(places) if each.frame is inner[0].frame), None)
            return places[:caught_at] + inner, raised
    return places, error


def _origins_of(error: BaseException) -> list[BaseException]:
    """The exceptions that it only passes on. A fault within an `except` block is one of its own."""
    if isinstance(error, BaseExceptionGroup):
        return list(error.exceptions)
    if error.__cause__ is not None:
        return [error.__cause__]
    handled = error.__context__
    entries = _entries_of(error)
    if handled is None or error.__suppress_context__ or handled.__traceback__ is None or not entries:
        return []
    catcher = handled.__traceback__.tb_frame
    last = entries[-1]
    if last.tb_frame is catcher and catcher.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]:
        return [handled]
    caught_at = next((index for index, each in enumerate(entries) if each.tb_frame is catcher), 0)
    is_users_fault = any(is_users_file(each.tb_frame.f_code.co_filename) for each in entries[caught_at:])
    return [] if is_users_fault else [handled]


class _FrameKeeper:
    """The taking of one failure's frames. It goes from the innermost outwards, so that one gets the most room."""

    def __init__(self) -> None:
        self.masker = Masker()
        self._variables_left = MAX_VARIABLES
        self._spare_bytes = MAX_BYTES // 2
        self._sources: dict[str, list[str]] = {}
        self._excerpts: set[tuple[str, int]] = set()
        self._codes: set[CodeType] = set()

    def frames_of(self, places: list[_Place]) -> list[FailureFrame]:
        """Their secrets are noted, but not masked yet."""
        users = [index for index, place in enumerate(places) if place.is_users]
        skipped = users[OUTER_FRAMES:-INNER_FRAMES]
        if skipped:
            places = places[: skipped[0]] + places[users[-INNER_FRAMES] :]
        frames: list[FailureFrame] = []
        libraries_in_a_row = 0
        for index, place in reversed(list(enumerate(places))):
            code = place.frame.f_code
            frame = FailureFrame(storable_text(code.co_filename), place.line, storable_text(code.co_name))
            if place.is_users:
                libraries_in_a_row = 0
                frame.skipped = len(skipped) if skipped and index == skipped[0] else 0
                self._fill(frame, place)
                frames.append(frame)
            elif is_library(code.co_filename) and libraries_in_a_row < LIBRARY_FRAMES and not _is_stepscope(place):
                libraries_in_a_row += 1
                frames.append(frame)
        return frames[::-1]

    def _fill(self, frame: FailureFrame, place: _Place) -> None:
        code = place.frame.f_code
        variables = list(variables_of(place.frame).items())
        count = min(VARIABLES_OF_A_FRAME, self._variables_left)
        frame.first_line = code.co_firstlineno
        frame.locals = {name: self._tree_of(name, value) for name, value in variables[:count]}
        frame.omitted = len(variables[count:])
        self._variables_left -= len(frame.locals)
        self.masker.note_variables(each for each in variables[count:] if secrecy_of(each[0]))
        if code not in self._codes:
            self._codes.add(code)
            self.masker.note_globals(place.frame)
        self._add_source(frame, code)

    def _tree_of(self, name: str, value: object) -> Tree:
        """The most detailed one that there is room for."""
        room = _BYTES_OF_ANY_VARIABLE + self._spare_bytes // 3
        tree = snapshot(value, LIMITS)
        self.masker.note(tree, secrecy_of(name))
        smaller = iter(_SMALLER_LIMITS)
        while (size := len(dumps(tree))) > room:
            if (limits := next(smaller, None)) is None:
                return left_out(type_name(tree))
            tree = snapshot(value, limits)
        self._spare_bytes -= max(size - _BYTES_OF_ANY_VARIABLE, 0)
        return tree

    def _add_source(self, frame: FailureFrame, code: CodeType) -> None:
        """The function, or the part of a long one that leads up to the line."""
        if frame.file not in self._sources:
            self._sources[frame.file] = _lines_of(code.co_filename)
        last_of_function = max(end or 0 for _, end, _, _ in code.co_positions())
        first = max(code.co_firstlineno, min(frame.line + 5, last_of_function) - SOURCE_LINES + 1)
        last = min(last_of_function, first + SOURCE_LINES - 1)
        if (frame.file, first) not in self._excerpts:
            self._excerpts.add((frame.file, first))
            frame.source_line = first
            frame.source = self._sources[frame.file][first - 1 : last]
            for line in frame.source:
                self.masker.texts.note(line)


def _is_stepscope(place: _Place) -> bool:
    return str(place.frame.f_globals.get("__name__")).partition(".")[0] == "stepscope"


def _lines_of(file: str) -> list[str]:
    try:
        return decode_source(source_as_loaded(file)).split("\n")
    except (SyntaxError, ValueError):  # it was saved in another encoding since it was imported
        return []
