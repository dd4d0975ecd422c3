"""The facts about the Debugger that decide which commands make sense now. F5 and Step have `decide_go`."""

from stepscope.debug.debugger import Debugger
from stepscope.history.records import Status


class ActionState:
    """A snapshot of what the actions need to know. Without a Debugger, nothing is possible."""

    def __init__(self, debugger: Debugger | None) -> None:
        self.is_open = debugger is not None
        self.has_code = False
        self.has_selection = False
        self.has_requests = False
        self.is_busy = False
        self.is_running = False
        self.is_stopped_in_step = False
        """At a call or a line."""
        self.is_seeking = False
        self.is_past = False
        self.is_live = False
        """The selected run is the live one."""
        self.leads_to_live = False
        """Going to the present arrives at the live run."""
        self.can_advance = False
        self.can_fork = False
        self.can_take_a_turn = False
        self.can_kill = False
        self.can_move_back = False
        self.obstacle_to_restoring = ""
        self.obstacle_to_killing = ""
        self.obstacle_to_embedding = ""
        if debugger is not None:
            self._read_workflow(debugger)
            self._read_history(debugger)

    def _read_workflow(self, debugger: Debugger) -> None:
        workflow = debugger.workflow
        self.is_busy = bool(workflow.busy)
        self.is_running = workflow.is_running
        self.is_stopped_in_step = bool(debugger.console.stopped_calls or debugger.console.stopped_lines)
        self.obstacle_to_embedding = workflow.cannot("embed")
        if workflow.controller is not None:
            self.has_code = True
            self.can_advance = workflow.controller.can_advance
            self.obstacle_to_killing = workflow.controller.runner.cannot_kill
            self.can_kill = not self.obstacle_to_killing and (self.is_busy or workflow.live is not None)

    def _read_history(self, debugger: Debugger) -> None:
        self.is_seeking = debugger.history.is_seeking
        self.has_requests = bool(debugger.history.catalog.open_requests)
        selection = debugger.history.selection
        if selection is None:
            return
        self.has_selection = True
        self.is_past = not selection.is_present
        self.can_move_back = selection.position > 0
        self.can_fork = not self.is_busy and selection.checkpoint_data is not None
        self.can_take_a_turn = self.can_fork and selection.run.status is not Status.RUNNING and not self.is_running
        self.obstacle_to_restoring = debugger.workflow.obstacle_to_restoring(selection.checkpoint)
        live = debugger.workflow.live
        if live is not None:
            self.is_live = live.run == selection.segment.run
            self.leads_to_live = live.run in selection.tree or not self.is_past

    @property
    def can_open_a_run(self) -> bool:
        return not self.is_busy and (self.has_code or self.has_selection)
