"""Asks for a workflow's input and options, and starts a run with them."""

import contextlib

from msgspec import UNSET
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stepscope.debug.control.matching import workflow_title
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import Options, parse_option
from stepscope.values.display import plain
from stepscope.values.schemas import check, parse_json
from stepscope_gui.forms.dialog import FormDialog
from stepscope_gui.forms.form import Form
from stepscope_gui.forms.options import OptionForm
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import ElidedLabel, Label


class InputDialog(FormDialog):
    """The dialog that asks for a workflow's input, and starts a run with it. With `after`, that run's next turn."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        debugger: Debugger,
        loaded: LoadResult,
        steps: int | None,
        after: str = "",
    ) -> None:
        topology = loaded.topology
        if loaded.is_script and debugger.topology:  # only its runs have a graph
            topology = debugger.topology
        title = "Next turn" if after else "New run"
        verb = "Step" if steps else "Run"
        super().__init__(parent, session, title, Form(topology.input_schema, "Input"), verb)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger = debugger
        self._steps = steps
        self._after = after
        self._is_default = False
        catalog = debugger.history.catalog
        if after:
            heading = f"The turn after {catalog.run_name(after)}"
            options = debugger.workflow.options.of_run(catalog, after)
        else:
            heading = f"Input for {workflow_title(topology, session.target)}"
            options = debugger.workflow.last_options()
            self._offer_an_input(loaded)
        self._inherited = list(options) if after else []
        start = topology.node(topology.start)
        self.add_above(ElidedLabel(heading, bold=True, scale=1.2))
        self.add_above(ElidedLabel(f"{topology.start} takes {start.accepts if start else 'anything'}", "dim"))
        self.options = [OptionForm(name, schema, options.get(name)) for name, schema in loaded.option_schemas.items()]
        for form in self.options:
            self.add_form(form)
        self.form.edited.connect(self._stop_using_default)
        self._target = session.target
        session.opened.connect(self.reject)
        session.changed.connect(self._close_for_other_code)

    def _close_for_other_code(self) -> None:
        """Other code can be loaded for the same store, and must not get this input."""
        if self.session.target != self._target:
            self.reject()

    def _offer_an_input(self, loaded: LoadResult) -> None:
        """The last one, or the default, or that of the selected run."""
        debugger = self._debugger
        selection = debugger.history.selection
        self._is_default = debugger.workflow.input is None and loaded.default_input is not UNSET
        if debugger.workflow.input is not None:
            with contextlib.suppress(ValueRefused):  # then it was plain text, which the form starts without
                self.form.set_value(parse_json(debugger.workflow.input.text))
        elif self._is_default:
            self.form.set_value(plain(loaded.default_input))
        elif selection is not None and debugger.workflow.has_code_of(selection.segment.run):
            with contextlib.suppress(StepscopeError):  # the run's start is damaged, or its input no longer fits
                first = debugger.history.catalog.reader.record(selection.line[0])
                if first.cause == "start":
                    earlier = plain(first.messages[0].value)
                    check(earlier, loaded.topology.input_schema)
                    self.form.set_value(earlier)

    def _stop_using_default(self) -> None:
        self._is_default = False

    async def submit(self) -> None:
        workflow = self._debugger.workflow
        # The default goes as it is, since JSON may not be able to say it exactly.
        input = None if self._is_default else self.form.user_input()
        options = {name: value for form in self.options for name, value in form.value().items()}
        if self._after:
            # A turn would inherit an option that is left out.
            emptied: Options = {form.name: {} for form in self.options if form.name in self._inherited}
            await workflow.next_turn(self._after, input, options=emptied | options)
        else:
            await workflow.start(input, options=options)
        if not self.is_deleted and self.isVisible():  # else the user has cancelled, and no handler may run
            self.session.spawn(self.run_started())

    async def run_started(self) -> None:
        """Run the new run, which is paused at its first checkpoint."""
        await self._debugger.execution.run_from_here(self._steps)


class FactoryConfigDialog(FormDialog):
    """The dialog that asks for a config with which to load a factory that has failed without one."""

    def __init__(self, parent: QWidget, session: Session, debugger: Debugger) -> None:
        super().__init__(parent, session, "Load with a config", Form({"type": "object"}, "Config"), "Load")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workflow = debugger.workflow
        self.add_above(Label("The workflow cannot be loaded. If its factory needs a config, give one.", wrap=True))
        self.form.set_value({"configurable": {}})
        session.opened.connect(self.reject)

    async def submit(self) -> None:
        config = parse_option("config", self.form.user_input().text)
        await self._workflow.load(self._workflow.current_controller().target, {"config": config})
