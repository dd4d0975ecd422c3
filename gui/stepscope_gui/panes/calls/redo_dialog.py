"""Before going back past effects, says which already happened, and lets the user reuse or redo each."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from stepscope.debug.calls.one_line import call_text
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.history.effects import call_of
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, Label, add_key, button, column, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_MOST_ROWS = 8
_EXPLANATION = (
    "Going back undoes nothing outside. When the new branch comes to a call listed here, it reuses the recorded "
    "result, unless you tick Redo: then the call is made again."
)
_NEW_KEY = " If it has an idempotency key, it gets a new one."
_IN_DOUBT = " One in doubt may not have taken effect: it is repeated if it has a key, and otherwise you are asked."


class RedoEffectsDialog(QDialog):
    """The dialog that lists the effects that a new branch goes back past, each with a Redo box."""

    def __init__(self, parent: QWidget, index: CallIndex, attempts: list[str], redo: set[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Effects that already happened")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._index = index
        self._attempts = attempts
        self.redo = redo
        self.table = Table("Effects that already happened", (8, 4, 10, 0, 9), ("", "Step", "By", "Call", "When"))
        rows = min(len(attempts), _MOST_ROWS) + 1.4
        self.table.setFixedHeight(round(rows * self.table.verticalHeader().defaultSectionSize()))
        self.all = button("Redo all", self._toggle_all)
        records = [index.begun[each] for each in attempts]
        noun = "tool call" if all(record.role == "tool" for record in records) else "effect"
        heading = f"This {noun} has already happened"
        if len(attempts) != 1:
            heading = f"{len(attempts):,} {noun}s have already happened"
        buttons = row(self.all, STRETCH, button("Cancel", self.reject), button("Go back", self.accept, primary=True))
        explanation = _EXPLANATION
        if noun == "effect":
            explanation += _NEW_KEY
        if not all(map(index.is_done, attempts)):
            explanation += _IN_DOUBT
        parts = Label(heading, bold=True, scale=1.2), Label(explanation, "dim", wrap=True), self.table, buttons
        self.setLayout(column(*parts, margins=DIALOG_MARGINS, gap=10))
        width = self.fontMetrics().horizontalAdvance("n") * 84
        self.resize(width, self.heightForWidth(width))
        self.table.clicked.connect(self._toggle)
        for key, command in (("Space", self._toggle), ("Return", self.accept), ("Enter", self.accept)):
            add_key(self.table, key, command)
        self._show()
        self.table.set_current_row(0)
        self.table.setFocus()

    def _row(self, number: int) -> Row:
        attempt = self._index.attempt(self._attempts[number])
        record = attempt.record
        is_redone = attempt.call in self.redo
        cells = [
            Cell("☑ Redo" if is_redone else "☐ Redo", "changed" if is_redone else "dim"),
            Cell(str(record.step), "dim", True),
            Cell(record.executor),
            Cell(call_text(attempt), mono=True),
            Cell(age(record.at), "dim") if attempt.is_done else Cell("in doubt", "changed"),
        ]
        return Row(cells, attempt.call, hint=f"{call_text(attempt, 600)}\nSpace switches between reuse and redo.")

    def _show(self) -> None:
        self.table.set_rows(LazyRows(len(self._attempts), self._row))
        self.all.setText("Reuse all" if self._calls <= self.redo else "Redo all")

    @property
    def _calls(self) -> set[str]:
        return set(map(call_of, self._attempts))

    def _toggle(self) -> None:
        if self.table.subject is not None:
            self.redo ^= {self.table.subject}
            self._show()

    def _toggle_all(self) -> None:
        if self._calls <= self.redo:
            self.redo = self.redo - self._calls
        else:
            self.redo = self.redo | self._calls
        self._show()


async def ask_what_to_redo(
    parent: QWidget, session: Session, index: CallIndex, attempts: list[str], redo: set[str]
) -> set[str]:
    """Cancelling the dialog cancels the command."""
    dialog = RedoEffectsDialog(parent.window(), index, attempts, redo)
    answer: asyncio.Future[set[str]] = asyncio.get_running_loop().create_future()

    def accept() -> None:
        if not answer.done():
            answer.set_result(dialog.redo)

    dialog.accepted.connect(accept)
    dialog.rejected.connect(answer.cancel)
    session.opened.connect(dialog.reject)
    dialog.open()
    return await answer
