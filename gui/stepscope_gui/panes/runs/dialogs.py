"""The dialogs that name a run, and that ask before runs are deleted."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget

from stepscope.debug.control.deleting import deletion_question, plan_deletion, what_goes, what_stays
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.marks import checked_run_name
from stepscope.history.pruning import Deletion
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS, ask_text


def ask_for_name(parent: QWidget, session: Session, run: str) -> None:
    if session.debugger is None:
        return
    catalog = session.debugger.history.catalog
    ask_text(
        parent,
        "Name",
        f"A name for {catalog.run_number(run)}",
        catalog.names.get(run, ""),
        lambda name: session.do(lambda debugger: debugger.history.name_run(run, name)),
        check=checked_run_name,
    )


class DeleteDialog(CommandDialog):
    """The dialog that says what goes and what stays, and then deletes runs. Enter alone deletes nothing."""

    def __init__(self, parent: QWidget, session: Session, debugger: Debugger, runs: list[str]) -> None:
        super().__init__(parent.window(), session, "Delete runs")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger = debugger
        self._runs = runs
        self._agreed: Deletion | None = None
        """What the dialog says, once that is known."""
        question = Label(deletion_question(debugger.history.catalog, runs), bold=True, wrap=True, scale=1.2)
        self._goes_heading = Label("Goes, for good", "dim")
        self.goes = Label("Counting…", wrap=True)
        self._stays_heading = Label("Stays", "dim")
        self.stays = Label(wrap=True)
        self.with_bookmarks = QCheckBox("Delete bookmarked checkpoints too")
        self.delete = button("Delete", self.send, primary=True)
        cancel = button("Cancel", self.reject)
        goes = column(self._goes_heading, self.goes, gap=2)
        stays = column(self._stays_heading, self.stays, gap=2)
        buttons = row(STRETCH, cancel, self.delete)
        self.setLayout(
            column(question, goes, stays, self.with_bookmarks, self.problem, buttons, margins=DIALOG_MARGINS, gap=12)
        )
        for widget in (self._stays_heading, self.stays, self.with_bookmarks):
            widget.hide()
        self.with_bookmarks.toggled.connect(self._count_anew)
        session.opened.connect(self.reject)
        self._count_anew()
        self.fit()
        self.open()
        cancel.setFocus()

    def _count_anew(self) -> None:
        self.delete.setEnabled(False)
        self.with_bookmarks.setEnabled(False)
        self.session.spawn(self._count(with_bookmarks=self.with_bookmarks.isChecked()))

    async def _count(self, *, with_bookmarks: bool) -> None:
        try:
            deletion = await plan_deletion(self._debugger.history, self._runs, with_bookmarks=with_bookmarks)
        except StepscopeError as error:
            if not self.is_deleted:
                self._goes_heading.hide()
                self.goes.hide()
                self.explain(str(error))
        else:
            if not self.is_deleted:
                self._describe(deletion)

    def _describe(self, deletion: Deletion) -> None:
        self._agreed = deletion
        history = self._debugger.history
        goes = what_goes(history.catalog, deletion, history.live_run())
        stays = what_stays(history.catalog, deletion)
        for heading, label, sentences in (
            (self._goes_heading, self.goes, goes),
            (self._stays_heading, self.stays, stays),
        ):
            heading.setVisible(bool(sentences))
            label.show_text("\n".join(sentences))
        self.with_bookmarks.setVisible(self.with_bookmarks.isChecked() or "bookmarked" in deletion.spared.values())
        self.with_bookmarks.setEnabled(True)
        self.delete.setEnabled(bool(deletion.runs))
        self.fit()

    async def submit(self) -> None:
        assert self._agreed is not None
        await self._debugger.workflow.delete_runs(self._agreed.runs, with_bookmarks=self.with_bookmarks.isChecked())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        QDialog.keyPressEvent(self, event)
