"""Design mode's toolbar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QToolBar

from stepscope.values.display import counted
from stepscope_gui.designer.actions import DesignActions
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.widgets.basics import ICON_SIZE, ElidedLabel, action_button
from stepscope_gui.widgets.status_pill import StatusPill


class DesignToolBar(QToolBar):
    """The toolbar of Design mode: its main commands, the file's name and whether the design can run."""

    def __init__(self, designer: Designer, actions: DesignActions) -> None:
        super().__init__("Design", movable=False)
        self.setObjectName("design toolbar")
        self._designer = designer
        self.setIconSize(ICON_SIZE)
        self.toggleViewAction().setVisible(False)
        self.addWidget(action_button(actions.run, primary=True))
        for action in (actions.save, actions.undo, actions.redo, actions.lay_out):
            self.addWidget(action_button(action))
        self.where = ElidedLabel("", "dim")
        self.where.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.where.setContentsMargins(0, 0, 8, 0)
        self.where.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(self.where)
        self.status = StatusPill()
        self.addWidget(self.status)
        designer.status_changed.connect(self._refresh)

    def _refresh(self) -> None:
        document = self._designer.document
        target = self._designer.session.target
        if document is None:
            self.where.setText(target.title if target else "")
            self.status.show_status("Read-only", "dim")
            return
        is_saved = not document.is_modified and document.path.exists()
        self.where.setText(f"{document.path.name}  ·  {'saved' if is_saved else 'not saved'}")
        count = len(document.problems)
        if document.can_recover:
            self.status.show_status("Recover or discard", "changed")
        elif count == 1 and document.is_editable and not document.design.executors:
            self.status.show_status("Empty", "dim")
        elif count:
            self.status.show_status(counted(count, "problem"), "failed")
        else:
            self.status.show_status("Ready to run", "done")
