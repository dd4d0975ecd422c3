"""The commands that take more than one call to the Debugger, or that ask the user something first."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from stepscope.adapters.detection import detect
from stepscope.adapters.registry import MANIFEST_NAMES
from stepscope.adapters.targets import parse_target
from stepscope.debug.control.go_decision import GoAction
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.event_log import SUFFIX, export_by_suffix
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.loading import LoadError
from stepscope_gui.forms.input_dialog import FactoryConfigDialog, InputDialog
from stepscope_gui.shell.load_question import agrees_to_load
from stepscope_gui.shell.script_dialogs import ArgumentsDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.dialogs import ask_file, ask_text

_TIMEOUT_SECONDS = 0.5
_WORKFLOWS = f"Workflows (*.py *.yaml *.yml {' '.join(MANIFEST_NAMES)})"
_STORES = "Stores and exported runs (*.db *.stepscope *.sqlite *.sqlite3 *.json)"


class Commands:
    """The window's commands that need several calls or a dialog.

    Each takes the Debugger, so that `Session.do` can run it.
    """

    def __init__(self, session: Session, window: QWidget) -> None:
        self._session = session
        self._window = window

    def _folder(self) -> str:
        recent = [each for each in self._session.settings.recent() if os.path.isabs(each)]
        return os.path.dirname(recent[0]) if recent else ""

    def _ask_to_open(self, title: str, filters: str) -> None:
        session = self._session
        ask_file(
            self._window,
            title,
            f"{filters};;All files (*)",
            lambda path: session.spawn(session.open(path)),
            folder=self._folder(),
        )

    def open_workflow(self) -> None:
        self._ask_to_open("Open a workflow", _WORKFLOWS)

    def open_store(self) -> None:
        self._ask_to_open("Open a store or an exported run", _STORES)

    def open_code(self, debugger: Debugger) -> None:
        def load(path: str) -> None:
            debugger.notices.dismiss()  # it may be the advice to do this
            self._session.do(lambda debugger: debugger.workflow.load(parse_target(path)))

        ask_file(self._window, "Open code for these runs", _WORKFLOWS, load, folder=self._folder())

    def with_code(self, debugger: Debugger, command: Callable[[Debugger], Any]) -> Any:
        """Give a command that needs the viewed run's code. A store's word is not enough to run a file."""
        selection = debugger.history.selection
        if selection is None or debugger.workflow.has_code_of(selection.segment.run):
            return command(debugger)
        run = selection.segment.run
        target = debugger.load_consent.target_for(run)

        async def load_first() -> None:
            if await agrees_to_load(self._window, debugger, target):
                await debugger.load_consent.load_for(run)
                self._session.do(command)

        return load_first()

    async def _go_once_open(self, steps: int | None) -> None:
        await self._session.until_open()
        self._session.do(lambda debugger: self.go(debugger, steps))

    def go(self, debugger: Debugger, steps: int | None) -> Any:
        """F5, or Step. Ask the user for whatever the Debugger's decision needs, and then carry it out."""
        if self._session.is_opening:
            return self._go_once_open(steps)
        if debugger.decide_go().needs_code:
            return self.with_code(debugger, lambda debugger: self._go_now(debugger, steps))
        return self._go_now(debugger, steps)

    async def _go_now(self, debugger: Debugger, steps: int | None) -> None:
        decision = debugger.decide_go()
        if decision.action is GoAction.START:
            loaded = (
                await debugger.workflow.reload()
            )  # first, as a saved file may have gained or lost its default input
            if debugger.decide_go().needs_input:
                InputDialog(self._window, self._session, debugger, loaded, steps).present()
                return
        elif decision.open_request:
            self._session.request_asked.emit(decision.open_request)
            return
        await debugger.go(steps)

    def new_run(self, debugger: Debugger) -> Any:
        async def ask(debugger: Debugger) -> None:
            target = self._session.target
            try:
                loaded = await debugger.workflow.reload()
            except LoadError as error:
                if error.choices or target is None or not detect(target).frameworks:
                    raise
                FactoryConfigDialog(self._window, self._session, debugger).present()
                return
            if loaded.is_script and target is not None:
                ArgumentsDialog(self._window, self._session, target).present()
            else:
                InputDialog(self._window, self._session, debugger, loaded, None).present()

        if debugger.workflow.controller:
            return ask(debugger)
        return self.with_code(debugger, ask)

    def next_turn(self, debugger: Debugger) -> Any:
        after = debugger.history.current_selection().run.id

        async def ask(debugger: Debugger) -> None:
            loaded = await debugger.workflow.reload()
            InputDialog(self._window, self._session, debugger, loaded, None, after).present()

        return self.with_code(debugger, ask)

    def rehydrate(self, debugger: Debugger) -> Any:
        checkpoint = debugger.history.current_selection().checkpoint
        return self.with_code(debugger, lambda debugger: debugger.workflow.rehydrate(checkpoint))

    def edit(self, debugger: Debugger, value_path: ValuePath | None) -> Any:
        selection = debugger.history.current_selection()
        checkpoint = selection.checkpoint_data
        if checkpoint is None:
            raise StepscopeError(selection.problem)
        return self.with_code(debugger, lambda debugger: self._session.editor_asked.emit(checkpoint, value_path))

    async def wait_for_stop(self, debugger: Debugger, request: Awaitable[None]) -> None:
        """Pause or stop, and say so if a handler makes it wait."""
        stopping = asyncio.ensure_future(request)
        done, _ = await asyncio.wait([stopping], timeout=_TIMEOUT_SECONDS)
        if done:
            stopping.result()
            return
        can_kill = debugger.workflow.controller is not None and not debugger.workflow.controller.runner.cannot_kill
        debugger.notices.post(
            "info", f"Waiting for a handler to end. {'Kill ends' if can_kill else 'Stop cancels'} it at once."
        )
        waiting = debugger.notices.current
        await stopping
        if debugger.notices.current is waiting:
            debugger.notices.dismiss()

    def back_to_live(self, debugger: Debugger) -> None:
        """To where the viewed history stands now, and from there to the live run, if that is another."""
        if debugger.workflow.live is not None and debugger.history.current_selection().is_present:
            debugger.history.select_run(debugger.workflow.live.run)
        else:
            debugger.history.back_to_present()

    def bookmark(self, debugger: Debugger) -> None:
        checkpoint = debugger.history.current_selection().checkpoint
        mark = debugger.history.catalog.marks.get(checkpoint)
        debugger.history.mark(checkpoint, bookmarked=not (mark and mark.bookmarked))

    def _ask_for_mark(self, debugger: Debugger, subject: str, title: str, prompt: str) -> None:
        mark = debugger.history.catalog.marks.get(subject)
        ask_text(
            self._window,
            title,
            prompt,
            mark.text if mark else "",
            lambda text: self._session.do(lambda d: d.history.mark(subject, text=text)),
        )

    def annotate(self, debugger: Debugger) -> None:
        self._ask_for_mark(
            debugger, debugger.history.current_selection().checkpoint, "Note", "A note on this checkpoint"
        )

    def name_branch(self, debugger: Debugger) -> None:
        segment = debugger.history.current_selection().segment
        self._ask_for_mark(debugger, segment.subject, "Name", f"A name for branch {segment.number}")

    def export(self, debugger: Debugger, *, as_log: bool = False) -> None:
        run = debugger.history.current_selection().run

        def write(debugger: Debugger, path: str) -> None:
            debugger.notices.post(
                "info", f"Exported to {path}. {export_by_suffix(debugger.history.catalog.record_store, run.id, path)}"
            )

        if as_log:
            title = "Export event log"
            suffix = SUFFIX
            filters = f"JSON Lines (*{SUFFIX})"
        else:
            title = "Export run"
            suffix = ".stepscope"
            filters = "Exported runs (*.stepscope)"
        name = f"{run.record.workflow.replace('/', '-')}-{run.id}{suffix}"
        ask_file(self._window, title, filters, lambda path: self._session.do(lambda d: write(d, path)), save_as=name)
