"""The toolbar: the run's controls on the left, and how it stands on the right."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QSlider, QToolBar

from stepscope.debug.breakpoints.stopped_lines import place_of
from stepscope.debug.control.matching import workflow_title
from stepscope.debug.debugger import Debugger
from stepscope.history.records import Status
from stepscope.values.display import shorten
from stepscope_gui.panes.runs.labels import status_of
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import ICON_SIZE, ElidedLabel, Label, action_button, boxed, named, row, tip
from stepscope_gui.widgets.status_pill import StatusPill

_PACES = (2.0, 1.0, 0.5, 0.25, 0.1, 0.03, 0.0)


class DebugToolBar(QToolBar):
    """The toolbar of Debug mode."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__("Debug", movable=False)
        self.setObjectName("debug toolbar")
        self._session = session
        self.setIconSize(ICON_SIZE)
        self.toggleViewAction().setVisible(False)
        self.go_button = action_button(actions.go, primary=True)
        # Wide enough for each of its names, so that its neighbours hold still.
        self.go_button.setMinimumWidth(self.fontMetrics().horizontalAdvance("Run again") + 50)
        self.addWidget(self.go_button)
        self.buttons = {
            each: action_button(each)
            for each in (actions.pause, actions.step, actions.step_back, actions.stop, actions.kill)
        }
        slots = {action: self.addWidget(each) for action, each in self.buttons.items()}
        self._kill = slots[actions.kill]
        actions.new_run.setIconText("Input…")
        self.addWidget(action_button(actions.new_run))
        actions.next_turn.setIconText("Next turn…")
        self._next_turn = self.addWidget(action_button(actions.next_turn))
        self.pace = named(QSlider(Qt.Orientation.Horizontal), "Pace")
        self.pace.setMaximum(len(_PACES) - 1)
        self.pace.setPageStep(1)
        self.pace.setFixedWidth(84)
        self.pace.setValue(len(_PACES) - 1)
        self.pace.valueChanged.connect(self._set_pace)
        self._pace_text = Label("", "dim")
        self._pace_controls = boxed(row(Label("  Pace", "dim"), self.pace, self._pace_text))
        self._pace_controls.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self._pace_slot = self.addWidget(self._pace_controls)
        self.where = ElidedLabel("", "dim")
        self.where.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.where.setContentsMargins(2, 0, 4, 0)
        self.where.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        # It takes what room is left, and asks for none.
        rest = boxed(row(self.where))
        rest.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._rest = self.addWidget(rest)
        self.status = StatusPill()
        self.addWidget(self.status)
        session.changed.connect(self._update)
        session.opened.connect(self._set_pace)
        session.restyled.connect(self._update)

    def _set_pace(self) -> None:
        seconds = _PACES[self.pace.value()]
        self._pace_text.setText(f"{seconds:g} s" if seconds else "full")
        self.pace.setToolTip(tip("The pause between steps, for watching a run"))
        self._session.do(lambda debugger: debugger.execution.set_pace(seconds))

    def _update(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        selection = debugger.history.selection
        controller = debugger.workflow.controller
        self._next_turn.setVisible(selection is not None and selection.run.status is Status.FINISHED)
        self._kill.setVisible(controller is not None and not controller.runner.cannot_kill)
        has_code = controller is not None and (
            selection is None or debugger.workflow.has_code_of(selection.segment.run)
        )
        parts = [""]
        if controller is not None and has_code:
            parts = [controller.target.title]
        elif selection is not None:
            record = selection.run.record
            parts = [workflow_title(selection.topology, record.target) if selection.topology else record.workflow]
        if selection is not None:
            parts.append(debugger.history.catalog.run_name(selection.segment.run))
        live = debugger.workflow.live
        if controller is None or not has_code:
            parts.append("viewing only")
        elif selection is not None and selection.run.owned and not (live and live.run == selection.run.id):
            parts.append("runs elsewhere")
        elif controller.code.loaded is not None:  # the load decides where the code runs
            parts.append(controller.runner.name)
        # The window's title has the workflow's name too, and the status bar says where its code runs.
        self.where.short_text = " · ".join(parts[1:2] if has_code else parts[1:])
        self.where.setText(" · ".join(filter(None, parts)))
        self.status.show_status(*_status(debugger))
        self._make_room_for_status()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._make_room_for_status()

    def _make_room_for_status(self) -> None:
        """Qt would leave out the last widget, which is the status. The pace matters less, unless it is in use."""
        layout = self.layout()
        assert layout is not None
        slots = [each for each in self.actions() if each.isVisible() and each not in (self._rest, self._pace_slot)]
        widgets = [*map(self.widgetForAction, slots), self._pace_controls]
        margins = layout.contentsMargins()
        needed = sum(each.sizeHint().width() + layout.spacing() for each in widgets) + margins.left() + margins.right()
        self._pace_slot.setVisible(needed <= self.width() or bool(_PACES[self.pace.value()]))


def _status(debugger: Debugger) -> tuple[str, str]:
    selection = debugger.history.selection
    live = debugger.workflow.live
    if debugger.console.prompt is not None:
        return "Waiting for input", "changed"
    if debugger.line_stops.stopped is not None:
        return f"Paused at {shorten(place_of(debugger.line_stops.stopped), 40)}", "accent"
    if debugger.console.stopped_call is not None:
        return f"Paused in step {debugger.console.stopped_call.call.step}", "accent"
    if debugger.workflow.busy or debugger.history.is_seeking:
        return f"{debugger.workflow.busy or 'Searching'}…", "accent"
    if debugger.workflow.is_running and live is not None and (selection is None or live.run in selection.tree):
        return f"Running step {debugger.history.catalog.run(live.run).step + 1}", "done"
    if selection is None:
        if debugger.workflow.load_error and debugger.workflow.load_error.choices:
            return "Choose a workflow", "accent"
        if debugger.workflow.load_error:
            return "Cannot load", "failed"
        return "Ready", "dim"
    has_failed = live is not None and live.run == selection.run.id and live.status is Status.FAILED
    # A store that is gone could not be told, and may have been read last before the step began.
    is_before_step = live is not None and live.head == selection.run.head and selection.run.status is Status.PAUSED
    if has_failed and (selection.run.status is Status.RUNNING or is_before_step):
        return f"Failed in step {selection.run.step + 1}", "failed"
    word, role = status_of(selection.run)
    if selection.run.failures:
        return f"{word} in step {selection.run.step + 1}", role
    return f"{word} at step {selection.run.step}", role
