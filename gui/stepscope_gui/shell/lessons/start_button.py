"""The start page's button that lists the lessons."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QHBoxLayout

from stepscope.debug.lessons.reading import lessons_in, shipped_folder
from stepscope_gui.widgets.basics import STRETCH, Label, button, row
from stepscope_gui.widgets.menus import pop_up


def lessons_button_row(begin: Callable[[Path], Any]) -> QHBoxLayout:
    def offer() -> None:
        entries = [(each.title, partial(begin, each.file)) for each in lessons_in(shipped_folder())]
        pop_up(lessons, entries, lessons.mapToGlobal(lessons.rect().bottomLeft()))

    lessons = button("Take a lesson…", offer)
    return row(lessons, Label("New to checkpoints? Each takes a few minutes.", "dim"), STRETCH, gap=12)
