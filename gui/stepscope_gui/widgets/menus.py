"""Context menus."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from stepscope_gui.widgets.basics import menu_text

MenuEntries = Sequence[tuple[str, Callable[[], Any]]]


def pop_up(parent: QWidget, entries: MenuEntries, at: QPoint) -> None:
    """Opens a menu without `exec`, which would stall the engine's tasks."""
    if entries:
        menu = QMenu(parent)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, command in entries:
            menu.addAction(menu_text(text)).triggered.connect(lambda checked=False, command=command: command())
        menu.popup(at)


def copy(text: str) -> None:
    QGuiApplication.clipboard().setText(text)
