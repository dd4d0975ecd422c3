"""The box and the link that the parts of a request's view share."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QLayout, QPushButton, QSizePolicy, QWidget

from stepscope_gui.widgets.basics import button, column, menu_text


def card(*parts: QWidget | QLayout, margins: tuple[int, ...]) -> QFrame:
    made = QFrame()
    made.setProperty("card", True)
    made.setLayout(column(*parts, margins=margins))
    return made


def link(text: str, pressed: Callable[[], object], *, is_quiet: bool = False) -> QPushButton:
    made = button(menu_text(text), pressed)
    made.setProperty("link", "other" if is_quiet else "plain")
    made.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    made.setMinimumWidth(1)
    return made
