"""The menu entries for shared stores and fleets."""

from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from stepscope.debug.control.fleet import connect, is_on_fleet, lack_of_workers, send_live_run, stop_on_fleet
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.history.stores.postgres_address import PasswordRefused, is_address
from stepscope.runtime.loading import LoadResult
from stepscope_gui.forms.input_dialog import InputDialog
from stepscope_gui.shell.action_state import ActionState
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.fleet.dialogs import FleetDialog, StoreDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.dialogs import confirm

_STAYS = "It goes on there when this window is closed."


class FleetCommands(QObject):
    """The actions that open a shared store, and start, continue or stop a run on a fleet."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(actions)
        self._session = session
        self._window = actions.window
        self._with_code = Commands(session, actions.window).with_code
        self.open_store = actions.add("Open a &PostgreSQL store…", self._ask_for_store)
        self.start = actions.add("New run on the &fleet…", partial(self._do_with_code, self._ask_to_start))
        self.go_on = actions.add("Continue on the f&leet…", partial(self._do_with_code, self._ask_to_go_on))
        self.stop = actions.add("Stop on the fl&eet…", lambda: session.do(self._ask_to_stop))
        self.entries = self.start, self.go_on, self.stop
        session.password_asked.connect(self._ask_for_password)
        session.changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        debugger = self._session.debugger
        now = ActionState(debugger)
        cannot = debugger.workflow.cannot("fleet") if debugger else ""
        if not cannot and now.is_running:
            cannot = "Pause the run first."
        selection = self._session.selection
        is_owned_by_another = selection is not None and selection.run.owned and not now.is_live
        is_elsewhere = is_owned_by_another and debugger is not None and is_address(debugger.history.store)
        for action, is_allowed, hint in (
            (self.start, now.can_open_a_run, "Have Temporal's workers run it from its start"),
            (self.go_on, now.can_fork, "Have Temporal's workers go on from the selected checkpoint"),
        ):
            action.setEnabled(is_allowed and not cannot)
            action.setToolTip(tip(cannot or hint))
        self.stop.setEnabled(is_elsewhere)

    def _ask_for_store(self) -> None:
        StoreDialog(self._window, self._session, self._session.open)

    def _ask_for_password(self, refusal: PasswordRefused, again: Callable[[str], Awaitable[None]]) -> None:
        dialog = StoreDialog(self._window, self._session, again, refusal.url)
        if refusal.was_given:
            dialog.explain(str(refusal))

    def _do_with_code(self, command: Callable[[Debugger], None]) -> None:
        def unless_refused(debugger: Debugger) -> None:
            if cannot := debugger.workflow.cannot("fleet"):
                raise StepscopeError(cannot)
            command(debugger)

        self._session.do(lambda debugger: self._with_code(debugger, unless_refused))

    async def _on_store(self, url: str) -> Debugger:
        session = self._session
        if session.debugger is None or session.debugger.history.store != url:
            await session.debug(session.target, url)
        if session.debugger is None or session.debugger.history.store != url:
            raise StepscopeError(f"The store {url} was not opened.")
        return session.debugger

    def _ask_to_start(self, debugger: Debugger) -> None:
        async def ask_for_input(address: str, url: str) -> None:
            debugger = await self._on_store(url)
            _FleetInputDialog(
                self._window, self._session, debugger, await debugger.workflow.reload(), address
            ).present()

        words = f"Workers run it, and keep its history in a store that they share. {_STAYS}"
        FleetDialog(self._window, self._session, "New run on the fleet", words, ask_for_input, shared=_shared(debugger))

    def _ask_to_go_on(self, debugger: Debugger) -> None:
        selection = debugger.history.current_selection()
        now = ActionState(debugger)
        shared = _shared(debugger)
        run = selection.run
        checkpoint = selection.checkpoint
        # A copy must not go on under the id of its original, or the two would tell different stories.
        is_same_run = bool(shared) and selection.is_present and (now.is_live or not run.owned)
        is_same_run = is_same_run and run.status not in (Status.FINISHED, Status.STUCK)

        async def send(address: str, url: str) -> None:
            debugger = await self._on_store(url)
            if not is_same_run:
                await debugger.workflow.rehydrate(checkpoint)
            elif not (now.is_live and now.can_advance):
                limit = run.limit
                if run.status is Status.LIMIT_REACHED:
                    limit += DEFAULT_LIMIT
                await debugger.workflow.resume(run.id, limit)
            await _send(debugger, address)

        step = debugger.history.catalog.reader.record(checkpoint).step
        where = "this same run" if is_same_run else "a new run"
        words = f"Workers go on from step {step}, in {where}. {_STAYS}"
        if not shared:
            words += " This run's history is first copied to the store that they share."
        FleetDialog(self._window, self._session, "Continue on the fleet", words, send, shared=shared, run=run.id)

    def _ask_to_stop(self, debugger: Debugger) -> None:
        run = debugger.history.current_selection().run.id
        name = debugger.history.catalog.run_name(run)
        if not is_on_fleet(debugger.history, run):
            raise StepscopeError(f"No fleet has {name}. Stop it in the process that runs it.")
        confirm(
            self._window,
            "Stop on the fleet",
            f"This cancels {name} and the handlers that it is running. It can then be resumed, there or here.",
            {"Stop the run": lambda: self._session.do(lambda debugger: stop_on_fleet(debugger.history, run))},
        )


class _FleetInputDialog(InputDialog):
    def __init__(self, parent: QWidget, session: Session, debugger: Debugger, loaded: LoadResult, address: str) -> None:
        super().__init__(parent, session, debugger, loaded, None)
        self.setWindowTitle("Input for the fleet")
        self._address = address

    async def run_started(self) -> None:
        await _send(self._debugger, self._address)


def _shared(debugger: Debugger) -> str:
    return debugger.history.store if is_address(debugger.history.store) else ""


async def _send(debugger: Debugger, address: str) -> None:
    fleet = await connect(address, debugger.history.catalog.record_store)
    lack = await lack_of_workers(debugger.workflow, fleet)
    run = await send_live_run(debugger.workflow, fleet)
    debugger.history.select_run(run)
    debugger.notices.post(
        "info", f"Sent {debugger.history.catalog.run_name(run)} to the fleet at {address}", *filter(None, [lack])
    )
