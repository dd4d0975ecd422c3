"""The facts about the Debugger that decide which commands make sense now."""

from stepscope.debug.debugger import Debugger
from stepscope.history.records import Status


class Situation:
    def __init__(self, debugger: Debugger | None) -> None:
        self.view = view = debugger.view if debugger else None
        self.controller = controller = debugger.controller if debugger else None
        self.is_open = debugger is not None
        self.is_busy = debugger is not None and bool(debugger.busy)
        self.is_running = debugger is not None and debugger.is_running
        self.is_seeking = debugger is not None and debugger.is_seeking
        self.has_requests = debugger is not None and bool(debugger.catalog.open_requests)
        self.is_past = view is not None and not view.is_present
        self.is_live = bool(view and controller and controller.live and controller.live.run == view.segment.run)
        self.leads_to_live = bool(
            view and controller and controller.live and (controller.live.run in view.tree or not self.is_past)
        )
        self.obstacle_to_restoring = debugger.obstacle_to_restoring(view.checkpoint) if debugger and view else ""
        self.cannot = controller.loaded.cannot if controller and controller.loaded else {}
        self.obstacle_to_killing = controller.runner.cannot_kill if controller else ""

    @property
    def can_open_a_run(self) -> bool:
        return not self.is_busy and (self.controller is not None or self.view is not None)

    @property
    def can_fork(self) -> bool:
        return not self.is_busy and self.view is not None and self.view.checkpoint_data is not None

    @property
    def can_advance(self) -> bool:
        return self.controller is not None and self.controller.can_advance

    @property
    def can_kill(self) -> bool:
        return (
            self.controller is not None
            and not self.obstacle_to_killing
            and (self.is_busy or bool(self.controller.live))
        )

    @property
    def obstacle_to_going(self) -> str:
        if self.view is not None and self.is_past:
            return "This branch ends here. Restore or rehydrate to go on from it." if self.view.is_at_head else ""
        if self.view is not None and self.view.run.owned and not self.is_live:
            return "Another process is running this run."
        if self.is_running:
            return "The run is going on."
        return "" if self.can_open_a_run else "There is nothing to run yet."

    @property
    def way_of_going(self) -> str:
        """What F5 does here."""
        if self.view is None:
            return "Run"
        if self.is_past or (self.is_live and self.can_advance):
            return "Continue"
        return "Run again" if self.view.run.status is Status.FINISHED else "Resume"
