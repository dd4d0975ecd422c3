"""The dialog that sets a trial up, and says what it is likely to cost."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.trials.continuation import recorded_continuation
from stepscope.debug.trials.expectation import Expectation, examples_for
from stepscope.debug.trials.results import likely_cost_text
from stepscope.debug.trials.running import MOST_TIMES, judged_topology
from stepscope.errors import StepscopeError
from stepscope.history.trials import Trial, TrialSettings
from stepscope.runtime.options import Options
from stepscope.values.paths import split_assignment
from stepscope.values.tree import storable_text
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.text_boxes import GrowingText
from stepscope_gui.panes.trials.running import RunningTrials
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, named, restyle, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS
from stepscope_gui.widgets.menus import pop_up

_WIDTH = 600
_NAMES_HINT = "It can read shared, outputs, each executor's state, last_answer, tools_called and tool_calls."


class StartTrialDialog(CommandDialog):
    """The dialog that starts a trial. Its fields begin with `settings`, and `begun` is told of the trial."""

    cancels_when_closed = True

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        debugger: Debugger,
        settings: TrialSettings,
        options: Options,
        begun: Callable[[Trial], object],
    ) -> None:
        catalog = debugger.history.catalog
        selection = debugger.history.selection
        recorded = recorded_continuation(catalog, settings.checkpoint, selection.segment if selection else None)
        super().__init__(parent, session, "Trial")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(round(_WIDTH * theme.magnification()))
        self._debugger = debugger
        self._recorded = recorded
        self._limit = settings.limit
        self._options = options
        self._begun = begun
        self.expect = named(QLineEdit(settings.expect, placeholderText=examples_for(recorded)[0]), "A fork passes if")
        self.times = named(QLineEdit(str(settings.times)), "Forks")
        self.name = named(QLineEdit(settings.name, placeholderText="Optional, such as: with the new prompt"), "Name")
        self.edits = named(GrowingText(), "Edits")
        self.edits.setPlaceholderText("Optional. One on each line, as in shared.limit=50")
        self.edits.setPlainText("\n".join(f"{path}={value}" for path, value in settings.edits.items()))
        self.tools = named(QLineEdit(", ".join(settings.allowed_tools)), "Tools to allow")
        self.tools.setPlaceholderText("Optional. Names, with commas between them")
        self.check = Label("", "dim", wrap=True)
        self.cost = Label("", bold=True, wrap=True)
        self._examples = button("Examples", self._offer_examples)
        self._start = button("Start", self.send, primary=True)
        self._lay_out()
        self.expect.textChanged.connect(self._check_expression)
        self.times.textChanged.connect(self._show_cost)
        for changed in (self.expect.textChanged, self.times.textChanged, self.edits.textChanged):
            changed.connect(self.problem.hide)
        session.opened.connect(self.reject)
        self._check_expression()
        self._show_cost()
        self.fit()
        self.expect.setFocus()

    def _lay_out(self) -> None:
        for widget in (self.expect, self.edits, self.tools):
            widget.setFont(theme.font(mono=True))
        self.times.setMaximumWidth(round(70 * theme.magnification()))
        tools_hint = "These are really called if they have no record. Any other such call leaves its fork undecided."
        fields = (
            ("A fork passes if", boxed(row(self.expect, self._examples))),
            ("", self.check),
            ("Forks", self.times),
            ("Name", self.name),
            ("Edits", self.edits),
            ("Tools to allow", self.tools),
            ("", Label(tools_hint, "dim", wrap=True)),
        )
        form = QGridLayout()  # a QFormLayout makes text that wraps far too tall
        form.setColumnStretch(1, 1)
        for number, (name, field) in enumerate(fields):
            form.addWidget(Label(name, "dim"), number, 0)
            form.addWidget(field, number, 1)
        heading = Label(f"Trial from step {self._recorded.start.step}", bold=True, scale=1.2)
        remark = "Each fork runs today's code with fresh model calls, and reuses recorded tool calls."
        layout = column(heading, Label(remark, "dim", wrap=True), form, self.cost, margins=DIALOG_MARGINS, gap=10)
        if question := self._debugger.workflow.rerun_question_at(self._recorded.start.id):
            layout.addWidget(Label(f"For each fork: {question}", "changed", wrap=True))
        layout.addWidget(self.problem)
        layout.addLayout(row(STRETCH, button("Cancel", self.reject), self._start))
        self.setLayout(layout)

    def _offer_examples(self) -> None:
        def use(text: str) -> Callable[[], None]:
            return lambda: self.expect.setText(text)

        entries = [(text, use(text)) for text in examples_for(self._recorded)]
        pop_up(self, entries, self._examples.mapToGlobal(self._examples.rect().bottomLeft()))

    def _expectation(self) -> Expectation:
        return Expectation(self.expect.text(), judged_topology(self._debugger, self._recorded.start.id))

    def _check_expression(self) -> None:
        text = _NAMES_HINT
        tone = "dim"
        if self.expect.text().strip():
            try:
                text, has_value = self._expectation().on_recording(self._recorded)
                tone = "dim" if has_value else "changed"
            except StepscopeError as error:
                text = str(error)
                tone = "failed"
        self.check.setText(text)
        restyle(self.check, "tone", tone)
        restyle(self.expect, "wrong", tone == "failed")

    def _times(self) -> int:
        text = self.times.text().strip()
        if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_TIMES):
            raise StepscopeError(f"Give a number of forks from 1 to {MOST_TIMES:,}.")
        return int(text)

    def _show_cost(self) -> None:
        try:
            self.cost.setText(likely_cost_text(self._recorded.spending, self._times()))
        except StepscopeError as error:
            self.cost.setText(str(error))

    def _edits(self) -> dict[str, str]:
        lines = (line for line in self.edits.exact_text().splitlines() if line.strip())
        return dict(split_assignment(storable_text(line), "An edit is") for line in lines)

    async def submit(self) -> None:
        if not self.expect.text().strip():
            raise StepscopeError("Say what must be true for a fork to pass. Examples has some to begin from.")
        tools = [storable_text(name.strip()) for name in self.tools.text().split(",") if name.strip()]
        name = storable_text(self.name.text().strip())
        checkpoint = self._recorded.start.id
        settings = TrialSettings(checkpoint, self.expect.text(), self._times(), name, self._edits(), tools, self._limit)
        self._start.setEnabled(False)
        self._start.setText("Starting…")
        try:
            await RunningTrials.of(self.session).start(self._debugger, settings, self._options, self._begun)
        finally:
            if not self.is_deleted:
                self._start.setEnabled(True)
                self._start.setText("Start")
