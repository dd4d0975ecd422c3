"""The dialog with a trial's results, beside those of another."""

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.trials import results
from stepscope.debug.trials.running import DEFAULT_TIMES
from stepscope.errors import StepscopeError
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.trials import Trial, TrialSettings
from stepscope.runtime.options import Options
from stepscope_gui.panes.trials.running import RunningTrials
from stepscope_gui.panes.trials.start_dialog import StartTrialDialog
from stepscope_gui.panes.trials.trial_view import TrialView
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, button, column, combo, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_COLUMN_WIDTH = 520
_HEIGHT = 580


def open_trial(parent: QWidget, session: Session, checkpoint: str) -> None:
    """Ask for the settings of a trial from a checkpoint. They begin as those of the last one from there."""

    def ask(debugger: Debugger) -> None:
        catalog = debugger.history.catalog
        trials = catalog.trials(catalog.run(split_checkpoint_id(checkpoint)[0]).record.root)
        settings = TrialSettings(checkpoint, trials[-1].settings.expect if trials else "", DEFAULT_TIMES)
        for trial in trials:
            if trial.settings.checkpoint == checkpoint:
                settings = TrialSettings(checkpoint, trial.settings.expect, trial.settings.times)
        _ask_to_start(parent.window(), session, debugger, settings, {})

    session.do(lambda debugger: Commands(session, parent).with_code(debugger, ask))


def _ask_to_start(
    window: QWidget, session: Session, debugger: Debugger, settings: TrialSettings, options: Options
) -> None:
    run = debugger.history.catalog.run(split_checkpoint_id(settings.checkpoint)[0])
    if not debugger.workflow.has_code_of(run.id):
        raise StepscopeError("A trial runs the workflow, so open its code first, from the File menu.")

    def begun(trial: Trial) -> None:
        show_results(window, session, run.record.root, trial.id)

    StartTrialDialog(window, session, debugger, settings, options, begun).show()


def show_results(parent: QWidget, session: Session, root: str, trial: str) -> None:
    window = parent.window()
    shown = (each for each in window.findChildren(TrialResultsDialog) if each.isVisible())
    dialog = next(shown, None) or TrialResultsDialog(window, session)
    dialog.choose(root, trial)
    dialog.show()
    dialog.raise_()


class TrialResultsDialog(QDialog):
    """The dialog that shows a trial as it runs and afterwards. Of two trials, the earlier is on the left."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self.setWindowTitle("Trial results")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._window = window
        self._session = session
        self._root = ""
        self._chosen = ""
        self._other = ""
        self._shown: object = None
        self.views = [TrialView(session, self._run_again), TrialView(session, self._run_again)]
        self.comparison = Label("", bold=True, wrap=True)
        self.others = combo("Compare with")
        self.others.activated.connect(self._compare)
        self._others_label = Label("Compare with", "dim")
        sides = row(*self.views, gap=24)
        for index in range(len(self.views)):
            sides.setStretch(index, 1)
        buttons = row(self._others_label, self.others)
        buttons.addStretch(1)
        buttons.setStretch(1, 2)
        buttons.addWidget(button("Close", self.reject, hint="A trial that is running goes on."))
        layout = column(sides, self.comparison, buttons, margins=DIALOG_MARGINS, gap=10)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        session.changed.connect(self._refresh)
        session.opened.connect(self.reject)

    def _trials(self) -> list[Trial]:
        debugger = self._session.debugger
        return debugger.history.catalog.trials(self._root) if debugger else []

    def choose(self, root: str, trial: str) -> None:
        """Show it beside the trial from the same checkpoint that came before it, or else after it."""
        self._root = root
        self._chosen = trial
        checkpoints = {each.id: each.settings.checkpoint for each in self._trials()}
        alike = [id for id, checkpoint in checkpoints.items() if checkpoint == checkpoints.get(trial)]
        self._other = ""
        if len(alike) > 1:
            index = alike.index(trial)
            self._other = alike[index - 1 if index else 1]
        self._rearrange()

    def _compare(self, index: int) -> None:
        self._other = self.others.itemData(index)
        self._rearrange()

    def _rearrange(self) -> None:
        self._refresh()
        scale = theme.magnification()
        width = min(round(_COLUMN_WIDTH * scale) * (2 if self._other else 1), self.screen().availableSize().width())
        if not self.isVisible():
            self.resize(width, round(_HEIGHT * scale))
        elif width != self.width():
            # It grows to both sides, and stays on the screen.
            room = self.screen().availableGeometry()
            left = min(self.x() - (width - self.width()) // 2, room.right() - width)
            self.resize(width, self.height())
            self.move(max(left, room.left()), self.y())

    def _refresh(self) -> None:
        self._session.do(self._show)

    def _show(self, debugger: Debugger) -> None:
        trials = self._trials()
        catalog = debugger.history.catalog
        names = [catalog.run_name(fork.run) for trial in trials for fork in trial.forks]
        key = trials, names, self._chosen, self._other, RunningTrials.of(self._session).ids
        if key == self._shown:
            return
        self._shown = key
        pair = [each for each in trials if each.id in (self._chosen, self._other)]
        if not pair:  # its history was pruned
            self.reject()
            return
        for view, trial in zip(self.views, pair, strict=False):
            view.show_trial(catalog, trial)
        self.views[1].setVisible(len(pair) > 1)
        self.comparison.show_text(results.comparison_text(*pair) if len(pair) > 1 else "")
        self._list_others([each for each in trials if each.id != self._chosen])

    def _list_others(self, trials: list[Trial]) -> None:
        self.others.clear()
        self.others.addItem("Nothing", "")
        for each in trials:
            text = f"{results.label_of(each)[:80]} · step {each.record.step} · {results.score_text(each)}"
            self.others.addItem(text, each.id)
        self.others.setCurrentIndex(max(self.others.findData(self._other), 0))
        self.others.setVisible(bool(trials))
        self._others_label.setVisible(bool(trials))

    def _run_again(self, trial: Trial) -> None:
        def ask(debugger: Debugger) -> None:
            # Its name would pass for that of a trial of other code.
            settings = replace(trial.settings, name="")
            _ask_to_start(self._window, self._session, debugger, settings, _options_of(debugger, trial))

        self._session.do(lambda debugger: Commands(self._session, self._window).with_code(debugger, ask))


def _options_of(debugger: Debugger, trial: Trial) -> Options:
    """Those that it replaced, as its forks have them."""
    names = trial.record.options
    catalog = debugger.history.catalog
    fork = next((each.run for each in trial.forks if each.run in catalog.runs), None)
    options = debugger.workflow.options.of_run(catalog, fork)
    for name in set(names) - options.keys():
        raise StepscopeError(f"That trial had a {name} of its own, which is no longer in the store.")
    return {name: options[name] for name in names}
