"""The buttons of the card that asks which of several workflows to open."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from stepscope_gui.shell.session import Session
from stepscope_gui.shell.workflow_choice import show_workflow_menu, switch_to, workflow_choices
from stepscope_gui.widgets.basics import menu_text

_MOST_BUTTONS = 4
_MOST_CHARACTERS = 40


def choice_buttons(window: QWidget, session: Session) -> tuple[tuple[str, Callable[[], Any]], ...]:
    """One for each workflow if they fit on the card, or else one that opens a menu."""
    choices = workflow_choices(session)
    if len(choices) > _MOST_BUTTONS or sum(map(len, choices)) > _MOST_CHARACTERS:
        return (("Choose…", partial(show_workflow_menu, window, session)),)
    return tuple((menu_text(name), partial(switch_to, session, choice)) for name, choice in choices.items())
