"""Asks for the config or context that a run needs to go on, and that its checkpoint lacks."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from stepscope.debug.control.remembered_options import LackingOption
from stepscope.runtime.options import GivenOptions, Options, has_gaps, options_for
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.options import OptionForm
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS


class OptionsDialog(CommandDialog):
    """The dialog with a form for each option that is lacking. Closing it cancels `answer`."""

    def __init__(self, parent: QWidget, session: Session, lacking: list[LackingOption]) -> None:
        super().__init__(parent, session, "Go on")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.answer: asyncio.Future[Options] = asyncio.get_running_loop().create_future()
        self.options = [OptionForm(*each) for each in lacking]
        self._stored = [each.name for each in lacking if each.stored is not None]
        names = " and ".join(each.name for each in lacking)
        remark = Label(f"This checkpoint does not have the whole {names}. Give what was not stored.", wrap=True)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(boxed(column(*self.options, gap=0)))
        buttons = row(STRETCH, button("Cancel", self.reject), button("Go on", self.send, primary=True))
        self.setLayout(column(remark, scroller, self.problem, buttons, margins=DIALOG_MARGINS, gap=10))
        self.rejected.connect(self.answer.cancel)
        session.opened.connect(self.reject)
        self.fit()
        self.options[0].form.active.setFocus()

    async def submit(self) -> None:
        # The stored one would be used for an option that is left out.
        options: Options = {name: {} for name in self._stored}
        for form in self.options:
            options |= form.value()
        gaps = {name: value for name, value in options.items() if has_gaps(value)}
        options_for(GivenOptions(gaps))  # it refuses them, and says which secret is still missing
        if not self.answer.done():
            self.answer.set_result(options)


async def ask_for_options(parent: QWidget, session: Session, lacking: list[LackingOption]) -> Options:
    """Cancelling the dialog cancels the command."""
    dialog = OptionsDialog(parent.window(), session, lacking)
    dialog.open()
    return await dialog.answer
