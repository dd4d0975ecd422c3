"""The Value tab: one value of the selected checkpoint, in the viewer that fits it."""

from PySide6.QtCore import Signal

from stepscope.debug.debugger import Debugger
from stepscope.history.value_paths import ValuePath
from stepscope.values.tree import MISSING
from stepscope_gui.panes.compare.baseline import Baseline
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.page import ViewedValue
from stepscope_gui.viewers.viewer import ValueViewer
from stepscope_gui.widgets.basics import column, icon_button
from stepscope_gui.widgets.pane import Pane


class ValuePane(Pane):
    """The pane that follows one path through history, and marks changes against the State pane's baseline."""

    title = "Value"
    empty_text = "Double-click a value in State to read it here."
    wanted = Signal(bool)
    """Whether it has something to show, and so needs its tab."""

    def __init__(self, session: Session, baseline: Baseline) -> None:
        super().__init__(session)
        self._baseline = baseline
        self._path: ValuePath | None = None
        self._holders: list[ValuePath] = []
        """The values from which the user went into this one."""
        self.viewer = ValueViewer(session)
        self._back = icon_button("arrow-left", "Back to the whole", lambda: self._follow(self._holders.pop()))
        self.viewer.head.insertWidget(0, self._back)
        self.viewer.head.addWidget(icon_button("close", "Close the value", self.reset))
        self.set_content(column(self.viewer), self.viewer)
        session.value_asked.connect(self._open)

    def _open(self, path: ValuePath) -> None:
        shown = self._path
        if shown is not None and path != shown:
            is_part = path._replace(steps=path.steps[: len(shown.steps)]) == shown
            self._holders = [*self._holders, shown] if is_part else []
        self._follow(path)
        self.wanted.emit(True)

    def _follow(self, path: ValuePath | None) -> None:
        if path != self._path:
            self.viewer.forget()
        self._path = path
        self._back.setVisible(bool(self._holders))
        self.refresh_if_needed()

    def reset(self) -> None:
        self._holders = []
        self._follow(None)
        self.wanted.emit(False)
        self.force_refresh()

    def depends_on(self, debugger: Debugger) -> object:
        return super().depends_on(debugger), self._path, self._baseline.checkpoint

    def refresh(self, debugger: Debugger) -> str | None:
        path = self._path
        selection = debugger.history.selection
        if path is None:
            return self.empty_text
        if selection is None or selection.checkpoint_data is None:
            problem = selection.problem if selection else "No checkpoint is selected."
            self.viewer.show_subject(ViewedValue(str(path), MISSING), problem)
            return None
        checkpoint = selection.checkpoint_data
        baseline = self._baseline.checkpoint_data(selection)
        subject = ViewedValue(str(path), path.value_in(checkpoint), path.value_in(baseline or checkpoint), path)
        self.viewer.show_subject(subject, f"Step {checkpoint.step} has no {path}.")
        return None
