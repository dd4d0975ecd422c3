"""Asks for a workflow's input, and starts a run with it."""

import contextlib

from msgspec import UNSET
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.runtime.loading import LoadResult
from stepscope.values.display import plain
from stepscope.values.schemas import check, parse_json
from stepscope_gui.forms.dialog import FormDialog
from stepscope_gui.forms.form import Form
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import ElidedLabel


class InputDialog(FormDialog):
    """The dialog that asks for a workflow's input, and starts a run with it."""

    def __init__(
        self, parent: QWidget, session: Session, debugger: Debugger, loaded: LoadResult, steps: int | None
    ) -> None:
        topology = loaded.topology
        super().__init__(
            parent, session, "New run", Form(topology.input_schema, "Input"), "Step" if steps else "Run", "Cancel"
        )
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger = debugger
        self._steps = steps
        start = topology.node(topology.start)
        self.add_above(ElidedLabel(f"Input for {topology.name}", bold=True, scale=1.2))
        self.add_above(ElidedLabel(f"{topology.start} takes {start.accepts if start else 'anything'}", "dim"))
        self._is_default = debugger.workflow.input is None and loaded.default_input is not UNSET
        if debugger.workflow.input is not None:
            with contextlib.suppress(ValueRefused):  # then it was plain text, which the form starts without
                self.form.set_value(parse_json(debugger.workflow.input.text))
        elif self._is_default:
            self.form.set_value(plain(loaded.default_input))
        elif (selection := debugger.history.selection) is not None and debugger.workflow.has_code_of(
            selection.segment.run
        ):
            with contextlib.suppress(StepscopeError):  # the run's start is damaged, or its input no longer fits
                first = debugger.history.catalog.reader.record(selection.line[0])
                if first.cause == "start":
                    earlier = plain(first.messages[0].value)
                    check(earlier, topology.input_schema)
                    self.form.set_value(earlier)
        self.form.edited.connect(self._stop_using_default)
        session.opened.connect(self.reject)

    def _stop_using_default(self) -> None:
        self._is_default = False

    async def submit(self) -> None:
        # The default goes as it is, since JSON may not be able to say it exactly.
        await self._debugger.workflow.start(None if self._is_default else self.form.user_input())
        if not self.is_deleted and self.isVisible():  # else the user has cancelled, and no handler may run
            self.session.spawn(self.run_started())

    async def run_started(self) -> None:
        """Run the new run, which is paused at step 0."""
        await self._debugger.execution.run_from_here(self._steps)
