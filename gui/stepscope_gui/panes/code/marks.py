"""What is shown beside the code, as plain data, and the signs of the gutter."""

from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from stepscope.debug.lines.passes import LoopPass
from stepscope.runtime.lines.recording import LinePrint
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import CENTRE, draw_text

Part = Literal["text", "gutter", "previous pass", "choose pass", "next pass", "add print", "remove print"]


class Spot(NamedTuple):
    """A place in the code that can be clicked."""

    part: Part
    line: int
    print: LinePrint | None = None
    """The print whose row it is in."""


class Chip(NamedTuple):
    """A short text after a line. `role` names a colour of the theme."""

    text: str
    role: str = "changed"


class FileNotes(NamedTuple):
    """What a recording says about the lines of a file, by their numbers."""

    chips: Mapping[int, Sequence[Chip]] = {}
    passes: Mapping[int, LoopPass] = {}
    dimmed: Container[int] = ()


class Mark(NamedTuple):
    """The line that stands out, and its colour."""

    line: int = 0
    role: str = "accent"
    is_caller: bool = False
    """Whether it is waiting for a call to return, and so not the line that runs."""


class BreakpointSign(NamedTuple):
    """How a line's breakpoint is set."""

    is_enabled: bool
    condition: str
    problem: str = ""

    def __str__(self) -> str:
        name = "A breakpoint" if self.is_enabled else "A disabled breakpoint"
        text = f"{name}, if {self.condition}" if self.condition else name
        return f"{text}\n{self.problem}".strip()


def draw_breakpoint(painter: QPainter, area: QRectF, sign: BreakpointSign, alpha: float = 1.0) -> None:
    """A disc, or a ring if it is disabled. One with a condition has a question mark in it."""
    role = "failed" if sign.is_enabled else "dim"
    colour = theme.colour(role, alpha)
    radius = area.height() * (0.36 if sign.condition else 0.27)
    painter.setPen(QPen(colour, 1.3))
    painter.setBrush(colour if sign.is_enabled else Qt.BrushStyle.NoBrush)
    painter.drawEllipse(area.center(), radius, radius)
    if sign.condition:
        draw_text(painter, area, "?", "background" if sign.is_enabled else role, theme.font(0.8, bold=True), CENTRE)


def draw_arrow(
    painter: QPainter, area: QRectF, role: str, *, points_left: bool = False, is_hollow: bool = False
) -> None:
    size = area.height() * 0.2
    reach = -size if points_left else size
    _draw_shape(painter, area, [(-reach, -size), (-reach, size), (reach, 0)], role, is_hollow=is_hollow)


def draw_diamond(painter: QPainter, area: QRectF, role: str) -> None:
    size = area.height() * 0.2
    _draw_shape(painter, area, [(-size, 0), (0, -size), (size, 0), (0, size)], role, is_hollow=False)


def _draw_shape(
    painter: QPainter, area: QRectF, corners: list[tuple[float, float]], role: str, *, is_hollow: bool
) -> None:
    painter.setPen(QPen(theme.colour(role), 1))
    painter.setBrush(Qt.BrushStyle.NoBrush if is_hollow else theme.colour(role))
    painter.drawPolygon([area.center() + QPointF(x, y) for x, y in corners])
