"""The results of one trial: its pass rate, its cost, and each fork."""

from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.trials import results
from stepscope.errors import NotFoundError
from stepscope.history.trials import ForkRecord, Trial
from stepscope.values.display import counted
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.panes.trials.running import RunningTrials
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, boxed, button, column, named, restyle, row, tip
from stepscope_gui.widgets.table import Cell, Row, Table

_VERDICTS = {"passed": Cell("✓ passed", "done"), "failed": Cell("✗ failed", "failed")}
_UNDECIDED = Cell("? undecided", "changed")
_RUN_COLUMN = 0


def role_of(trial: Trial) -> str:
    """The colour of its score."""
    if trial.count("failed"):
        return "failed"
    return "done" if results.all_pass(trial) else "changed"


class _IntervalBar(QWidget):
    """A scale from 0 to 100%, with a band for the interval and a mark at the pass rate."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Pass rate and its interval")
        self.setFixedHeight(16)
        self.trial: Trial | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        width = self.width() - 3
        painter.fillRect(QRectF(0, 6, self.width(), 4), theme.colour("line"))
        if self.trial is not None and (decided := results.decided_in(self.trial)):
            role = role_of(self.trial)
            low, high = results.interval_of(self.trial)
            painter.fillRect(QRectF(low * width, 4, (high - low) * width + 3, 8), theme.tint(role, 0.45))
            painter.fillRect(QRectF(self.trial.count("passed") / decided * width, 0, 3, 16), theme.colour(role))


class TrialView(QWidget):
    """One trial's column in the results dialog."""

    def __init__(self, session: Session, run_again: Callable[[Trial], object]) -> None:
        super().__init__()
        self._session = session
        self.trial: Trial | None = None
        self.title = ElidedLabel(bold=True, scale=1.2)
        self.expression = ElidedLabel()
        self.expression.setFont(theme.font(mono=True))
        self.about = ElidedLabel("", "dim")
        self.score = Label(bold=True, scale=1.6)
        self.counts = ElidedLabel("", "dim")
        self.rate = ElidedLabel()
        self.cost = ElidedLabel()
        self.needs = Label("", "changed", wrap=True)
        self._bar = _IntervalBar()
        self.progress = named(QProgressBar(textVisible=False), "Forks that have ended")
        self.progress.setFixedHeight(6)
        self.progress_text = Label("", "dim")
        self.table = Table("Forks", (6, 10, 0), ("Run", "Verdict", "Last answer, or reason"))
        self.table.row_activated.connect(self._open_run)
        self.table.clicked.connect(self._follow_link)
        self._again = button("Run again…", lambda: self.trial and run_again(self.trial))
        self._running = boxed(row(self.progress_text, self.progress, button("Cancel", self._cancel), gap=10))
        score = row(self.score, self.counts, gap=12)
        score.setStretch(1, 1)
        parts = (self.title, self.expression, self.about, score, self._bar, self.rate, self.cost, self.table)
        buttons = row(self._again, STRETCH)
        self.setLayout(column(*parts, self.needs, self._running, buttons))

    def show_trial(self, catalog: Catalog, trial: Trial) -> None:
        self.trial = trial
        is_running = trial.id in RunningTrials.of(self._session).ids
        self.title.setText(results.label_of(trial))
        self.expression.setText(trial.settings.expect)
        self._show_about(trial)
        self.score.setText(results.score_text(trial))
        restyle(self.score, "tone", role_of(trial) if trial.forks else "dim")
        self.counts.setText(results.counts_text(trial))
        self.rate.setText(results.rate_text(trial))
        self.cost.setText(f"Cost: {results.spending_text(results.spending_of(trial))}")
        self._bar.trial = trial
        self._bar.update()
        self.table.set_rows([_row(catalog, fork) for fork in trial.forks])
        tools = ", ".join(results.needed_tools(trial))
        self.needs.show_text(tools and f"To let the forks really call {tools}, run it again with Tools to allow.")
        times = trial.settings.times
        self.progress.setRange(0, times)
        self.progress.setValue(len(trial.forks))
        self.progress_text.setText(f"Fork {min(len(trial.forks) + 1, times):,} of {times:,}")
        self._running.setVisible(is_running)
        self._again.setVisible(not is_running)

    def _show_about(self, trial: Trial) -> None:
        record = trial.record
        parts = [f"From step {record.step}", age(record.at), "changed code" if record.changes else "code as recorded"]
        if trial.settings.edits:
            parts.append(counted(len(trial.settings.edits), "edit"))
        if trial.settings.allowed_tools:
            parts.append(f"may call {', '.join(trial.settings.allowed_tools)}")
        self.about.setText(" · ".join(parts))
        edits = (f"{path}={value}" for path, value in trial.settings.edits.items())
        self.about.setToolTip(tip("\n".join((self.about.text(), *record.changes, *edits))))

    def _cancel(self) -> None:
        if self.trial is not None:
            RunningTrials.of(self._session).cancel(self.trial.id)

    def _follow_link(self, index: QModelIndex) -> None:
        if index.column() == _RUN_COLUMN:
            self._open_run(self.table.rows.row(index.row()).subject)

    def _open_run(self, run: str) -> None:
        def select(debugger: Debugger) -> None:
            if run not in debugger.history.catalog.runs:
                raise NotFoundError("The run of that fork is no longer in the store.")
            debugger.history.select_run(run)

        self._session.do(select)


def _row(catalog: Catalog, fork: ForkRecord) -> Row:
    link = Cell(catalog.run_name(fork.run), "accent") if fork.run in catalog.runs else Cell("gone", "dim")
    text = Cell(fork.reason, "dim") if fork.reason else Cell(fork.answer)
    hint = "\n\n".join(filter(None, (fork.reason, fork.answer)))
    return Row([link, _VERDICTS.get(fork.verdict, _UNDECIDED), text], fork.run, hint=hint)
