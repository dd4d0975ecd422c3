"""A recording of the user's code line by line, as plain data. It crosses a runner, and is never stored.

A *moment* is the point just before a line runs. Moments are numbered from the first line that ran, even if that is
no longer kept. Objects are recorded once each, by identity, so all their names show the same changes.
"""

from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.runtime.lines.variables.inspecting import Kind
from stepscope.values.tree import Tree

MAX_LINES = 100_000

Slot: TypeAlias = Any
"""The tree of a value without parts, or a list of one number, which is an index into `LineRecording.objects`."""


class ObjectChange(msgspec.Struct, array_like=True, gc=False):
    """The replacement of an object's slots from `start` to before `stop`. The first fills an empty object."""

    moment: int
    """The first at which it shows."""
    start: int
    stop: int
    slots: list[Slot]
    size: int
    """The number of items afterwards, with those that are left out."""
    cause: int = -1
    """The moment of the line that made it, or -1 if the object was first seen so."""
    is_late: bool = False
    """Whether one of the lines shortly before `cause` may have made it instead."""


class RecordedObject(msgspec.Struct, array_like=True, gc=False):
    """An object, or the variables of a frame or a module, with all its changes."""

    kind: Kind
    type: str
    changes: list[ObjectChange]


class RecordedFrame(msgspec.Struct, array_like=True, gc=False):
    """One call of one of the user's functions, over all its resumptions."""

    function: str
    file: str
    first_line: int
    executor: str
    """Empty outside a handler, as in an edge's condition."""
    handler_call: int
    """Tells the calls of handlers apart."""
    variables: int
    module: int
    """The object with those of its module's variables that the recorded code names."""


class LibraryFrame(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A frame of a library, which is not followed."""

    function: str
    file: str
    line: int


class StackEntry(msgspec.Struct, array_like=True, gc=False):
    """A frame's place on a stack. A generator or a coroutine gets a new one each time that it resumes."""

    frame: int
    caller: int
    """The entry of the nearest of the user's frames below it, or -1."""
    caller_line: int
    caller_moment: int
    libraries: list[LibraryFrame]
    """Between it and its caller, innermost first."""
    thread: str


class LineEnding(msgspec.Struct, array_like=True, gc=False):
    """How a line ended, if it returned, yielded or raised."""

    how: Literal["returned", "yielded", "raised"]
    value: Slot
    """For an exception, its type's name."""
    moment: int
    """As of which to read the value and the frame's variables."""


class RecordedLine(msgspec.Struct, array_like=True, gc=False):
    """One run of one line."""

    entry: int
    line: int
    ending: LineEnding | None = None
    is_pass: bool = False
    """Whether it begins a pass of a comprehension, whose variables have just been bound."""


class LinePrint(msgspec.Struct, frozen=True):
    """A Python expression that is evaluated just before a line runs."""

    file: str
    line: int
    expression: str


class PrintedValue(msgspec.Struct):
    """The value of a LinePrint at one pass."""

    print: int
    """An index into `LineRecording.prints`."""
    moment: int
    value: Tree | UnsetType = UNSET
    error: str = ""


class LineRecording(msgspec.Struct):
    """The lines that ran, in order, and the values that they worked on. Secrets are masked."""

    first: int = 0
    """The moment of the first line that is kept."""
    lines: list[RecordedLine] = []
    entries: list[StackEntry] = []
    frames: list[RecordedFrame] = []
    objects: list[RecordedObject] = []
    sources: dict[str, str] = {}
    """By path, the text of each file as it ran."""
    prints: list[LinePrint] = []
    printed: list[PrintedValue] = []
    remarks: list[str] = []
    """What a person should know about it, such as that its beginning was dropped."""
    omits_handlers: bool = False
    """Whether other executors ran in the step, and their lines were not asked for."""

    @property
    def end(self) -> int:
        """The moment after the last line."""
        return self.first + len(self.lines)

    def line_at(self, moment: int) -> RecordedLine:
        return self.lines[moment - self.first]

    def frame_at(self, moment: int) -> RecordedFrame:
        return self.frames[self.entries[self.line_at(moment).entry].frame]
