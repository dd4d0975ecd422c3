"""Review mode's toolbar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QToolBar

from stepscope_gui.review.reviewer_button import ReviewerButton
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import ElidedLabel
from stepscope_gui.widgets.status_pill import StatusPill


class ReviewToolBar(QToolBar):
    """The toolbar of Review mode: what goes on after an answer, who answers, and how many requests wait."""

    def __init__(self, session: Session) -> None:
        super().__init__("Review", movable=False)
        self._session = session
        self.activity = ElidedLabel("", "dim")
        self.activity.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.activity.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.reviewer = ReviewerButton(session)
        self.status = StatusPill()
        for widget in (self.activity, self.reviewer, self.status):
            self.addWidget(widget)
        session.changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        catalog = debugger.history.catalog
        workflow = debugger.workflow
        if count := catalog.waiting_count:
            self.status.show_status(f"{count:,} waiting", "changed")
        else:
            self.status.show_status("Nothing waiting", "done")
        if workflow.busy:
            self.activity.setText(f"{workflow.busy}…")
        elif workflow.is_running and workflow.live is not None:
            self.activity.setText(f"{catalog.run_title(workflow.live.run)} is running…")
        else:
            self.activity.setText("")
